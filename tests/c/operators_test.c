/* The operators through the C ABI, from C99. */

#include <rowpool/ops.h>

#include "check.h"

#define LIST(...) INTS(((const int32_t[]){__VA_ARGS__}))
#define VECTOR(element, array) \
  ((rowpool_tensor){array, element, 1, .shape = {sizeof(array) / sizeof *(array)}})

static int64_t scratch[1 << 12];
static int64_t size;
static const rowpool_op_args room = {sizeof room, scratch, sizeof scratch, .size = &size};
static const rowpool_ints no_ints = {0};
static const int32_t lengths[] = {2, 0, 1, 1};
static const int32_t ids[] = {5, 1, 7, 2};
static const float values[] = {1, 2, 3, 4};

static void test_integers(void) {
  size_t bytes = 0;
  int32_t out[5];
  CHECK_OK(rowpool_op_workspace_bytes(NULL, 16, &bytes));
  CHECK(bytes <= sizeof scratch);
  CHECK_OK(rowpool_complete_cumsum(NULL, INTS(lengths), INTS(out), &room));
  CHECK_INTS(out, 0, 2, 2, 3, 4);
  CHECK_OK(rowpool_lengths_range(NULL, INTS(lengths), INTS(out), &room));
  CHECK_INTS(out, 0, 1, 0, 0);
  CHECK(size == 4);
  CHECK_OK(rowpool_invert_permute(NULL, LIST(1, 2, 0, 4, 3), INTS(out), &room));
  CHECK_INTS(out, 2, 0, 1, 4, 3);
  CHECK_ERROR(rowpool_complete_cumsum(NULL, INTS(lengths), (rowpool_ints){out, 5, 2}, &room),
              ROWPOOL_INVALID_ARGUMENT, "out has element_bytes 2");

  uint64_t hashes[2];
  CHECK_OK(rowpool_hash_strings(NULL, "a", 1, LIST(0, 0, 1), INTS(hashes), &room));
  CHECK(hashes[0] == 0xEF46DB3751D8E999U && hashes[1] == 0xD24EC4F1A98C6E5BU);
}

static void test_segments(void) {
  int32_t new_lengths[4];
  int32_t new_ids[4];
  float new_weights[4];
  const rowpool_sparse_data in = {INTS(lengths), VECTOR(ROWPOOL_TYPE_INT32, ids),
                                  VECTOR(ROWPOOL_TYPE_FP32, values)};
  rowpool_sparse_data out = {INTS(new_lengths), VECTOR(ROWPOOL_TYPE_INT32, new_ids),
                             VECTOR(ROWPOOL_TYPE_FP32, new_weights)};
  CHECK_OK(rowpool_permute_1d_sparse_data(NULL, LIST(3, 2, 1, 0), &in, &out, &room));
  CHECK_INTS(new_ids, 2, 7, 5, 1);
  CHECK_OK(rowpool_permute_2d_sparse_data(NULL, LIST(1, 0), 2, &in, &out, &room));
  CHECK_INTS(new_lengths, 1, 1, 2, 0);
  CHECK_FLOATS(new_weights, 3, 4, 1, 2);
  CHECK_OK(rowpool_keyed_jagged_index_select(NULL, LIST(1, 0), 2, &in, &out, &room));
  CHECK_INTS(new_ids, 5, 1, 2, 7);

  int32_t by_rank[8];
  int32_t ranks[4];
  out.lengths = INTS(by_rank);
  const rowpool_bucketize_args halves = {sizeof halves, 2, LIST(4, 4), .out_ranks = INTS(ranks)};
  CHECK_OK(rowpool_block_bucketize_sparse_features(NULL, &halves, &in, &out, &room));
  CHECK_INTS(by_rank, 1, 0, 0, 1, 1, 0, 1, 0);
  CHECK_INTS(new_ids, 1, 2, 1, 3);
  CHECK_INTS(ranks, 1, 0, 1, 0);

  /* Two requests with one ad each, and two features. */
  const rowpool_batched_ads ads = {sizeof ads, LIST(0, 1, 2), 2, .features = 2};
  CHECK_OK(
      rowpool_reorder_batched_ad_lengths(NULL, &ads, LIST(1, 1, 2, 0), INTS(new_lengths), &room));
  CHECK_INTS(new_lengths, 1, 2, 1, 0);
  CHECK_OK(rowpool_reorder_batched_ad_indices(NULL, &ads, LIST(0, 1, 2, 4, 4), &in.values,
                                              LIST(0, 1, 3, 4, 4), &out.values, &room));
  CHECK_INTS(new_ids, 5, 7, 2, 1);
}

