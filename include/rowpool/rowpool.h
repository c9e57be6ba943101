/* Rowpool's C ABI, in C99: tables, plans and lookups. Link rowpool::c, or rowpool::c_cuda to get
 * the CUDA back end too.
 *
 * Each function mirrors the C++ call of the same name, whose header says more. A function that
 * returns a rowpool_status throws nothing, and rowpool_last_error() explains its failure. A handle
 * that a function returns through its last argument is the caller's to destroy. Every destroy
 * function accepts null.
 *
 * A struct with a `struct_size` may gain fields at its end: zero the struct, then set struct_size
 * to its sizeof. Zero is every field's default. In an array of structs, the first one's struct_size
 * is the stride. The library accepts the sizes of all earlier headers.
 */

#ifndef ROWPOOL_ROWPOOL_H
#define ROWPOOL_ROWPOOL_H

/* NOLINTBEGIN(modernize-*): this is C. */
#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__)
#define ROWPOOL_C_API __attribute__((visibility("default")))
#else
#define ROWPOOL_C_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ROWPOOL_OK, or the reason why a call failed. */
typedef int32_t rowpool_status;

/* The values of a rowpool_status. */
enum {
  ROWPOOL_OK,
  ROWPOOL_INVALID_ARGUMENT,
  ROWPOOL_INDEX_OUT_OF_RANGE,
  ROWPOOL_BAD_OFFSETS,
  ROWPOOL_NOT_REPRESENTABLE,
  ROWPOOL_UNSUPPORTED,
  ROWPOOL_OUT_OF_MEMORY,
  ROWPOOL_IO_ERROR,
  ROWPOOL_BAD_FILE,
  ROWPOOL_DEVICE_ERROR
};

/* Returns the message of the calling thread's last failure, valid until that thread's next one. */
ROWPOOL_C_API const char* rowpool_last_error(void);

/* Returns the library's version, such as "0.1.0". */
ROWPOOL_C_API const char* rowpool_version(void);

/* The values of rowpool_fault::kind. C++'s fault_kind says what the other fields then mean. */
enum {
  ROWPOOL_FAULT_NONE = 0,
  ROWPOOL_FAULT_BAD_INDEX = 1,
  ROWPOOL_FAULT_BAD_REMAP = 2,
  ROWPOOL_FAULT_BAD_OFFSETS = 3,
  ROWPOOL_FAULT_BAD_LENGTH = 4,
  ROWPOOL_FAULT_OUTPUT_TOO_SMALL = 5,
  ROWPOOL_FAULT_NOT_REPRESENTABLE = 6,
  ROWPOOL_FAULT_ROW_NOT_FINITE = 7,
  ROWPOOL_FAULT_SCALE_OVERFLOW = 8,
  ROWPOOL_FAULT_LAYOUT_EXCEEDS_REQUEST = 9,
  ROWPOOL_FAULT_LAYOUT_EXCEEDS_OUTPUT = 10,
  ROWPOOL_FAULT_GRADIENT_FULL = 11,
  ROWPOOL_FAULT_BAD_GRADIENT_ROW = 12,
  ROWPOOL_FAULT_BAD_STEP = 13,
  ROWPOOL_FAULT_BAD_ENTRY = 14,
  ROWPOOL_FAULT_TOO_FEW_ROWS = 15,
  ROWPOOL_FAULT_MISSING_ENTRY = 16,
  ROWPOOL_FAULT_SUM_OVERFLOW = 17,
  ROWPOOL_FAULT_VALUE_OVERFLOW = 18,
  ROWPOOL_FAULT_GRADIENT_NOT_FINITE = 19,
  ROWPOOL_FAULT_UNKNOWN_ID = 20,
  ROWPOOL_FAULT_BAG_TOO_LONG = 21
};

/* A fault record, which receives the first fault in a call's data. A call clears it once its
 * arguments are accepted. A call on the host also returns that fault as its status; a call that is
 * queued on CUDA reports it only here. The struct's size is fixed. */
typedef struct rowpool_fault {
  int32_t kind;
  int32_t feature;
  int64_t bag;
  int64_t position;
  int64_t value;
  int64_t limit;
  int32_t tolerated; /* 1 if a lenient bounds policy let the call succeed anyway. */
  uint32_t guard;    /* Internal: orders the kernels that write the record. */
} rowpool_fault;

/* Returns the status of the call that wrote `fault`, which must be in host memory. If that is a
 * failure, rowpool_last_error() describes the fault. */
ROWPOOL_C_API rowpool_status rowpool_fault_status(const rowpool_fault* fault);

/* ---- Executors ---- */

