#pragma once

// Changes of row format. The source may be in any format, and must not overlap the destination.
// Rows whose encoding stays the same are copied exactly, so these calls also repack a table. They
// convert the stored rows, and never drop a remapping.

#include <utility>

#include <rowpool/backend/detail/device.hpp>
#include <rowpool/backend/executors.hpp>
#include <rowpool/tables/detail/convert_job.hpp>
#include <rowpool/tables/table.hpp>

namespace rowpool {

/// What belongs to one conversion.
struct quantize_options {
  /// If given, receives the first row that is refused, or `fault_kind::none`. On CUDA, a conversion
  /// that could refuse a row and is given no record has to wait for its stream to return a status.
  fault_record* first_fault = nullptr;
  /// Whether a finite value beyond a float format's range becomes the nearest that it holds.
  /// Otherwise its row is refused.
  bool saturate = false;
};

namespace detail {

template <class Executor>
status run_convert(const Executor& exec, const convert_job& job) {
  ROWPOOL_TRY(check_job(job));
  return backend<Executor>::convert(exec, job);
}

/// A remapping's entries as FP32 rows, which a conversion copies bit for bit.
inline mutable_table_view as_rows(const row_remap& remap) {
  return {const_cast<void*>(remap.entries.data()),
          remap.entries.size(),
          remap.entries.element_bytes() / 4,
          {}};
}

}  // namespace detail

/// Encodes `from` into `to`, which has the same shape. Allocates nothing.
///
/// A float format refuses a row with a value beyond its range. FP8 and the integer formats refuse
/// NaN and infinity, and a scale or bias that overflows. The error names the first such row, and
/// `to` is unchanged. If `from` has a remapping, `to` must have it too; its entries are not copied.
template <executor Executor>
status quantize_into(const Executor& exec, const table_view& from, const mutable_table_view& to,
                     const quantize_options& options = {}) {
  return detail::run_convert(exec, {from, to, true, options.first_fault, options.saturate});
}

/// Decodes `from` into a matrix of the same shape, as `quantize_into` does. Allocates nothing.
template <executor Executor, float_type T>
status dequantize(const Executor& exec, const table_view& from, tensor_view<T, 2> to,
                  const quantize_options& options = {}) {
  return quantize_into(exec, from, to, options);
}

/// Encodes `from` into a new table on the executor's device, with a copy of its remapping. Refuses
/// the rows that `quantize_into` refuses. It returns any fault, so it takes no `first_fault`.
template <executor Executor>
result<table> quantize(const Executor& exec, const table_view& from, const row_layout& layout,
                       const table_options& options = {}, const quantize_options& conversion = {}) {
  ROWPOOL_TRY(detail::about(detail::check_table(from), "the source"));
  if (conversion.first_fault != nullptr) {
    return detail::invalid("first_fault is given; quantize() returns its fault as a status");
  }
  result<table> made = detail::table_access::zeros_like(exec, from, layout, options);
  ROWPOOL_TRY(made.status());
  const mutable_table_view to = made->mutable_view();
  ROWPOOL_TRY(detail::run_convert(exec, {from, to, false, nullptr, conversion.saturate}));
  if (to.remap.kind != remap_kind::none) {
    ROWPOOL_TRY(detail::about(
        detail::run_convert(exec, {detail::as_rows(from.remap), detail::as_rows(to.remap), false}),
        "the remapping"));
  }
  return made;
}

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
