rowpool_find_library(rocksdb rocksdb/db.h)
if(NOT TARGET rowpool_found::rocksdb)
  rowpool_omit_component(rocksdb "RocksDB was not found (on Debian, install librocksdb-dev)")
  return()
endif()

add_library(rowpool_rocksdb store.cpp)
target_link_libraries(rowpool_rocksdb PUBLIC rowpool::storage PRIVATE rowpool_found::rocksdb)
rowpool_add_component(rocksdb)
