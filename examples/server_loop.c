/* A whole server in C99. It opens a model, answers requests on a thread of its own, and applies
 * deltas meanwhile. A small trainer stands in for the process that would publish them. */

#include <rowpool/ops.h>
#include <rowpool/serve.h>
#include <rowpool/train.h>

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { WIDTH = 4, DELTAS = 3, REQUESTS = 2000 };

static void must(rowpool_status status) {
  if (status != ROWPOOL_OK) {
    printf("%s\n", rowpool_last_error());
    exit(1); /* NOLINT(concurrency-mt-unsafe) */
  }
}

/* ---- The trainer ---- */

static const char* const files[] = {"server_loop.model", "server_loop.delta-1",
                                    "server_loop.delta-2", "server_loop.delta-3"};

/* Gives item `id` a row, and adds `amount` to its first column. */
static void train(const rowpool_trainer* trainer, int64_t id, float amount) {
  float gradient[WIDTH] = {-amount};
  const int32_t offsets[] = {0, 1};
  const rowpool_bags bags = {sizeof bags, .indices = {&id, 1, 8}, .offsets = {offsets, 2, 4}};
  rowpool_lookup_args args = {sizeof args, &bags, .out = gradient, .out_rows = 1,
                              .out_columns = WIDTH};
  must(rowpool_admit(NULL, trainer, &args, NULL, NULL));
  must(rowpool_grouping_bytes(NULL, trainer, 1, 1, 0, &args.workspace_bytes));
  args.workspace = malloc(args.workspace_bytes);

  rowpool_grouping* rows = NULL;
  rowpool_optimizer sgd = {.struct_size = sizeof sgd};
  rowpool_training_step step = {0, 1};
  must(rowpool_optimizer_init(&sgd, ROWPOOL_SGD));
  must(rowpool_grouping_create(&rows));
  must(rowpool_group_pooled(NULL, trainer, &args, rows));
  must(rowpool_update(NULL, rows, &sgd, &step, NULL));
  rowpool_grouping_destroy(rows);
  free(args.workspace);
}

static void publish_all(void) {
  const rowpool_hashed_args spec = {sizeof spec, .width = WIDTH};
  rowpool_hashed_table* items = NULL;
  must(rowpool_hashed_table_create(NULL, &spec, &items));
  const rowpool_trained_table table = {sizeof table, .hashed = items};
  rowpool_trainer* trainer = NULL;
  must(rowpool_trainer_create(NULL, &table, 1, NULL, 0, &trainer));

  const char* name = "items";
  for (int i = 0; i <= DELTAS; ++i) {
    train(trainer, 7000 + i, i == 2 ? 5.0F : 1.0F);
    const rowpool_publish_args args = {sizeof args, .since = i > 0 ? files[i - 1] : NULL};
    must(rowpool_publish(NULL, files[i], trainer, &name, &args));
  }
  rowpool_trainer_destroy(trainer);
  rowpool_hashed_table_destroy(items);
}

/* ---- The server ---- */

typedef struct server {
  const rowpool_plan* plan;
  rowpool_counters counters; /* One for each feature. */
} server;

/* Answers a request of two samples, and returns how many of them had a known item. */
static int answer(server* self) {
  const int64_t ids[] = {7001, 9999, 7003};
  const int32_t lengths[] = {2, 1};
  int32_t offsets[3];
  int64_t scratch[256];
  const rowpool_op_args room = {sizeof room, .workspace = scratch,
                                .workspace_bytes = sizeof scratch};
  must(rowpool_complete_cumsum(NULL, (rowpool_ints){lengths, 2, 4}, (rowpool_ints){offsets, 3, 4},
                               &room));

  float out[2][WIDTH];
  const rowpool_bags bags = {sizeof bags, .indices = {ids, 3, 8}, .offsets = {offsets, 3, 4}};
  const rowpool_lookup_args args = {sizeof args,          &bags,
                                    .out = out,           .out_rows = 2,
                                    .out_columns = WIDTH, .counters = &self->counters};
  must(rowpool_pooled_lookup(NULL, self->plan, &args));
  return (out[0][0] > 0.5F) + (out[1][0] > 0.5F);
}

static void* serve(void* self) {
  for (int request = 0; request < REQUESTS; ++request) {
    answer(self);
  }
  return NULL;
}

static int64_t best_item(const server* self) {
  const float query[WIDTH] = {1};
  int64_t best = 0;
  rowpool_score_args args = {sizeof args, query, 1, WIDTH, .k = 1, .ids = &best};
  must(rowpool_score_workspace_bytes(NULL, self->plan, 1, 1, 0, &args.workspace_bytes));
  args.workspace = malloc(args.workspace_bytes);
  must(rowpool_top_k_of_table(NULL, self->plan, &args));
  free(args.workspace);
  return best;
}

int main(void) {
  publish_all();

  rowpool_model* model = NULL;
  rowpool_live* live = NULL;
  must(rowpool_model_open(NULL, files[0], NULL, &model));
  must(rowpool_live_from_model(NULL, model, &live));
  rowpool_model_destroy(model); /* The live plan keeps its tables. */

  server self = {.plan = rowpool_live_plan(live)};
  printf("at first: %d of 2 samples have a known item\n", answer(&self));
  pthread_t worker;
  if (pthread_create(&worker, NULL, serve, &self) != 0) {
    return 1;
  }
  for (int i = 1; i <= DELTAS; ++i) {
    must(rowpool_live_apply_delta(NULL, live, files[i]));
    printf("after delta %d: %d of 2 samples have a known item\n", i, answer(&self));
  }
  printf("the best item is %lld\n", (long long)best_item(&self));
  pthread_join(worker, NULL);

  rowpool_counters seen;
  must(rowpool_read_counters(&self.counters, 1, &seen));
  printf("%lld ids served, %lld of them unknown\n", (long long)seen.lookups,
         (long long)seen.pruned);
  rowpool_live_destroy(live);
  for (int i = 0; i <= DELTAS; ++i) {
    (void)remove(files[i]);
  }
  return 0;
}
