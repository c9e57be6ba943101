#pragma once

// Table-batched lookup. Every call here allocates nothing, never writes its inputs, and may run
// on any number of threads at once with one plan. `out` must not overlap an input. An error in the
// arguments leaves `out` untouched; a fault in the data leaves it unspecified. On CUDA a call
// only queues its work, so a fault in the data goes to `lookup_options::first_fault` alone.

#include <concepts>
#include <cstdint>
#include <type_traits>

#include <rowpool/backend/any_executor.hpp>
#include <rowpool/core/tensor_view.hpp>
#include <rowpool/lookup/detail/lookup_job.hpp>
#include <rowpool/lookup/options.hpp>
#include <rowpool/lookup/plan.hpp>
#include <rowpool/lookup/request.hpp>
#include <rowpool/lookup/vbe_layout.hpp>

namespace rowpool {

/// What a lookup can write: `float`, `float16`, `bfloat16`, or `std::uint8_t` for row-wise INT8,
/// in which each result is its codes, an FP32 scale and an FP32 bias.
template <class T>
concept output_type = (float_type<T> && !std::is_const_v<T>) || std::same_as<T, std::uint8_t>;

/// The size of `lookup_options::workspace` for any lookup of `plan` within `limits`.
ROWPOOL_COMPILED result<std::int64_t> workspace_bytes(const any_executor& exec, const plan& plan,
                                                      const request_limits& limits);

/// Pools each bag into a row of `out`, which is [batch, at least `plan.width()`], or for INT8
/// [batch, at least `plan.int8_width()`]. Columns that belong to no feature are left alone.
/// The one bag of a `broadcast` feature goes to every row.
template <output_type T>
status pooled_lookup(const any_executor& exec, const plan& plan, const request& input,
                     tensor_view<T, 2> out, const lookup_options& options = {}) {
  return detail::run_lookup(detail::device_of(exec), detail::lookup_kind::pooled, plan, input,
                            nullptr, detail::output_of(out), options);
}

/// Pools a variable batch into its blocks of `out`, the whole buffer of `part`'s layout. The rest
/// of the buffer is left alone, so the layout's other lookups may run at the same time.
template <output_type T>
status pooled_lookup(const any_executor& exec, const plan& plan, const request& input,
                     const vbe_part& part, tensor_view<T, 1> out,
                     const lookup_options& options = {}) {
  return detail::run_lookup(detail::device_of(exec), detail::lookup_kind::pooled, plan, input,
                            &part, detail::output_of(detail::as_one_row(out)), options);
}

/// Writes the row of each index without pooling: row i of `out` belongs to index i, counting the
/// spans of a per-feature request end to end. Rows of indices outside every bag are left alone.
///
/// `out` has at least `plan.sequence_width()` columns, or 8 more for INT8. Pruned and padding
/// indices give zeros, and a narrower feature's rows end in zeros. Weights are ignored.
template <output_type T>
status sequence_lookup(const any_executor& exec, const plan& plan, const request& input,
                       tensor_view<T, 2> out, const lookup_options& options = {}) {
  return detail::run_lookup(detail::device_of(exec), detail::lookup_kind::sequence, plan, input,
                            nullptr, detail::output_of(out), options);
}

/// Writes the row of each index of a variable batch, without pooling: row i of `out` belongs to
/// index i. `part` only says which bags belong to which feature.
template <output_type T>
status sequence_lookup(const any_executor& exec, const plan& plan, const request& input,
                       const vbe_part& part, tensor_view<T, 2> out,
                       const lookup_options& options = {}) {
  return detail::run_lookup(detail::device_of(exec), detail::lookup_kind::sequence, plan, input,
                            &part, detail::output_of(out), options);
}

/// Writes the row of each index into encoded rows, which are as wide as every feature. A row whose
/// table has the layout of `out` is copied byte for byte; any other is decoded and encoded.
ROWPOOL_COMPILED status sequence_lookup(const any_executor& exec, const plan& plan,
                                        const request& input, const mutable_table_view& out,
                                        const lookup_options& options = {});

}  // namespace rowpool

#if !defined(ROWPOOL_HAS_CPU)
#include <rowpool/lookup/detail/lookup.ipp>
#endif
