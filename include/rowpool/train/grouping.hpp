#pragma once

// The first half of a backward pass: checking a request's indices and grouping them by row. It
// reads no weight and no gradient, so it may run beside the forward pass. Nothing here allocates.
//
// Bad offsets fail under every bounds policy. On CUDA, `lookup_options::first_fault` is always
// required, and a grouping that has failed makes the calls that use it do nothing.

#include <cstdint>
#include <utility>

#include <rowpool/lookup/lookup.hpp>
#include <rowpool/train/detail/grouping_state.hpp>
#include <rowpool/train/gradients.hpp>
#include <rowpool/train/trainer.hpp>

namespace rowpool {

/// A gradient, with the rows that each part of it belongs to. It lives in the workspace that it was
/// made in, and borrows the gradient's memory and the fault record. Use it in one call at a time.
class grouping {
 public:
  /// A placeholder, which calls refuse.
  grouping() = default;

 private:
  friend struct detail::internals;

  explicit grouping(detail::train::grouping_state made) : state_(std::move(made)) {}

  detail::train::grouping_state state_{};
};

/// The size of `lookup_options::workspace` for any grouping within `limits`. The tables' rows do
/// not count.
ROWPOOL_COMPILED result<std::int64_t> grouping_bytes(const any_executor& exec,
                                                     const trainer& trainer,
                                                     const request_limits& limits);

/// Groups the request of a `pooled_lookup`. `gradient` has the shape of that call's output, and
/// need not be filled yet. The request is not needed afterwards.
template <float_type T>
result<grouping> group_pooled(const any_executor& exec, const trainer& trainer,
                              const request& input, tensor_view<T, 2> gradient,
                              const lookup_options& options) {
  return detail::train::group_lookup(detail::device_of(exec), trainer, detail::lookup_kind::pooled,
                                     input, nullptr, detail::as_output(gradient), options);
}

/// Groups the request of a `pooled_lookup` of a variable batch. `gradient` is laid out as the whole
/// buffer of `part`'s layout, and need not be filled yet.
template <float_type T>
result<grouping> group_pooled(const any_executor& exec, const trainer& trainer,
                              const request& input, const vbe_part& part,
                              tensor_view<T, 1> gradient, const lookup_options& options) {
  return detail::train::group_lookup(detail::device_of(exec), trainer, detail::lookup_kind::pooled,
                                     input, &part, detail::as_output(detail::as_one_row(gradient)),
                                     options);
}

/// Groups the request of a `sequence_lookup`. `gradient` has a row for each index, and need not be
/// filled yet.
template <float_type T>
result<grouping> group_sequence(const any_executor& exec, const trainer& trainer,
                                const request& input, tensor_view<T, 2> gradient,
                                const lookup_options& options) {
  return detail::train::group_lookup(detail::device_of(exec), trainer,
                                     detail::lookup_kind::sequence, input, nullptr,
                                     detail::as_output(gradient), options);
}

/// Groups the request of a `sequence_lookup` of a variable batch. `gradient` has a row for each
/// index, and need not be filled yet.
template <float_type T>
result<grouping> group_sequence(const any_executor& exec, const trainer& trainer,
                                const request& input, const vbe_part& part,
                                tensor_view<T, 2> gradient, const lookup_options& options) {
  return detail::train::group_lookup(detail::device_of(exec), trainer,
                                     detail::lookup_kind::sequence, input, &part,
                                     detail::as_output(gradient), options);
}

/// Groups the entries that a sparse gradient has when this call runs. Those of the same row are
/// summed in order.
ROWPOOL_COMPILED result<grouping> group_gradient(const any_executor& exec, const trainer& trainer,
                                                 const sparse_gradient& gradient,
                                                 const lookup_options& options);

/// Groups a dense gradient. That has every row, so an update from it also changes rows whose
/// gradient is zero.
ROWPOOL_COMPILED result<grouping> group_gradient(const any_executor& exec, const trainer& trainer,
                                                 const dense_gradient& gradient,
                                                 const lookup_options& options);

}  // namespace rowpool

#if !defined(ROWPOOL_HAS_CPU)
#include <rowpool/train/detail/grouping.ipp>
#endif
