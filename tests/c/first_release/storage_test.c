/* Stores, tiered tables and snapshots through the C ABI, from C99. */

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-*,readability-identifier-naming) */
#define _XOPEN_SOURCE 700

#include <ftw.h>
#include <rowpool/storage.h>

#include <stdlib.h>

#include "check.h"

static const int64_t big = INT64_MAX;
static const rowpool_stored_table table = {
    sizeof table, "w", .width = 2, .state_columns = 1, .is_virtual = 1, .tracks_usage = 1};

typedef struct record {
  float weights[2];
  float state;
  uint32_t usage[2];
} record;

static int remove_one(const char* path, const struct stat* about, int kind, struct FTW* place) {
  (void)about, (void)kind, (void)place;
  return remove(path);
}

static void test_store(rowpool_store* store) {
  const int64_t ids[] = {big, 5, 6};
  record rows[] = {{{1, 1}, 0, {0}}, {{2, 2}, 0, {0}}, {{3, 3}, 0, {0}}};
  uint8_t found[3];
  CHECK(rowpool_store_record_bytes(store, 0) == sizeof *rows &&
        rowpool_store_record_bytes(store, 1) == -1);
  CHECK_ERROR(rowpool_store_put(store, 1, ids, 3, rows), ROWPOOL_INVALID_ARGUMENT, "table");
  CHECK_ERROR(rowpool_store_put(store, 0, NULL, 3, rows), ROWPOOL_INVALID_ARGUMENT, "ids");
  CHECK_ERROR(rowpool_store_put(store, 0, ids, 3, NULL), ROWPOOL_INVALID_ARGUMENT, "records");
  CHECK_OK(rowpool_store_put(store, 0, ids, 3, rows));
  CHECK_OK(rowpool_store_erase(store, 0, ids + 2, 1));
  CHECK_OK(rowpool_store_commit(store, &(rowpool_training_step){4, 1}));
  CHECK_OK(rowpool_store_commit(store, NULL));
  CHECK_OK(rowpool_store_get(store, 0, ids, 3, ROWPOOL_UNSEEN_ZEROS, rows, found));
  CHECK(found[1] == 1 && found[2] == 0 && rows[1].weights[1] == 2 && rows[2].weights[0] == 0);
  CHECK_ERROR(rowpool_store_get(store, 0, ids, 3, ROWPOOL_UNSEEN_ERROR, rows, NULL),
              ROWPOOL_INDEX_OUT_OF_RANGE, "id 6");
}

static void test_step(rowpool_tiers* tiers, const rowpool_optimizer* optimizer) {
  const rowpool_trainer* trainer = rowpool_tiers_trainer(tiers);
  const int64_t indices[] = {big, 5, big};
  const int32_t offsets[] = {0, 2, 3};
  const rowpool_bags all = {sizeof all, .indices = INTS(indices), .offsets = INTS(offsets)};
  float out[4];
  rowpool_lookup_args args = {sizeof args, &all, .out = out, .out_rows = 2, .out_columns = 2};
  rowpool_batch* batch = NULL;
  rowpool_batch* other = NULL;
  CHECK_OK(rowpool_prefetch(tiers, &args, &batch));
  CHECK_ERROR(rowpool_prefetch(tiers, &args, &other), ROWPOOL_INVALID_ARGUMENT, "held already");
  CHECK_OK(rowpool_batch_wait(batch, &args));
  CHECK_OK(rowpool_pooled_lookup(NULL, rowpool_trainer_plan(trainer), &args));
  CHECK_FLOATS(out, 3, 3, 1, 1);

  rowpool_grouping* rows = NULL;
  CHECK_OK(rowpool_grouping_create(&rows));
  CHECK_OK(rowpool_grouping_bytes(NULL, trainer, 3, 2, 0, &args.workspace_bytes));
  args.workspace = malloc(args.workspace_bytes);
  CHECK_OK(rowpool_group_pooled(NULL, trainer, &args, rows));
  CHECK_OK(rowpool_tiers_update(NULL, tiers, batch, rows, optimizer, NULL));
  free(args.workspace);
  rowpool_grouping_destroy(rows);
  rowpool_batch_destroy(batch);

  const rowpool_bags each = {sizeof each, INTS(indices), .has_length = 1, .length = 3};
  args =
      (rowpool_lookup_args){sizeof args, NULL, &each, .out = out, .out_rows = 1, .out_columns = 2};
  CHECK_OK(rowpool_prefetch(tiers, &args, &batch));
  CHECK_OK(rowpool_batch_wait(batch, &args));
  CHECK_OK(rowpool_pooled_lookup(NULL, rowpool_trainer_plan(trainer), &args));
  CHECK_FLOATS(out, 1, 1);
  rowpool_batch_destroy(batch);

  rowpool_training_step step;
  rowpool_tier_statistics counts = {.struct_size = sizeof counts};
  CHECK_OK(rowpool_tiers_get_step(tiers, &step));
  CHECK_OK(rowpool_tiers_get_statistics(tiers, &counts));
  CHECK(step.count == 5 && counts.requested == 6 && counts.misses == 2 && counts.cache_rows == 32);
}

