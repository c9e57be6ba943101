#pragma once

// What training does for one row whose gradient has been summed, on every back end. Here a team
// also has `for_each(count, f)` and `sum_over(count, f)`, which give a lane the same columns.

#include <cstdint>

#include <rowpool/formats/detail/row_codec.hpp>
#include <rowpool/train/detail/grouped.hpp>

namespace rowpool::detail::train {

/// What an optimizer's rule sees of one column.
struct column {
  float& weight;
  float gradient;
  float* first_state;
  std::int64_t width;

  [[nodiscard]] ROWPOOL_HOST_DEVICE float& state(int number) const {
    // NOLINTNEXTLINE(clang-analyzer-core.uninitialized.UndefReturn): update() checks the state.
    return first_state[number * width];
  }
};

/// What it sees of the row. Its functions are called once for each column, in any order.
template <class Team>
struct row {
  Team team;
  std::int64_t width;
  float* weights;
  const float* gradients;
  float* states;
  int states_per_column;

  template <class Change>
  ROWPOOL_HOST_DEVICE void each(const Change& change) const {
    team.for_each(width, [&](std::int64_t c) { change(at(c)); });
  }

  template <class Term>
  [[nodiscard]] ROWPOOL_HOST_DEVICE float sum(const Term& term) const {
    return team.sum_over(width, [&](std::int64_t c) { return term(at(c)); });
  }

  template <class Term>
  [[nodiscard]] ROWPOOL_HOST_DEVICE float mean(const Term& term) const {
    return sum(term) / static_cast<float>(width);
  }

  [[nodiscard]] ROWPOOL_HOST_DEVICE float state(int number) const {
    return states[states_per_column * width + number];
  }

  ROWPOOL_HOST_DEVICE void set_state(int number, float value) const {
    team.sync();
    if (team.lane() == 0) {
      states[states_per_column * width + number] = value;
    }
    team.sync();
  }

 private:
  [[nodiscard]] ROWPOOL_HOST_DEVICE column at(std::int64_t c) const {
    return {weights[c], gradients[c], states_per_column > 0 ? states + c : nullptr, width};
  }
};

/// Rounds a row's values up or down to 16 bits, each with the probability that leaves no bias.
class stochastic_rounder {
 public:
  ROWPOOL_HOST_DEVICE stochastic_rounder(std::uint64_t seed, std::int64_t step, std::int64_t table,
                                         std::int64_t row)
      : key_(mix(mix(mix(mix(seed) + static_cast<std::uint64_t>(step)) +
                     static_cast<std::uint64_t>(table)) +
                 static_cast<std::uint64_t>(row))) {}

  /// For one of a table's stored rows.
  ROWPOOL_HOST_DEVICE stochastic_rounder(std::uint64_t seed, std::int64_t step,
                                         const table_entry& table, std::int64_t stored)
      : stochastic_rounder(seed, step, table.number,
                           table.ids != nullptr ? table.ids[stored] : stored) {}

  /// The result is exact in `Format`, if the value is within its range.
  template <row_format Format>
  [[nodiscard]] ROWPOOL_HOST_DEVICE float round(float value, std::int64_t column) const {
    const std::uint32_t magnitude = to_bits(value) & ~float_sign;
    // Infinity has no low bits to carry, but NaN could turn into it.
    const auto own = static_cast<std::uint32_t>(column);
    const bool is_nan = magnitude > float_infinity;
    return from_bits(to_bits(add_noise<Format>(value, is_nan ? 0 : random(own / 2, own % 2 == 1))) |
                     (is_nan ? float_quiet_nan : 0));
  }

  /// The same for a value that is no NaN, in the `second` column or the first of a `pair`.
  template <row_format Format>
  [[nodiscard]] ROWPOOL_HOST_DEVICE float round_number(float value, std::uint32_t pair,
                                                       bool second) const {
    return add_noise<Format>(value, random(pair, second));
  }

