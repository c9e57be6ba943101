/* What the C tests share. */

#ifndef ROWPOOL_TESTS_CHECK_H
#define ROWPOOL_TESTS_CHECK_H

#include <rowpool/rowpool.h>

#include <stdio.h>
#include <string.h>

static int failures = 0;

static void check(int holds, const char* what, int line) {
  if (!holds) {
    printf("line %d: %s is false; the last error was: %s\n", line, what, rowpool_last_error());
    ++failures;
  }
}

#define CHECK(condition) check(condition, #condition, __LINE__)
#define CHECK_OK(call) CHECK((call) == ROWPOOL_OK)
#define CHECK_ERROR(call, code, words) \
  CHECK((call) == (code) && strstr(rowpool_last_error(), words) != NULL)
#define INTS(array) ((rowpool_ints){array, sizeof(array) / sizeof *(array), sizeof *(array)})
#define CHECK_FLOATS(actual, ...)                  \
  CHECK(same(actual, (const float[]){__VA_ARGS__}, \
             sizeof((const float[]){__VA_ARGS__}) / sizeof(float)))

#define CHECK_INTS(actual, ...) \
  CHECK(memcmp(actual, (const int32_t[]){__VA_ARGS__}, sizeof((const int32_t[]){__VA_ARGS__})) == 0)

/* `rowpool_bags` as a program has it that was compiled before the struct grew. */
typedef struct first_bags {
  size_t struct_size;
  rowpool_ints indices;
  rowpool_ints offsets;
  rowpool_ints lengths;
  int64_t has_length;
  int64_t length;
  const float* weights;
} first_bags;

static inline int same(const float* actual, const float* expected, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    if (actual[i] != expected[i]) {
      return 0;
    }
  }
  return 1;
}

#endif
