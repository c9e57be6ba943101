/* Training through the C ABI, from C99. */

#include <rowpool/train.h>

#include <math.h>
#include <stdlib.h>

#include "check.h"

static float weights[] = {1, 1, 2, 2, 3, 3};
static float state[3];
static const rowpool_table_view view = {
    .struct_size = sizeof view, .data = weights, .rows = 3, .width = 2};
static const rowpool_trained_table table = {sizeof table, &view, state, 1, .name = "w"};

static void test_checkpoint(rowpool_training_step* step) {
  const char* path = "c_training_test.safetensors";
  CHECK_OK(rowpool_save_checkpoint(path, &table, 1, ROWPOOL_ROWWISE_ADAGRAD, step));
  weights[0] = state[0] = 99;
  step->count = 0;
  CHECK_ERROR(rowpool_load_checkpoint(path, &table, 1, ROWPOOL_ADAM, step),
              ROWPOOL_INVALID_ARGUMENT, "trained with rowwise-adagrad");
  CHECK_OK(rowpool_load_checkpoint(path, &table, 1, ROWPOOL_ROWWISE_ADAGRAD, step));
  CHECK(step->count == 2 && weights[0] == -1 && state[0] == 25);
  CHECK(remove(path) == 0);
}

static void test_settings_of_other_kinds(const rowpool_grouping* rows,
                                         rowpool_optimizer optimizer) {
  rowpool_training_step step = {0, 0};
  optimizer.momentum = 0.5F;
  CHECK_ERROR(rowpool_update(NULL, rows, &optimizer, &step, NULL), ROWPOOL_INVALID_ARGUMENT,
              "momentum is 0.5, but rowwise-adagrad has no such setting");
  optimizer.momentum = 0;
  optimizer.weight_decay = 0.25F;
  CHECK_ERROR(rowpool_update(NULL, rows, &optimizer, &step, NULL), ROWPOOL_INVALID_ARGUMENT,
              "weight_decay");
  CHECK(step.count == 0);
}

/* `rows` has NaN in the gradient of row 0. */
static void test_finite_check(const rowpool_grouping* rows) {
  /* As the first release's header has it, with bytes behind it that are not the library's. */
  const struct {
    size_t struct_size;
    float max_gradient;
    int32_t round_to_nearest;
    uint64_t seed;
    int64_t behind;
  } first = {sizeof first - sizeof first.behind, 0, 0, 0, 1};
  rowpool_backward_args args;
  memcpy(&args, &first, sizeof args);
  const rowpool_optimizer optimizer = {sizeof optimizer, ROWPOOL_ROWWISE_ADAGRAD, .epsilon = 0.5F,
                                       .max_norm = 9};
  rowpool_training_step step = {0, 1};
  CHECK(rowpool_update(NULL, rows, &optimizer, &step, NULL) == ROWPOOL_NOT_REPRESENTABLE);
  CHECK(rowpool_update(NULL, rows, &optimizer, &step, &args) == ROWPOOL_NOT_REPRESENTABLE);
  CHECK(step.count == 0 && weights[0] == -1);
  args.struct_size -= 8;
  CHECK_ERROR(rowpool_update(NULL, rows, &optimizer, &step, &args), ROWPOOL_INVALID_ARGUMENT,
              "struct_size");
  args = (rowpool_backward_args){sizeof args, .skip_finite_check = 1};
  CHECK_OK(rowpool_update(NULL, rows, &optimizer, &step, &args));
  CHECK(step.count == 1 && isnan(state[0]));
}

