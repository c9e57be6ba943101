#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include <rowpool/core/detail/bits.hpp>
#include <rowpool/core/status.hpp>
#include <rowpool/formats/row_format.hpp>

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
};

namespace detail {

/// The arguments of operators that a fault can name: those that delimit, those that index, and
/// others.
enum class operand : std::uint8_t {
  offsets,
  lengths,
  in_offsets,
  out_offsets,
  batch_offsets,
  permute,
  indices,
  values,
  out,
  gradient,
  block_sizes,
  total_blocks,
  bounds,
  batch_sizes,
  hash_size_cumsum,
  hash_size_offsets,
  pooled,
};

inline constexpr std::array<std::string_view, 17> operand_names = {
    "offsets",           "lengths",      "in_offsets", "out_offsets", "batch_offsets",
    "permute",           "indices",      "values",     "out",         "gradient",
    "block_sizes",       "total_blocks", "bounds",     "batch_sizes", "hash_size_cumsum",
    "hash_size_offsets", "pooled"};

}  // namespace detail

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
  /// was tolerated.
  status to_status() const {
    return kind == fault_kind::none || tolerated != 0 ? status{} : status(code(), message());
  }

  /// The fault in words, tolerated or not. Empty if there is none.
  [[nodiscard]] std::string message() const {
    using detail::concat;
    const std::string where = concat("feature ", feature, ", bag ", bag);
    const std::string_view argument = detail::name_of(feature, detail::operand_names);
    const std::string_view format = to_string(static_cast<row_format>(value));
    switch (kind) {
      case fault_kind::none: return {};
      case fault_kind::bad_index:
        return concat(where, ", position ", position, ": index ", value,
                      " is out of range; the table has ", limit, " rows");
      case fault_kind::bad_remap:
        return concat(where, ", position ", position, ": the remapping gives row ", value,
                      "; the table stores ", limit);
      case fault_kind::bad_offsets:
        return concat(where, ": the offsets run from ", position, " to ", value,
                      "; expected them in order, within the ", limit, " indices");
      case fault_kind::bad_length:
        return concat(where, ": length ", value, " at position ", position, " does not fit the ",
                      limit, " indices");
      case fault_kind::output_too_small:
        return concat(where, ": out has ", limit, " rows; expected at least ", value);
      case fault_kind::not_representable:
        return concat(where,
                      ": the result holds NaN or infinity, or a value, its scale or its bias "
                      "overflows, so it cannot be quantized");
      case fault_kind::row_not_finite:
        return concat("row ", position, " holds NaN or infinity, which ", format, " cannot encode");
      case fault_kind::scale_overflow:
        return concat("row ", position, " needs a scale or bias beyond the range of ",
                      detail::name_of(limit, detail::scale_type_names), ", so ", format,
                      " cannot encode it");
      case fault_kind::layout_exceeds_request:
        return concat("feature ", feature, ": the VBE layout needs ", value,
                      " offsets, lengths or indices; the request has ", limit);
      case fault_kind::layout_exceeds_output:
        return concat("feature ", feature, ": the VBE layout needs ", value, " elements; out has ",
                      limit);
      case fault_kind::gradient_full:
        return concat("the sparse gradient has ", position, " entries and is to take ", value,
                      " more; its capacity is ", limit);
      case fault_kind::bad_gradient_row:
        return concat("entry ", position, " of the sparse gradient has row ", value,
                      "; the trained tables have ", limit, " rows");
      case fault_kind::bad_step:
        return concat("the step has count ", value, " and learning rate ",
                      detail::from_bits(static_cast<std::uint32_t>(limit)),
                      "; expected both finite, and 0 or more");
      case fault_kind::bad_entry:
        return concat(argument, "[", position, "] is ", value, "; expected ",
                      bag == limit  ? concat(bag)
                      : bag > limit ? "none, as there is nothing to choose from"
                                    : concat("from ", bag, " to ", limit));
      case fault_kind::too_few_rows:
        return concat(argument, " has ", limit, " rows; expected at least ", value);
      case fault_kind::missing_entry:
        return concat(argument, " lacks ", value, ", and repeats another; expected a permutation");
      case fault_kind::sum_overflow:
        return concat("the sum up to ", argument, "[", position, "] does not fit in ", limit,
                      " bits");
      case fault_kind::value_overflow:
        return concat("row ", position, " holds a value beyond the range of ", format,
                      "; choose a wider format, or saturate");
      case fault_kind::gradient_not_finite:
        return concat("table ", feature, value == 1 ? ", row " : ", position ", position,
                      ": the gradient is not finite (NaN or infinity), or would overflow; nothing "
                      "was changed");
    }
    return "the fault record holds no fault that a call wrote";
  }

 private:
  [[nodiscard]] errc code() const {
    switch (kind) {
      case fault_kind::bad_index:
      case fault_kind::bad_gradient_row:
      case fault_kind::bad_remap: return errc::index_out_of_range;
      case fault_kind::bad_offsets:
      case fault_kind::bad_length: return errc::bad_offsets;
      case fault_kind::not_representable:
      case fault_kind::row_not_finite:
      case fault_kind::sum_overflow:
      case fault_kind::value_overflow:
      case fault_kind::gradient_not_finite:
      case fault_kind::scale_overflow: return errc::not_representable;
      case fault_kind::bad_entry:
        return feature <= static_cast<int>(detail::operand::batch_offsets) ? errc::bad_offsets
               : feature <= static_cast<int>(detail::operand::indices) ? errc::index_out_of_range
                                                                       : errc::invalid_argument;
      default: return errc::invalid_argument;
    }
  }
};

namespace detail {

inline constexpr std::array<std::string_view, 5> bounds_names = {"fatal", "skip", "warn", "ignore",
                                                                 "none"};

ROWPOOL_HOST_DEVICE constexpr bool is_lenient(bounds_policy policy) {
  return policy != bounds_policy::fatal && policy != bounds_policy::none;
}

ROWPOOL_HOST_DEVICE constexpr bool counts_faults(bounds_policy policy) {
  return policy == bounds_policy::skip || policy == bounds_policy::warn;
}

ROWPOOL_HOST_DEVICE constexpr bool reads_row_zero(bounds_policy policy) {
  return policy == bounds_policy::warn || policy == bounds_policy::ignore;
}

/// A row that a conversion to `layout` refuses.
ROWPOOL_HOST_DEVICE inline fault_record refused_row(std::int64_t row, bool finite,
                                                    const row_layout& layout) {
  const fault_kind overflow =
      has_scales(layout.format) ? fault_kind::scale_overflow : fault_kind::value_overflow;
  return {finite || listed_formats::keeps_non_finite(layout.format) ? overflow
                                                                    : fault_kind::row_not_finite,
          0,
          0,
          row,
          static_cast<std::int64_t>(layout.format),
          static_cast<std::int64_t>(layout.scale_type)};
}

}  // namespace detail
}  // namespace rowpool
