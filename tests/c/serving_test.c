/* Models, live plans, scoring, hashed ids and publishing through the C ABI, from C99. */

#include <rowpool/storage.h>

#include "check.h"

static const float values[] = {1, 2, 10, 20, 100, 200};
static const rowpool_table_view items = {sizeof items, values, .rows = 3, .width = 2};
static const char* const name = "items";
static const char* const path = "c_serving_test.model";
static const char* const delta = "c_serving_test.delta";
static const int32_t one_bag[] = {0, 2};
static int64_t scratch[1 << 15];
static float out[2];

/* Pools two ids into `out`, with a plan of one feature. */
static rowpool_status pool(const rowpool_plan* plan, int64_t first, int64_t second) {
  const int64_t ids[] = {first, second};
  const rowpool_bags bags = {sizeof bags, .indices = INTS(ids), .offsets = INTS(one_bag)};
  const rowpool_lookup_args args = {sizeof args, &bags, .out = out, .out_rows = 1,
                                    .out_columns = 2};
  return rowpool_pooled_lookup(NULL, plan, &args);
}

static void test_contents(const rowpool_model* model) {
  size_t index = 9;
  CHECK(rowpool_model_table_count(model) == 1 && rowpool_model_table_name(model, 1) == NULL);
  CHECK(strcmp(rowpool_model_table_name(model, 0), name) == 0);
  CHECK_ERROR(rowpool_model_find_table(model, "users", &index), ROWPOOL_INVALID_ARGUMENT, "items");
  CHECK_OK(rowpool_model_find_feature(model, "clicks", &index));
  CHECK(index == 0);
  rowpool_named_feature named = {.struct_size = sizeof named};
  CHECK_ERROR(rowpool_model_get_feature(model, 1, &named), ROWPOOL_INVALID_ARGUMENT,
              "no feature 1");
  CHECK_OK(rowpool_model_get_feature(model, 0, &named));
  CHECK(strcmp(named.input, "history") == 0 && named.feature->pooling == ROWPOOL_MEAN);
  rowpool_table_view view = {.struct_size = sizeof view};
  CHECK_OK(rowpool_model_get_table(model, 0, &view));
  CHECK(view.data != values && same(view.data, values, 6));
}

static void test_faults_and_counters(const rowpool_plan* plan) {
  const int64_t ids[] = {-1, 3};
  const rowpool_bags bags = {sizeof bags, .indices = INTS(ids), .offsets = INTS(one_bag)};
  rowpool_fault fault;
  rowpool_counters shared = {0};
  rowpool_counters seen;
  rowpool_lookup_args args = {
      sizeof args,        &bags, .out = out, .out_rows = 1, .out_columns = 2, .first_fault = &fault,
      .counters = &shared};
  CHECK_ERROR(rowpool_pooled_lookup(NULL, plan, &args), ROWPOOL_INDEX_OUT_OF_RANGE,
              "'clicks', of table 'items'");
  CHECK_ERROR(rowpool_fault_status(&fault), ROWPOOL_INDEX_OUT_OF_RANGE, "feature 0, bag 0");
  CHECK_ERROR(rowpool_plan_explain(plan, &fault), ROWPOOL_INDEX_OUT_OF_RANGE, "'clicks'");
  args.struct_size = offsetof(rowpool_lookup_args, counters);
  args.bounds = ROWPOOL_BOUNDS_SKIP;
  CHECK_OK(rowpool_pooled_lookup(NULL, plan, &args));
  CHECK_OK(rowpool_read_counters(&shared, 1, &seen));
  CHECK(seen.bags == 1 && seen.lookups == 2 && seen.bad == 1 && seen.pruned == 1);
}

static void test_scoring(const rowpool_plan* plan) {
  const float query[] = {1, 1};
  const int32_t candidates[] = {0, 2};
  const int32_t excluded[] = {2, 2};
  float scores[2];
  int64_t best[2];
  int64_t count = 0;
  rowpool_score_args args = {sizeof args,
                             query,
                             1,
                             2,
                             .candidates = {INTS(candidates), INTS(one_bag)},
                             .k = 2,
                             .scores = scores,
                             .ids = best,
                             .counts = &count,
                             .workspace = scratch};
  CHECK_OK(rowpool_score_workspace_bytes(NULL, plan, 1, 2, 2, &args.workspace_bytes));
  CHECK(args.workspace_bytes <= sizeof scratch);
  CHECK_OK(rowpool_score(NULL, plan, &args));
  CHECK_FLOATS(scores, 3, 300);
  CHECK_OK(rowpool_top_k(NULL, plan, &args));
  CHECK(best[0] == 2 && best[1] == 0 && count == 2);
  args.excluded = (rowpool_id_lists){INTS(excluded), INTS(one_bag)};
  CHECK_OK(rowpool_top_k_of_table(NULL, plan, &args));
  CHECK(best[0] == 1 && best[1] == 0);
  CHECK_FLOATS(scores, 30, 3);
  args.query_count = -1;
  CHECK(rowpool_top_k(NULL, plan, &args) == ROWPOOL_INVALID_ARGUMENT);
}

