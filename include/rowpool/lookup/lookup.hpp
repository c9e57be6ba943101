#pragma once

// Table-batched lookup. Every call here allocates nothing, never writes its inputs, and may run
// on any number of threads at once with one plan. `out` must not overlap an input. An error in the
// arguments leaves `out` untouched; a fault in the data leaves it unspecified. On CUDA a call
// only queues its work, so a fault in the data goes to `lookup_options::first_fault` alone.

#include <concepts>
#include <cstdint>

#include <rowpool/backend/detail/device.hpp>
#include <rowpool/core/tensor_view.hpp>
#include <rowpool/lookup/detail/lookup_checks.hpp>
#include <rowpool/lookup/options.hpp>
#include <rowpool/lookup/plan.hpp>
#include <rowpool/lookup/request.hpp>
#include <rowpool/lookup/vbe_layout.hpp>

namespace rowpool {

/// What a lookup can write: `float`, `float16`, `bfloat16`, or `std::uint8_t` for row-wise INT8,
/// in which each result is its codes, an FP32 scale and an FP32 bias.
template <class T>
concept output_type = (float_type<T> && !std::is_const_v<T>) || std::same_as<T, std::uint8_t>;

namespace detail {

template <output_type T>
lookup_output output_of(const tensor_view<T, 2>& out) {
  row_layout layout = fused_layout(row_format::int8);
  if constexpr (float_type<T>) {
    layout = {format_of<T>};
  }
  return {reinterpret_cast<std::byte*>(out.data),
          out.shape[0],
          out.shape[1],
          sizeof(T),
          out.strides[0],
          out.strides[1],
          layout};
}

/// Sequence output in any row format, seen as rows of bytes.
inline result<lookup_output> output_of(const mutable_table_view& out, const plan& run) {
  ROWPOOL_TRY(about(check_table(out, access::write), "out"));
  if (keeps_scales(out.layout, scale_placement::separate)) {
    return invalid("out keeps its scales separately; expected them in front of or behind each row");
  }
  for (const std::int64_t width : run.feature_widths()) {
    if (width != out.width) {
      return invalid("out has width ", out.width, " and a feature has ", width,
                     "; expected the same");
    }
  }
  return lookup_output{out.data, out.rows,  row_bytes(out.layout, out.width), 1, out.row_stride,
                       1,        out.layout};
}

template <class Executor>
status run_lookup(const Executor& exec, lookup_job job) {
  ROWPOOL_TRY(check_job(job));
  return backend<Executor>::lookup(exec, job);
}

}  // namespace detail

/// The size of `lookup_options::workspace` for any lookup of a plan within `most`.
template <executor Executor>
result<std::int64_t> workspace_bytes(const Executor& /*exec*/, const plan& run,
                                     const request_limits& most) {
  ROWPOOL_TRY(detail::check_plan(run.state()));
  ROWPOOL_TRY(detail::check_limits(most));
  return detail::backend<Executor>::workspace_bytes(*run.state(), most);
}

/// Pools each bag into a row of `out`, which is [batch, at least `plan.width()`], or for INT8
/// [batch, at least `plan.int8_width()`]. Columns that belong to no feature are left alone.
template <executor Executor, output_type T>
status pooled_lookup(const Executor& exec, const plan& run, const request& input,
                     tensor_view<T, 2> out, const lookup_options& options = {}) {
  return detail::run_lookup(exec, {detail::lookup_kind::pooled, run.state(), &input, nullptr,
                                   detail::output_of(out), options});
}

/// Pools a variable batch into its blocks of `out`, the whole buffer of `part`'s layout. The rest
/// of the buffer is left alone, so the layout's other lookups may run at the same time.
template <executor Executor, output_type T>
status pooled_lookup(const Executor& exec, const plan& run, const request& input,
                     const vbe_part& part, tensor_view<T, 1> out,
                     const lookup_options& options = {}) {
  const tensor_view<T, 2> one_row{out.data, {1, out.shape[0]}, {0, out.strides[0]}};
  return detail::run_lookup(exec, {detail::lookup_kind::pooled, run.state(), &input, &part,
                                   detail::output_of(one_row), options});
}

/// Writes the row of each index without pooling: row i of `out` belongs to index i, counting the
/// spans of a per-feature request end to end. Rows of indices outside every bag are left alone.
///
/// `out` has at least `plan.sequence_width()` columns, or 8 more for INT8. Pruned and padding
/// indices give zeros, and a narrower feature's rows end in zeros. Weights are ignored.
template <executor Executor, output_type T>
status sequence_lookup(const Executor& exec, const plan& run, const request& input,
                       tensor_view<T, 2> out, const lookup_options& options = {}) {
  return detail::run_lookup(exec, {detail::lookup_kind::sequence, run.state(), &input, nullptr,
                                   detail::output_of(out), options});
}

/// The same for a variable batch. `part` only says which bags belong to which feature.
template <executor Executor, output_type T>
status sequence_lookup(const Executor& exec, const plan& run, const request& input,
                       const vbe_part& part, tensor_view<T, 2> out,
                       const lookup_options& options = {}) {
  return detail::run_lookup(exec, {detail::lookup_kind::sequence, run.state(), &input, &part,
                                   detail::output_of(out), options});
}

/// The same into encoded rows, as wide as every feature. A row whose table has the layout of `out`
/// is copied byte for byte; any other is decoded and encoded.
template <executor Executor>
status sequence_lookup(const Executor& exec, const plan& run, const request& input,
                       const mutable_table_view& out, const lookup_options& options = {}) {
  const auto rows = detail::output_of(out, run);
  ROWPOOL_TRY(rows.status());
  return detail::run_lookup(
      exec, {detail::lookup_kind::sequence, run.state(), &input, nullptr, *rows, options});
}

}  // namespace rowpool
