rowpool_require_xxhash()
find_package(Threads REQUIRED)

set(tiers
  cached.cpp checks.cpp id_index.cpp journal.cpp memory_store.cpp mover.cpp publish.cpp row_store.cpp snapshot.cpp staged_request.cpp
  tiers/admission.cpp tiers/changes.cpp tiers/engine.cpp tiers/eviction.cpp tiers/slot_rows.cpp tiers/slot_table.cpp
  tiers/store_lease.cpp tiers/table_groups.cpp tiers/tiered.cpp tiers/way_table.cpp)
set(file_store
  manifest.cpp file/appender.cpp file/batch_reader.cpp file/catalog.cpp file/descriptor.cpp file/folder.cpp
  file/committed_log.cpp file/in_place.cpp file/log_reads.cpp file/log_store.cpp file/log_writer.cpp file/segment.cpp
  file/summary.cpp file/writable_log.cpp
  ../support/disk/cached_file.cpp ../support/disk/disk.cpp ../support/disk/locks.cpp ../support/disk/writable_folder.cpp)
add_library(rowpool_storage ${tiers} ${file_store})
# Two objects, so that a program that opens no file store links none of its code.
set_target_properties(rowpool_storage PROPERTIES UNITY_BUILD_MODE GROUP)
set_source_files_properties(${tiers} PROPERTIES UNITY_GROUP tiers)
set_source_files_properties(${file_store} PROPERTIES UNITY_GROUP file_store)
target_link_libraries(rowpool_storage PUBLIC rowpool::cpu PRIVATE rowpool::io Threads::Threads)
target_include_directories(rowpool_storage SYSTEM PRIVATE ${rowpool_xxhash_dir})
rowpool_optimize(rowpool_storage -O2)

if(ROWPOOL_IO_URING)
  rowpool_find_library(uring liburing.h)
endif()
if(TARGET rowpool_found::uring)
  target_link_libraries(rowpool_storage PRIVATE rowpool_found::uring)
  target_compile_definitions(rowpool_storage PRIVATE ROWPOOL_HAS_LIBURING)
else()
  message(STATUS "Rowpool: without liburing, the file store will read through pread threads")
endif()
rowpool_add_component(storage)
