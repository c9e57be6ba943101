/* The primitives of a row cache, in Rowpool's C ABI. Each mirrors the C++ call of the same name.
 * Arrays are in the executor's memory, and have `size` entries. A `count` is there too, and limits
 * a call to the first entries; null means all. Negative keys and slots mean none. */

#ifndef ROWPOOL_CACHE_H
#define ROWPOOL_CACHE_H

#include <rowpool/rowpool.h>

/* NOLINTBEGIN(modernize-*): this is C. */
#ifdef __cplusplus
extern "C" {
#endif

/* Which row a miss replaces. */
enum { ROWPOOL_CACHE_FREQUENCY, ROWPOOL_CACHE_LRU };

/* Which key each slot of a cache holds. The rows are the caller's, with slot i in row i. A call
 * that changes a directory must not run beside any other on it. */
typedef struct rowpool_directory rowpool_directory;

/* Writes to `*bytes` the memory that the directory of `rows` slots needs. */
ROWPOOL_C_API rowpool_status rowpool_directory_bytes(int64_t rows, int32_t policy, size_t* bytes);

/* Creates a directory in `memory`, which it borrows and does not write. All zeros is an empty
 * cache. */
ROWPOOL_C_API rowpool_status rowpool_directory_place(void* memory, size_t bytes, int64_t rows,
                                                     int32_t policy, rowpool_directory** directory);

/* Destroys the handle, and leaves the memory as it is. */
ROWPOOL_C_API void rowpool_directory_destroy(rowpool_directory* directory);

/* Returns the directory's slots, which are whole sets of 32, or 0 for a null directory. */
ROWPOOL_C_API int32_t rowpool_directory_slots(const rowpool_directory* directory);

/* Totals over all calls of rowpool_cache_populate. The struct's size is fixed. */
typedef struct rowpool_cache_statistics {
  int64_t batches;
  int64_t requested; /* Keys, with their repeats. */
  int64_t distinct;  /* Keys, once a batch. */
  int64_t misses;
  int64_t conflicts; /* The misses that got no way. */
  int64_t dirty_victims;
} rowpool_cache_statistics;

/* Returns where in its memory the directory keeps its totals, or null for a null directory. */
ROWPOOL_C_API rowpool_cache_statistics* rowpool_directory_statistics(
    const rowpool_directory* directory);

/* Writes to `*bytes` the workspace size for any call on up to `entries` keys. For a flush, count
 * sets. */
ROWPOOL_C_API rowpool_status rowpool_cache_workspace_bytes(const rowpool_executor* executor,
                                                           int64_t entries, size_t* bytes);

/* The keys of one feature's table: index i has key first + i. The struct's size is fixed. */
typedef struct rowpool_key_range {
  int64_t first; /* Negative for a table that is not cached. */
  int64_t rows;
} rowpool_key_range;

/* Writes a key for each index of a request, with one range for each feature. For a variable batch,
 * `first_bags` has the number of each feature's first bag, and then the number of bags. */
ROWPOOL_C_API rowpool_status rowpool_cache_linearize(const rowpool_executor* executor,
                                                     const rowpool_key_range* ranges,
                                                     size_t range_count, rowpool_ints indices,
                                                     rowpool_ints offsets, rowpool_ints first_bags,
                                                     int64_t* keys);

/* The distinct keys of a batch. The last three arrays may be null. */
typedef struct rowpool_distinct_keys {
  size_t struct_size;
  size_t size;   /* Of each array: the number of keys that were given. */
  int64_t* keys; /* Ascending. */
  int64_t* count;
  int32_t* counts;  /* How often each was given. */
  int32_t* inverse; /* Where each given key is in `keys`. */
  int32_t* order;   /* The stable sorting permutation. */
} rowpool_distinct_keys;

/* Fills `out` with the distinct ones of `keys`. Those above `largest` are left out. */
ROWPOOL_C_API rowpool_status rowpool_cache_unique(const rowpool_executor* executor,
                                                  const int64_t* keys, int64_t largest,
                                                  const rowpool_distinct_keys* out, void* workspace,
                                                  size_t workspace_bytes);

/* Writes each key's slot, or -1. The directory does not change. */
ROWPOOL_C_API rowpool_status rowpool_cache_lookup(const rowpool_executor* executor,
                                                  const rowpool_directory* directory,
                                                  const int64_t* keys, int32_t* slots, size_t size,
                                                  const int64_t* count);

/* What rowpool_cache_populate writes, and how it runs. Each array has the `size` of the batch. */
typedef struct rowpool_populate_args {
  size_t struct_size;
  int32_t* slots; /* Of each key. Slots past the directory's are rows of a scratch pad. */
  int64_t* missed_keys;
  int32_t* missed_slots;
  int64_t* victims; /* For each miss, the key whose dirty row must be saved first, or -1. */
  int64_t* miss_count;
  int64_t time; /* Must rise from batch to batch. */
  int64_t lock; /* Whether to lock the ways of all the keys. */
  void* workspace;
  size_t workspace_bytes;
} rowpool_populate_args;

/* Gives a slot to each of a batch's keys. It moves no rows. */
ROWPOOL_C_API rowpool_status rowpool_cache_populate(const rowpool_executor* executor,
                                                    rowpool_directory* directory,
                                                    const rowpool_distinct_keys* batch,
                                                    const rowpool_populate_args* args);

/* Adds a lock to each slot's way, which is not replaced while it has one. */
ROWPOOL_C_API rowpool_status rowpool_cache_lock(const rowpool_executor* executor,
                                                rowpool_directory* directory, const int32_t* slots,
                                                size_t size, const int64_t* count);

/* Takes a lock from each slot's way. */
ROWPOOL_C_API rowpool_status rowpool_cache_unlock(const rowpool_executor* executor,
                                                  rowpool_directory* directory,
                                                  const int32_t* slots, size_t size,
                                                  const int64_t* count);

/* Says that rows have changed. Only such rows become victims, or are listed by a flush. */
ROWPOOL_C_API rowpool_status rowpool_cache_mark_dirty(const rowpool_executor* executor,
                                                      rowpool_directory* directory,
                                                      const int32_t* slots, size_t size,
                                                      const int64_t* count);

/* Empties ways, dirty or not. */
ROWPOOL_C_API rowpool_status rowpool_cache_forget(const rowpool_executor* executor,
                                                  rowpool_directory* directory,
                                                  const int32_t* slots, size_t size,
                                                  const int64_t* count);

/* Lists up to `size` dirty ways, and marks those clean. Repeat until `*count` is below `size`. */
ROWPOOL_C_API rowpool_status rowpool_cache_flush(const rowpool_executor* executor,
                                                 rowpool_directory* directory, int64_t* keys,
                                                 int32_t* slots, size_t size, int64_t* count,
                                                 void* workspace, size_t workspace_bytes);

/* Rows of bytes. The struct's size is fixed. */
typedef struct rowpool_byte_rows {
  const void* data; /* Writable, for a destination. */
  int64_t rows;
  int64_t row_bytes;
  int64_t row_stride; /* In bytes; 0 for row_bytes. */
} rowpool_byte_rows;

/* Copies row i of `from` to row slots[i] of `to`. `first_fault` may be null. */
ROWPOOL_C_API rowpool_status rowpool_cache_masked_put(const rowpool_executor* executor,
                                                      rowpool_byte_rows to, rowpool_ints slots,
                                                      rowpool_byte_rows from, const int64_t* count,
                                                      rowpool_fault* first_fault);

/* Copies row slots[i] of `from` to row i of `to`. `first_fault` may be null. */
ROWPOOL_C_API rowpool_status rowpool_cache_masked_select(const rowpool_executor* executor,
                                                         rowpool_byte_rows to,
                                                         rowpool_byte_rows from, rowpool_ints slots,
                                                         const int64_t* count,
                                                         rowpool_fault* first_fault);

/* Writes the address of each slot's row, in `rows` or after them in `pad`. Unless `inverse` is
 * empty, address i is that of slots[inverse[i]]. */
ROWPOOL_C_API rowpool_status rowpool_cache_row_addresses(const rowpool_executor* executor,
                                                         rowpool_byte_rows rows,
                                                         rowpool_byte_rows pad, rowpool_ints slots,
                                                         rowpool_ints inverse, void** addresses,
                                                         size_t size, rowpool_fault* first_fault);

/* Keeps, in order, the values whose entry of `mask` is not negative. `kept` has their size and
 * type. */
ROWPOOL_C_API rowpool_status rowpool_cache_compact(const rowpool_executor* executor,
                                                   rowpool_ints values, rowpool_ints mask,
                                                   void* kept, int64_t* kept_count,
                                                   const int64_t* count, void* workspace,
                                                   size_t workspace_bytes);

#ifdef __cplusplus
}
#endif

/* NOLINTEND(modernize-*) */
#endif
