#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include <rowpool/core/detail/overlap.hpp>
#include <rowpool/formats/detail/row_codec.hpp>
#include <rowpool/formats/detail/table_checks.hpp>
#include <rowpool/train/detail/trainer_state.hpp>

namespace rowpool::detail::train {

inline status check_trained(const trained_table& given) {
  const table_view& weights = given.weights();
  const tensor_view<float, 2>& state = given.state();
  if (!takes_any_value(weights.layout.format)) {
    return invalid("it is ", to_string(weights.layout.format),
                   "; expected fp32, fp16 or bf16, or a frozen table");
  }
  ROWPOOL_TRY(check_table(weights, access::write));
  const int bytes = bits_per_value(weights.layout.format) / 8;
  if (!is_aligned(weights.data, static_cast<std::size_t>(bytes)) ||
      weights.row_stride % bytes != 0) {
    return invalid("its rows are not aligned to their ", bytes, "-byte values");
  }
  if (state.shape[1] == 0) {
    return {};
  }
  constexpr std::int64_t most = std::int64_t{1} << 40;
  if (state.shape[0] != weights.rows || state.shape[1] < 0 || state.shape[1] > most ||
      magnitude(state.strides[0]) > most || (state.strides[1] != 1 && state.shape[1] > 1)) {
    return invalid("its state is ", state.shape[0], " x ", state.shape[1],
                   "; expected a row-major matrix of ", weights.rows, " rows");
  }
  ROWPOOL_TRY(
      check_stride("state", 4 * state.strides[0], 4 * state.shape[1], weights.rows, access::write));
  return check_array("its state", state.data, weights.rows, sizeof(float));
}

/// Refuses trained tables whose weights or states share memory. Those in one cache's slots do.
inline status check_apart(std::span<const trained_table> tables) {
  std::vector<strided_bytes> arrays;
  for (std::size_t t = 0; t < tables.size(); ++t) {
    if (const trained_table& each = tables[t]; !each.is_frozen() && slot_ids(each) == nullptr) {
      const table_view& weights = each.weights();
      const tensor_view<float, 2>& state = each.state();
      arrays.emplace_back(t, weights.data, weights.rows, row_bytes(weights.layout, weights.width),
                          weights.row_stride);
      arrays.emplace_back(t, state.data, weights.rows, 4 * state.shape[1], 4 * state.strides[0]);
    }
  }
  const auto found = find_overlap(std::move(arrays));
  return !found ? status{}
         : found->first == found->second
             ? invalid("table ", found->first, " overlaps its own state")
             : invalid("tables ", found->first, " and ", found->second,
                       " have the same rows or state; expected one table that features share");
}

}  // namespace rowpool::detail::train