int main(void) {
  rowpool_optimizer optimizer = {.struct_size = sizeof optimizer};
  CHECK_ERROR(rowpool_optimizer_init(&optimizer, 8), ROWPOOL_INVALID_ARGUMENT, "kind is 8");
  CHECK_OK(rowpool_optimizer_init(&optimizer, ROWPOOL_ROWWISE_ADAGRAD));
  CHECK(optimizer.epsilon == 1e-8F && optimizer.beta2 == 0.999F);
  CHECK(rowpool_state_columns(ROWPOOL_PARTIAL_ROWWISE_ADAM, 8) == 9 &&
        rowpool_state_columns(-1, 8) == -1);

  rowpool_trainer* trainer = NULL;
  rowpool_grouping* rows = NULL;
  CHECK_OK(rowpool_trainer_create(NULL, &table, 1, NULL, 0, &trainer));
  CHECK_OK(rowpool_grouping_create(&rows));
  CHECK(rowpool_plan_width(rowpool_trainer_plan(trainer)) == 2);

  int32_t indices[] = {0, 2, 0};
  const int32_t offsets[] = {0, 2, 3};
  float gradient[] = {1, 1, 2, 2, 2, 2};
  const rowpool_bags all = {sizeof all, .indices = INTS(indices), .offsets = INTS(offsets)};
  rowpool_lookup_args args = {sizeof args, &all, .out = gradient, .out_rows = 2, .out_columns = 2};
  CHECK_OK(rowpool_grouping_bytes(NULL, trainer, 3, 2, 0, &args.workspace_bytes));
  args.workspace = malloc(args.workspace_bytes);
  CHECK_OK(rowpool_group_pooled(NULL, trainer, &args, rows));

  float of_weights[3];
  float dense[6] = {0};
  const rowpool_gradient whole = {sizeof whole, .values = dense, .size = 6};
  rowpool_training_step step = {0, 1};
  CHECK_OK(rowpool_weight_gradient(NULL, rows, of_weights, 3, NULL));
  CHECK_OK(rowpool_accumulate(NULL, rows, &whole, NULL));
  CHECK_OK(rowpool_update(NULL, rows, &optimizer, &step, NULL));
  CHECK_FLOATS(of_weights, 2, 6, 4);
  CHECK_FLOATS(dense, 3, 3, 0, 0, 1, 1);
  CHECK_FLOATS(weights, 0, 0, 2, 2, 2, 2);

  /* A sequence, through a sparse gradient: row 0 gets 4, for a state of 9 + 16. */
  int64_t entries[3];
  int64_t count = 0;
  const rowpool_gradient sparse = {sizeof sparse, dense, 3, entries, &count};
  const rowpool_backward_args clipped = {sizeof clipped, .max_gradient = 2};
  gradient[0] = gradient[1] = 7;
  args.out_rows = 3;
  step.learning_rate = 1.25F;
  CHECK_OK(rowpool_group_sequence(NULL, trainer, &args, rows));
  CHECK_OK(rowpool_accumulate(NULL, rows, &sparse, &clipped));
  CHECK(count == 2 && entries[1] == 2);
  CHECK_OK(rowpool_group_gradient(NULL, trainer, &sparse, NULL, args.workspace,
                                  args.workspace_bytes, rows));
  CHECK_OK(rowpool_update(NULL, rows, &optimizer, &step, NULL));
  CHECK_FLOATS(state, 25, 0, 5);
  test_checkpoint(&step);
  test_settings_of_other_kinds(rows, optimizer);
  gradient[0] = NAN;
  CHECK_OK(rowpool_group_sequence(NULL, trainer, &args, rows));
  test_finite_check(rows);

  indices[1] = 3;
  CHECK_ERROR(rowpool_group_sequence(NULL, trainer, &args, rows), ROWPOOL_INDEX_OUT_OF_RANGE,
              "index 3");
  CHECK_ERROR(rowpool_update(NULL, rows, &optimizer, &step, NULL), ROWPOOL_INVALID_ARGUMENT,
              "placeholder");
  args.out_format = ROWPOOL_INT8;
  CHECK_ERROR(rowpool_group_pooled(NULL, trainer, &args, rows), ROWPOOL_INVALID_ARGUMENT,
              "out_format");

  free(args.workspace);
  rowpool_grouping_destroy(rows);
  rowpool_trainer_destroy(trainer);
  return failures == 0 ? 0 : 1;
}
