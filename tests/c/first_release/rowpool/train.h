/* The first release's declarations. They never change. */

#ifndef ROWPOOL_TRAIN_H
#define ROWPOOL_TRAIN_H
#include <rowpool/rowpool.h>
/* NOLINTBEGIN(modernize-*): this is C. */
#ifdef __cplusplus
extern "C" {
#endif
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
typedef struct rowpool_optimizer {
  size_t struct_size;
  int32_t kind;
  float epsilon;
  float beta1;
  float beta2;
  float weight_decay;
  float l2_decay;
  float decoupled_decay;
  float max_norm;
  float momentum;
  float trust;
} rowpool_optimizer;
ROWPOOL_C_API rowpool_status rowpool_optimizer_init(rowpool_optimizer* optimizer, int32_t kind);
ROWPOOL_C_API int64_t rowpool_state_columns(int32_t kind, int64_t width);
typedef struct rowpool_training_step {
  int64_t count;
  float learning_rate;
} rowpool_training_step;
typedef struct rowpool_trained_table {
  size_t struct_size;
  const rowpool_table_view* weights;
  float* state;
  int64_t state_columns;
  int64_t frozen;
  const char* name;
} rowpool_trained_table;
typedef struct rowpool_trainer rowpool_trainer;
ROWPOOL_C_API rowpool_status rowpool_trainer_create(
    const rowpool_executor* executor, const rowpool_trained_table* tables, size_t table_count,
    const rowpool_feature* features, size_t feature_count, rowpool_trainer** trainer);
ROWPOOL_C_API void rowpool_trainer_destroy(rowpool_trainer* trainer);
ROWPOOL_C_API const rowpool_plan* rowpool_trainer_plan(const rowpool_trainer* trainer);
ROWPOOL_C_API rowpool_status rowpool_save_checkpoint(const char* path,
                                                     const rowpool_trained_table* tables,
                                                     size_t count, int32_t optimizer_kind,
                                                     const rowpool_training_step* step);
ROWPOOL_C_API rowpool_status rowpool_load_checkpoint(const char* path,
                                                     const rowpool_trained_table* tables,
                                                     size_t count, int32_t optimizer_kind,
                                                     rowpool_training_step* step);
typedef struct rowpool_grouping rowpool_grouping;
ROWPOOL_C_API rowpool_status rowpool_grouping_create(rowpool_grouping** grouping);
ROWPOOL_C_API void rowpool_grouping_destroy(rowpool_grouping* grouping);
ROWPOOL_C_API rowpool_status rowpool_grouping_bytes(const rowpool_executor* executor,
                                                    const rowpool_trainer* trainer, int64_t indices,
                                                    int64_t bags, int64_t ranks, size_t* bytes);
ROWPOOL_C_API rowpool_status rowpool_group_pooled(const rowpool_executor* executor,
                                                  const rowpool_trainer* trainer,
                                                  const rowpool_lookup_args* args,
                                                  rowpool_grouping* grouping);
ROWPOOL_C_API rowpool_status rowpool_group_sequence(const rowpool_executor* executor,
                                                    const rowpool_trainer* trainer,
                                                    const rowpool_lookup_args* args,
                                                    rowpool_grouping* grouping);
typedef struct rowpool_gradient {
  size_t struct_size;
  float* values;
  int64_t size;
  int64_t* rows;
  int64_t* count;
} rowpool_gradient;
ROWPOOL_C_API rowpool_status rowpool_group_gradient(const rowpool_executor* executor,
                                                    const rowpool_trainer* trainer,
                                                    const rowpool_gradient* gradient,
                                                    rowpool_fault* first_fault, void* workspace,
                                                    size_t workspace_bytes,
                                                    rowpool_grouping* grouping);
typedef struct rowpool_backward_args {
  size_t struct_size;
  float max_gradient;
  int32_t round_to_nearest;
  uint64_t seed;
} rowpool_backward_args;
ROWPOOL_C_API rowpool_status rowpool_update(const rowpool_executor* executor,
                                            const rowpool_grouping* grouping,
                                            const rowpool_optimizer* optimizer,
                                            rowpool_training_step* step,
                                            const rowpool_backward_args* args);
ROWPOOL_C_API rowpool_status rowpool_accumulate(const rowpool_executor* executor,
                                                const rowpool_grouping* grouping,
                                                const rowpool_gradient* to,
                                                const rowpool_backward_args* args);
ROWPOOL_C_API rowpool_status rowpool_weight_gradient(const rowpool_executor* executor,
                                                     const rowpool_grouping* grouping, float* out,
                                                     size_t count,
                                                     const rowpool_backward_args* args);
#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */
#endif
