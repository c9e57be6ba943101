/* The first release's declarations. They never change. */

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
typedef int32_t rowpool_status;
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
ROWPOOL_C_API const char* rowpool_last_error(void);
ROWPOOL_C_API const char* rowpool_version(void);
enum {
  ROWPOOL_FAULT_NONE,
  ROWPOOL_FAULT_BAD_INDEX,
  ROWPOOL_FAULT_BAD_REMAP,
  ROWPOOL_FAULT_BAD_OFFSETS,
  ROWPOOL_FAULT_BAD_LENGTH,
  ROWPOOL_FAULT_OUTPUT_TOO_SMALL,
  ROWPOOL_FAULT_NOT_REPRESENTABLE,
  ROWPOOL_FAULT_ROW_NOT_FINITE,
  ROWPOOL_FAULT_SCALE_OVERFLOW,
  ROWPOOL_FAULT_LAYOUT_EXCEEDS_REQUEST,
  ROWPOOL_FAULT_LAYOUT_EXCEEDS_OUTPUT,
  ROWPOOL_FAULT_GRADIENT_FULL,
  ROWPOOL_FAULT_BAD_GRADIENT_ROW,
  ROWPOOL_FAULT_BAD_STEP
};
typedef struct rowpool_fault {
  int32_t kind;
  int32_t feature;
  int64_t bag;
  int64_t position;
  int64_t value;
  int64_t limit;
  int32_t tolerated;
  uint32_t guard;
} rowpool_fault;
ROWPOOL_C_API rowpool_status rowpool_fault_status(const rowpool_fault* fault);
typedef struct rowpool_executor rowpool_executor;
ROWPOOL_C_API rowpool_status rowpool_executor_create(int32_t threads, rowpool_executor** executor);
ROWPOOL_C_API rowpool_status rowpool_executor_create_cuda(void* stream,
                                                          rowpool_executor** executor);
ROWPOOL_C_API void rowpool_executor_destroy(rowpool_executor* executor);
enum {
  ROWPOOL_FP32,
  ROWPOOL_FP16,
  ROWPOOL_BF16,
  ROWPOOL_FP8,
  ROWPOOL_FP8_E4M3,
  ROWPOOL_INT8,
  ROWPOOL_INT4,
  ROWPOOL_INT2
};
enum { ROWPOOL_SCALES_FRONT, ROWPOOL_SCALES_BACK, ROWPOOL_SCALES_SEPARATE };
enum { ROWPOOL_SCALE_FP16, ROWPOOL_SCALE_FP32 };
enum { ROWPOOL_REMAP_NONE, ROWPOOL_REMAP_ARRAY, ROWPOOL_REMAP_HASH };
typedef struct rowpool_ints {
  const void* data;
  int64_t size;
  int64_t element_bytes;
} rowpool_ints;
typedef struct rowpool_table_view {
  size_t struct_size;
  const void* data;
  int64_t rows;
  int64_t width;
  int64_t row_stride;
  int32_t format;
  int32_t scale_placement;
  int32_t scale_type;
  int32_t exponent_bits;
  int32_t exponent_bias;
  int32_t remap_kind;
  const void* scales;
  const void* biases;
  int64_t scale_stride;
  rowpool_ints remap;
  int64_t remap_ids;
} rowpool_table_view;
typedef struct rowpool_table rowpool_table;
ROWPOOL_C_API rowpool_status rowpool_quantize(const rowpool_executor* executor,
                                              const rowpool_table_view* from,
                                              const rowpool_table_view* like,
                                              rowpool_table** table);
ROWPOOL_C_API rowpool_status rowpool_quantize_into(const rowpool_executor* executor,
                                                   const rowpool_table_view* from,
                                                   const rowpool_table_view* to,
                                                   rowpool_fault* first_fault);
ROWPOOL_C_API rowpool_status rowpool_copy_to_device(const rowpool_executor* executor,
                                                    const rowpool_table_view* from,
                                                    rowpool_table** table);
ROWPOOL_C_API rowpool_status rowpool_copy_to_host(const rowpool_executor* executor,
                                                  const rowpool_table_view* from,
                                                  rowpool_table** table);
ROWPOOL_C_API rowpool_status rowpool_table_open(const char* path, const char* name,
                                                rowpool_table** table);