 private:
  template <row_format Format>
  ROWPOOL_HOST_DEVICE static float add_noise(float value, std::uint32_t noise) {
    constexpr std::uint32_t dropped = Format == row_format::bf16 ? 0xFFFF : 0x1FFF;
#ifdef __CUDA_ARCH__
    // The same bits, by scaling FP16's subnormals onto FP32's, which cost only a CPU extra time.
    if constexpr (Format == row_format::fp16) {
      std::uint32_t scaled;
      asm("mul.rn.f32 %0, %1, %2;" : "=r"(scaled) : "f"(value), "f"(0x1p-112F));
      return fma_keeping_subnormals(0x1p112F, (scaled + (noise & dropped)) & ~dropped, 0);
    }
#endif
    // FP16's subnormals are as far apart as its smallest normal values, so they are lifted there.
    constexpr std::uint32_t smallest_normal = 0x3880'0000;
    const std::uint32_t bits = to_bits(value);
    const bool is_small = Format == row_format::fp16 && (bits & ~float_sign) < smallest_normal;
    const float lift = from_bits(is_small ? (bits & float_sign) | smallest_normal : 0);
    return from_bits((to_bits(value + lift) + (noise & dropped)) & ~dropped) - lift;
  }

  /// In 32-bit steps, which vectorize. Two columns share a hash, since each needs only 16 bits.
  [[nodiscard]] ROWPOOL_HOST_DEVICE std::uint32_t random(std::uint32_t pair, bool second) const {
    std::uint32_t bits = static_cast<std::uint32_t>(key_) + pair * 0x9E37'79B9U;
    bits = (bits ^ (bits >> 16) ^ static_cast<std::uint32_t>(key_ >> 32)) * 0x85EB'CA6BU;
    bits = (bits ^ (bits >> 13)) * 0xC2B2'AE35U;
    return (bits >> 16) ^ (second ? bits : 0);
  }

  std::uint64_t key_;
};

/// How updated weights are stored.
struct rounding {
  bool stochastic;
  std::uint64_t seed;
};

// NOLINTBEGIN(readability-non-const-parameter): the rule writes through `row`.
/// Applies a rule to the FP32 copy of a row's weights.
template <class Optimizer, class Team, class Rule>
ROWPOOL_HOST_DEVICE void apply_rule(const Team& team, const Rule& rule, const table_entry& table,
                                    std::int64_t stored, float* weights, const float* gradients) {
  constexpr state_layout layout = Optimizer::state;
  const std::int64_t width = table.weights.width;
  float* states = layout.columns(1) > 0 ? table.state + stored * table.state_stride : nullptr;
  rule(row<Team>{team, width, weights, gradients, states, layout.per_column});
}
// NOLINTEND(readability-non-const-parameter)

/// Readies that copy for a 16-bit format.
template <row_format Format, class Team>
ROWPOOL_HOST_DEVICE void narrow_row(const Team& team, const table_entry& table, std::int64_t stored,
                                    float* weights, const rounding& how, std::int64_t step) {
  const std::int64_t width = table.weights.width;
  // A finite weight stays finite.
  const value_limit limit = format_traits<Format>::limit({Format});
  if (!how.stochastic) {
    team.for_each(width, [&](std::int64_t c) { weights[c] = limit.saturate(weights[c]); });
    return;
  }
  const stochastic_rounder rounder(how.seed, step, table, stored);
  team.for_each(width, [&](std::int64_t c) {
    weights[c] = rounder.round<Format>(limit.saturate(weights[c]), c);
  });
}

/// Both steps. The host takes them apart, so that it compiles only the first for each optimizer.
template <class Optimizer, class Team, class Rule>
ROWPOOL_HOST_DEVICE void update_row(const Team& team, const Rule& rule, const table_entry& table,
                                    std::int64_t stored, float* weights, const float* gradients,
                                    const rounding& how, std::int64_t step) {
  apply_rule<Optimizer>(team, rule, table, stored, weights, gradients);
  if (table.weights.layout.format == row_format::fp16) {
    narrow_row<row_format::fp16>(team, table, stored, weights, how, step);
  } else if (table.weights.layout.format == row_format::bf16) {
    narrow_row<row_format::bf16>(team, table, stored, weights, how, step);
  }
}

/// What one call does with a grouping. Trivially copyable.
struct backward_call {
  enum class kind : std::uint8_t {
    update,
    add_sparse,
    add_dense,
    weight_gradient,
    check  ///< Only what an update would refuse.
  };

  grouped all;
  kind what;
  bool checks_finite;
  bool squares_gradient;  ///< Whether the optimizer has state, and so may.
  bool waits;             ///< For a device, so that the status can tell of any fault.
  float limit;            ///< Of the output's gradient; 0 for none.
  train::rounding rounding;
  training_step* step;
  float* values;  ///< A sparse or dense gradient's, or the gradient of the weights.
  std::int64_t value_stride;
  std::int64_t* entry_rows;
  std::int64_t* entry_count;
  std::int64_t entry_capacity;

