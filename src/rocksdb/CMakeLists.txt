rowpool_find_library(rocksdb rocksdb/db.h)
if(NOT TARGET rowpool_found::rocksdb)
  rowpool_omit_component(rocksdb "RocksDB was not found (on Debian, install librocksdb-dev)")
  return()
endif()

file(STRINGS ${ROWPOOL_ROCKSDB_INCLUDE_DIR}/rocksdb/version.h major REGEX "^#define ROCKSDB_MAJOR ")
string(REGEX MATCH "[0-9]+" major "${major}")
if(major LESS 7)
  rowpool_omit_component(rocksdb "it needs RocksDB 7 or later, and found ${major}")
  return()
endif()

find_package(Threads REQUIRED)
add_library(rowpool_rocksdb database.cpp environment.cpp folder.cpp open.cpp process_hooks.cpp reader.cpp writer.cpp)
target_link_libraries(rowpool_rocksdb PUBLIC rowpool::storage PRIVATE rowpool_found::rocksdb Threads::Threads)

# RocksDB's own release builds have no RTTI, and then classes that derive from its classes can have none.
block()
  include(CheckCXXSourceCompiles)
  set(CMAKE_REQUIRED_LIBRARIES rowpool_found::rocksdb)
  set(CMAKE_REQUIRED_QUIET ON)
  check_cxx_source_compiles("#include <typeinfo>
    namespace rocksdb { struct Logger { virtual ~Logger(); }; }
    int main() { return *typeid(rocksdb::Logger).name(); }" ROWPOOL_ROCKSDB_HAS_RTTI)
endblock()
if(NOT ROWPOOL_ROCKSDB_HAS_RTTI)
  set_source_files_properties(environment.cpp PROPERTIES COMPILE_OPTIONS -fno-rtti)
endif()
rowpool_add_component(rocksdb)