/* Where calls run. Any number of threads may share one. A null executor is the calling thread. */
typedef struct rowpool_executor rowpool_executor;

/* Creates an executor with a thread pool. `threads` includes the calling thread; 0 gives one thread
 * for each core. */
ROWPOOL_C_API rowpool_status rowpool_executor_create(int32_t threads, rowpool_executor** executor);

/* Creates an executor that queues calls on `stream`, a cudaStream_t of the current device that must
 * outlive those calls. All their arrays must be in device, managed or pinned memory, but the
 * structs that describe the arrays may be in ordinary host memory. */
ROWPOOL_C_API rowpool_status rowpool_executor_create_cuda(void* stream,
                                                          rowpool_executor** executor);

/* Destroys an executor. No call may be running on it. */
ROWPOOL_C_API void rowpool_executor_destroy(rowpool_executor* executor);

/* ---- Tables ---- */

enum {
  ROWPOOL_FP32,
  ROWPOOL_FP16,
  ROWPOOL_BF16,
  ROWPOOL_FP8,
  ROWPOOL_FP8_E4M3,
  ROWPOOL_INT8,
  ROWPOOL_INT4,
  ROWPOOL_INT2,
  ROWPOOL_FP8_SCALED,
  ROWPOOL_INT8_SIGNED,
  ROWPOOL_Q8_0,
  ROWPOOL_Q4_0,
  ROWPOOL_IQ4_NL,
  ROWPOOL_MXFP4,
  ROWPOOL_NVFP4,
  ROWPOOL_MXFP8,
  ROWPOOL_MXFP4_OCP,
  ROWPOOL_NVFP4_OCP,
  ROWPOOL_Q4_K,
  ROWPOOL_Q5_K,
  ROWPOOL_Q6_K
};

/* Where a row keeps its scales. */
enum { ROWPOOL_SCALES_FRONT, ROWPOOL_SCALES_BACK, ROWPOOL_SCALES_SEPARATE };

/* The type of a row's scale and bias. */
enum { ROWPOOL_SCALE_FP16, ROWPOOL_SCALE_FP32, ROWPOOL_SCALE_BF16 };

/* How a table maps ids to rows. */
enum { ROWPOOL_REMAP_NONE, ROWPOOL_REMAP_ARRAY, ROWPOOL_REMAP_HASH, ROWPOOL_REMAP_KEYS };

/* What a lookup does with an id that a table's keys lack. */
enum {
  ROWPOOL_UNKNOWN_SKIP,
  ROWPOOL_UNKNOWN_COUNT,
  ROWPOOL_UNKNOWN_DEFAULT_ROW,
  ROWPOOL_UNKNOWN_FAULT,
  ROWPOOL_UNKNOWN_SHARED_ROWS
};

/* A view of consecutive int32_t or int64_t values. */
typedef struct rowpool_ints {
  const void* data;
  int64_t size;
  int64_t element_bytes; /* 4 or 8, unless size is 0. */
} rowpool_ints;

/* A view of a table's rows, which owns nothing. */
typedef struct rowpool_table_view {
  size_t struct_size;
  const void* data;
  int64_t rows;
  int64_t width;
  int64_t row_stride; /* In bytes; 0 for rows without padding. */
  int32_t format;
  int32_t scale_placement;
  int32_t scale_type;
  int32_t exponent_bits; /* For ROWPOOL_FP8; 0 for 4 bits with a bias of 7. */
  int32_t exponent_bias;
  int32_t remap_kind;
  const void* scales; /* With ROWPOOL_SCALES_SEPARATE: row 0's scales, and any bias. */
  const void* biases;
  int64_t scale_stride; /* In bytes; 0 for dense arrays. */
  rowpool_ints remap;   /* Empty for no remapping, as in FBGEMM. */
  int64_t remap_ids;    /* Valid ids are below this; 0 for the size of a remap array. */
  double table_scale;   /* For the NVFP4 formats; 0 for 1. */
  int32_t unknown_id;   /* With ROWPOOL_REMAP_KEYS, as are the next two. */
  uint32_t default_row; /* For ROWPOOL_UNKNOWN_DEFAULT_ROW. */
  int64_t rule_lines;   /* For ROWPOOL_UNKNOWN_SHARED_ROWS, as an imported table's view has it. */
} rowpool_table_view;

/* A table that owns its rows. */
typedef struct rowpool_table rowpool_table;

/* Encodes `from` into a new table on the executor's device, with a copy of its remapping. `like`
 * gives the new layout: only its format, scale placement, scale type, exponent and table scale
 * fields are read. A row with a value beyond the format's range is refused. */
