#pragma once

// What an optimizer's rule sees of a row that a group of lanes holds in registers.

#include <cstdint>

#include <rowpool/kernels/cuda/detail/float_rows.cuh>
#include <rowpool/train/detail/row_steps.hpp>

namespace rowpool::detail::gpu {

/// One lane's columns, and its copy of the row's own state.
template <int PerColumn, int PerRow>
struct lane_values_of {
  piece weights[lane_pieces];
  float column_states[lane_pieces][4][PerColumn > 0 ? PerColumn : 1];
  float row_states[PerRow > 0 ? PerRow : 1];
};

/// As `train::row`. A lane's columns beyond the row hold values that nothing keeps or adds up.
/// A `Whole` row has none.
template <class Values, bool Whole>
struct lane_row {
  std::int64_t width;
  lane_group group;
  Values& values;
  const piece (&gradients)[lane_pieces];

  template <class Change>
  ROWPOOL_DEVICE void each(const Change& change) const {
#pragma unroll
    for (int c = 0; c < 4 * lane_pieces; ++c) {
      change(at(c / 4, c % 4));
    }
  }

  /// The order depends only on the width. Rules may differ from row to row in whether they call it.
  template <class Term>
  [[nodiscard]] ROWPOOL_DEVICE float sum(const Term& term) const {
    const lane_columns columns(group);
    float total = 0;
#pragma unroll
    for (int c = 0; c < 4 * lane_pieces; ++c) {
      const float own = term(at(c / 4, c % 4));
      const bool in_row =
          Whole || columns[c / 4] + c % 4 < prevent_hoisting(static_cast<int>(width));
      total = c == 0 ? (in_row ? own : 0) : total + (in_row ? own : 0);
    }
#pragma unroll
    for (int distance = 1; distance < warp_lanes && (distance == 1 || distance < group.size);
         distance *= 2) {
      total += group.trade(total, distance);
    }
    return total;
  }

  template <class Term>
  [[nodiscard]] ROWPOOL_DEVICE float mean(const Term& term) const {
    return sum(term) / static_cast<float>(static_cast<int>(width));
  }

  [[nodiscard]] ROWPOOL_DEVICE float state(int number) const { return values.row_states[number]; }
  ROWPOOL_DEVICE void set_state(int number, float value) const {
    values.row_states[number] = value;
  }

 private:
  [[nodiscard]] ROWPOOL_DEVICE train::column at(int p, int i) const {
    return {values.weights[p].at[i], gradients[p].at[i], values.column_states[p][i], 1};
  }
};

}  // namespace rowpool::detail::gpu
