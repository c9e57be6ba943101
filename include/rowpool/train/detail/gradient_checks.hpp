#pragma once

// Finds a gradient that would bring NaN or infinity to a row, before any row changes. A quick scan
// clears the usual gradient, whose values are too small for any sum to overflow. Only if it meets a
// larger one is each row's sum checked.

#include <rowpool/train/detail/bag_steps.hpp>
#include <rowpool/train/detail/row_steps.hpp>

namespace rowpool::detail::train {

/// Whether there is a value whose bits, without the sign, are `bound` or more. Those of NaN are.
template <class Bits>
bool reaches(const std::byte* first, std::int64_t count, Bits bound, int stride = 1) {
  constexpr auto sign = static_cast<Bits>(Bits{1} << (8 * sizeof(Bits) - 1));
  const auto gap = static_cast<Bits>(sign - bound);
  Bits carries = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    const auto bits = load<Bits>(first + i * stride * std::int64_t{sizeof(Bits)});
    carries |= static_cast<Bits>((bits & (sign - 1)) + gap);
  }
  return (carries & sign) != 0;
}

/// Consecutive values of a gradient.
struct gradient_span {
  const std::byte* values = nullptr;
  std::int64_t count = 0;
};

/// The quick scan. An item is a bag, a position, or a run of a dense gradient's values.
class gradient_scan {
 public:
  static constexpr float largest_weight = 0x1p16F;
  static constexpr std::int64_t dense_run = 1024;

  ROWPOOL_HOST_DEVICE explicit gradient_scan(const grouped& all) : all_(all) {
    // If every position had one row and the largest weight, that row's squares would still fit.
    const float terms =
        all.kind == gradient_kind::dense ? 1 : static_cast<float>(all.positions + 1);
    bound_ = to_bits(0x1p62F / (terms * root(static_cast<float>(all.widest + 1)) *
                                (all.has_weights ? largest_weight : 1)));
    half_bound_ = all.gradient_format == row_format::fp16
                      ? float16(from_bits(bound_)).bits
                      : static_cast<std::uint16_t>(bound_ >> 16);
  }

  [[nodiscard]] ROWPOOL_HOST_DEVICE static std::int64_t items(const grouped& all) {
    return all.kind == gradient_kind::pooled        ? all.bag_count
           : all.kind == gradient_kind::by_position ? all.positions
                                                    : ceil_div(all.dense_size, dense_run);
  }

  /// The bits of the least magnitude that is large.
  [[nodiscard]] ROWPOOL_HOST_DEVICE std::uint32_t bound() const { return bound_; }

  /// What an item brings to a trained row. The rest is not read, since it may be unset.
  [[nodiscard]] ROWPOOL_HOST_DEVICE gradient_span values_of(std::int64_t item) const {
    if (all_.kind == gradient_kind::dense) {
      return {all_.gradient + 4 * dense_run * item,
              clamp(all_.dense_size - dense_run * item, 0, dense_run)};
    }
    if (all_.kind == gradient_kind::by_position) {
      const key row = all_.key_at(item);
      return row < all_.trained_keys ? gradient_span{all_.gradient + item * all_.gradient_stride,
                                                     all_.table_of(row).weights.width}
                                     : gradient_span{};
    }
    const bag_entry& bag = all_.bags[item];
    if (bag.begin == bag.end) {
      return {};
    }
    const table_entry& table = all_.tables[all_.features[bag.feature].table];
    return {bag.gradient, table.first_key < all_.trained_keys ? table.weights.width : 0};
  }

  /// Whether the host finds a large value or weight.
  [[nodiscard]] bool is_suspect(std::int64_t item) const {
    const auto [values, count] = values_of(item);
    if (all_.gradient_format == row_format::fp32 ? reaches(values, count, bound_)
                                                 : reaches(values, count, half_bound_)) {
      return true;
    }
    if (count == 0 || !all_.has_weights || all_.kind != gradient_kind::pooled) {
      return false;
    }
    const bag_entry& bag = all_.bags[item];
    return reaches(reinterpret_cast<const std::byte*>(&all_.occurrences[bag.begin].coefficient),
                   bag.end - bag.begin, to_bits(largest_weight), 2);
  }

 private:
  const grouped& all_;
  std::uint32_t bound_;
  std::uint16_t half_bound_;
};

/// The full check of a distinct row. Returns the first position at which this lane finds its
/// gradient not finite, or for a dense gradient the row; or `no_entry`.
template <class Team>
ROWPOOL_HOST_DEVICE std::uint64_t first_bad_entry(const Team& team, const backward_call& call,
                                                  const sorted_row& checked) {
  const grouped& all = call.all;
  const bool dense = all.kind == gradient_kind::dense;
  const key row = checked.key;
  const table_entry& table = all.table_of(row);
  const std::int64_t width = table.weights.width;
  const std::int32_t begin = checked.begin;
  const std::int32_t end = checked.end;
  const auto entry_at = [&](std::int32_t i) {
    return dense ? row : static_cast<std::uint64_t>(all.sorted_positions[i]);
  };
  const float rate =
      call.step != nullptr && call.step->learning_rate > 1 ? call.step->learning_rate : 1;

  std::int32_t first_bad = end;
  float squares = 0;
  for (std::int64_t column = team.lane(); column < width; column += Team::size) {
    float sum = 0;
    for (std::int32_t i = begin; i < first_bad; ++i) {
      const contribution term =
          dense ? contribution{all.gradient +
                                   4 * (table.first_value +
                                        static_cast<std::int64_t>(row - table.first_key) * width),
                               nullptr, 1}
                : contribution::at(all, all.sorted_positions[i]);
      const float value = float_at(term.gradient, all.gradient_format, column);
      // The winners of a maximum are not known yet, so every row counts as one.
      sum += term.coefficient * contribution{}.masked(value, column, call.limit);
      first_bad = is_finite(value) && is_finite(rate * sum) ? first_bad : i;
    }
    squares += is_finite(sum) ? sum * sum : 0;
  }
  const bool overflows = !is_finite(team.sum(squares)) && call.squares_gradient;
  return overflows ? entry_at(begin) : first_bad < end ? entry_at(first_bad) : no_entry;
}

}  // namespace rowpool::detail::train