ROWPOOL_C_API rowpool_status rowpool_quantize(const rowpool_executor* executor,
                                              const rowpool_table_view* from,
                                              const rowpool_table_view* like,
                                              rowpool_table** table);

/* Encodes or decodes `from` into the writable memory that `to` views. After an error, `to` is
 * unchanged. `first_fault` may be null; on CUDA, a call that could refuse a row then waits for its
 * stream and returns the fault. */
ROWPOOL_C_API rowpool_status rowpool_quantize_into(const rowpool_executor* executor,
                                                   const rowpool_table_view* from,
                                                   const rowpool_table_view* to,
                                                   rowpool_fault* first_fault);

/* Encodes `from` into a new table as rowpool_quantize does, but clamps a finite value that is
 * beyond a float format's range. */
ROWPOOL_C_API rowpool_status rowpool_quantize_saturating(const rowpool_executor* executor,
                                                         const rowpool_table_view* from,
                                                         const rowpool_table_view* like,
                                                         rowpool_table** table);

/* Converts `from` into `to` as rowpool_quantize_into does, but clamps a finite value that is beyond
 * a float format's range. */
ROWPOOL_C_API rowpool_status rowpool_quantize_into_saturating(const rowpool_executor* executor,
                                                              const rowpool_table_view* from,
                                                              const rowpool_table_view* to,
                                                              rowpool_fault* first_fault);

/* Encodes `from` into a new INT4 or INT2 table as rowpool_quantize does, but searches for each
 * row's scale and bias with the least squared error. */
ROWPOOL_C_API rowpool_status rowpool_quantize_searching(const rowpool_executor* executor,
                                                        const rowpool_table_view* from,
                                                        const rowpool_table_view* like,
                                                        rowpool_table** table);

/* Copies a table in host memory, with its remapping, into a new table on a CUDA executor's
 * device. */
ROWPOOL_C_API rowpool_status rowpool_copy_to_device(const rowpool_executor* executor,
                                                    const rowpool_table_view* from,
                                                    rowpool_table** table);

/* Copies a table on a CUDA executor's device, with its remapping, into a new table in host
 * memory. */
ROWPOOL_C_API rowpool_status rowpool_copy_to_host(const rowpool_executor* executor,
                                                  const rowpool_table_view* from,
                                                  rowpool_table** table);

/* Reads the table called `name` from a safetensors file into host memory. If it is stored with a
 * list of ids, as in a virtual table's snapshot, it gets a hash remapping of those ids. */
ROWPOOL_C_API rowpool_status rowpool_table_open(const char* path, const char* name,
                                                rowpool_table** table);

/* Maps the table called `name` from a safetensors file, which may be larger than memory. The rows
 * are read-only, and nothing may write into the file while it is mapped. It refuses a table that
 * is stored with a list of ids. */
ROWPOOL_C_API rowpool_status rowpool_table_map(const char* path, const char* name,
                                               rowpool_table** table);

/* Reads the table called `name` from a safetensors file into host memory, with its list of ids if
 * it has one. `*ids` then points to the id of each row, until the table is destroyed; otherwise it
 * is null. */
ROWPOOL_C_API rowpool_status rowpool_table_open_stored(const char* path, const char* name,
                                                       rowpool_table** table, const int64_t** ids);

/* Writes `count` tables to a safetensors file, atomically. */
ROWPOOL_C_API rowpool_status rowpool_save_tables(const char* path, const char* const* names,
                                                 const rowpool_table_view* tables, size_t count);

/* Fills `view`, whose struct_size must be set. The view is valid until the table is destroyed. */
ROWPOOL_C_API rowpool_status rowpool_table_get_view(const rowpool_table* table,
                                                    rowpool_table_view* view);

/* Destroys a table. */
ROWPOOL_C_API void rowpool_table_destroy(rowpool_table* table);

/* Builds a hash remapping in `slots`, which must be writable host memory, so that id i reads row
 * rows[i]. */
ROWPOOL_C_API rowpool_status rowpool_fill_remap_hash(rowpool_ints slots, rowpool_ints rows);

/* Returns the number of values that `slots` needs for a hash remapping of `kept_rows` rows. */
ROWPOOL_C_API int64_t rowpool_remap_hash_size(int64_t kept_rows);

/* Maps 64-bit ids, such as hashes, to a table's rows. It is in host memory. */
typedef struct rowpool_key_index rowpool_key_index;

/* Creates an index in which keys[i] reads row i. It refuses a repeated key. */
ROWPOOL_C_API rowpool_status rowpool_key_index_create(rowpool_ints keys, rowpool_key_index** index);