ROWPOOL_C_API rowpool_status rowpool_save_tables(const char* path, const char* const* names,
                                                 const rowpool_table_view* tables, size_t count);
ROWPOOL_C_API rowpool_status rowpool_table_get_view(const rowpool_table* table,
                                                    rowpool_table_view* view);
ROWPOOL_C_API void rowpool_table_destroy(rowpool_table* table);
ROWPOOL_C_API rowpool_status rowpool_fill_remap_hash(rowpool_ints slots, rowpool_ints rows);
ROWPOOL_C_API int64_t rowpool_remap_hash_size(int64_t kept_rows);
enum { ROWPOOL_SUM, ROWPOOL_MEAN, ROWPOOL_MAX };
enum { ROWPOOL_WEIGHTS_SCALE, ROWPOOL_WEIGHTS_NORMALIZE, ROWPOOL_WEIGHTS_IGNORE };
typedef struct rowpool_feature {
  size_t struct_size;
  int32_t table;
  int32_t pooling;
  int32_t weighting;
  int16_t has_padding_index;
  int16_t has_column;
  int64_t padding_index;
  int64_t column;
} rowpool_feature;
typedef struct rowpool_plan rowpool_plan;
ROWPOOL_C_API rowpool_status rowpool_plan_create(const rowpool_executor* executor,
                                                 const rowpool_table_view* tables,
                                                 size_t table_count,
                                                 const rowpool_feature* features,
                                                 size_t feature_count, rowpool_plan** plan);
ROWPOOL_C_API void rowpool_plan_destroy(rowpool_plan* plan);
ROWPOOL_C_API int64_t rowpool_plan_width(const rowpool_plan* plan);
ROWPOOL_C_API const char* rowpool_plan_describe(const rowpool_plan* plan);
typedef struct rowpool_vbe_layout rowpool_vbe_layout;
ROWPOOL_C_API rowpool_status rowpool_vbe_layout_create(const rowpool_plan* const* plans,
                                                       size_t count, int64_t ranks,
                                                       int32_t output_format,
                                                       rowpool_vbe_layout** layout);
ROWPOOL_C_API void rowpool_vbe_layout_destroy(rowpool_vbe_layout* layout);
ROWPOOL_C_API rowpool_status rowpool_vbe_layout_assign(rowpool_vbe_layout* layout,
                                                       const int64_t* batch_sizes,
                                                       const int64_t* output_offsets);
ROWPOOL_C_API int64_t rowpool_vbe_layout_output_size(const rowpool_vbe_layout* layout);
enum {
  ROWPOOL_BOUNDS_FATAL,
  ROWPOOL_BOUNDS_SKIP,
  ROWPOOL_BOUNDS_WARN,
  ROWPOOL_BOUNDS_IGNORE,
  ROWPOOL_BOUNDS_NONE
};
typedef struct rowpool_bags {
  size_t struct_size;
  rowpool_ints indices;
  rowpool_ints offsets;
  rowpool_ints lengths;
  int64_t has_length;
  int64_t length;
  const float* weights;
} rowpool_bags;
typedef struct rowpool_lookup_args {
  size_t struct_size;
  const rowpool_bags* bags;
  const rowpool_bags* feature_bags;
  void* out;
  int64_t out_rows;
  int64_t out_columns;
  int64_t out_stride;
  int32_t out_format;
  int32_t bounds;
  int64_t* fault_counts;
  const rowpool_vbe_layout* vbe;
  int64_t vbe_lookup;
  rowpool_fault* first_fault;
  void* workspace;
  size_t workspace_bytes;
} rowpool_lookup_args;
ROWPOOL_C_API rowpool_status rowpool_workspace_bytes(const rowpool_executor* executor,
                                                     const rowpool_plan* plan, int64_t indices,
                                                     int64_t bags, int64_t ranks, size_t* bytes);
ROWPOOL_C_API rowpool_status rowpool_pooled_lookup(const rowpool_executor* executor,
                                                   const rowpool_plan* plan,
                                                   const rowpool_lookup_args* args);
ROWPOOL_C_API rowpool_status rowpool_sequence_lookup(const rowpool_executor* executor,
                                                     const rowpool_plan* plan,
                                                     const rowpool_lookup_args* args);
#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */
#endif