static void test_changes(rowpool_tiers* tiers) {
  const float values[] = {8, 9};
  const float state = 7;
  const int64_t steps = 10;
  const rowpool_table_view row = {sizeof row, values, .rows = 1, .width = 2};
  int64_t evicted = 0;
  CHECK_OK(rowpool_tiers_set_step(tiers, &(rowpool_training_step){100, 1}));
  CHECK_OK(rowpool_tiers_set_rows(tiers, 0, &big, &row, &state));
  CHECK_OK(rowpool_tiers_evict(
      tiers, 0, &(rowpool_eviction){sizeof(rowpool_eviction), .older_than = &steps}, &evicted));
  CHECK(evicted == 1);
  CHECK_OK(rowpool_tiers_commit(tiers));
}

/* It was taken between the step and the changes. */
static void test_snapshot(const rowpool_snapshot* held) {
  const char* descriptor = "";
  rowpool_snapshot* opened = NULL;
  rowpool_stored_tensor* weights = NULL;
  rowpool_stored_tensor* state = NULL;
  CHECK_OK(rowpool_snapshot_descriptor(held, &descriptor));
  CHECK_ERROR(rowpool_snapshot_open("x", 0, &opened), ROWPOOL_INVALID_ARGUMENT, "descriptor");
  CHECK_OK(rowpool_snapshot_open(descriptor, ROWPOOL_UNSEEN_ERROR, &opened));
  CHECK_OK(rowpool_snapshot_weights(opened, 0, &weights));
  CHECK_OK(rowpool_snapshot_state(opened, 0, &state));
  CHECK_OK(rowpool_snapshot_save(opened, "c_storage_test.safetensors"));
  rowpool_snapshot_destroy(opened);
  CHECK(rowpool_stored_tensor_rows(weights) == 2 && rowpool_stored_tensor_ids(weights)[1] == big);

  rowpool_table* parts[3] = {NULL};
  const float firsts[] = {0, 9, 1};
  CHECK_OK(rowpool_stored_tensor_get(weights, &big, 1, &parts[0]));
  CHECK_OK(rowpool_stored_tensor_narrow(state, 0, 1, &parts[1]));
  CHECK_OK(rowpool_table_open("c_storage_test.safetensors", "w", &parts[2]));
  for (int i = 0; i < 3; ++i) {
    rowpool_table_view view = {.struct_size = sizeof view};
    CHECK(rowpool_table_get_view(parts[i], &view) == ROWPOOL_OK && same(view.data, &firsts[i], 1));
    rowpool_table_destroy(parts[i]);
  }
  CHECK(remove("c_storage_test.safetensors") == 0);
  rowpool_stored_tensor_destroy(weights);
  rowpool_stored_tensor_destroy(state);
}

int main(void) {
  char folder[] = "c_storage_test.XXXXXX";
  rowpool_optimizer optimizer = {.struct_size = sizeof optimizer};
  CHECK_OK(rowpool_optimizer_init(&optimizer, ROWPOOL_ROWWISE_ADAGRAD));
  rowpool_store_args args = {sizeof args, NULL, &table, 1, .optimizer = &optimizer};
  rowpool_store* store = NULL;
  CHECK_OK(rowpool_store_open(&args, &store));
  test_store(store);
  rowpool_store_destroy(store);

  args.folder = mkdtemp(folder);
  CHECK_OK(rowpool_store_open(&args, &store));
  test_store(store);
  rowpool_tiers* tiers = NULL;
  rowpool_snapshot* snapshot = NULL;
  rowpool_tier_args small = {sizeof small, .cache_rows = 1, .batches = 1, .policy = 2};
  CHECK_ERROR(rowpool_tiers_create(NULL, store, NULL, 0, &small, &tiers), ROWPOOL_INVALID_ARGUMENT,
              "policy is 2");
  small.policy = ROWPOOL_CACHE_LRU;
  CHECK_OK(rowpool_tiers_create(NULL, store, NULL, 0, &small, &tiers));
  rowpool_store_destroy(store);
  test_step(tiers, &optimizer);
  CHECK_OK(rowpool_tiers_snapshot(tiers, &snapshot));
  test_changes(tiers);
  rowpool_tiers_destroy(tiers);
  test_snapshot(snapshot);
  rowpool_snapshot_destroy(snapshot);

  record last;
  args = (rowpool_store_args){sizeof args, folder, .read_only = 1};
  CHECK_OK(rowpool_store_open(&args, &store));
  CHECK_OK(rowpool_store_get(store, 0, &big, 1, ROWPOOL_UNSEEN_ERROR, &last, NULL));
  CHECK(last.weights[1] == 9 && last.state == 7 && last.usage[0] == 100);
  CHECK_ERROR(rowpool_store_commit(store, NULL), ROWPOOL_INVALID_ARGUMENT, "read-only");
  rowpool_store_destroy(store);
  CHECK(nftw(folder, remove_one, 4, FTW_DEPTH) == 0); /* NOLINT(concurrency-mt-unsafe) */
  return failures == 0 ? 0 : 1;
}