/* Destroys a key index. */
ROWPOOL_C_API void rowpool_key_index_destroy(rowpool_key_index* index);

/* Makes the index the remapping of `view`, which borrows it. The view's other fields stay. */
ROWPOOL_C_API rowpool_status rowpool_key_index_attach(const rowpool_key_index* index,
                                                      rowpool_table_view* view);

/* ---- Plans ---- */

enum { ROWPOOL_SUM, ROWPOOL_MEAN, ROWPOOL_MAX };

/* What a feature does with a request's weights. */
enum { ROWPOOL_WEIGHTS_SCALE, ROWPOOL_WEIGHTS_NORMALIZE, ROWPOOL_WEIGHTS_IGNORE };

/* How a feature turns any 64-bit value into one of its table's ids. */
enum { ROWPOOL_TRANSFORM_NONE, ROWPOOL_TRANSFORM_MODULO, ROWPOOL_TRANSFORM_HASH };

/* One input of a lookup: the table that it reads, and how its bags are pooled. */
typedef struct rowpool_feature {
  size_t struct_size;
  int32_t table;
  int32_t pooling;
  int32_t weighting;
  int16_t has_padding_index;
  int16_t has_column;
  int64_t padding_index;
  int64_t column;
  int64_t transform;
  const float* position_weights; /* Borrowed, in the memory of the plan's device; or null. */
  size_t position_weight_count;
} rowpool_feature;

/* Tables and features with their kernels chosen. A plan never changes, and any number of threads
 * may run it at once. */
typedef struct rowpool_plan rowpool_plan;

/* Creates a plan for the executor's device. It copies both arrays, and borrows the tables' memory.
 * If `features` is null, the plan has one summed feature for each table. */
ROWPOOL_C_API rowpool_status rowpool_plan_create(const rowpool_executor* executor,
                                                 const rowpool_table_view* tables,
                                                 size_t table_count,
                                                 const rowpool_feature* features,
                                                 size_t feature_count, rowpool_plan** plan);

/* Destroys a plan. */
ROWPOOL_C_API void rowpool_plan_destroy(rowpool_plan* plan);

/* Returns the columns of a pooled output, or 0 for a null plan. An INT8 output has 8 more for each
 * feature. */
ROWPOOL_C_API int64_t rowpool_plan_width(const rowpool_plan* plan);

/* Returns the columns of a sequence lookup's output, or 0 for a null plan. */
ROWPOOL_C_API int64_t rowpool_plan_sequence_width(const rowpool_plan* plan);

/* Returns the number of the plan's features, or 0 for a null plan. */
ROWPOOL_C_API size_t rowpool_plan_feature_count(const rowpool_plan* plan);

/* Fills `feature`, whose struct_size must be set, with one of the plan's. It has its column. */
ROWPOOL_C_API rowpool_status rowpool_plan_get_feature(const rowpool_plan* plan, size_t index,
                                                      rowpool_feature* feature);

/* As rowpool_fault_status, for a lookup or a scoring of `plan`. The message has the names of a
 * model's feature and table. */
ROWPOOL_C_API rowpool_status rowpool_plan_explain(const rowpool_plan* plan,
                                                  const rowpool_fault* fault);

/* Returns text that names the plan's kernels, valid for as long as the plan lives. */
ROWPOOL_C_API const char* rowpool_plan_describe(const rowpool_plan* plan);

/* ---- Variable batches ---- */

/* Where the results of one or more plans' variable-batch (VBE) lookups go in one output buffer. */
typedef struct rowpool_vbe_layout rowpool_vbe_layout;

/* Creates a layout for `count` plans that write `output_format`. Every batch size starts at 0. */
ROWPOOL_C_API rowpool_status rowpool_vbe_layout_create(const rowpool_plan* const* plans,
                                                       size_t count, int64_t ranks,
                                                       int32_t output_format,
                                                       rowpool_vbe_layout** layout);

/* Destroys a layout. */
ROWPOOL_C_API void rowpool_vbe_layout_destroy(rowpool_vbe_layout* layout);

/* Sets the layout's batch sizes, without allocating. No lookup may be using the layout, and an
 * error leaves it unchanged. `batch_sizes` is [features, ranks] and `output_offsets` is [ranks,
 * features], over the features of all plans in order. If `output_offsets` is null, the blocks are
 * packed by rank, then plan, then feature. */
ROWPOOL_C_API rowpool_status rowpool_vbe_layout_assign(rowpool_vbe_layout* layout,
                                                       const int64_t* batch_sizes,
                                                       const int64_t* output_offsets);