  /// Decides whether the call proceeds, and if so counts its step or claims its entries. Returns
  /// any fault that the grouping has not already reported.
  [[nodiscard]] ROWPOOL_HOST_DEVICE fault_record begin() const {
    progress& state = *all.progress;
    const std::uint64_t bad_entry = state.first_bad_entry;
    state.proceeds = state.suspect = false;
    state.first_bad_entry = no_entry;
    if (state.refused) {
      return {};
    }
    if (what == kind::update || what == kind::check) {
      if (step->count < 0 || step->count == int64_max || !is_finite(step->learning_rate) ||
          step->learning_rate < 0) {
        return {fault_kind::bad_step, 0, 0, 0, step->count, to_bits(step->learning_rate)};
      }
    }
    if (bad_entry != no_entry) {
      const bool dense = all.kind == gradient_kind::dense;
      const table_entry& table =
          all.table_of(dense ? bad_entry : all.key_at(static_cast<std::int64_t>(bad_entry)));
      return {fault_kind::gradient_not_finite, static_cast<std::int32_t>(table.number), 0,
              static_cast<std::int64_t>(dense ? bad_entry - table.first_key : bad_entry),
              dense ? 1 : 0};
    }
    if (what == kind::update) {
      ++step->count;
      state.now = *step;
    } else if (what == kind::add_sparse) {
      state.first_entry = *entry_count;
      if (state.first_entry < 0 || state.first_entry > entry_capacity - state.rows) {
        return {fault_kind::gradient_full, 0, 0, state.first_entry, state.rows, entry_capacity};
      }
      *entry_count += state.rows;
    }
    state.proceeds = true;
    return {};
  }

  /// Adds the gradient of distinct row `number` to the sparse or dense one.
  template <class Team>
  ROWPOOL_HOST_DEVICE void add_row(const Team& team, std::int64_t number, const table_entry& table,
                                   std::int64_t stored, const float* gradients) const {
    const std::int64_t width = table.weights.width;
    float* sums = claim_row(team.lane() == 0, number, table, stored);
    if (what == kind::add_dense) {
      team.for_each(width, [&](std::int64_t c) { sums[c] += gradients[c]; });
      return;
    }
    team.for_each(width, [&](std::int64_t c) { sums[c] = gradients[c]; });
    team.for_each(all.widest - width, [&](std::int64_t c) { sums[width + c] = 0; });
  }

  /// Where that gradient goes. One caller `lists` the row in a sparse gradient.
  [[nodiscard]] ROWPOOL_HOST_DEVICE float* claim_row(bool lists, std::int64_t number,
                                                     const table_entry& table,
                                                     std::int64_t stored) const {
    if (what == kind::add_dense) {
      return values + table.first_value + stored * table.weights.width;
    }
    const std::int64_t entry = all.progress->first_entry + number;
    if (lists) {
      entry_rows[entry] = table.first_row + stored;
    }
    return values + entry * value_stride;
  }
};

/// The rows of a sparse gradient, to be grouped.
struct sparse_rows {
  const std::int64_t* rows;
  const std::int64_t* count;

  /// Writes one position's key, and returns its fault if it has one.
  [[nodiscard]] ROWPOOL_HOST_DEVICE fault_record group(const grouped& all,
                                                       std::int64_t position) const {
    if (position >= all.positions) {
      return {};
    }
    all.set_key(position, ignored_key);
    if (position >= *count) {
      return {};
    }
    const std::int64_t row = rows[position];
    std::int64_t limit = 0;
    if (all.table_count > 0) {
      const table_entry& table =
          all.tables[last_at_most(all.table_count, row < 0 ? int64_max : row,
                                  [&](std::int64_t t) { return all.tables[t].first_row; })];
      const auto trained = static_cast<std::int64_t>(all.trained_keys - table.first_key);
      limit = table.first_row + (trained < table.weights.rows ? trained : table.weights.rows);
      if (is_below(row, limit)) {
        all.set_key(position, table.first_key + static_cast<key>(row - table.first_row));
        return {};
      }
    }
    return {fault_kind::bad_gradient_row, 0, 0, position, row, limit};
  }

  [[nodiscard]] ROWPOOL_HOST_DEVICE fault_record count_fault(const grouped& all) const {
    return *count < 0 || *count > all.positions
               ? fault_record{fault_kind::gradient_full, 0, 0, *count, 0, all.positions}
               : fault_record{};
  }
};

}  // namespace rowpool::detail::train
