set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX GLOBAL)
if(NOT MPI_CXX_FOUND)
  rowpool_omit_component(dist "MPI was not found (on Debian, install libopenmpi-dev)")
  return()
endif()

rowpool_require_xxhash()

add_library(rowpool_dist topology.cpp planner.cpp view_shard.cpp mpi.cpp peers.cpp local_tables.cpp routed_feature.cpp
                         outgoing_request.cpp incoming_request.cpp wire.cpp
                         rank_engine.cpp step.cpp manifest.cpp save.cpp saved_shards.cpp load.cpp shard_reader.cpp publish.cpp)
target_link_libraries(rowpool_dist PUBLIC rowpool::storage MPI::MPI_CXX PRIVATE rowpool::io)
target_include_directories(rowpool_dist SYSTEM PRIVATE ${rowpool_xxhash_dir})
rowpool_optimize(rowpool_dist -O3)
rowpool_add_component(dist)
