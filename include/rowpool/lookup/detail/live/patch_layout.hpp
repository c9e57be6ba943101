#pragma once

// Where one table's patch and stand-ins lie in an update's staging memory.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>

#include <rowpool/lookup/detail/row_patch.hpp>

namespace rowpool::detail::live {

class patch_layout {
 public:
  /// From byte `start` on, which is a multiple of 16.
  patch_layout(const table_view& table, std::int64_t rows, std::int64_t start)
      : table_(table),
        rows_(rows),
        start_(start),
        slots_(static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(3 * rows + 1)))),
        layout_(table.layout) {
    if (keeps_scales(layout_, scale_placement::separate)) {
      layout_.scales = scale_placement::back;
    }
    step_ = ceil_div(row_bytes(layout_, table.width), table.row_stride);
  }

  /// One stride is for aligning the stand-ins to the table's rows. One after them keeps any from
  /// being row -1.
  [[nodiscard]] std::int64_t end() const {
    return round_up(patch_end() + (rows_ * step_ + 2) * table_.row_stride, 16);
  }

  /// In `image`, which is to be copied to `staging`.
  [[nodiscard]] mutable_table_view stand_ins(std::byte* image, const std::byte* staging) const {
    const auto first = static_cast<std::int64_t>(stand_in_address(table_, first_stand_in(staging)) -
                                                 reinterpret_cast<std::uintptr_t>(staging));
    mutable_table_view rows(image + first, rows_, table_.width, layout_);
    rows.row_stride = step_ * table_.row_stride;
    return rows;
  }

  /// Stand-in i is for `stored_rows[i]`, unless that is pruned or comes again later.
  row_patch fill(std::span<const std::int64_t> stored_rows, std::byte* image,
                 const std::byte* staging) const {
    auto* entries = reinterpret_cast<row_patch::entry*>(image + start_);
    std::fill_n(entries, slots_, row_patch::entry{row_patch::vacant, 0});
    const row_patch made{entries, static_cast<std::uint32_t>(slots_ - 1)};
    const slot_filter<std::byte> filter{reinterpret_cast<std::byte*>(entries + slots_), made.mask};
    filter.clear();
    std::int64_t stand_in = first_stand_in(staging);
    for (const std::int64_t& row : stored_rows) {
      if (constexpr std::int64_t ahead = 16; &row - stored_rows.data() + ahead < rows_) {
        __builtin_prefetch(entries + made.home_of((&row)[ahead] * table_.row_stride), 1);
      }
      if (const std::int64_t offset = row * table_.row_stride; row != pruned) {
        entries[&made.find(offset) - entries] = {offset, stand_in};
        filter.add(row_patch::hash_of(offset));
      }
      stand_in += step_;
    }
    return {reinterpret_cast<const row_patch::entry*>(staging + start_), made.mask};
  }

 private:
  [[nodiscard]] std::int64_t patch_end() const {
    return start_ + slots_ * std::int64_t{sizeof(row_patch::entry)} +
           slot_filter<>::bytes_for(slots_);
  }

  [[nodiscard]] std::int64_t first_stand_in(const std::byte* staging) const {
    const auto distance =
        static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(staging + patch_end()) -
                                  reinterpret_cast<std::uintptr_t>(table_.data));
    return distance / table_.row_stride + (distance % table_.row_stride > 0 ? 1 : 0);
  }

  table_view table_;
  std::int64_t rows_;
  std::int64_t start_;
  std::int64_t slots_;
  row_layout layout_;
  std::int64_t step_;  ///< In rows of the table.
};

}  // namespace rowpool::detail::live
