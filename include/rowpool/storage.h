/* Tables larger than memory, in Rowpool's C ABI. Each function mirrors the C++ call of the same
 * name. Handles may be destroyed in any order. All arrays are in host memory unless a comment says
 * otherwise. */

#ifndef ROWPOOL_STORAGE_H
#define ROWPOOL_STORAGE_H

#include <rowpool/cache.h>
#include <rowpool/train.h>

/* NOLINTBEGIN(modernize-*): this is C. */
#ifdef __cplusplus
extern "C" {
#endif

/* ---- Row stores ---- */

/* The shape of a table in a store. */
typedef struct rowpool_stored_table {
  size_t struct_size;
  const char* name;
  int64_t rows; /* Not read if the table is virtual. */
  int64_t width;
  const rowpool_table_view* like; /* Gives the layout, as in rowpool_quantize; null for FP32. */
  int64_t state_columns;
  int32_t is_virtual;
  int32_t tracks_usage;
  int64_t hashed; /* Makes it a virtual table that takes every 64-bit value as an id, -1 too. */
} rowpool_stored_table;

/* Which store to open or create. */
typedef struct rowpool_store_args {
  size_t struct_size;
  const char* folder; /* A file store's folder; null for a store in memory. */
  /* If null, opens an existing file store with its own schema, and the next four fields are not
   * read. */
  const rowpool_stored_table* tables;
  size_t table_count;
  const rowpool_optimizer* optimizer; /* The one whose state is stored; null to allow any. */
  uint64_t seed;
  float initial_range; /* 0 for 0.01. */
  int32_t read_only;
  int32_t no_direct_io;
  int32_t no_io_uring;
  int64_t segment_bytes; /* 0 for an existing store's own size, or else 256 MiB. */
} rowpool_store_args;

/* A row store, which keeps records by table and id. Any number of threads may call it. */
typedef struct rowpool_store rowpool_store;

/* Opens or creates a store. Changes since the last commit are dropped once the store and all its
 * tiered tables are destroyed. */
ROWPOOL_C_API rowpool_status rowpool_store_open(const rowpool_store_args* args,
                                                rowpool_store** store);

/* Destroys a store. */
ROWPOOL_C_API void rowpool_store_destroy(rowpool_store* store);

/* Which tables of a model to read where they lie. */
typedef struct rowpool_in_place_args {
  size_t struct_size;
  const char* path;          /* A safetensors or GGUF file, or an index.json. */
  const char* const* tables; /* Their names. With none, all of the model's. */
  size_t table_count;
  int32_t no_direct_io;
  int32_t no_io_uring;
} rowpool_in_place_args;

/* Opens a read-only store over a model's own files. */
ROWPOOL_C_API rowpool_status rowpool_store_open_in_place(const rowpool_in_place_args* args,
                                                         rowpool_store** store);

/* Moves a read-only store to the newest commit, while reads go on. Unless `moved` is null, it
 * receives whether there was a newer one. */
ROWPOOL_C_API rowpool_status rowpool_store_refresh(rowpool_store* store, int32_t* moved);

/* Reads all that is stored, and returns the first damage. */
ROWPOOL_C_API rowpool_status rowpool_store_verify(const rowpool_store* store);

/* Returns the size in bytes of one record of `table`, or -1 if there is no such table. */
ROWPOOL_C_API int64_t rowpool_store_record_bytes(const rowpool_store* store, int32_t table);

/* What reading a row that was never stored gives. */
enum { ROWPOOL_UNSEEN_SEEDED, ROWPOOL_UNSEEN_ZEROS, ROWPOOL_UNSEEN_ERROR };

/* Reads the record of each of `count` ids into `records`. Unless `found` is null, it receives 1 for
 * each stored row and 0 for each unseen one. */
ROWPOOL_C_API rowpool_status rowpool_store_get(const rowpool_store* store, int32_t table,
                                               const int64_t* ids, size_t count, int32_t unseen,
                                               void* records, uint8_t* found);

/* Stores a record for each of `count` ids. The next commit makes them durable. */
ROWPOOL_C_API rowpool_status rowpool_store_put(rowpool_store* store, int32_t table,
                                               const int64_t* ids, size_t count,
                                               const void* records);

/* Makes the rows of `count` ids unseen again. They need not be stored. */
ROWPOOL_C_API rowpool_status rowpool_store_erase(rowpool_store* store, int32_t table,
                                                 const int64_t* ids, size_t count);

/* Commits all changes, together with `step`. If `step` is null, the last commit's step is kept. */
ROWPOOL_C_API rowpool_status rowpool_store_commit(rowpool_store* store,
                                                  const rowpool_training_step* step);

/* ---- Tiered tables ---- */

/* The size and policy of a cache. */
typedef struct rowpool_tier_args {
  size_t struct_size;
  int64_t cache_rows;    /* 0 for 65536. */
  int64_t batch_indices; /* The most indices in a request; 0 for 65536. */
  int64_t batches;       /* The most batches that are held at once; 0 for 2. */
  int32_t policy;
  int32_t unseen;
  int64_t host_cache_rows; /* Of a cache in host memory, between a device's and the store. */
  int64_t waits_for_turn;  /* Whether a prefetch beyond `batches` waits, or is refused. */
  int64_t
      admit_count; /* If not 0, an id of a virtual table needs rowpool_tiers_admit to get a row. */
  int64_t admit_window; /* The other ids after which a count may be forgotten; 0 for 2^20. */
} rowpool_tier_args;

/* Tiered tables: a store's tables behind a cache. Any number of threads may use them. */
typedef struct rowpool_tiers rowpool_tiers;

/* Creates tiered tables with a cache in the executor's memory. If `features` is null, there is one
 * summed feature for each table. Null `args` gives the defaults. */
ROWPOOL_C_API rowpool_status rowpool_tiers_create(
    const rowpool_executor* executor, rowpool_store* store, const rowpool_feature* features,
    size_t feature_count, const rowpool_tier_args* args, rowpool_tiers** tiers);

/* Destroys tiered tables, and drops their uncommitted changes. */
ROWPOOL_C_API void rowpool_tiers_destroy(rowpool_tiers* tiers);

/* Returns the trainer for groupings, valid for as long as `tiers` lives. rowpool_trainer_plan gives
 * its plan, for lookups. */
ROWPOOL_C_API const rowpool_trainer* rowpool_tiers_trainer(const rowpool_tiers* tiers);

/* Counts the ids of a request that virtual tables lack, and stores a row for each that has occurred
 * `admit_count` times. Call it before the request's prefetch. Unless `rows` is null, it receives
 * their number. */
ROWPOOL_C_API rowpool_status rowpool_tiers_admit(const rowpool_executor* executor,
                                                 rowpool_tiers* tiers,
                                                 const rowpool_lookup_args* args, int64_t* rows);

/* A prefetched request, whose rows stay in the cache until the batch is destroyed. */
typedef struct rowpool_batch rowpool_batch;

/* Copies a request, and starts reading the rows that the cache lacks. It uses only the bags, `vbe`,
 * `vbe_lookup`, `bounds`, `fault_counts`, `counters` and `first_fault` of `args`. The bags' arrays
 * may be on the executor's device. If the indices are, their faults come from rowpool_batch_wait,
 * which is when `fault_counts` and `first_fault` are written. */
ROWPOOL_C_API rowpool_status rowpool_prefetch(const rowpool_tiers* tiers,
                                              const rowpool_lookup_args* args,
                                              rowpool_batch** batch);

/* Waits for the batch's rows, and points `args->bags` or `args->feature_bags` at bags whose indices
 * are cache slots. Those bags last as long as the batch. The plan of the tiered tables accepts only
 * such bags, and no other plan accepts them. */
ROWPOOL_C_API rowpool_status rowpool_batch_wait(rowpool_batch* batch, rowpool_lookup_args* args);

/* Releases a batch's rows. */
ROWPOOL_C_API void rowpool_batch_destroy(rowpool_batch* batch);

/* Updates the rows of a grouping of `batch`, as rowpool_update does, using the step that the tiered
 * tables keep. */
ROWPOOL_C_API rowpool_status rowpool_tiers_update(const rowpool_executor* executor,
                                                  rowpool_tiers* tiers, const rowpool_batch* batch,
                                                  const rowpool_grouping* grouping,
                                                  const rowpool_optimizer* optimizer,
                                                  const rowpool_backward_args* args);

/* Reads the step that the tiered tables keep, which starts as that of the store's last commit. */
ROWPOOL_C_API rowpool_status rowpool_tiers_get_step(const rowpool_tiers* tiers,
                                                    rowpool_training_step* step);

/* Sets the step count and learning rate that the tiered tables keep. */
ROWPOOL_C_API rowpool_status rowpool_tiers_set_step(rowpool_tiers* tiers,
                                                    const rowpool_training_step* step);

/* Replaces the row of ids[i] with row i of `weights`. `state` is [rows, state_columns], or null to
 * leave the optimizer state unchanged. */
ROWPOOL_C_API rowpool_status rowpool_tiers_set_rows(rowpool_tiers* tiers, int32_t table,
                                                    const int64_t* ids,
                                                    const rowpool_table_view* weights,
                                                    const float* state);

/* Which rows to evict: those that meet every condition that is not null. */
typedef struct rowpool_eviction {
  size_t struct_size;
  const int64_t* older_than; /* In steps since the row was trained or set. */
  const int64_t* count_below;
  const float* count_decay; /* Multiplies every use count first. */
  const float* norm_below;
} rowpool_eviction;

/* Makes the stale rows of `table` unseen again, except those of held batches. Unless `evicted` is
 * null, it receives their number. */
ROWPOOL_C_API rowpool_status rowpool_tiers_evict(rowpool_tiers* tiers, int32_t table,
                                                 const rowpool_eviction* stale, int64_t* evicted);

/* Writes every changed row to the store, and commits it with the step of the tiered tables. */
ROWPOOL_C_API rowpool_status rowpool_tiers_commit(rowpool_tiers* tiers);

/* Totals since the tiered tables were created. */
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
  int64_t host_hits;
} rowpool_tier_statistics;

