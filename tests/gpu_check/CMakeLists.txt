# What `./build.sh gpu-check` builds: the CUDA tests and benchmark, with nothing but the toolkit.
cmake_minimum_required(VERSION 3.25)
project(gpu_check LANGUAGES CXX CUDA)

set(root ${CMAKE_CURRENT_SOURCE_DIR}/../..)
set(ROWPOOL_CORE_ONLY ON CACHE BOOL "" FORCE)
set(ROWPOOL_CUDA ON CACHE STRING "" FORCE)
set(CMAKE_UNITY_BUILD ON)
add_subdirectory(${root} rowpool)
add_subdirectory(${root}/benchmarks benchmarks)

enable_testing()
include(${root}/tests/testing.cmake)
add_library(rowpool_test_main STATIC runner.cpp)
target_include_directories(rowpool_test_main PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(rowpool_test_main PUBLIC rowpool::core)
rowpool_test_target(rowpool_test_main)
add_subdirectory(${root}/tests/cuda tests)
