#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include <rowpool/row_format.hpp>
#include <rowpool/status.hpp>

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

enum class fault_kind : std::int32_t {
  none,
  bad_index,         ///< `value` is an index that is not below `limit`.
  bad_remap,         ///< The remapping gave row `value`, which is not below `limit`.
  bad_offsets,       ///< The bag runs from `position` to `value`, with `limit` indices.
  bad_length,        ///< The bag starts at `position` and has length `value`, with `limit` indices.
  output_too_small,  ///< A sequence lookup needs `value` output rows and has `limit`.
  not_representable,  ///< The output row cannot be quantized.
};

/// The first fault in a request's data, in the order feature, bag, position. Trivially copyable.
struct fault_record {
  fault_kind kind = fault_kind::none;
  std::int32_t feature = 0;
  std::int64_t bag = 0;       ///< Counted within the feature.
  std::int64_t position = 0;  ///< In the span of indices that the feature reads.
  std::int64_t value = 0;
  std::int64_t limit = 0;

  /// The status that `bounds_policy::fatal` returns for this fault; success if there is none.
  status to_status() const {
    if (kind == fault_kind::none) {
      return {};
    }
    const std::string where = detail::concat("feature ", feature, ", bag ", bag);
    switch (kind) {
      case fault_kind::bad_index:
        return detail::fail(errc::index_out_of_range, where, ", position ", position, ": index ",
                            value, " is out of range; the table has ", limit, " rows");
      case fault_kind::bad_remap:
        return detail::fail(errc::index_out_of_range, where, ", position ", position,
                            ": the remapping gives row ", value, "; the table stores ", limit);
      case fault_kind::bad_offsets:
        return detail::fail(errc::bad_offsets, where, ": the offsets run from ", position, " to ",
                            value, "; expected them in order, within the ", limit, " indices");
      case fault_kind::bad_length:
        return detail::fail(errc::bad_offsets, where, ": length ", value, " at position ", position,
                            " does not fit the ", limit, " indices");
      case fault_kind::output_too_small:
        return detail::invalid(where, ": out has ", limit, " rows; expected at least ", value);
      default:
        return detail::fail(errc::not_representable, where,
                            ": the result holds NaN or infinity, or its scale or bias overflows, "
                            "so it cannot be quantized");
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

}  // namespace detail
}  // namespace rowpool
