/* The C ABI on CUDA. Arrays are in managed memory, which the host reads after each wait. */

#include <cuda_runtime_api.h>
#include <rowpool/train.h>

#include "check.h"

typedef struct arrays {
  int32_t indices[4];
  int32_t offsets[3];
  float out[6];
  rowpool_fault fault;
  float weights[3];
  rowpool_training_step step;
} arrays;

static const float values[] = {0, 15, 30, 0, 1, 16};
static const rowpool_table_view floats = {
    .struct_size = sizeof floats, .data = values, .rows = 3, .width = 2};

static rowpool_table_view view_of(const rowpool_table* table) {
  rowpool_table_view view = {.struct_size = sizeof view};
  CHECK_OK(rowpool_table_get_view(table, &view));
  return view;
}

static void test_saving(const rowpool_table_view* on_device, const rowpool_table_view* on_host) {
  const char* path = "cuda_test.safetensors";
  const char* name = "w";
  rowpool_table* saved = NULL;
  CHECK_OK(rowpool_save_tables(path, &name, on_device, 1));
  CHECK_OK(rowpool_table_open(path, name, &saved));
  CHECK(remove(path) == 0);
  const rowpool_table_view view = view_of(saved);
  CHECK(view.rows == 3 && view.row_stride == on_host->row_stride &&
        memcmp(view.data, on_host->data, (size_t)(3 * view.row_stride)) == 0);
  rowpool_table_destroy(saved);
}

static void test_lookups(const rowpool_executor* gpu, const rowpool_plan* plan, arrays* shared) {
  *shared = (arrays){.indices = {0, 1, 2, 1}, .offsets = {0, 2, 4}};
  const rowpool_bags all = {sizeof all, .indices = INTS(shared->indices),
                            .offsets = INTS(shared->offsets)};
  rowpool_lookup_args args = {sizeof args, &all, .out = shared->out, .out_rows = 2,
                              .out_columns = 2};
  CHECK_ERROR(rowpool_pooled_lookup(gpu, plan, &args), ROWPOOL_INVALID_ARGUMENT, "first_fault");
  CHECK_ERROR(rowpool_pooled_lookup(NULL, plan, &args), ROWPOOL_INVALID_ARGUMENT, "CUDA device 0");
  args.first_fault = &shared->fault;
  CHECK_OK(rowpool_pooled_lookup(gpu, plan, &args));
  CHECK(cudaDeviceSynchronize() == cudaSuccess);
  CHECK_OK(rowpool_fault_status(&shared->fault));
  CHECK_FLOATS(shared->out, 30, 15, 31, 16);

  args.out_rows = 3;
  CHECK_OK(rowpool_sequence_lookup(gpu, plan, &args));
  CHECK(cudaDeviceSynchronize() == cudaSuccess);
  CHECK_ERROR(rowpool_fault_status(&shared->fault), ROWPOOL_INVALID_ARGUMENT, "out has 3 rows");

  rowpool_vbe_layout* layout = NULL;
  CHECK_OK(rowpool_vbe_layout_create(&plan, 1, 2, ROWPOOL_FP32, &layout));
  CHECK_OK(rowpool_vbe_layout_assign(layout, (const int64_t[]){1, 1}, (const int64_t[]){4, 0}));
  CHECK_OK(rowpool_workspace_bytes(gpu, plan, 4, 0, 2, &args.workspace_bytes));
  CHECK(cudaMalloc(&args.workspace, args.workspace_bytes) == cudaSuccess);
  args.vbe = layout;
  args.out_columns = 6;
  CHECK_OK(rowpool_pooled_lookup(gpu, plan, &args));
  CHECK(cudaDeviceSynchronize() == cudaSuccess);
  CHECK_FLOATS(shared->out, 31, 16, 31, 16, 30, 15);
  cudaFree(args.workspace);
  rowpool_vbe_layout_destroy(layout);
}

static void test_training(const rowpool_executor* gpu, arrays* shared) {
  *shared = (arrays){.indices = {0, 1, 2, 1}, .offsets = {0, 2, 4}, .out = {1, 2}, .step = {0, 1}};
  const rowpool_table_view view = {sizeof view, shared->weights, .rows = 3, .width = 1};
  const rowpool_trained_table table = {sizeof table, .weights = &view};
  const rowpool_optimizer sgd = {sizeof sgd, .kind = ROWPOOL_SGD};
  const rowpool_bags all = {sizeof all, .indices = INTS(shared->indices),
                            .offsets = INTS(shared->offsets)};
  rowpool_lookup_args args = {sizeof args,        &all,
                              .out = shared->out, .out_rows = 2,
                              .out_columns = 1,   .first_fault = &shared->fault};
  rowpool_trainer* trainer = NULL;
  rowpool_grouping* rows = NULL;
  CHECK_OK(rowpool_trainer_create(gpu, &table, 1, NULL, 0, &trainer));
  CHECK_OK(rowpool_grouping_create(&rows));
  CHECK_OK(rowpool_grouping_bytes(gpu, trainer, 4, 2, 0, &args.workspace_bytes));
  CHECK(cudaMalloc(&args.workspace, args.workspace_bytes) == cudaSuccess);
  CHECK_OK(rowpool_group_pooled(gpu, trainer, &args, rows));
  CHECK_OK(rowpool_update(gpu, rows, &sgd, &shared->step, NULL));
  CHECK(cudaDeviceSynchronize() == cudaSuccess);
  CHECK_FLOATS(shared->weights, -1, -3, -2);
  cudaFree(args.workspace);
  rowpool_grouping_destroy(rows);
  rowpool_trainer_destroy(trainer);
}

