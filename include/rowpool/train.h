/* Training in Rowpool's C ABI. Each function mirrors the C++ call of the same name. */

#ifndef ROWPOOL_TRAIN_H
#define ROWPOOL_TRAIN_H

#include <rowpool/serve.h>

/* NOLINTBEGIN(modernize-*): this is C. */
#ifdef __cplusplus
extern "C" {
#endif

/* ---- Optimizers ---- */

enum {
  ROWPOOL_SGD,
  ROWPOOL_ADAGRAD,
  ROWPOOL_ROWWISE_ADAGRAD,
  ROWPOOL_ADAM,
  ROWPOOL_PARTIAL_ROWWISE_ADAM,
  ROWPOOL_LAMB,
  ROWPOOL_PARTIAL_ROWWISE_LAMB,
  ROWPOOL_LARS
};

/* An optimizer and its settings. Zero is not the default of these fields, so start from
 * rowpool_optimizer_init. A field that `kind` does not use must be 0 or keep its initial value. */
typedef struct rowpool_optimizer {
  size_t struct_size;
  int32_t kind;
  float epsilon;
  float beta1;
  float beta2;
  float weight_decay;    /* Adam, LAMB and LARS. */
  float l2_decay;        /* Row-wise Adagrad. */
  float decoupled_decay; /* Row-wise Adagrad. */
  float max_norm;        /* Row-wise Adagrad. */
  float momentum;        /* LARS. */
  float trust;           /* LARS. */
} rowpool_optimizer;

/* Fills `optimizer`, whose struct_size must be set, with the default settings of `kind`. */
ROWPOOL_C_API rowpool_status rowpool_optimizer_init(rowpool_optimizer* optimizer, int32_t kind);

/* Returns the floats of optimizer state for each row, or -1 for an unknown kind or an impossible
 * width. */
ROWPOOL_C_API int64_t rowpool_state_columns(int32_t kind, int64_t width);

/* The number of updates so far, and the learning rate. rowpool_update needs it in memory that the
 * executor can reach. The struct's size is fixed. */
typedef struct rowpool_training_step {
  int64_t count;
  float learning_rate;
} rowpool_training_step;

/* ---- Hashed tables ---- */

/* What a hashed table is to be. */
typedef struct rowpool_hashed_args {
  size_t struct_size;
  int64_t width;
  int64_t state_columns;
  int32_t format;       /* ROWPOOL_FP32, ROWPOOL_FP16 or ROWPOOL_BF16. */
  int32_t unknown_id;   /* What an id does until it has a row. */
  int64_t default_id;   /* With ROWPOOL_UNKNOWN_DEFAULT_ROW, the id whose row that is. */
  int64_t admit_count;  /* The occurrences after which an id gets a row; 0 for 1. */
  int64_t admit_window; /* The other ids after which a count may be forgotten; 0 for 2^20. */
  uint64_t seed;
  double initial_range; /* 0 for 0.01. */
} rowpool_hashed_args;

/* A table that is keyed by any 64-bit ids and grows. It owns its rows and their optimizer state,
 * and its trainers keep it alive. */
typedef struct rowpool_hashed_table rowpool_hashed_table;

/* Creates an empty table on the executor's device. */
ROWPOOL_C_API rowpool_status rowpool_hashed_table_create(const rowpool_executor* executor,
                                                         const rowpool_hashed_args* args,
                                                         rowpool_hashed_table** table);

/* Destroys a hashed table. */
ROWPOOL_C_API void rowpool_hashed_table_destroy(rowpool_hashed_table* table);

/* Returns the number of ids that have a row, or 0 for a null table. */
ROWPOOL_C_API int64_t rowpool_hashed_table_size(const rowpool_hashed_table* table);

/* Writes those ids, ascending, to `ids`, which has room for `capacity`. */
ROWPOOL_C_API rowpool_status rowpool_hashed_table_ids(const rowpool_hashed_table* table,
                                                      int64_t* ids, size_t capacity);

/* Fills `view`, whose struct_size must be set. The view is valid until the table moves. */
ROWPOOL_C_API rowpool_status rowpool_hashed_table_get_view(const rowpool_hashed_table* table,
                                                           rowpool_table_view* view);

/* Makes ids in host memory unknown again. Unless `erased` is null, it receives how many had a row.
 * No other call may use the table meanwhile. */
ROWPOOL_C_API rowpool_status rowpool_hashed_table_erase(const rowpool_executor* executor,
                                                        rowpool_hashed_table* table,
                                                        rowpool_ints ids, int64_t* erased);

/* ---- Trainers ---- */

/* A trained table with a record of which rows have changed, for deltas. Its trainers keep the
 * record alive. */
typedef struct rowpool_tracked_table rowpool_tracked_table;

/* A view of a table's rows and their optimizer state, which owns nothing. */
typedef struct rowpool_trained_table {
  size_t struct_size;
  const rowpool_table_view* weights; /* Writable, unless the table is frozen. */
  float* state;                      /* [rows, state_columns], zeros at first. */
  int64_t state_columns;
  int64_t frozen;
  const char* name; /* Only checkpoints read it. */
  /* If one of these two is given, it is the table. Of the fields above, only `name` is then read.
   */
  const rowpool_hashed_table* hashed;
  const rowpool_tracked_table* tracked;
} rowpool_trained_table;

/* Starts a record of the rows of `table` that updates change. */
ROWPOOL_C_API rowpool_status rowpool_track_changes(const rowpool_executor* executor,
                                                   const rowpool_trained_table* table,
                                                   rowpool_tracked_table** tracked);

/* Destroys a tracked table. */
ROWPOOL_C_API void rowpool_tracked_table_destroy(rowpool_tracked_table* tracked);

/* A plan whose tables can be trained. */
typedef struct rowpool_trainer rowpool_trainer;

/* Creates a trainer for the executor's device. It copies both arrays, and borrows the tables'
 * memory. If `features` is null, the trainer has one summed feature for each table. */
ROWPOOL_C_API rowpool_status rowpool_trainer_create(
    const rowpool_executor* executor, const rowpool_trained_table* tables, size_t table_count,
    const rowpool_feature* features, size_t feature_count, rowpool_trainer** trainer);

/* Destroys a trainer. */
ROWPOOL_C_API void rowpool_trainer_destroy(rowpool_trainer* trainer);

/* Returns the trainer's plan, for lookups and VBE layouts. The trainer owns it, so do not destroy
 * it. */
ROWPOOL_C_API const rowpool_plan* rowpool_trainer_plan(const rowpool_trainer* trainer);

/* Counts the ids of a request that the trainer's hashed tables lack, and gives a row to each that
 * has been seen often enough. Call it before the step's lookup, while no other call uses the
 * tables. It reads only the bags, `vbe` and `vbe_lookup` of `args`. Unless they are null, `rows`
 * receives the number of new rows, and `moved` whether a table moved in memory. The trainer's plan
 * follows it, but earlier groupings and CUDA graphs do not. */
ROWPOOL_C_API rowpool_status rowpool_admit(const rowpool_executor* executor,
                                           const rowpool_trainer* trainer,
                                           const rowpool_lookup_args* args, int64_t* rows,
                                           int32_t* moved);

/* What a published model is to have. A null pointer gives the defaults. */
typedef struct rowpool_publish_args {
  size_t struct_size;
  const rowpool_table_view*
      like;          /* Gives the layout, as in rowpool_quantize; null keeps each table's. */
  const char* since; /* An earlier publication. If given, only a delta is written. */
  const rowpool_named_feature* features; /* Null for the trainer's, or for one sum of each table. */
  size_t feature_count;
  const int32_t* unknown_id; /* For all tables with keys; null keeps their rule. */
  const int64_t* default_id; /* With ROWPOOL_UNKNOWN_DEFAULT_ROW, the id whose row that is. */
  int64_t saturate;
} rowpool_publish_args;

/* Writes the trainer's tables as a model or a delta, atomically. `names` has one for each table. */
ROWPOOL_C_API rowpool_status rowpool_publish(const rowpool_executor* executor, const char* path,
                                             const rowpool_trainer* trainer,
                                             const char* const* names,
                                             const rowpool_publish_args* args);

/* Writes the tables' weights and optimizer state, and `step`, to a safetensors file, atomically.
 * The tables may be in host or device memory. */
ROWPOOL_C_API rowpool_status rowpool_save_checkpoint(const char* path,
                                                     const rowpool_trained_table* tables,
                                                     size_t count, int32_t optimizer_kind,
                                                     const rowpool_training_step* step);

/* Copies a checkpoint into tables of the same names, shapes and formats, and into `step`. The
 * tables may be in host or device memory. An error changes nothing, unless its message says that
 * the tables are partly loaded. */
ROWPOOL_C_API rowpool_status rowpool_load_checkpoint(const char* path,
                                                     const rowpool_trained_table* tables,
                                                     size_t count, int32_t optimizer_kind,
                                                     rowpool_training_step* step);

/* ---- Groupings. Of the functions from here on, only rowpool_grouping_create allocates. ---- */

/* A request's indices, grouped by table row. It holds the result of the last call that grouped into
 * it, and is empty if that call failed. Use it in one call at a time. */
typedef struct rowpool_grouping rowpool_grouping;

/* Creates an empty grouping. */
ROWPOOL_C_API rowpool_status rowpool_grouping_create(rowpool_grouping** grouping);

/* Destroys a grouping. */
ROWPOOL_C_API void rowpool_grouping_destroy(rowpool_grouping* grouping);

/* Writes to `*bytes` the workspace size for any grouping within these limits. `indices` and `bags`
 * count those of all features together, and `ranks` those of a VBE layout. */
ROWPOOL_C_API rowpool_status rowpool_grouping_bytes(const rowpool_executor* executor,
                                                    const rowpool_trainer* trainer, int64_t indices,
                                                    int64_t bags, int64_t ranks, size_t* bytes);

/* Groups the request of a pooled lookup. `args` are the lookup's, with the buffer of the output's
 * gradient as `out`. That buffer need not be filled yet. */
ROWPOOL_C_API rowpool_status rowpool_group_pooled(const rowpool_executor* executor,
                                                  const rowpool_trainer* trainer,
                                                  const rowpool_lookup_args* args,
                                                  rowpool_grouping* grouping);

/* Groups the request of a sequence lookup. `args` are the lookup's, with the buffer of the output's
 * gradient as `out`. That buffer need not be filled yet. */
ROWPOOL_C_API rowpool_status rowpool_group_sequence(const rowpool_executor* executor,
                                                    const rowpool_trainer* trainer,
                                                    const rowpool_lookup_args* args,
                                                    rowpool_grouping* grouping);

/* An accumulated gradient: sparse if `count` is not null, and otherwise dense. Both forms number
 * the rows of the tables that are not frozen consecutively. */
typedef struct rowpool_gradient {
  size_t struct_size;
  float* values;  /* If sparse, [size, the width of the widest table]. */
  int64_t size;   /* If dense, the number of values; if sparse, the capacity in rows. */
  int64_t* rows;  /* If sparse, the row of each entry. */
  int64_t* count; /* If sparse, the entries in use. Set it to 0 to start again. */
} rowpool_gradient;

/* Groups a gradient that rowpool_accumulate has collected, for one update. */
ROWPOOL_C_API rowpool_status rowpool_group_gradient(const rowpool_executor* executor,
                                                    const rowpool_trainer* trainer,
                                                    const rowpool_gradient* gradient,
                                                    rowpool_fault* first_fault, void* workspace,
                                                    size_t workspace_bytes,
                                                    rowpool_grouping* grouping);

/* ---- The backward pass ---- */

/* The options of a call that uses a grouping. A null pointer gives the defaults. */
typedef struct rowpool_backward_args {
  size_t struct_size;
  float max_gradient;        /* If not 0, clamps each element of the gradient first. */
  int32_t round_to_nearest;  /* If 0, FP16 and BF16 weights round stochastically. */
  uint64_t seed;             /* For stochastic rounding. */
  int64_t skip_finite_check; /* If 0, a gradient with NaN or infinity is refused. */
} rowpool_backward_args;

/* Adds 1 to the step's count, and updates each grouped row once with the sum of its gradients. A
 * refused call changes nothing. */
ROWPOOL_C_API rowpool_status rowpool_update(const rowpool_executor* executor,
                                            const rowpool_grouping* grouping,
                                            const rowpool_optimizer* optimizer,
                                            rowpool_training_step* step,
                                            const rowpool_backward_args* args);

/* Adds the gradients of the grouped rows to `to`. A refused call changes nothing. */
ROWPOOL_C_API rowpool_status rowpool_accumulate(const rowpool_executor* executor,
                                                const rowpool_grouping* grouping,
                                                const rowpool_gradient* to,
                                                const rowpool_backward_args* args);

/* Writes the gradient of each of the `count` per-sample weights to `out`. It reads the rows, so
 * call it before rowpool_update. A refused call changes nothing. */
ROWPOOL_C_API rowpool_status rowpool_weight_gradient(const rowpool_executor* executor,
                                                     const rowpool_grouping* grouping, float* out,
                                                     size_t count,
                                                     const rowpool_backward_args* args);

#ifdef __cplusplus
}
#endif

/* NOLINTEND(modernize-*) */
#endif