/* Returns the number of elements that the layout's output buffer needs, or 0 for a null layout. */
ROWPOOL_C_API int64_t rowpool_vbe_layout_output_size(const rowpool_vbe_layout* layout);

/* ---- Lookup ---- */

enum {
  ROWPOOL_BOUNDS_FATAL,
  ROWPOOL_BOUNDS_SKIP,
  ROWPOOL_BOUNDS_WARN,
  ROWPOOL_BOUNDS_IGNORE,
  ROWPOOL_BOUNDS_NONE
};

/* The bags of all features, delimited by `offsets`; or the bags of one feature, delimited by
 * `offsets`, `lengths` or `length`. */
typedef struct rowpool_bags {
  size_t struct_size;
  rowpool_ints indices;
  rowpool_ints offsets;
  rowpool_ints lengths;
  int64_t has_length;
  int64_t length;
  const float* weights; /* One for each index, or null. */
  int64_t broadcast;    /* Nonzero if this feature has one bag for the whole batch. */
} rowpool_bags;

/* What the lookups of one feature have met. They add to it atomically, so any number may share it.
 * The struct's size is fixed. */
typedef struct rowpool_counters {
  int64_t bags;
  int64_t lookups; /* The ids in those bags, of every kind. */
  int64_t bad;     /* That name no row. */
  int64_t pruned;
  int64_t missed; /* Whose rows a prefetch had to ask the store for. */
} rowpool_counters;

/* Copies `count` counters in host memory to `copy`, while lookups may be adding to them. */
ROWPOOL_C_API rowpool_status rowpool_read_counters(rowpool_counters* shared, size_t count,
                                                   rowpool_counters* copy);

/* A request and its output, which a call only borrows. */
typedef struct rowpool_lookup_args {
  size_t struct_size;
  const rowpool_bags* bags;         /* All features' bags, or null to use feature_bags. */
  const rowpool_bags* feature_bags; /* One for each feature of the plan, or null. */
  void* out;
  int64_t out_rows;    /* Not read by a pooled VBE lookup. */
  int64_t out_columns; /* For a pooled VBE lookup, the elements of the whole buffer. */
  int64_t out_stride;  /* In elements; 0 for out_columns. */
  int32_t out_format;  /* ROWPOOL_FP32, ROWPOOL_FP16, ROWPOOL_BF16, or ROWPOOL_INT8 in bytes. */
  int32_t bounds;
  int64_t* fault_counts;         /* One for each feature, or null. */
  const rowpool_vbe_layout* vbe; /* Null for a fixed batch. */
  int64_t vbe_lookup;            /* The plan's position in the layout. */
  rowpool_fault* first_fault;    /* May be null, except on CUDA for a grouping or BOUNDS_FATAL. */
  void* workspace;               /* Groupings require it; on CUDA, so do feature_bags and vbe. */
  size_t workspace_bytes;
  rowpool_counters* counters; /* One for each feature, or null. */
  int64_t
      longest_bag; /* The most indices that you expect in a bag, or 0. It saves CUDA a launch. */
} rowpool_lookup_args;

/* Writes to `*bytes` the workspace size for any lookup of `plan` within these limits. `indices` and
 * `bags` count those of all features together, and `ranks` those of a VBE layout. */
ROWPOOL_C_API rowpool_status rowpool_workspace_bytes(const rowpool_executor* executor,
                                                     const rowpool_plan* plan, int64_t indices,
                                                     int64_t bags, int64_t ranks, size_t* bytes);

/* Pools each bag into the output. It allocates nothing, and many threads may run one plan at
 * once. */
ROWPOOL_C_API rowpool_status rowpool_pooled_lookup(const rowpool_executor* executor,
                                                   const rowpool_plan* plan,
                                                   const rowpool_lookup_args* args);

/* Writes each index's row to the output, without pooling. It allocates nothing, and many threads
 * may run one plan at once. */
ROWPOOL_C_API rowpool_status rowpool_sequence_lookup(const rowpool_executor* executor,
                                                     const rowpool_plan* plan,
                                                     const rowpool_lookup_args* args);

/* Times the few ways to prefetch rows on this machine, for half a second at most, and creates a
 * plan that uses the fastest and gives the same bits. Of `sample`, only `bags` or `feature_bags` is
 * used. With a nonzero `sequence` it times sequence lookups. On CUDA the new plan is the same. */
ROWPOOL_C_API rowpool_status rowpool_plan_tune(const rowpool_executor* executor,
                                               const rowpool_plan* plan,
                                               const rowpool_lookup_args* sample, int32_t sequence,
                                               rowpool_plan** tuned);

#ifdef __cplusplus
}
#endif

/* NOLINTEND(modernize-*) */
#endif
