#pragma once

// Finds the position that gave each column of a max, with the result of `train::mark_winners`.
// A kernel notes where each row takes the lead, and the last row to take it in a column has won.

#include <algorithm>
#include <array>
#include <cstdint>

#include <rowpool/backend/detail/one_thread.hpp>
#include <rowpool/tables/detail/host/tuning.hpp>
#include <rowpool/train/detail/bag_steps.hpp>
#include <rowpool/train/detail/host/gradient_kernels.hpp>

namespace rowpool::detail::host {

/// Keeps only each column's last lead. The first row, at `bag.begin`, wins those in which none beat
/// minus infinity.
inline void keep_last_leads(const contest& bag) {
  for (std::int32_t word = 0; word * word_columns < bag.columns; ++word) {
    std::uint32_t open = ~0U;
    for (std::int32_t position = bag.end - 1; position > bag.begin; --position) {
      std::uint32_t& bits = bag.leads_of(position)[word];
      bits = bag.has_row(position) ? bits & open : 0;
      open ^= bits;
    }
    bag.leads_of(bag.begin)[word] = open;
  }
}

/// Marks the bags whose table's keys are below `end_key`. A position with no row may keep any bits.
inline void mark_winners(const gradient_kernels& kernels, const train::grouped& all,
                         const train::bag_entry& bag, train::key end_key) {
  if (bag.begin == bag.end || all.features[bag.feature].pooling != pooling::max) {
    return;
  }
  const train::table_entry& table = all.tables[all.features[bag.feature].table];
  if (table.first_key >= end_key) {
    return;
  }
  const row_format format = table.weights.layout.format;
  const float_kernels* own = kernels.of(format);
  if (own == nullptr) {
    train::mark_winners(one_thread(), all, bag);
    return;
  }
  std::int32_t begin = bag.begin;
  while (begin < bag.end && all.keys[begin] >= all.all_keys) {
    ++begin;
  }
  alignas(cache_line) std::array<float, panel_columns> best;
  for (std::int64_t column = 0; column < table.weights.width && begin < bag.end;
       column += panel_columns) {
    const auto columns = static_cast<std::int32_t>(
        std::min<std::int64_t>(table.weights.width - column, panel_columns));
    const contest rows{
        .keys = all.keys,
        .occurrences = all.occurrences,
        .begin = begin,
        .end = bag.end,
        .positions = all.positions,
        .lookahead = rows_to_prefetch(code_bytes(format, columns)),
        .first_key = table.first_key,
        .rows = static_cast<train::key>(table.weights.rows),
        .first_row = address_of(table.weights.data) + to_size(code_bytes(format, column)),
        .row_stride = static_cast<address>(table.weights.row_stride),
        .leads = all.winners + column / word_columns,
        .lead_stride = all.winners_of(1) - all.winners,
        .columns = columns};
    // A row that is alone wins without being read.
    if (bag.end - begin > 1) {
      std::fill_n(best.begin(), columns, from_bits(float_sign | float_infinity));
      own->find_leads(rows, best.data());
    }
    keep_last_leads(rows);
  }
}

}  // namespace rowpool::detail::host
