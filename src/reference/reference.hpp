#pragma once

// A plain lookup in double precision. It shares no arithmetic with the library, whose results it
// judges.

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include <rowpool/backend/faults.hpp>
#include <rowpool/formats/table_view.hpp>
#include <rowpool/lookup/plan.hpp>

namespace rowpool::reference {

/// The relative error of one FP32 operation.
inline constexpr double roundoff = 0x1p-24;

/// A right value, and how far FP32 arithmetic may stray from it.
struct bounded {
  double value = 0;
  double tolerance = 0;
};

using row = std::vector<bounded>;

/// A stored row's values.
row decode(const table_view& table, std::int64_t stored_row);

/// None for an index that reads no row.
std::optional<std::int64_t> stored_row_of(const table_view& table, const feature& feature,
                                          std::int64_t index, bounds_policy policy);

/// Whether an index does not count in a mean.
bool is_skipped(const table_view& table, const feature& feature, std::int64_t index);

/// One pooled bag. `weights` has one entry for each index, or none.
row pool(const table_view& table, const feature& feature, index_span indices,
         std::span<const float> weights, bounds_policy policy);

/// One row of a sequence lookup.
row select(const table_view& table, const feature& feature, std::int64_t index,
           bounds_policy policy);

struct verdict {
  double max_error = 0;
  std::int64_t wrong = 0;  ///< Values out of tolerance.

  void include(const verdict& other);
};

/// With each finite value cut to the range of a float format.
row saturated(row values, const row_layout& layout);

/// Compares a row of `stored` with `expected`, allowing also for the rounding of its format.
verdict compare(const row& expected, const table_view& stored, std::int64_t stored_row);

/// The sum over a row of `stored`.
double squared_error(const row& expected, const table_view& stored, std::int64_t stored_row);

/// For a row whose outliers may have been clipped: it bounds only the root mean square.
verdict compare_clipped(const row& expected, const table_view& stored, std::int64_t stored_row);

}  // namespace rowpool::reference
