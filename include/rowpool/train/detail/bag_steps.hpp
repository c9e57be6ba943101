#pragma once

// What training does for one bag, on every back end. A team is one thread or a warp, with
// `lane()`, `size`, `sum(value)`, `sync()` and `set_bits(word, bits)`.

#include <cstdint>

#include <rowpool/formats/detail/row_codec.hpp>
#include <rowpool/lookup/detail/row_source.hpp>
#include <rowpool/train/detail/grouped.hpp>

namespace rowpool::detail::train {

/// One value of a row of FP32, FP16 or BF16.
ROWPOOL_HOST_DEVICE inline float float_at(const std::byte* row, row_format format,
                                          std::int64_t column) {
  return format == row_format::fp32 ? reinterpret_cast<const float*>(row)[column]
         : format == row_format::fp16
             ? static_cast<float>(reinterpret_cast<const float16*>(row)[column])
             : static_cast<float>(reinterpret_cast<const bfloat16*>(row)[column]);
}

/// One value in any format, which a frozen table may have.
ROWPOOL_HOST_DEVICE inline float value_at(const table_entry& table, key row, std::int64_t column) {
  return decode_value(table.weights, static_cast<std::int64_t>(row - table.first_key), column);
}

/// Turns one feature's indices into keys.
class key_maker {
 public:
  ROWPOOL_HOST_DEVICE key_maker(const feature_entry& how, const table_entry& table,
                                bounds_policy policy)
      : rows_(table.weights),
        plain_ids_(how.rules.direct_ids(table.weights)),
        first_key_(table.first_key),
        padding_(how.rules.padding),
        rules_(how.rules),
        policy_(policy) {}

  [[nodiscard]] ROWPOOL_HOST_DEVICE bool is_direct(std::int64_t index) const {
    return is_below(index, plain_ids_) && index != padding_;
  }
  [[nodiscard]] ROWPOOL_HOST_DEVICE key direct_key(std::int64_t index) const {
    return first_key_ + static_cast<key>(index);
  }

  /// Adds to `faults` if the index is bad.
  ROWPOOL_HOST_DEVICE key operator()(std::int64_t index, std::int64_t& faults) const {
    if (is_direct(index)) [[likely]] {
      return direct_key(index);
    }
    const resolved_index found = resolve_index(rows_, rules_, index, policy_);
    faults += found.fault != fault_kind::none ? 1 : 0;
    if (found.row != pruned) {
      return first_key_ + static_cast<key>(found.row);
    }
    const bool is_skipped = skips_unknown(rows_.remap) && found.fault == fault_kind::none;
    return is_skipped || rules_.is_padding(index) ? ignored_key : pruned_key;
  }

 private:
  const table_view& rows_;
  std::int64_t plain_ids_;
  key first_key_;
  std::int64_t padding_;
  const id_rules& rules_;  ///< Only the slow path reads them, so a kernel need not keep them.
  bounds_policy policy_;
};

/// Whether the factor of a feature's bags depends on more than their lengths.
ROWPOOL_HOST_DEVICE inline bool factor_needs_scan(const feature_entry& how,
                                                  const bag_source& source) {
  return how.pooling == pooling::mean &&
         (how.may_skip || (how.normalized && source.weights != nullptr));
}

template <class Team>
ROWPOOL_HOST_DEVICE float factor_of(const Team& team, const feature_entry& how,
                                    const table_entry& table, const bag_source& source,
                                    const bag_range& range) {
  if (!factor_needs_scan(how, source)) {
    return how.pooling == pooling::mean ? mean_factor(static_cast<double>(range.size())) : 1;
  }
  const bool by_weight = how.normalized && source.weights != nullptr;
  double divisor = 0;
  for (std::int64_t i = range.begin + team.lane(); i < range.end; i += Team::size) {
    const float share = by_weight ? source.weights[i] : 1;
    divisor += counts_in_mean(table.weights, how.rules, source.indices[i]) ? share : 0;
  }
  return mean_factor(team.sum(divisor));
}

/// Marks, for each column of a max, the first position that gave it.
template <class Team>
ROWPOOL_HOST_DEVICE void mark_winners(const Team& team, const grouped& all, const bag_entry& bag) {
  if (bag.begin == bag.end || all.features[bag.feature].pooling != pooling::max) {
    return;
  }
  const table_entry& table = all.tables[all.features[bag.feature].table];
  for (std::uint32_t* word = all.winners_of(bag.begin) + team.lane();
       word < all.winners_of(bag.end); word += Team::size) {
    *word = 0;
  }
  team.sync();
  for (std::int64_t column = team.lane(); column < table.weights.width; column += Team::size) {
    std::int32_t winner = -1;
    float best = 0;
    for (std::int32_t position = bag.begin; position < bag.end; ++position) {
      if (const key row = all.key_at(position); row < all.all_keys) {
        const float value = all.occurrences[position].coefficient * value_at(table, row, column);
        if (winner < 0 || takes_lead(value, best)) {
          winner = position;
          best = value;
        }
      }
    }
    if (winner >= 0) {
      team.set_bits(all.winners_of(winner)[column >> 5], 1U << (column & 31));
    }
  }
}

/// Writes the gradient of each weight of a bag, into an array that starts as zeros.
template <class Team>
ROWPOOL_HOST_DEVICE void differentiate_weights(const Team& team, const grouped& all,
                                               const bag_entry& bag, float limit, float* out) {
  if (bag.begin == bag.end || !all.features[bag.feature].weighted) {
    return;
  }
  const feature_entry& how = all.features[bag.feature];
  const table_entry& table = all.tables[how.table];
  float of_result = 0;
  for (std::int32_t position = bag.begin; position < bag.end; ++position) {
    if (const key row = all.key_at(position); row < all.all_keys) {
      const contribution own = contribution::at(all, position);
      float product = 0;
      for (std::int64_t column = team.lane(); column < table.weights.width; column += Team::size) {
        product += own.masked(float_at(own.gradient, all.gradient_format, column), column, limit) *
                   value_at(table, row, column);
      }
      product = team.sum(product);
      of_result += own.coefficient * product;
      if (team.lane() == 0) {
        out[position] = product * bag.factor;
      }
    }
  }
  team.sync();
  // A weight is also part of the divisor, even if its index is pruned.
  for (std::int64_t position = bag.begin + team.lane(); how.normalized && position < bag.end;
       position += Team::size) {
    out[position] -= all.key_at(position) != ignored_key ? of_result * bag.factor : 0;
  }
}

}  // namespace rowpool::detail::train