static void test_serving(const rowpool_executor* gpu, arrays* shared) {
  const char* path = "cuda_test.model";
  const char* name = "items";
  const rowpool_feature sum = {.struct_size = sizeof sum};
  const rowpool_named_feature clicks = {sizeof clicks, "clicks", .feature = &sum};
  rowpool_model* model = NULL;
  rowpool_live* live = NULL;
  CHECK_OK(rowpool_save_model(path, &name, &floats, 1, &clicks, 1));
  CHECK_OK(rowpool_model_open(gpu, path, NULL, &model));
  CHECK(remove(path) == 0);
  CHECK_OK(rowpool_live_from_model(gpu, model, &live));
  rowpool_model_destroy(model);
  const int32_t ids[] = {2, 1, 0};
  const rowpool_row_update reversed = {sizeof reversed, INTS(ids), .rows = &floats};
  CHECK_OK(rowpool_live_update(gpu, live, &reversed, 1));

  *shared = (arrays){.indices = {0, 0, 2, 1}, .offsets = {0, 2, 4}, .weights = {1, 1}};
  const rowpool_plan* plan = rowpool_live_plan(live);
  const rowpool_bags all = {sizeof all, .indices = INTS(shared->indices),
                            .offsets = INTS(shared->offsets)};
  enum { ROOM = 1 << 20 };
  rowpool_lookup_args args = {sizeof args,
                              &all,
                              .out = shared->out,
                              .out_rows = 2,
                              .out_columns = 2,
                              .first_fault = &shared->fault,
                              .workspace_bytes = ROOM};
  CHECK(cudaMalloc(&args.workspace, ROOM) == cudaSuccess);
  CHECK_OK(rowpool_pooled_lookup(gpu, plan, &args));
  CHECK(cudaDeviceSynchronize() == cudaSuccess);
  CHECK_FLOATS(shared->out, 2, 32, 30, 15);

  const rowpool_score_args scoring = {
      sizeof scoring,
      shared->weights,
      1,
      2,
      .candidates = {INTS(shared->indices), {shared->offsets, 2, 4}},
      .scores = shared->out,
      .first_fault = &shared->fault,
      .workspace = args.workspace,
      .workspace_bytes = ROOM};
  shared->offsets[1] = 4;
  CHECK_OK(rowpool_score(gpu, plan, &scoring));
  CHECK(cudaDeviceSynchronize() == cudaSuccess);
  CHECK_FLOATS(shared->out, 17, 17, 15, 30);

  shared->indices[3] = 3;
  CHECK_OK(rowpool_pooled_lookup(gpu, plan, &args));
  CHECK(cudaDeviceSynchronize() == cudaSuccess);
  CHECK_ERROR(rowpool_plan_explain(plan, &shared->fault), ROWPOOL_INDEX_OUT_OF_RANGE,
              "'clicks', of table 'items'");
  cudaFree(args.workspace);
  rowpool_live_destroy(live);
}

int main(void) {
  cudaStream_t stream = NULL;
  void* shared = NULL;
  rowpool_executor* gpu = NULL;
  CHECK(cudaStreamCreate(&stream) == cudaSuccess);
  CHECK(cudaMallocManaged(&shared, sizeof(arrays), cudaMemAttachGlobal) == cudaSuccess);
  CHECK_OK(rowpool_executor_create_cuda(stream, &gpu));
  if (failures != 0) {
    return 1;
  }

  rowpool_table* there = NULL;
  rowpool_table* encoded = NULL;
  rowpool_table* back = NULL;
  const rowpool_table_view like = {sizeof like, .format = ROWPOOL_INT4};
  CHECK_OK(rowpool_copy_to_device(gpu, &floats, &there));
  rowpool_table_view view = view_of(there);
  CHECK_OK(rowpool_quantize(gpu, &view, &like, &encoded));
  view = view_of(encoded);
  CHECK_OK(rowpool_copy_to_host(gpu, &view, &back));
  const rowpool_table_view on_host = view_of(back);
  CHECK(on_host.format == ROWPOOL_INT4 && ((const uint8_t*)on_host.data)[4] == 0xF0);

  test_saving(&view, &on_host);

  rowpool_plan* plan = NULL;
  CHECK_OK(rowpool_plan_create(gpu, &view, 1, NULL, 0, &plan));
  test_lookups(gpu, plan, shared);
  test_serving(gpu, shared);
  test_training(gpu, shared);

  rowpool_plan_destroy(plan);
  rowpool_table_destroy(back);
  rowpool_table_destroy(encoded);
  rowpool_table_destroy(there);
  rowpool_executor_destroy(gpu);
  cudaFree(shared);
  cudaStreamDestroy(stream);
  return failures == 0 ? 0 : 1;
}