/* Fills `statistics`, whose struct_size must be set. */
ROWPOOL_C_API rowpool_status rowpool_tiers_get_statistics(const rowpool_tiers* tiers,
                                                          rowpool_tier_statistics* statistics);

/* ---- Snapshots ---- */

/* A read-only view of all tables at one commit, which later changes do not affect. */
typedef struct rowpool_snapshot rowpool_snapshot;

/* Commits, unless the store is read-only, and returns a snapshot of that commit. */
ROWPOOL_C_API rowpool_status rowpool_tiers_snapshot(rowpool_tiers* tiers,
                                                    rowpool_snapshot** snapshot);

/* Opens the snapshot that `descriptor` names, in any process that can read the store's folder. */
ROWPOOL_C_API rowpool_status rowpool_snapshot_open(const char* descriptor, int32_t unseen,
                                                   rowpool_snapshot** snapshot);

/* Destroys a snapshot. */
ROWPOOL_C_API void rowpool_snapshot_destroy(rowpool_snapshot* snapshot);

/* Returns text for rowpool_snapshot_open, valid for as long as the snapshot lives. Only a file
 * store's snapshots have a descriptor. */
ROWPOOL_C_API rowpool_status rowpool_snapshot_descriptor(const rowpool_snapshot* snapshot,
                                                         const char** descriptor);

