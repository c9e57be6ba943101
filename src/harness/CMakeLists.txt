# Headers that the tests and the benchmarks share: device memory, random ids and rows, timing, and operators
# called by name. Not installed.
add_library(rowpool_harness INTERFACE)
target_include_directories(rowpool_harness INTERFACE ${rowpool_SOURCE_DIR})
target_link_libraries(rowpool_harness INTERFACE rowpool::core)
