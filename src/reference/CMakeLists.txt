# The double-precision oracle that the tests and rowpool-bench check results against. Not installed.
add_library(rowpool_reference STATIC reference.cpp blocks.cpp training.cpp)
target_link_libraries(rowpool_reference PUBLIC rowpool::core)
rowpool_own_target(rowpool_reference)
