/* The C ABI, from C99. */

#include <rowpool/rowpool.h>

#include "check.h"

static const float values[] = {0, 15, 30, 0, 1, 16};
static const rowpool_table_view floats = {
    .struct_size = sizeof floats, .data = values, .rows = 3, .width = 2};
static const int64_t indices[] = {0, 1, 2, 1};
static const int32_t offsets[] = {0, 2, 4};

static void check_holds_values(const rowpool_table_view* view) {
  float decoded[6] = {0};
  rowpool_table_view to = floats;
  to.data = decoded;
  CHECK_OK(rowpool_quantize_into(NULL, view, &to, NULL));
  CHECK(same(decoded, values, 6));
}

static void test_saturation(void) {
  const float large[] = {1e5F, 1};
  uint16_t halves[2] = {0};
  const rowpool_table_view from = {sizeof from, large, .rows = 1, .width = 2};
  rowpool_table_view to = {sizeof to, halves, .rows = 1, .width = 2, .format = ROWPOOL_FP16};
  rowpool_table* table = NULL;
  CHECK_ERROR(rowpool_quantize(NULL, &from, &to, &table), ROWPOOL_NOT_REPRESENTABLE, "row 0");
  CHECK_ERROR(rowpool_quantize_into(NULL, &from, &to, NULL), ROWPOOL_NOT_REPRESENTABLE, "row 0");
  CHECK(halves[1] == 0);
  CHECK_OK(rowpool_quantize_into_saturating(NULL, &from, &to, NULL));
  CHECK(halves[0] == 0x7BFF && halves[1] == 0x3C00);
  CHECK_OK(rowpool_quantize_saturating(NULL, &from, &to, &table));
  CHECK_OK(rowpool_table_get_view(table, &to));
  CHECK(memcmp(to.data, halves, sizeof halves) == 0);
  rowpool_table_destroy(table);
}

static void test_blocks(void) {
  const float row[64] = {0.75F, -0.25F};
  float decoded[64] = {0};
  const rowpool_table_view from = {sizeof from, row, .rows = 1, .width = 64};
  const rowpool_table_view to = {sizeof to, decoded, .rows = 1, .width = 64};
  rowpool_table_view blocks = {sizeof blocks, .format = ROWPOOL_NVFP4, .table_scale = 0.125};
  rowpool_table* table = NULL;
  CHECK_ERROR(rowpool_quantize(NULL, &floats, &blocks, &table), ROWPOOL_INVALID_ARGUMENT, "64");
  CHECK_OK(rowpool_quantize(NULL, &from, &blocks, &table));
  CHECK_OK(rowpool_table_get_view(table, &blocks));
  CHECK_OK(rowpool_quantize_into(NULL, &blocks, &to, NULL));
  CHECK(same(decoded, row, 64));

  /* A program whose header has no such field gives no scale. */
  blocks.struct_size = offsetof(rowpool_table_view, table_scale);
  CHECK_OK(rowpool_quantize_into(NULL, &blocks, &to, NULL));
  CHECK_FLOATS(decoded, 6, -2);
  rowpool_table_destroy(table);

  /* Without a scale, small values get one that keeps them. */
  const float small[64] = {0x3p-14F, -0x1p-14F};
  const rowpool_table_view from_small = {sizeof from_small, small, .rows = 1, .width = 64};
  rowpool_table_view scaled = {sizeof scaled, .format = ROWPOOL_NVFP4};
  CHECK_OK(rowpool_quantize(NULL, &from_small, &scaled, &table));
  CHECK_OK(rowpool_table_get_view(table, &scaled));
  CHECK_OK(rowpool_quantize_into(NULL, &scaled, &to, NULL));
  CHECK(same(decoded, small, 64));
  rowpool_table_destroy(table);
}

static void test_remap_is_kept(void) {
  const int32_t kept[] = {2, -1, 0};
  const char* path = "c_abi_remap.safetensors";
  const char* name = "w";
  rowpool_table* tables[2] = {NULL};
  rowpool_table_view view = floats;
  view.remap = INTS(kept);
  CHECK_ERROR(rowpool_quantize(NULL, &view, &floats, tables), ROWPOOL_INVALID_ARGUMENT,
              "remap_kind");
  view.remap_kind = ROWPOOL_REMAP_ARRAY;
  float decoded[6];
  rowpool_table_view plain = floats;
  plain.data = decoded;
  CHECK_ERROR(rowpool_quantize_into(NULL, &view, &plain, NULL), ROWPOOL_INVALID_ARGUMENT,
              "remapping");
  CHECK_OK(rowpool_quantize(NULL, &view, &floats, &tables[0]));
  CHECK_OK(rowpool_table_get_view(tables[0], &view));
  CHECK_OK(rowpool_save_tables(path, &name, &view, 1));
  CHECK_OK(rowpool_table_open(path, name, &tables[1]));
  CHECK_OK(rowpool_table_get_view(tables[1], &view));
  CHECK(view.remap_kind == ROWPOOL_REMAP_ARRAY && view.remap.size == 3 &&
        memcmp(view.remap.data, kept, sizeof kept) == 0);
  rowpool_table_destroy(tables[0]);
  rowpool_table_destroy(tables[1]);
  CHECK(remove(path) == 0);
}

