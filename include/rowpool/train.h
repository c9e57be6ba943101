/* Training in Rowpool's C ABI. Each function mirrors the C++ call of the same name. */

#ifndef ROWPOOL_TRAIN_H
#define ROWPOOL_TRAIN_H

#include <rowpool/rowpool.h>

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

/* ---- Trainers ---- */

/* A view of a table's rows and their optimizer state, which owns nothing. */
typedef struct rowpool_trained_table {
  size_t struct_size;
  const rowpool_table_view* weights; /* Writable, unless the table is frozen. */
  float* state;                      /* [rows, state_columns], zeros at first. */
  int64_t state_columns;
  int64_t frozen;
  const char* name; /* Only checkpoints read it. */
} rowpool_trained_table;

/* A plan whose tables can be trained. */
typedef struct rowpool_trainer rowpool_trainer;

/* Creates a trainer for the executor's device. It copies both arrays, and borrows the tables'
 * memory. If `features` is null, the trainer has one summed feature for each table. */
ROWPOOL_C_API rowpool_status rowpool_trainer_create(
    const rowpool_executor* executor, const rowpool_trained_table* tables, size_t table_count,
    const rowpool_feature* features, size_t feature_count, rowpool_trainer** trainer);
ROWPOOL_C_API void rowpool_trainer_destroy(rowpool_trainer* trainer);

/* Returns the trainer's plan, for lookups and VBE layouts. The trainer owns it, so do not destroy
 * it. */
ROWPOOL_C_API const rowpool_plan* rowpool_trainer_plan(const rowpool_trainer* trainer);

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