/* Destroys `model`. */
static void test_live(rowpool_model* model) {
  rowpool_live* live = NULL;
  CHECK_OK(rowpool_live_from_model(NULL, model, &live));
  rowpool_model_destroy(model);
  const rowpool_plan* plan = rowpool_live_plan(live);
  int64_t id[] = {3};
  const rowpool_table_view row = {sizeof row, values + 4, .rows = 1, .width = 2};
  const rowpool_row_update update = {sizeof update, INTS(id), .rows = &row};
  CHECK_ERROR(rowpool_live_update(NULL, live, &update, 1), ROWPOOL_INDEX_OUT_OF_RANGE, "'items'");
  id[0] = 0;
  CHECK_OK(rowpool_live_update(NULL, live, &update, 1));
  CHECK_OK(pool(plan, 0, 1));
  CHECK_FLOATS(out, 55, 110);

  const int32_t place = 0;
  int32_t settled = 0;
  const rowpool_live_table borrowed = {sizeof borrowed, .rows = &items};
  CHECK_OK(rowpool_live_swap(NULL, live, &place, &borrowed, 1));
  CHECK_OK(rowpool_live_settle(NULL, live));
  CHECK_OK(rowpool_live_is_settled(NULL, live, &settled));
  CHECK_OK(pool(plan, 0, 1));
  CHECK(settled == 1 && out[0] == 5.5F);
  CHECK_ERROR(rowpool_live_update(NULL, live, &update, 1), ROWPOOL_INVALID_ARGUMENT, "read-only");
  rowpool_live_destroy(live);
}

static void test_model(void) {
  const rowpool_feature mean = {sizeof mean, .pooling = ROWPOOL_MEAN};
  const rowpool_named_feature clicks = {sizeof clicks, "clicks", &mean, .input = "history"};
  rowpool_model* model = NULL;
  CHECK_ERROR(rowpool_save_model(path, NULL, &items, 1, &clicks, 1), ROWPOOL_INVALID_ARGUMENT,
              "names[0] is null");
  CHECK_OK(rowpool_save_model(path, &name, &items, 1, &clicks, 1));
  const rowpool_model_args packed_map = {sizeof packed_map, .map = 1, .row_alignment = 64};
  CHECK_ERROR(rowpool_model_open(NULL, path, &packed_map, &model), ROWPOOL_INVALID_ARGUMENT, "map");
  CHECK_OK(rowpool_model_open(NULL, path, NULL, &model));
  test_contents(model);
  test_faults_and_counters(rowpool_model_plan(model));
  test_scoring(rowpool_model_plan(model));

  rowpool_live* summed = NULL;
  const rowpool_live_table of_model = {sizeof of_model, .model = model};
  CHECK_OK(rowpool_live_create(NULL, &of_model, 1, NULL, 0, &summed));
  CHECK_OK(pool(rowpool_live_plan(summed), 0, 1));
  CHECK_FLOATS(out, 11, 22);
  rowpool_live_destroy(summed);
  test_live(model);
}

static void test_keys_and_transforms(void) {
  const int64_t keys[] = {-1, INT64_MIN, 77};
  rowpool_key_index* index = NULL;
  rowpool_plan* plan = NULL;
  rowpool_table_view keyed = items;
  keyed.unknown_id = ROWPOOL_UNKNOWN_DEFAULT_ROW;
  keyed.default_row = 2;
  CHECK_OK(rowpool_key_index_create(INTS(keys), &index));
  CHECK_OK(rowpool_key_index_attach(index, &keyed));
  CHECK_OK(rowpool_plan_create(NULL, &keyed, 1, NULL, 0, &plan));
  CHECK_OK(pool(plan, INT64_MIN, 5));
  CHECK_FLOATS(out, 110, 220);
  rowpool_plan_destroy(plan);

  rowpool_table* copy = NULL;
  const rowpool_table_view int4 = {sizeof int4, .format = ROWPOOL_INT4};
  CHECK_OK(rowpool_quantize_searching(NULL, &keyed, &int4, &copy));
  rowpool_key_index_destroy(index);
  rowpool_table_view view = {.struct_size = offsetof(rowpool_table_view, table_scale)};
  CHECK_ERROR(rowpool_table_get_view(copy, &view), ROWPOOL_UNSUPPORTED, "newer header");
  view.struct_size = sizeof view;
  CHECK_OK(rowpool_table_get_view(copy, &view));
  CHECK(view.unknown_id == ROWPOOL_UNKNOWN_DEFAULT_ROW && view.default_row == 2);
  rowpool_table_destroy(copy);

  const float by_position[] = {2, 3};
  rowpool_feature feature = {sizeof feature, .transform = ROWPOOL_TRANSFORM_MODULO,
                             .position_weights = by_position, .position_weight_count = 2};
  CHECK_OK(rowpool_plan_create(NULL, &items, 1, &feature, 1, &plan));
  CHECK_OK(pool(plan, 30, 31));
  CHECK_FLOATS(out, 32, 64);
  feature = (rowpool_feature){.struct_size = sizeof feature};
  CHECK_OK(rowpool_plan_get_feature(plan, 0, &feature));
  CHECK(feature.has_column && feature.transform == ROWPOOL_TRANSFORM_MODULO);
  CHECK(rowpool_plan_feature_count(plan) == 1 && rowpool_plan_sequence_width(plan) == 2);
  rowpool_plan_destroy(plan);
}