static void test_tables(void) {
  const rowpool_table_view like = {sizeof like, .format = ROWPOOL_INT4,
                                   .scale_placement = ROWPOOL_SCALES_SEPARATE};
  rowpool_table* table = NULL;
  rowpool_table_view view = {.struct_size = sizeof view};
  CHECK_OK(rowpool_quantize(NULL, &floats, &like, &table));
  CHECK_OK(rowpool_table_get_view(table, &view));
  CHECK(view.format == ROWPOOL_INT4 && view.row_stride == 1 && view.scales != NULL);

  const char* path = "c_abi_test.safetensors";
  const char* name = "w";
  CHECK_OK(rowpool_save_tables(path, &name, &view, 1));
  rowpool_table_destroy(table);
  CHECK_ERROR(rowpool_table_open(path, "v", &table), ROWPOOL_INVALID_ARGUMENT, "no tensor 'v'");
  CHECK_OK(rowpool_table_map(path, name, &table));
  CHECK_OK(rowpool_table_get_view(table, &view));
  check_holds_values(&view);
  rowpool_table_destroy(table);
  CHECK_OK(rowpool_table_open(path, name, &table));
  FILE* emptied = fopen(path, "w");
  CHECK(emptied != NULL && fclose(emptied) == 0);
  CHECK(remove(path) == 0);
  CHECK_OK(rowpool_table_get_view(table, &view));
  check_holds_values(&view);
  rowpool_table_destroy(table);
  CHECK_ERROR(rowpool_table_open(path, name, &table), ROWPOOL_IO_ERROR, path);
}

static void test_lookups(const rowpool_executor* executor) {
  const rowpool_feature features[] = {
      {.struct_size = sizeof *features, .has_column = 1, .column = 2},
      {sizeof *features, .pooling = ROWPOOL_MEAN, .has_padding_index = 1, .padding_index = 2,
       .has_column = 1}};
  rowpool_plan* plan = NULL;
  CHECK_OK(rowpool_plan_create(executor, &floats, 1, features, 2, &plan));
  CHECK(rowpool_plan_width(plan) == 4 && strstr(rowpool_plan_describe(plan), "mean") != NULL);

  float out[8] = {0};
  const rowpool_bags all = {sizeof all, .indices = INTS(indices), .offsets = INTS(offsets)};
  rowpool_lookup_args args = {sizeof args, .bags = &all, .out = out, .out_rows = 1,
                              .out_columns = 4};
  CHECK_OK(rowpool_pooled_lookup(executor, plan, &args));
  CHECK_FLOATS(out, 30, 0, 30, 15);

  uint16_t halves[4] = {0};
  rowpool_lookup_args narrow = args;
  narrow.out = halves;
  narrow.out_format = ROWPOOL_BF16;
  CHECK_OK(rowpool_pooled_lookup(executor, plan, &narrow));
  CHECK(halves[0] == 0x41F0 && halves[3] == 0x4170);

  rowpool_lookup_args sequence = {sizeof args, .bags = &all, .out = out, .out_rows = 4,
                                  .out_columns = 2};
  CHECK_OK(rowpool_sequence_lookup(executor, plan, &sequence));
  CHECK_FLOATS(out, 0, 15, 30, 0, 0, 0, 30, 0);

  const int32_t bad[] = {7, 1};
  const int32_t lengths[] = {1};
  const float weights[] = {1, 2};
  const rowpool_bags each[] = {
      {sizeof *each, .indices = INTS(bad), .has_length = 1, .length = 2, .weights = weights},
      {sizeof *each, .indices = INTS(indices), .lengths = INTS(lengths)}};
  int64_t counts[2] = {0};
  args.bags = NULL;
  args.feature_bags = each;
  CHECK_ERROR(rowpool_pooled_lookup(executor, plan, &args), ROWPOOL_INDEX_OUT_OF_RANGE, "index 7");
  args.bounds = ROWPOOL_BOUNDS_SKIP;
  args.fault_counts = counts;
  CHECK_OK(rowpool_pooled_lookup(executor, plan, &args));
  CHECK_FLOATS(out, 0, 15, 60, 0);
  CHECK(counts[0] == 1 && counts[1] == 0);
  rowpool_plan_destroy(plan);
}