static void test_jagged(void) {
  const rowpool_ints level = LIST(0, 3, 4);
  const rowpool_tensor jagged = VECTOR(ROWPOOL_TYPE_FP32, values);
  float padded[4];
  float back[4];
  rowpool_tensor dense = {padded, ROWPOOL_TYPE_FP32, 2, .shape = {2, 2}};
  rowpool_jagged_offsets offsets = {sizeof offsets, &level, 1, .keep_end = 1, .pad_start = 1};
  CHECK_OK(rowpool_jagged_to_padded_dense(NULL, &jagged, &offsets, &dense, -1, &room));
  CHECK_FLOATS(padded, 2, 3, -1, 4);
  CHECK_OK(
      rowpool_dense_to_jagged(NULL, &dense, &offsets, &VECTOR(ROWPOOL_TYPE_FP32, back), &room));
  CHECK_FLOATS(back, 0, 2, 3, 4);

  int32_t padded_ids[4];
  dense = (rowpool_tensor){padded_ids, ROWPOOL_TYPE_INT32, 2, {2, 2}, {2, 1}};
  CHECK_OK(rowpool_jagged_to_padded_dense(NULL, &VECTOR(ROWPOOL_TYPE_INT32, ids), &offsets, &dense,
                                          -1, &room));
  CHECK_INTS(padded_ids, 1, 7, -1, 2);
  dense.rank = 8;
  CHECK_ERROR(rowpool_dense_to_jagged(NULL, &dense, &offsets, &jagged, &room),
              ROWPOOL_INVALID_ARGUMENT, "dense has rank 8");
  offsets.level_count = 6;
  CHECK_ERROR(rowpool_dense_to_jagged(NULL, &jagged, &offsets, &jagged, &room),
              ROWPOOL_INVALID_ARGUMENT, "6 levels");

  float tails[] = {8, 9};
  float joined[6];
  int32_t ends[3];
  const rowpool_tensor right = VECTOR(ROWPOOL_TYPE_FP32, tails);
  const rowpool_tensor whole = VECTOR(ROWPOOL_TYPE_FP32, joined);
  const rowpool_concat_layout layout = {sizeof layout, level, .right_length = 1};
  CHECK_OK(rowpool_jagged_concat(NULL, &jagged, &right, &layout, &whole, INTS(ends), &room));
  CHECK_FLOATS(joined, 1, 2, 3, 8, 4, 9);
  CHECK_INTS(ends, 0, 4, 6);
  joined[5] = 7;
  CHECK_OK(
      rowpool_jagged_split(NULL, &whole, &layout, &VECTOR(ROWPOOL_TYPE_FP32, back), &right, &room));
  CHECK(same(back, values, 4) && tails[1] == 7);
}

static void test_pooled_outputs(void) {
  float moved[6];
  rowpool_permutation* order = NULL;
  const rowpool_tensor pooled = {values, ROWPOOL_TYPE_FP32, 2, .shape = {1, 4}};
  rowpool_tensor out = {moved, ROWPOOL_TYPE_FP32, 2, .shape = {1, 4}};
  CHECK(rowpool_permutation_create(LIST(1, 3), no_ints, NULL) == ROWPOOL_INVALID_ARGUMENT);
  CHECK_OK(rowpool_permutation_create(LIST(1, 3), LIST(1, 0), &order));
  CHECK_OK(rowpool_permute_pooled_embs(NULL, order, &pooled, &out));
  CHECK_FLOATS(moved, 2, 3, 4, 1);
  rowpool_permutation_destroy(order);

  const rowpool_table_view table = {sizeof table, values, .rows = 2, .width = 2};
  rowpool_plan* plan = NULL;
  rowpool_vbe_layout* layout = NULL;
  CHECK_OK(rowpool_plan_create(NULL, &table, 1, NULL, 0, &plan));
  CHECK_OK(rowpool_vbe_layout_create((const rowpool_plan*[]){plan}, 1, 1, ROWPOOL_FP32, &layout));
  CHECK_OK(rowpool_vbe_layout_assign(layout, (const int64_t[]){2}, NULL));
  out = (rowpool_tensor){moved, ROWPOOL_TYPE_FP32, 2, .shape = {3, 2}};
  CHECK_OK(rowpool_expand_vbe_output(NULL, layout, 0, 0, LIST(1, 0, 1),
                                     &VECTOR(ROWPOOL_TYPE_FP32, values), &out, &room));
  CHECK_FLOATS(moved, 3, 4, 1, 2, 3, 4);
  rowpool_vbe_layout_destroy(layout);
  rowpool_plan_destroy(plan);
}

int main(void) {
  test_integers();
  test_segments();
  test_jagged();
  test_pooled_outputs();
  return failures == 0 ? 0 : 1;
}