/* Writes all tables of the snapshot to `path` as one checkpoint, atomically. */
ROWPOOL_C_API rowpool_status rowpool_snapshot_save(const rowpool_snapshot* snapshot,
                                                   const char* path);

/* Writes all tables of the snapshot as a model or a delta, atomically. */
ROWPOOL_C_API rowpool_status rowpool_snapshot_publish(const rowpool_executor* executor,
                                                      const rowpool_snapshot* snapshot,
                                                      const char* path,
                                                      const rowpool_publish_args* args);

/* The weights or the optimizer state of a snapshot's table, as a matrix that is read on demand. */
typedef struct rowpool_stored_tensor rowpool_stored_tensor;

/* Returns a table's weights, as a tensor that the caller destroys. */
ROWPOOL_C_API rowpool_status rowpool_snapshot_weights(const rowpool_snapshot* snapshot,
                                                      int32_t table,
                                                      rowpool_stored_tensor** tensor);

/* Returns a table's optimizer state, as a tensor that the caller destroys. */
ROWPOOL_C_API rowpool_status rowpool_snapshot_state(const rowpool_snapshot* snapshot, int32_t table,
                                                    rowpool_stored_tensor** tensor);

/* Destroys a tensor. */
ROWPOOL_C_API void rowpool_stored_tensor_destroy(rowpool_stored_tensor* tensor);

/* Returns the tensor's number of rows, or 0 for a null tensor. */
ROWPOOL_C_API int64_t rowpool_stored_tensor_rows(const rowpool_stored_tensor* tensor);

/* Returns the id of each row of a virtual table, valid for as long as the tensor lives. Returns
 * null for any other table. */
ROWPOOL_C_API const int64_t* rowpool_stored_tensor_ids(const rowpool_stored_tensor* tensor);

/* Copies `count` rows from row `first` on, without decoding them, into a new table. */
ROWPOOL_C_API rowpool_status rowpool_stored_tensor_narrow(const rowpool_stored_tensor* tensor,
                                                          int64_t first, int64_t count,
                                                          rowpool_table** table);

/* Copies the rows of `count` ids, without decoding them, into a new table. */
ROWPOOL_C_API rowpool_status rowpool_stored_tensor_get(const rowpool_stored_tensor* tensor,
                                                       const int64_t* ids, size_t count,
                                                       rowpool_table** table);

#ifdef __cplusplus
}
#endif

/* NOLINTEND(modernize-*) */
#endif
