rowpool_require_highway()
find_package(Threads REQUIRED)

add_library(rowpool_cpu simd_kernels.cpp executor.cpp processor.cpp tables.cpp lookup.cpp training.cpp
                        optimizers.cpp ops.cpp cache.cpp thread_pool.cpp borrowed_pool.cpp)
target_link_libraries(rowpool_cpu PUBLIC rowpool::core PRIVATE hwy::hwy Threads::Threads)
target_compile_definitions(rowpool_cpu PUBLIC ROWPOOL_HAS_CPU)
# Compilers inline less in a larger file.
set_target_properties(rowpool_cpu PROPERTIES UNITY_BUILD OFF)
rowpool_optimize(rowpool_cpu -O3)
# The kernels are unrolled by hand, and their shortest loops lose a third if they cross a cache line.
set(kernel_options -O2 -falign-loops=64 $<$<CXX_COMPILER_ID:GNU>:-falign-jumps=64>)
set_property(SOURCE simd_kernels.cpp PROPERTY COMPILE_OPTIONS
             "$<$<AND:$<CXX_COMPILER_ID:GNU,Clang>,$<NOT:$<CONFIG:Debug>>>:${kernel_options}>")
if("${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_DEBUG}" MATCHES "sanitize=")
  set_property(SOURCE simd_kernels.cpp PROPERTY COMPILE_DEFINITIONS ROWPOOL_SANITIZED)
endif()
if("${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_DEBUG}" MATCHES "sanitize=address")
  # Tracking the scope of every inlined vector makes the kernels several times slower to compile.
  set_property(SOURCE simd_kernels.cpp APPEND PROPERTY COMPILE_OPTIONS -fno-sanitize-address-use-after-scope)
endif()
rowpool_add_component(cpu)
