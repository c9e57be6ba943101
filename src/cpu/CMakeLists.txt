rowpool_require_highway()
find_package(Threads REQUIRED)

add_library(rowpool_cpu simd_kernels.cpp executor.cpp tables.cpp lookup.cpp training.cpp optimizers.cpp
                        ops.cpp cache.cpp thread_pool.cpp
                        borrowed_pool.cpp)
target_link_libraries(rowpool_cpu PUBLIC rowpool::core PRIVATE hwy::hwy Threads::Threads)
target_compile_definitions(rowpool_cpu PUBLIC ROWPOOL_HAS_CPU)
# Compilers inline less in a larger file.
set_target_properties(rowpool_cpu PROPERTIES UNITY_BUILD OFF)
rowpool_optimize(rowpool_cpu -O3)
if("${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_DEBUG}" MATCHES "sanitize=address")
  # Tracking the scope of every inlined vector makes the kernels several times slower to compile.
  set_source_files_properties(simd_kernels.cpp PROPERTIES
                              COMPILE_OPTIONS -fno-sanitize-address-use-after-scope)
endif()
rowpool_add_component(cpu)
