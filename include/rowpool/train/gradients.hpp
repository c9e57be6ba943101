#pragma once

// Gradients that are stored, to be accumulated or exchanged before an update.

#include <cstdint>
#include <span>

#include <rowpool/core/tensor_view.hpp>

namespace rowpool {

/// Distinct rows and their gradients, in memory that the executor can reach. Owns nothing.
struct sparse_gradient {
  /// `trainer::first_row` of the table, plus the row. Its size is the capacity.
  std::span<std::int64_t> rows{};
  /// [capacity, at least `trainer::sparse_width()`]. A narrower table's rows end in zeros.
  tensor_view<float, 2> values{};
  /// The entries in use. Set it to 0 to start again.
  std::int64_t* count = nullptr;
};

/// The gradient of every row, as `trainer::dense_size()` values. Owns nothing.
struct dense_gradient {
  std::span<float> values{};
};

}  // namespace rowpool
