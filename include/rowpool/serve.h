/* Serving in Rowpool's C ABI: models, live updates, deltas and scoring. Each function mirrors the
 * C++ call of the same name. Handles may be destroyed in any order. */

#ifndef ROWPOOL_SERVE_H
#define ROWPOOL_SERVE_H

#include <rowpool/rowpool.h>

/* NOLINTBEGIN(modernize-*): this is C. */
#ifdef __cplusplus
extern "C" {
#endif

/* ---- Models ---- */

/* Where an opened model keeps its tables. A null pointer gives a copy on the executor's device. */
typedef struct rowpool_model_args {
  size_t struct_size;
  int32_t map; /* Leaves the tables in the file. They then take no updates. Only for the CPU. */
  int32_t prefault; /* Reads every page of a mapped model now. */
  int32_t lock;     /* Keeps the pages from being evicted. Only for the CPU. */
  int32_t no_huge_pages;
  int64_t row_alignment; /* Of the copy, in bytes; 0 for none. */
} rowpool_model_args;

/* Named tables and features with their plan. Any number of threads may use it. All that it returns
 * is valid until it is destroyed. */
typedef struct rowpool_model rowpool_model;

/* Opens a model for the executor's device. */
ROWPOOL_C_API rowpool_status rowpool_model_open(const rowpool_executor* executor, const char* path,
                                                const rowpool_model_args* args,
                                                rowpool_model** model);

/* Destroys a model. */
ROWPOOL_C_API void rowpool_model_destroy(rowpool_model* model);

/* Returns the model's plan, with its features in the order of a request. Do not destroy it. */
ROWPOOL_C_API const rowpool_plan* rowpool_model_plan(const rowpool_model* model);

/* Returns the number of the model's tables, or 0 for a null model. */
ROWPOOL_C_API size_t rowpool_model_table_count(const rowpool_model* model);

/* Returns the name of a table, or null if there is no such table. */
ROWPOOL_C_API const char* rowpool_model_table_name(const rowpool_model* model, size_t index);

/* Fills `view`, whose struct_size must be set, with one of the model's tables. Once a live plan has
 * changed the table's keys, only rowpool_live_get_table has it. */
ROWPOOL_C_API rowpool_status rowpool_model_get_table(const rowpool_model* model, size_t index,
                                                     rowpool_table_view* view);

/* Finds the table of that name. The error lists the model's tables. */
ROWPOOL_C_API rowpool_status rowpool_model_find_table(const rowpool_model* model, const char* name,
                                                      size_t* index);

/* A feature of a model. */
typedef struct rowpool_named_feature {
  size_t struct_size;
  const char* name; /* Of its output, unique in the model. */
  const rowpool_feature* feature;
  const char* input; /* Names the bags that it reads; null for `name`. */
  int64_t sequence;  /* Whether it is meant for rowpool_sequence_lookup. */
} rowpool_named_feature;

/* Fills `feature`, whose struct_size must be set, with one of the model's.
 * rowpool_plan_feature_count gives their number. */
ROWPOOL_C_API rowpool_status rowpool_model_get_feature(const rowpool_model* model, size_t index,
                                                       rowpool_named_feature* feature);

/* Finds the feature of that name. The error lists the model's features. */
ROWPOOL_C_API rowpool_status rowpool_model_find_feature(const rowpool_model* model,
                                                        const char* name, size_t* index);

/* Writes a model, atomically. `names` has one for each table. */
ROWPOOL_C_API rowpool_status rowpool_save_model(const char* path, const char* const* names,
                                                const rowpool_table_view* tables,
                                                size_t table_count,
                                                const rowpool_named_feature* features,
                                                size_t feature_count);

/* ---- Live plans ---- */

/* A table of a live plan: rows that it borrows, or a model's table, which it keeps alive. */
typedef struct rowpool_live_table {
  size_t struct_size;
  const rowpool_table_view* rows; /* Null to use `model`. */
  int64_t writable;               /* Whether `rows` may take updates. */
  const rowpool_model* model;
  size_t model_table;
} rowpool_live_table;

/* A plan whose tables can be updated and swapped while any number of lookups run. Those never wait,
 * and each sees all of a change or none of it. A refused change has no effect. */
typedef struct rowpool_live rowpool_live;

/* Creates a live plan. If `features` is null, it has one summed feature for each table. */
ROWPOOL_C_API rowpool_status rowpool_live_create(const rowpool_executor* executor,
                                                 const rowpool_live_table* tables,
                                                 size_t table_count,
                                                 const rowpool_feature* features,
                                                 size_t feature_count, rowpool_live** live);

/* Creates a live plan with a model's tables and features. Updates write into those tables, so the
 * model's own plan must not run meanwhile, and is refused once keys have changed. */
ROWPOOL_C_API rowpool_status rowpool_live_from_model(const rowpool_executor* executor,
                                                     const rowpool_model* model,
                                                     rowpool_live** live);

/* Destroys a live plan. No lookup may be running. */
ROWPOOL_C_API void rowpool_live_destroy(rowpool_live* live);

/* Returns the plan for lookups, valid for as long as `live` lives. Do not destroy it. On CUDA its
 * lookups need a workspace. */
ROWPOOL_C_API const rowpool_plan* rowpool_live_plan(const rowpool_live* live);

/* Fills `view`, whose struct_size must be set, with a table as it is until the plan's next change.
 */
ROWPOOL_C_API rowpool_status rowpool_live_get_table(const rowpool_live* live, size_t index,
                                                    rowpool_table_view* view);

/* New rows for one table, in host memory. */
typedef struct rowpool_row_update {
  size_t struct_size;
  rowpool_ints ids;
  const rowpool_table_view* rows; /* One for each id, in any format. Null if there are no ids. */
  rowpool_ints erased;            /* For a table with keys: ids that become unknown first. */
  int32_t table;
  int32_t insert;        /* For a table with keys: whether an id that it lacks gets a row. */
  int32_t skip_unmapped; /* Whether such an id is passed over, where it would be refused. */
  int32_t saturate;
} rowpool_row_update;

/* Applies `count` updates as one change. It waits for the lookups that are running as it starts. */
ROWPOOL_C_API rowpool_status rowpool_live_update(const rowpool_executor* executor,
                                                 rowpool_live* live,
                                                 const rowpool_row_update* updates, size_t count);

/* Applies the next delta of the plan's model as one change. */
ROWPOOL_C_API rowpool_status rowpool_live_apply_delta(const rowpool_executor* executor,
                                                      rowpool_live* live, const char* path);

/* Replaces table places[i] with tables[i], which has the same width and layout. */
ROWPOOL_C_API rowpool_status rowpool_live_swap(const rowpool_executor* executor, rowpool_live* live,
                                               const int32_t* places,
                                               const rowpool_live_table* tables, size_t count);

/* Writes to `*settled` whether no lookup can still be reading a table that was swapped out. */
ROWPOOL_C_API rowpool_status rowpool_live_is_settled(const rowpool_executor* executor,
                                                     const rowpool_live* live, int32_t* settled);

/* Waits until no lookup can still be reading a table that was swapped out. */
ROWPOOL_C_API rowpool_status rowpool_live_settle(const rowpool_executor* executor,
                                                 const rowpool_live* live);

/* ---- Scoring. These calls allocate nothing. ---- */

/* A list of ids for each query. The struct's size is fixed. */
typedef struct rowpool_id_lists {
  rowpool_ints ids;
  rowpool_ints offsets; /* One entry more than there are queries. */
} rowpool_id_lists;

/* Queries, and where their results go. On CUDA, the device must reach all of these arrays. */
typedef struct rowpool_score_args {
  size_t struct_size;
  const float* queries;
  int64_t query_count;
  int64_t query_columns;       /* The width of the feature's table. */
  int64_t query_stride;        /* In elements; 0 for query_columns. */
  rowpool_id_lists candidates; /* Not read by rowpool_top_k_of_table. */
  rowpool_id_lists excluded;   /* Ids that a ranking leaves out, or none. */
  int32_t feature;
  int32_t k;
  float* scores;              /* One for each candidate. For a ranking, [queries, k] or null. */
  int64_t* ids;               /* For a ranking, [queries, k]. Places that are left over get -1. */
  int64_t* counts;            /* For a ranking, the places that each query has filled; or null. */
  rowpool_fault* first_fault; /* May be null, except on CUDA. */
  void* workspace;            /* Rankings require it; on CUDA, so does a live plan. */
  size_t workspace_bytes;
} rowpool_score_args;

/* Writes to `*bytes` the workspace size for any scoring within these limits. `excluded` counts the
 * ids of all queries together. */
ROWPOOL_C_API rowpool_status rowpool_score_workspace_bytes(const rowpool_executor* executor,
                                                           const rowpool_plan* plan,
                                                           int64_t queries, int64_t k,
                                                           int64_t excluded, size_t* bytes);

/* Writes the dot product of each candidate's row with its query. */
ROWPOOL_C_API rowpool_status rowpool_score(const rowpool_executor* executor,
                                           const rowpool_plan* plan,
                                           const rowpool_score_args* args);

/* Writes the best k of each query's candidates, best first. */
ROWPOOL_C_API rowpool_status rowpool_top_k(const rowpool_executor* executor,
                                           const rowpool_plan* plan,
                                           const rowpool_score_args* args);

/* Writes the best k of all ids that have a row, best first. */
ROWPOOL_C_API rowpool_status rowpool_top_k_of_table(const rowpool_executor* executor,
                                                    const rowpool_plan* plan,
                                                    const rowpool_score_args* args);

#ifdef __cplusplus
}
#endif

/* NOLINTEND(modernize-*) */
#endif