static void test_hashed_table(void) {
  const rowpool_hashed_args spec = {sizeof spec, .width = 2, .unknown_id = ROWPOOL_UNKNOWN_FAULT,
                                    .admit_count = 2};
  rowpool_hashed_table* table = NULL;
  rowpool_trainer* trainer = NULL;
  CHECK_OK(rowpool_hashed_table_create(NULL, &spec, &table));
  const rowpool_trained_table trained = {sizeof trained, .name = name, .hashed = table};
  CHECK_OK(rowpool_trainer_create(NULL, &trained, 1, NULL, 0, &trainer));
  const rowpool_plan* plan = rowpool_trainer_plan(trainer);

  enum { MANY = 30000 };
  const int32_t all[] = {0, MANY};
  for (int i = 0; i < MANY; ++i) {
    scratch[i] = -i;
  }
  const rowpool_bags bags = {sizeof bags, .indices = {scratch, MANY, 8}, .offsets = INTS(all)};
  const rowpool_lookup_args args = {sizeof args, .bags = &bags};
  int64_t rows = -1;
  int32_t moved = 0;
  CHECK_OK(rowpool_admit(NULL, trainer, &args, &rows, &moved));
  CHECK(rows == 0 && pool(plan, 0, -1) == ROWPOOL_INDEX_OUT_OF_RANGE);
  CHECK_OK(rowpool_admit(NULL, trainer, &args, &rows, &moved));
  CHECK(rows == MANY && moved == 1);
  CHECK_OK(pool(plan, 0, -1));

  rowpool_training_step step = {4, 1};
  CHECK_OK(rowpool_save_checkpoint(path, &trained, 1, ROWPOOL_SGD, &step));
  CHECK_OK(
      rowpool_hashed_table_erase(NULL, table, (rowpool_ints){scratch + 1, MANY - 1, 8}, &rows));
  CHECK(rows == MANY - 1 && rowpool_hashed_table_size(table) == 1);
  CHECK_OK(rowpool_load_checkpoint(path, &trained, 1, ROWPOOL_SGD, &step));
  CHECK_ERROR(rowpool_hashed_table_ids(table, scratch, 1), ROWPOOL_INVALID_ARGUMENT, "room for 1");
  CHECK_OK(rowpool_hashed_table_ids(table, scratch, MANY));
  CHECK(scratch[0] == 1 - MANY);
  rowpool_table_view view = {.struct_size = sizeof view};
  CHECK_OK(rowpool_hashed_table_get_view(table, &view));
  CHECK(view.rows >= MANY && view.unknown_id == ROWPOOL_UNKNOWN_FAULT);
  rowpool_hashed_table_destroy(table);
  CHECK_OK(pool(plan, 0, -1));
  rowpool_trainer_destroy(trainer);
}

/* Opens `path`, applies `delta`, and pools two ids. */
static void serve_published(int64_t first, int64_t second) {
  rowpool_model* model = NULL;
  rowpool_live* live = NULL;
  CHECK_OK(rowpool_model_open(NULL, path, NULL, &model));
  CHECK_OK(rowpool_live_from_model(NULL, model, &live));
  CHECK_OK(rowpool_live_apply_delta(NULL, live, delta));
  CHECK_ERROR(rowpool_live_apply_delta(NULL, live, delta), ROWPOOL_INVALID_ARGUMENT, "already");
  rowpool_table_view now = {.struct_size = sizeof now};
  CHECK_OK(rowpool_live_get_table(live, 0, &now));
  const rowpool_status old =
      now.remap_kind == ROWPOOL_REMAP_KEYS ? ROWPOOL_INVALID_ARGUMENT : ROWPOOL_OK;
  CHECK(pool(rowpool_model_plan(model), first, second) == old);
  CHECK(rowpool_model_get_table(model, 0, &now) == old);
  CHECK_OK(pool(rowpool_live_plan(live), first, second));
  rowpool_live_destroy(live);
  rowpool_model_destroy(model);
}