static void test_pruned_merged_vbe(void) {
  const int32_t kept[] = {2, -1, 0};
  int32_t slots[64];
  CHECK(rowpool_remap_hash_size(2) == 64);
  CHECK_OK(rowpool_fill_remap_hash(INTS(slots), INTS(kept)));
  rowpool_table_view pruned = floats;
  pruned.remap_kind = ROWPOOL_REMAP_HASH;
  pruned.remap = INTS(slots);
  rowpool_plan* plans[2] = {NULL};
  CHECK_ERROR(rowpool_plan_create(NULL, &pruned, 1, NULL, 0, plans), ROWPOOL_INVALID_ARGUMENT,
              "remap_ids");
  pruned.remap_ids = 3;
  rowpool_table_view identity = floats;
  identity.remap_kind = ROWPOOL_REMAP_ARRAY;
  CHECK_OK(rowpool_plan_create(NULL, &identity, 1, NULL, 0, &plans[0]));
  CHECK_OK(rowpool_plan_create(NULL, &pruned, 1, NULL, 0, &plans[1]));

  rowpool_vbe_layout* layout = NULL;
  const int64_t sizes[] = {1, 1, 2, 0};
  const int64_t overlapping[] = {0, 1, 6, 0};
  CHECK_OK(
      rowpool_vbe_layout_create((const rowpool_plan* const*)plans, 2, 2, ROWPOOL_FP32, &layout));
  CHECK_OK(rowpool_vbe_layout_assign(layout, sizes, NULL));
  CHECK_ERROR(rowpool_vbe_layout_assign(layout, sizes, overlapping), ROWPOOL_INVALID_ARGUMENT,
              "overlap");
  CHECK(rowpool_vbe_layout_output_size(layout) == 8);
  float out[8] = {0};
  const rowpool_bags all = {sizeof all, .indices = INTS(indices), .offsets = INTS(offsets)};
  for (int64_t lookup = 0; lookup < 2; ++lookup) {
    const rowpool_lookup_args args = {sizeof args,      .bags = &all,  .out = out,
                                      .out_columns = 8, .vbe = layout, .vbe_lookup = lookup};
    CHECK_OK(rowpool_pooled_lookup(NULL, plans[lookup], &args));
    rowpool_plan_destroy(plans[lookup]);
  }
  CHECK_FLOATS(out, 30, 15, 1, 16, 0, 15, 31, 16);
  rowpool_vbe_layout_destroy(layout);
}

static void test_broadcast_and_tuning(void) {
  const rowpool_table_view tables[] = {floats, floats};
  rowpool_plan* plan = NULL;
  CHECK_OK(rowpool_plan_create(NULL, tables, 2, NULL, 0, &plan));
  const rowpool_bags each[] = {
      {sizeof *each, .indices = INTS(indices), .has_length = 1, .length = 1},
      {sizeof *each, .indices = INTS(indices), .has_length = 1, .length = 2, .broadcast = 1}};
  float out[8] = {0};
  rowpool_lookup_args args = {sizeof args, NULL, each, .out = out, .out_rows = 2, .out_columns = 4};
  CHECK_OK(rowpool_pooled_lookup(NULL, plan, &args));
  CHECK_FLOATS(out, 0, 15, 30, 15, 30, 0, 30, 15);

  rowpool_plan* tuned = NULL;
  CHECK_OK(rowpool_plan_tune(NULL, plan, &args, 0, &tuned));
  CHECK(strstr(rowpool_plan_describe(tuned), "tuned") != NULL);
  out[7] = 0;
  CHECK_OK(rowpool_pooled_lookup(NULL, tuned, &args));
  CHECK_FLOATS(out, 0, 15, 30, 15, 30, 0, 30, 15);
  rowpool_plan_destroy(tuned);

  /* Where the first would have `broadcast`, the second has its size. */
  const first_bags older[] = {{sizeof *older, INTS(indices), .offsets = INTS(offsets)},
                              {sizeof *older, INTS(indices), .offsets = INTS(offsets)}};
  args.feature_bags = (const rowpool_bags*)older;
  CHECK_OK(rowpool_pooled_lookup(NULL, plan, &args));
  CHECK_FLOATS(out, 30, 15, 30, 15, 31, 16, 31, 16);

  const rowpool_bags all = {sizeof all, INTS(indices), INTS(offsets), .broadcast = 1};
  args = (rowpool_lookup_args){sizeof args, &all, .out = out, .out_rows = 1, .out_columns = 4};
  CHECK_ERROR(rowpool_pooled_lookup(NULL, plan, &args), ROWPOOL_INVALID_ARGUMENT,
              "bags is broadcast");
  rowpool_plan_destroy(plan);
}

