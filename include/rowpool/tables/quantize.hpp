#pragma once

// Changes of row format. The source may be in any format, and must not overlap the destination.
// Rows whose encoding stays the same are copied exactly, so these calls also repack a table. They
// convert the stored rows, and never drop a remapping. Any number of threads may call at once.

#include <rowpool/backend/executors.hpp>
#include <rowpool/backend/faults.hpp>
#include <rowpool/tables/table.hpp>

namespace rowpool {

/// What belongs to one conversion.
struct quantize_options {
  /// If given, receives the first row that is refused, or `fault_kind::none`. On CUDA, a conversion
  /// that could refuse a row and is given no record has to wait for its stream to return a status.
  fault_record* first_fault = nullptr;
  /// Whether a finite value beyond the range of a format of floats or of blocks becomes the nearest
  /// that it holds. Otherwise its row is refused.
  bool saturate = false;
  /// For `int4` and `int2`: whether to search for the scale and bias with the least squared error,
  /// which clips a row's outliers. The layout is the same, and no row gets worse.
  bool search = false;
};

/// Encodes `from` into `to`, which has the same shape. Allocates nothing.
///
/// A format of floats or of blocks refuses a row with a value beyond its range. All but FP32, FP16
/// and BF16 refuse NaN and infinity, and a scale or bias that overflows. The error names the first
/// such row, and `to` is unchanged. If `from` has a remapping, `to` must have it too; its entries
/// are not copied.
ROWPOOL_COMPILED status quantize_into(const any_executor& exec, const table_view& from,
                                      const mutable_table_view& to,
                                      const quantize_options& options = {});

/// Decodes `from` into a matrix of the same shape. It refuses the rows that `quantize_into` does,
/// and allocates nothing.
template <float_type T>
status dequantize(const any_executor& exec, const table_view& from, tensor_view<T, 2> to,
                  const quantize_options& options = {}) {
  return quantize_into(exec, from, to, options);
}

/// Encodes `from` into a new table on the executor's device, with a copy of its remapping. Refuses
/// the rows that `quantize_into` refuses. It returns any fault, so it takes no `first_fault`.
/// For NVFP4 with a `table_scale` of 1, it chooses a smaller one if the values are small.
ROWPOOL_COMPILED result<table> quantize(const any_executor& exec, const table_view& from,
                                        const row_layout& layout, const table_options& options = {},
                                        const quantize_options& conversion = {});

/// Quantizes on the calling thread, with the fastest CPU kernels that the program links.
template <executor Executor = default_executor>
result<table> quantize(const table_view& from, const row_layout& layout,
                       const table_options& options = {}, const quantize_options& conversion = {}) {
  return quantize(Executor{}, from, layout, options, conversion);
}

/// Quantizes on the calling thread, into the layout of FBGEMM's inference tables.
template <executor Executor = default_executor>
result<table> quantize(const table_view& from, row_format format, const table_options& options = {},
                       const quantize_options& conversion = {}) {
  return quantize(Executor{}, from, row_layout{format}, options, conversion);
}

}  // namespace rowpool

#if !defined(ROWPOOL_HAS_CPU)
#include <rowpool/tables/detail/quantize.ipp>
#endif