static void test_tracked_table(void) {
  float weights[] = {1, 2, 10, 20};
  const rowpool_table_view view = {sizeof view, weights, .rows = 2, .width = 2};
  rowpool_trained_table table = {sizeof table, .weights = &view};
  rowpool_tracked_table* tracked = NULL;
  rowpool_trainer* trainer = NULL;
  CHECK_OK(rowpool_track_changes(NULL, &table, &tracked));
  table.tracked = tracked;
  CHECK_OK(rowpool_trainer_create(NULL, &table, 1, NULL, 0, &trainer));
  rowpool_tracked_table_destroy(tracked);
  const rowpool_table_view fp16 = {sizeof fp16, .format = ROWPOOL_FP16};
  rowpool_publish_args publishing = {sizeof publishing, .like = &fp16};
  CHECK_OK(rowpool_publish(NULL, path, trainer, &name, &publishing));
  const rowpool_publish_args onto_itself = {sizeof onto_itself, .since = path};
  CHECK_ERROR(rowpool_publish(NULL, path, trainer, &name, &onto_itself), ROWPOOL_INVALID_ARGUMENT,
              "another path");

  float gradient[] = {1, 1};
  const int32_t ids[] = {1, 1};
  const rowpool_bags bags = {sizeof bags, .indices = INTS(ids), .offsets = INTS(one_bag)};
  const rowpool_lookup_args args = {sizeof args,
                                    &bags,
                                    .out = gradient,
                                    .out_rows = 1,
                                    .out_columns = 2,
                                    .workspace = scratch,
                                    .workspace_bytes = sizeof scratch};
  const rowpool_optimizer sgd = {sizeof sgd, .kind = ROWPOOL_SGD};
  rowpool_training_step step = {0, 1};
  rowpool_grouping* rows = NULL;
  CHECK_OK(rowpool_grouping_create(&rows));
  CHECK_OK(rowpool_group_pooled(NULL, trainer, &args, rows));
  CHECK_OK(rowpool_update(NULL, rows, &sgd, &step, NULL));
  publishing.since = path;
  CHECK_OK(rowpool_publish(NULL, delta, trainer, &name, &publishing));
  rowpool_grouping_destroy(rows);
  rowpool_trainer_destroy(trainer);
  serve_published(0, 1);
  CHECK_FLOATS(out, 9, 20);
}

static void publish_tiers(rowpool_tiers* tiers, const char* to, const char* since) {
  const rowpool_publish_args args = {sizeof args, .since = since};
  rowpool_snapshot* snapshot = NULL;
  CHECK_OK(rowpool_tiers_snapshot(tiers, &snapshot));
  CHECK_OK(rowpool_snapshot_publish(NULL, snapshot, to, &args));
  rowpool_snapshot_destroy(snapshot);
}

static void test_hashed_store(void) {
  const rowpool_stored_table table = {sizeof table, name, .width = 2, .hashed = 1};
  const rowpool_store_args where = {sizeof where, .tables = &table, .table_count = 1};
  const rowpool_tier_args cache = {sizeof cache, .admit_count = 2};
  rowpool_store* store = NULL;
  rowpool_tiers* tiers = NULL;
  CHECK_OK(rowpool_store_open(&where, &store));
  CHECK_OK(rowpool_tiers_create(NULL, store, NULL, 0, &cache, &tiers));
  const int64_t ids[] = {-1, -1, 8};
  const int32_t all[] = {0, 3};
  const rowpool_bags bags = {sizeof bags, .indices = INTS(ids), .offsets = INTS(all)};
  const rowpool_lookup_args args = {sizeof args, .bags = &bags};
  int64_t rows = 0;
  CHECK_OK(rowpool_tiers_admit(NULL, tiers, &args, &rows));
  CHECK(rows == 1);
  publish_tiers(tiers, path, NULL);
  CHECK_OK(rowpool_tiers_set_rows(tiers, 0, (const int64_t[]){-1, -2, -3}, &items, NULL));
  publish_tiers(tiers, delta, path);
  rowpool_tiers_destroy(tiers);
  rowpool_store_destroy(store);
  serve_published(-1, -3);
  CHECK_FLOATS(out, 101, 202);
}

int main(void) {
  test_model();
  test_keys_and_transforms();
  test_hashed_table();
  test_tracked_table();
  test_hashed_store();
  CHECK(remove(path) == 0 && remove(delta) == 0);
  return failures == 0 ? 0 : 1;
}
