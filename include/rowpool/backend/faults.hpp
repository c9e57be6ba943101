#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <rowpool/core/status.hpp>

namespace rowpool {

/// What a lookup does with an index that names no row.
///
/// `skip`, `warn` and `ignore` are lenient: a pooled lookup also clamps each bad bag to the
/// indices. Anywhere else, bad offsets or lengths are an error.
enum class bounds_policy : std::uint8_t {
  fatal,   ///< Fail, naming the first fault. The output is unspecified.
  skip,    ///< Treat the index as pruned, and count the fault.
  warn,    ///< Read row 0, or nothing if the table is empty, and count the fault.
  ignore,  ///< As `warn`, without counting.
  none,    ///< Trust the caller. A bad index may read anything.
};

/// What a `fault_record` says, and what its fields then mean.
enum class fault_kind : std::int32_t {
  none,
  bad_index,         ///< `value` is an index that is not below `limit`.
  bad_remap,         ///< The remapping gave row `value`, which is not below `limit`.
  bad_offsets,       ///< The bag runs from `position` to `value`, with `limit` indices.
  bad_length,        ///< The bag starts at `position` and has length `value`, with `limit` indices.
  output_too_small,  ///< A sequence lookup needs `value` output rows and has `limit`.
  not_representable,  ///< The output row cannot be quantized.
  row_not_finite,     ///< Row `position` of a conversion to the `row_format` `value` has NaN or
                      ///< infinity.
  scale_overflow,     ///< Its scale or bias is beyond the range of the `scale_type` `limit`.
  /// A replayed CUDA graph met VBE sizes that need `value` entries of offsets, lengths or indices,
  layout_exceeds_request,
  layout_exceeds_output,  ///< or of the output, and the buffer that it captured has `limit`.
  gradient_full,     ///< A sparse gradient with `position` of `limit` entries cannot take `value`
                     ///< more.
  bad_gradient_row,  ///< Its entry `position` has row `value`, which is not below `limit`.
  bad_step,  ///< A `training_step` has count `value`, and a learning rate with the bits of `limit`.
  // In an operator's faults, `feature` stands for the argument, which `message()` names.
  bad_entry,       ///< Its entry `position` is `value`, and should be from `bag` to `limit`.
  too_few_rows,    ///< It has `limit` rows, and the data calls for `value`.
  missing_entry,   ///< A permutation lacks `value`, and so repeats another.
  sum_overflow,    ///< The sum up to its entry `position` does not fit in `limit` bits.
  value_overflow,  ///< Row `position` of a conversion has a value beyond the range of the
                   ///< `row_format` `value`.
  /// The gradient that index `position` passes to table `feature` is NaN or infinite, or would
  /// overflow. If `value` is 1 the gradient is dense, and `position` is a row of that table.
  gradient_not_finite,
  unknown_id,  ///< `value` is an id that a `key_index` lacks, under `unknown_id::fault`.
  /// The bag at `position` has `value` ids, and its feature `limit` position weights. Under a
  /// lenient policy the rest weigh 0.
  bag_too_long,
};

/// The first fault in a request's data, in the order feature, bag, position. Trivially copyable.
struct fault_record {
  fault_kind kind = fault_kind::none;
  std::int32_t feature = 0;
  std::int64_t bag = 0;       ///< Counted within the feature.
  std::int64_t position = 0;  ///< In the span of indices that the feature reads.
  std::int64_t value = 0;
  std::int64_t limit = 0;
  std::int32_t tolerated = 0;  ///< 1 if a lenient policy let the call succeed all the same.
  std::uint32_t guard = 0;     ///< Orders the kernels that write the record. Means nothing after.

  /// The status of the call: what a CPU executor returns. Success if there is no fault, or if it
  /// was tolerated. A `subject` takes the place of the words "feature N".
  status to_status(std::string_view subject = {}) const {
    return kind == fault_kind::none || tolerated != 0 ? status{} : status(code(), message(subject));
  }

  /// The fault in words, tolerated or not. Empty if there is none.
  [[nodiscard]] ROWPOOL_COMPILED std::string message(std::string_view subject = {}) const;

 private:
  [[nodiscard]] ROWPOOL_COMPILED errc code() const;
};

}  // namespace rowpool

#if !defined(ROWPOOL_HAS_CPU)
#include <rowpool/backend/detail/faults.ipp>
#endif