static void test_bad_arguments(void) {
  rowpool_plan* plan = NULL;
  rowpool_table_view bad = floats;
  bad.format = 256 + ROWPOOL_FP32;
  CHECK_ERROR(rowpool_plan_create(NULL, &bad, 1, NULL, 0, &plan), ROWPOOL_INVALID_ARGUMENT,
              "format");
  bad.struct_size = 0;
  CHECK_ERROR(rowpool_plan_create(NULL, &bad, 1, NULL, 0, &plan), ROWPOOL_INVALID_ARGUMENT,
              "struct_size 0");
  CHECK_ERROR(rowpool_plan_create(NULL, NULL, 1, NULL, 0, &plan), ROWPOOL_INVALID_ARGUMENT,
              "tables is null");
  CHECK_ERROR(rowpool_pooled_lookup(NULL, plan, NULL), ROWPOOL_INVALID_ARGUMENT, "plan is null");

  /* As a later header might declare it. */
  struct {
    rowpool_table_view known;
    int64_t added;
  } newer[2] = {{floats, 0}, {floats, 1}};
  newer[0].known.struct_size = newer[1].known.struct_size = sizeof *newer;
  CHECK_ERROR(rowpool_plan_create(NULL, &newer->known, 2, NULL, 0, &plan), ROWPOOL_UNSUPPORTED,
              rowpool_version());
  newer[1].added = 0;
  CHECK_OK(rowpool_plan_create(NULL, &newer->known, 2, NULL, 0, &plan));

  float out[4];
  rowpool_bags all = {sizeof all, .indices = {indices, 4, 2}, .offsets = INTS(offsets)};
  rowpool_lookup_args args = {sizeof args,   .bags = &all,     .out = out,
                              .out_rows = 1, .out_columns = 4, .out_format = ROWPOOL_INT4};
  CHECK_ERROR(rowpool_pooled_lookup(NULL, plan, &args), ROWPOOL_INVALID_ARGUMENT,
              "element_bytes 2");
  all.indices = INTS(indices);
  CHECK_ERROR(rowpool_pooled_lookup(NULL, plan, &args), ROWPOOL_INVALID_ARGUMENT, "out_format");
  args.feature_bags = &all;
  CHECK_ERROR(rowpool_pooled_lookup(NULL, plan, &args), ROWPOOL_INVALID_ARGUMENT, "exactly one");
  rowpool_plan_destroy(plan);
}

static void test_fault_record_and_no_cuda(void) {
  rowpool_plan* plan = NULL;
  CHECK_OK(rowpool_plan_create(NULL, &floats, 1, NULL, 0, &plan));
  const int32_t bad[] = {0, 1, 7, 1};
  const rowpool_bags all = {sizeof all, .indices = INTS(bad), .offsets = INTS(offsets)};
  float out[4];
  rowpool_fault fault;
  const rowpool_lookup_args args = {
      sizeof args, &all, .out = out, .out_rows = 2, .out_columns = 2, .first_fault = &fault};
  CHECK(rowpool_pooled_lookup(NULL, plan, &args) == ROWPOOL_INDEX_OUT_OF_RANGE);
  CHECK(fault.kind == ROWPOOL_FAULT_BAD_INDEX && fault.bag == 1 && fault.value == 7);
  CHECK_ERROR(rowpool_fault_status(&fault), ROWPOOL_INDEX_OUT_OF_RANGE, "position 2: index 7");
  size_t bytes = 1;
  CHECK_OK(rowpool_workspace_bytes(NULL, plan, 1000, 10, 2, &bytes));
  CHECK(bytes == 0);
  rowpool_plan_destroy(plan);

  rowpool_executor* executor = NULL;
  rowpool_table* table = NULL;
  CHECK_ERROR(rowpool_executor_create_cuda(NULL, &executor), ROWPOOL_UNSUPPORTED,
              "rowpool::c_cuda");
  CHECK_ERROR(rowpool_copy_to_device(NULL, &floats, &table), ROWPOOL_INVALID_ARGUMENT,
              "for the CPU");
}

int main(void) {
  rowpool_executor* pool = NULL;
  CHECK_OK(rowpool_executor_create(2, &pool));
  test_tables();
  test_saturation();
  test_blocks();
  test_remap_is_kept();
  test_lookups(NULL);
  test_lookups(pool);
  test_pruned_merged_vbe();
  test_broadcast_and_tuning();
  test_bad_arguments();
  test_fault_record_and_no_cuda();
  rowpool_executor_destroy(pool);
  return failures == 0 ? 0 : 1;
}
