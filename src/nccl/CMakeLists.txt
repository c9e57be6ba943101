rowpool_find_library(nccl nccl.h)
if(NOT TARGET rowpool_found::nccl)
  rowpool_omit_component(nccl "NCCL was not found (add its folder to CMAKE_PREFIX_PATH)")
  return()
endif()

add_library(rowpool_nccl INTERFACE)
target_link_libraries(rowpool_nccl INTERFACE rowpool::core rowpool_found::nccl ${rowpool_cuda_runtime})
rowpool_add_component(nccl)
