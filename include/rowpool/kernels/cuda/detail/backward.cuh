#pragma once

// `update_rows`, the one kernel that is compiled for each optimizer. sorted_rows.cuh has its grid.

#include <cstddef>
#include <cstdint>
#include <utility>

#include <rowpool/kernels/cuda/detail/lane_row.cuh>
#include <rowpool/kernels/cuda/detail/sorted_rows.cuh>
#include <rowpool/train/detail/bag_steps.hpp>

namespace rowpool::detail::gpu {

/// Where a row's weights and state are, and how it is rounded.
struct trained_place {
  std::byte* weights;
  float* states;
  train::stochastic_rounder rounder;
};

/// Stores a lane's share of a row's weights.
class weight_writer {
 public:
  ROWPOOL_DEVICE weight_writer(const float_rows& rows, const lane_columns& columns)
      : rows_(rows), columns_(columns) {}

  ROWPOOL_DEVICE void store(const trained_place& place, bool stochastic,
                            const piece (&weights)[lane_pieces]) const {
    if (rows_.format == row_format::fp32) {
      rows_.store<float>(place.weights, columns_, weights);
    } else if (rows_.format == row_format::fp16) {
      narrow<float16>(place, stochastic, weights);
    } else {
      narrow<bfloat16>(place, stochastic, weights);
    }
  }

 private:
  /// As `train::narrow_row`. Nearly all weights are within range, and need no test of their own.
  template <class Value>
  ROWPOOL_DEVICE void narrow(const trained_place& place, bool stochastic,
                             const piece (&weights)[lane_pieces]) const {
    constexpr row_format format = format_of<Value>;
    const value_limit limit = format_traits<format>::limit({format});
    const train::stochastic_rounder rounder = place.rounder;
    const auto store_each = [&](const auto& narrowed) ROWPOOL_INLINED {
      piece values[lane_pieces];
#pragma unroll
      for (int c = 0; c < 4 * lane_pieces; ++c) {
        values[c / 4].at[c % 4] = narrowed(weights[c / 4].at[c % 4], columns_[c / 4], c % 4);
      }
      rows_.store<Value>(place.weights, columns_, values);
    };
    float squares = 0;
#pragma unroll
    for (int c = 0; c < 4 * lane_pieces; ++c) {
      squares = fmaf(weights[c / 4].at[c % 4], weights[c / 4].at[c % 4], squares);
    }
    // Then none is NaN or above 2^15, which both formats hold.
    if (stochastic && squares <= 0x1p30F) {
      store_each([&](float weight, unsigned first, int i) {
        return rounder.round_number<format>(weight, first / 2 + i / 2, i % 2 == 1);
      });
    } else {
      store_each([&](float weight, int first, int i) {
        return stochastic ? rounder.round<format>(limit.saturate(weight), first + i)
                          : limit.saturate(weight);
      });
    }
  }

  float_rows rows_;
  lane_columns columns_;
};

/// The `Finish` that applies a rule.
template <class Optimizer>
struct row_updater {
  static constexpr int per_column = Optimizer::state.per_column;
  static constexpr int per_row = Optimizer::state.per_row;

  using place = trained_place;

  const train::backward_call& call;
  const Optimizer& optimizer;

  /// What a rule works out from the settings must not stay in registers from one table to the next.
  [[nodiscard]] ROWPOOL_DEVICE auto rule() const {
    Optimizer settings = optimizer;
#pragma unroll
    for (int byte = 0; byte + 4 <= int{sizeof settings}; byte += 4) {
      std::byte* word = reinterpret_cast<std::byte*>(&settings) + byte;
      detail::store(word, prevent_hoisting(detail::load<int>(word)));
    }
    return settings.rule(call.all.progress->now);
  }

  [[nodiscard]] ROWPOOL_DEVICE place locate(const train::table_entry& table, std::int64_t stored,
                                            std::int64_t /*position*/) const {
    return {
        const_cast<std::byte*>(table.weights.row(stored)),
        table.state + stored * table.state_stride,
        train::stochastic_rounder(call.rounding.seed, call.all.progress->now.count, table, stored)};
  }

  struct layout {
    float_rows weights;
    float_rows states;
    decltype(std::declval<const Optimizer&>().rule(training_step{})) rule;

