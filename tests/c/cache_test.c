/* The cache primitives through the C ABI, from C99. */

#include <rowpool/cache.h>

#include <stdlib.h>

#include "check.h"

static int64_t scratch[1 << 13];

static void test_rows(const int32_t slots[2]) {
  static float cached[32];
  const float fetched[] = {1, 2};
  float read[2];
  const rowpool_ints both = {slots, 2, 4};
  const rowpool_byte_rows rows = {cached, 32, .row_bytes = 4};
  CHECK_OK(rowpool_cache_masked_put(NULL, rows, both, (rowpool_byte_rows){fetched, 2, 4, 0}, NULL,
                                    NULL));
  CHECK_OK(rowpool_cache_masked_select(NULL, (rowpool_byte_rows){read, 2, 4, 0}, rows, both, NULL,
                                       NULL));
  CHECK_FLOATS(read, 1, 2);
  void* addresses[2];
  CHECK_OK(rowpool_cache_row_addresses(NULL, rows, (rowpool_byte_rows){NULL, 0, 4, 0}, both,
                                       (rowpool_ints){0}, addresses, 2, NULL));
  CHECK(addresses[1] == &cached[slots[1]]);

  const int32_t mask[] = {-1, 0};
  int32_t kept[2];
  int64_t count = 0;
  CHECK_OK(
      rowpool_cache_compact(NULL, both, INTS(mask), kept, &count, NULL, scratch, sizeof scratch));
  CHECK(count == 1 && kept[0] == slots[1]);
}

int main(void) {
  size_t bytes = 0;
  CHECK_OK(rowpool_cache_workspace_bytes(NULL, 4, &bytes));
  CHECK(bytes <= sizeof scratch);
  CHECK_ERROR(rowpool_directory_bytes(20, 2, &bytes), ROWPOOL_INVALID_ARGUMENT, "policy is 2");
  CHECK_OK(rowpool_directory_bytes(20, ROWPOOL_CACHE_LRU, &bytes));
  void* memory = calloc(bytes, 1);
  rowpool_directory* cache = NULL;
  CHECK_OK(rowpool_directory_place(memory, bytes, 20, ROWPOOL_CACHE_LRU, &cache));
  CHECK(rowpool_directory_slots(cache) == 32);

  const rowpool_key_range ranges[] = {{100, 10}, {0, 5}};
  const int32_t indices[] = {3, 3, 4, 9};
  const int32_t offsets[] = {0, 2, 4};
  int64_t keys[4];
  CHECK_OK(rowpool_cache_linearize(NULL, ranges, 2, INTS(indices), INTS(offsets), (rowpool_ints){0},
                                   keys));
  CHECK(keys[0] == 103 && keys[2] == 4 && keys[3] == -1);

  int64_t distinct[4];
  int64_t count = 0;
  int32_t inverse[4];
  const rowpool_distinct_keys batch = {sizeof batch, 4, distinct, &count, .inverse = inverse};
  CHECK_OK(rowpool_cache_unique(NULL, keys, 109, &batch, scratch, sizeof scratch));
  CHECK(count == 2 && distinct[0] == 4);
  CHECK_INTS(inverse, 1, 1, 0, -1);

  int32_t slots[4];
  int32_t found[4];
  int64_t missed[4];
  int64_t victims[4];
  int64_t misses = 0;
  const rowpool_populate_args placed = {sizeof placed, slots, missed, found,   victims,
                                        &misses,       1,     1,      scratch, sizeof scratch};
  CHECK_OK(rowpool_cache_populate(NULL, cache, &batch, &placed));
  CHECK(misses == 2 && missed[1] == 103 && rowpool_directory_statistics(cache)->misses == 2);
  test_rows(slots);

  CHECK_OK(rowpool_cache_lock(NULL, cache, slots, 4, &count));
  CHECK_OK(rowpool_cache_unlock(NULL, cache, slots, 4, &count));
  CHECK_OK(rowpool_cache_mark_dirty(NULL, cache, slots + 1, 1, NULL));
  CHECK_OK(rowpool_cache_flush(NULL, cache, missed, found, 4, &misses, scratch, sizeof scratch));
  CHECK(misses == 1 && missed[0] == 103 && found[0] == slots[1]);
  CHECK_OK(rowpool_cache_forget(NULL, cache, slots, 1, NULL));
  CHECK_OK(rowpool_cache_lookup(NULL, cache, keys, found, 4, NULL));
  CHECK_INTS(found, slots[1], slots[1], -1, -1);
  CHECK_ERROR(rowpool_cache_lookup(NULL, cache, NULL, found, 4, NULL), ROWPOOL_INVALID_ARGUMENT,
              "keys");
  rowpool_directory_destroy(cache);
  free(memory);
  return failures == 0 ? 0 : 1;
}
