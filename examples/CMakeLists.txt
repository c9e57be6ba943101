# rowpool_example(SOURCE LIBRARIES...)
function(rowpool_example source)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ${ARGN})
  rowpool_own_target(${name})
  # The libraries do the work, so more would only lengthen the build.
  rowpool_optimize(${name} -O1)
endfunction()

rowpool_example(find_package/quickstart.cpp rowpool::cpu)
rowpool_example(merged_vbe.cpp rowpool::cpu)
rowpool_example(token_table.cpp rowpool::cpu rowpool::io)
rowpool_example(next_item.cpp rowpool::cpu)
rowpool_example(tiered_training.cpp rowpool::storage)

if(TARGET rowpool::dist)
  rowpool_example(sharded_training.cpp rowpool::dist)
endif()

if(TARGET rowpool::cuda)
  rowpool_example(cuda_lookup.cpp rowpool::cuda)
  rowpool_example(fused_scores.cu rowpool::cuda)
  rowpool_cuda_target(fused_scores)
endif()

find_package(Threads REQUIRED)
enable_language(C)
rowpool_example(server_loop.c rowpool::c Threads::Threads)
# Clang's C driver would leave out the part of UBSan that the library needs.
set_target_properties(server_loop PROPERTIES C_STANDARD 99 LINKER_LANGUAGE CXX)

find_package(Eigen3 3.4 QUIET CONFIG)
if(Eigen3_FOUND)
  rowpool_example(train_clicks.cpp rowpool::cpu rowpool::io Eigen3::Eigen)
  rowpool_example(serve_clicks.cpp rowpool::cpu rowpool::io Eigen3::Eigen Threads::Threads)
else()
  message(STATUS "Rowpool: not building the examples train_clicks and serve_clicks: Eigen 3.4 is not installed")
endif()

add_subdirectory(manual)
