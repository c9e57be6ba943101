/* The first release's declarations. They never change. */

#ifndef ROWPOOL_STORAGE_H
#define ROWPOOL_STORAGE_H
#include <rowpool/train.h>
/* NOLINTBEGIN(modernize-*): this is C. */
#ifdef __cplusplus
extern "C" {
#endif
typedef struct rowpool_stored_table {
  size_t struct_size;
  const char* name;
  int64_t rows;
  int64_t width;
  const rowpool_table_view* like;
  int64_t state_columns;
  int32_t is_virtual;
  int32_t tracks_usage;
} rowpool_stored_table;
typedef struct rowpool_store_args {
  size_t struct_size;
  const char* folder;
  const rowpool_stored_table* tables;
  size_t table_count;
  const rowpool_optimizer* optimizer;
  uint64_t seed;
  float initial_range;
  int32_t read_only;
  int32_t no_direct_io;
  int32_t no_io_uring;
  int64_t segment_bytes;
} rowpool_store_args;
typedef struct rowpool_store rowpool_store;
ROWPOOL_C_API rowpool_status rowpool_store_open(const rowpool_store_args* args,
                                                rowpool_store** store);
ROWPOOL_C_API void rowpool_store_destroy(rowpool_store* store);
ROWPOOL_C_API int64_t rowpool_store_record_bytes(const rowpool_store* store, int32_t table);
enum { ROWPOOL_UNSEEN_SEEDED, ROWPOOL_UNSEEN_ZEROS, ROWPOOL_UNSEEN_ERROR };
ROWPOOL_C_API rowpool_status rowpool_store_get(const rowpool_store* store, int32_t table,
                                               const int64_t* ids, size_t count, int32_t unseen,
                                               void* records, uint8_t* found);
ROWPOOL_C_API rowpool_status rowpool_store_put(rowpool_store* store, int32_t table,
                                               const int64_t* ids, size_t count,
                                               const void* records);
ROWPOOL_C_API rowpool_status rowpool_store_erase(rowpool_store* store, int32_t table,
                                                 const int64_t* ids, size_t count);
ROWPOOL_C_API rowpool_status rowpool_store_commit(rowpool_store* store,
                                                  const rowpool_training_step* step);
enum { ROWPOOL_CACHE_FREQUENCY, ROWPOOL_CACHE_LRU };
typedef struct rowpool_tier_args {
  size_t struct_size;
  int64_t cache_rows;
  int64_t batch_indices;
  int64_t batches;
  int32_t policy;
  int32_t unseen;
} rowpool_tier_args;
typedef struct rowpool_tiers rowpool_tiers;
ROWPOOL_C_API rowpool_status rowpool_tiers_create(
    const rowpool_executor* executor, rowpool_store* store, const rowpool_feature* features,
    size_t feature_count, const rowpool_tier_args* args, rowpool_tiers** tiers);
ROWPOOL_C_API void rowpool_tiers_destroy(rowpool_tiers* tiers);
ROWPOOL_C_API const rowpool_trainer* rowpool_tiers_trainer(const rowpool_tiers* tiers);
typedef struct rowpool_batch rowpool_batch;
ROWPOOL_C_API rowpool_status rowpool_prefetch(const rowpool_tiers* tiers,
                                              const rowpool_lookup_args* args,
                                              rowpool_batch** batch);
ROWPOOL_C_API rowpool_status rowpool_batch_wait(rowpool_batch* batch, rowpool_lookup_args* args);
ROWPOOL_C_API void rowpool_batch_destroy(rowpool_batch* batch);
ROWPOOL_C_API rowpool_status rowpool_tiers_update(const rowpool_executor* executor,
                                                  rowpool_tiers* tiers, const rowpool_batch* batch,
                                                  const rowpool_grouping* grouping,
                                                  const rowpool_optimizer* optimizer,
                                                  const rowpool_backward_args* args);
ROWPOOL_C_API rowpool_status rowpool_tiers_get_step(const rowpool_tiers* tiers,
                                                    rowpool_training_step* step);
ROWPOOL_C_API rowpool_status rowpool_tiers_set_step(rowpool_tiers* tiers,
                                                    const rowpool_training_step* step);
ROWPOOL_C_API rowpool_status rowpool_tiers_set_rows(rowpool_tiers* tiers, int32_t table,
                                                    const int64_t* ids,
                                                    const rowpool_table_view* weights,
                                                    const float* state);
typedef struct rowpool_eviction {
  size_t struct_size;
  const int64_t* older_than;
  const int64_t* count_below;
  const float* count_decay;
  const float* norm_below;
} rowpool_eviction;
ROWPOOL_C_API rowpool_status rowpool_tiers_evict(rowpool_tiers* tiers, int32_t table,
                                                 const rowpool_eviction* stale, int64_t* evicted);
ROWPOOL_C_API rowpool_status rowpool_tiers_commit(rowpool_tiers* tiers);
typedef struct rowpool_tier_statistics {
  size_t struct_size;
  int64_t batches;
  int64_t requested;
  int64_t distinct;
  int64_t misses;
  int64_t conflicts;
  int64_t dirty_victims;
  int64_t cache_rows;
  int64_t rows_written;
} rowpool_tier_statistics;
ROWPOOL_C_API rowpool_status rowpool_tiers_get_statistics(const rowpool_tiers* tiers,
                                                          rowpool_tier_statistics* statistics);
typedef struct rowpool_snapshot rowpool_snapshot;
ROWPOOL_C_API rowpool_status rowpool_tiers_snapshot(rowpool_tiers* tiers,
                                                    rowpool_snapshot** snapshot);
ROWPOOL_C_API rowpool_status rowpool_snapshot_open(const char* descriptor, int32_t unseen,
                                                   rowpool_snapshot** snapshot);
ROWPOOL_C_API void rowpool_snapshot_destroy(rowpool_snapshot* snapshot);
ROWPOOL_C_API rowpool_status rowpool_snapshot_descriptor(const rowpool_snapshot* snapshot,
                                                         const char** descriptor);
ROWPOOL_C_API rowpool_status rowpool_snapshot_save(const rowpool_snapshot* snapshot,
                                                   const char* path);
typedef struct rowpool_stored_tensor rowpool_stored_tensor;
ROWPOOL_C_API rowpool_status rowpool_snapshot_weights(const rowpool_snapshot* snapshot,
                                                      int32_t table,
                                                      rowpool_stored_tensor** tensor);
ROWPOOL_C_API rowpool_status rowpool_snapshot_state(const rowpool_snapshot* snapshot, int32_t table,
                                                    rowpool_stored_tensor** tensor);
ROWPOOL_C_API void rowpool_stored_tensor_destroy(rowpool_stored_tensor* tensor);
ROWPOOL_C_API int64_t rowpool_stored_tensor_rows(const rowpool_stored_tensor* tensor);
ROWPOOL_C_API const int64_t* rowpool_stored_tensor_ids(const rowpool_stored_tensor* tensor);
ROWPOOL_C_API rowpool_status rowpool_stored_tensor_narrow(const rowpool_stored_tensor* tensor,
                                                          int64_t first, int64_t count,
                                                          rowpool_table** table);
ROWPOOL_C_API rowpool_status rowpool_stored_tensor_get(const rowpool_stored_tensor* tensor,
                                                       const int64_t* ids, size_t count,
                                                       rowpool_table** table);
#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */
#endif
