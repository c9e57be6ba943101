cmake_minimum_required(VERSION 3.16)
project(quickstart LANGUAGES CXX)

find_package(rowpool REQUIRED COMPONENTS cpu)

add_executable(quickstart quickstart.cpp)
target_link_libraries(quickstart PRIVATE rowpool::cpu)