    [[nodiscard]] ROWPOOL_DEVICE std::byte* state_of(const place& row, int number) const {
      __builtin_assume(__isGlobal(row.states));
      return reinterpret_cast<std::byte*>(row.states + number * states.width);
    }
    [[nodiscard]] ROWPOOL_DEVICE float* row_state_of(const place& row) const {
      return reinterpret_cast<float*>(state_of(row, per_column));
    }
    template <row_access Access>
    [[nodiscard]] ROWPOOL_DEVICE float_rows weights_as() const {
      const auto rows =
          weights.known<Access != row_access::any, Access == row_access::whole_fp32>();
      const bool is_fp32 = rows.format == row_format::fp32;
      __builtin_assume(Access != row_access::whole || !is_fp32);  // See `access_of`.
      return rows;
    }
  };

  ROWPOOL_DEVICE static row_access access_of(const layout& table) {
    if (!table.weights.in_pieces || (per_column > 0 && !table.states.in_pieces)) {
      return row_access::any;
    }
    return table.weights.format == row_format::fp32 ? row_access::whole_fp32 : row_access::whole;
  }

  [[nodiscard]] ROWPOOL_DEVICE layout layout_of(const train::table_entry& table) const {
    const table_view& rows = table.weights;
    const auto width = static_cast<int>(rows.width);
    return {
        float_rows::of(rows.layout.format, address_of(rows.data) | rows.row_stride, width),
        float_rows::of(row_format::fp32, address_of(table.state) | 4 * table.state_stride, width),
        rule()};
  }

  using loaded_row = lane_values_of<per_column, per_row>;

  template <row_access Access>
  [[nodiscard]] ROWPOOL_DEVICE static loaded_row load(const place& row, const layout& table,
                                                      const lane_columns& columns) {
    const float_rows states = table.states.template known<Access != row_access::any, true>();
    loaded_row loaded;
    table.template weights_as<Access>().load(row.weights, columns, loaded.weights);
#pragma unroll
    for (int s = 0; s < per_column; ++s) {
      piece pieces[lane_pieces];
      states.load(table.state_of(row, s), columns, pieces);
#pragma unroll
      for (int c = 0; c < 4 * lane_pieces; ++c) {
        loaded.column_states[c / 4][c % 4][s] = pieces[c / 4].at[c % 4];
      }
    }
#pragma unroll
    for (int s = 0; s < per_row; ++s) {
      loaded.row_states[s] = table.row_state_of(row)[s];
    }
    return loaded;
  }

  template <row_access Access>
  ROWPOOL_DEVICE void apply(const place& row, const layout& table, const lane_group& group,
                            const loaded_row& loaded, const piece (&sums)[lane_pieces]) const {
    loaded_row values = loaded;
    table.template weights_as<Access>().widen(values.weights);
    table.rule(
        lane_row<loaded_row, Access != row_access::any>{table.weights.width, group, values, sums});
    // Every lane has read the row's own state before one writes it.
    __syncwarp(group.mask());
#pragma unroll
    for (int s = 0; s < per_row; ++s) {
      if (group.lane == 0) {
        table.row_state_of(row)[s] = values.row_states[s];
      }
    }
    const lane_columns columns{lane_group(group.size)};
#pragma unroll
    for (int s = 0; s < per_column; ++s) {
      piece pieces[lane_pieces];
#pragma unroll
      for (int c = 0; c < 4 * lane_pieces; ++c) {
        pieces[c / 4].at[c % 4] = values.column_states[c / 4][c % 4][s];
      }
      table.states.template known<Access != row_access::any, true>().template store<float>(
          table.state_of(row, s), columns, pieces);
    }
    weight_writer(table.template weights_as<Access>(), columns)
        .store(row, call.rounding.stochastic, values.weights);
  }

  ROWPOOL_DEVICE void in_memory(const train::table_entry& table, std::int64_t stored,
                                std::int64_t /*position*/, const float* gradients,
                                float* weights) const {
    const row_format format = table.weights.layout.format;
    auto* row = const_cast<std::byte*>(table.weights.row(stored));
    warp_team::for_each(table.weights.width,
                        [&](std::int64_t c) { weights[c] = train::float_at(row, format, c); });
    train::update_row<Optimizer>(warp_team(), rule(), table, stored, weights, gradients,
                                 call.rounding, call.all.progress->now.count);
    warp_team::for_each(table.weights.width,
                        [&](std::int64_t c) { set_float_at(row, format, c, weights[c]); });
  }
};

template <class Optimizer>
__global__ void ROWPOOL_HALF_OCCUPANCY update_rows(const train::backward_call call, int run,
                                                   const Optimizer optimizer) {
  const row_updater<Optimizer> updater{call, optimizer};
  row_walker(call, updater).walk(run);
}

}  // namespace rowpool::detail::gpu
