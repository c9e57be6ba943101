#pragma once

#include <cstdint>
#include <optional>
#include <span>

namespace rowpool {

/// How a bag's rows become one. An empty bag gives zeros.
enum class pooling : std::uint8_t { sum, mean, max };

/// What a feature does with a request's per-sample weights, if it has any.
enum class weighting : std::uint8_t {
  scale,      ///< Each row is multiplied by its weight. A mean divides by the bag's length.
  normalize,  ///< The same, but a mean divides by the sum of the weights; zeros if that is zero.
  ignore,     ///< The feature is unweighted.
};

/// How a feature turns any 64-bit value, read as unsigned, into one of its table's ids.
enum class id_transform : std::uint8_t {
  none,
  modulo,  ///< The value modulo the table's `ids()`.
  hash,    ///< The XXH64 of its eight little-endian bytes, with seed 0, modulo the table's `ids()`.
};

/// One input of a model: a table, and how its bags are pooled.
struct feature {
  int table = 0;
  rowpool::pooling pooling = rowpool::pooling::sum;
  rowpool::weighting weighting = rowpool::weighting::scale;
  /// An index that adds nothing and does not count in a mean. Compared before any transform or
  /// remapping.
  std::optional<std::int64_t> padding_index{};
  /// The first output column of a pooled lookup. By default the feature follows the one before.
  std::optional<std::int64_t> column{};
  id_transform transform = id_transform::none;
  /// If given, the id at position i of its bag has weight i of these in a pooled lookup, whatever
  /// the request's weights are. A longer bag is a fault. They are borrowed, in the memory of the
  /// plan's device.
  std::span<const float> position_weights{};
};

}  // namespace rowpool
