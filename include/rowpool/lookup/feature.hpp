#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include <rowpool/core/status.hpp>
#include <rowpool/formats/row_format.hpp>

namespace rowpool {

/// How a bag's rows become one. An empty bag gives zeros.
enum class pooling : std::uint8_t { sum, mean, max };

/// What a feature does with a request's per-sample weights, if it has any.
enum class weighting : std::uint8_t {
  scale,      ///< Each row is multiplied by its weight. A mean divides by the bag's length.
  normalize,  ///< The same, but a mean divides by the sum of the weights; zeros if that is zero.
  ignore,     ///< The feature is unweighted.
};

/// One input of a model: a table, and how its bags are pooled.
struct feature {
  int table = 0;
  rowpool::pooling pooling = rowpool::pooling::sum;
  rowpool::weighting weighting = rowpool::weighting::scale;
  /// An index that adds nothing and does not count in a mean. Compared before any remapping.
  std::optional<std::int64_t> padding_index{};
  /// The first output column of a pooled lookup. By default the feature follows the one before.
  std::optional<std::int64_t> column{};
};

namespace detail {

inline constexpr std::array<std::string_view, 3> pooling_names = {"sum", "mean", "max"};
inline constexpr std::array<std::string_view, 3> weighting_names = {"scale", "normalize", "ignore"};

inline status check_feature(const feature& given, std::size_t tables) {
  if (given.table < 0 || static_cast<std::size_t>(given.table) >= tables) {
    return invalid("it reads table ", given.table, ", but there are ", tables, " tables");
  }
  if (!is_named(given.pooling, pooling_names) || !is_named(given.weighting, weighting_names)) {
    return invalid("it has pooling ", static_cast<int>(given.pooling), " and weighting ",
                   static_cast<int>(given.weighting), "; expected enumerators");
  }
  if (given.weighting == weighting::normalize && given.pooling != pooling::mean) {
    return invalid("weighting::normalize with ", name_of(given.pooling, pooling_names),
                   " pooling; expected mean");
  }
  constexpr std::int64_t last_column = std::int64_t{1} << 48;
  if (given.column && (*given.column < 0 || *given.column > last_column)) {
    return invalid("its column is ", *given.column, "; expected from 0 to ", last_column);
  }
  return {};
}

/// What a mean multiplies its sum by.
ROWPOOL_HOST_DEVICE inline float mean_factor(double divisor) {
  return divisor == 0 ? 0 : 1 / static_cast<float>(divisor);
}

}  // namespace detail
}  // namespace rowpool
