#pragma once

// Two tiles in turn: one is filled, and then the one before it is run, so that its kernels can
// prefetch past their own last row.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

#include <rowpool/lookup/detail/host/tile.hpp>
#include <rowpool/lookup/detail/host/tile_runner.hpp>

namespace rowpool::detail::host {

class pipeline {
 public:
  explicit pipeline(const task_context& context)
      : runner_(context), bursts_(context.kernels().bursts) {}
  pipeline(const pipeline&) = delete;
  pipeline& operator=(const pipeline&) = delete;
  ~pipeline() = default;

  /// A tile with room for one more group, of at least one bag.
  tile& open_tile() {
    if (filling_->full()) {
      advance();
    }
    return *filling_;
  }

  /// Runs all that is left.
  void finish() {
    advance();
    advance();
    runner_.finish();
  }

 private:
  void advance() {
    const bool first = waiting_->group_count == 0;
    for (std::int32_t g = 0; g < filling_->group_count; ++g) {
      prefetch_tile(*filling_, filling_->groups.data()[g], first);
    }
    if (!first) {
      look_into_next();
      runner_.run(*waiting_);
    }
    std::swap(filling_, waiting_);
    filling_->clear();
  }

  /// Prefetches the start of a group's rows in one burst; kernels prefetch the rest as they go.
  ///
  /// A prefetch that misses the TLB holds up the instructions behind it until its page is found.
  /// Between a kernel's instructions such misses come one at a time, but here they overlap.
  void prefetch_tile(const tile& next, const bag_group& group, bool first_tile) const {
    const prepared_feature& feature = *group.feature;
    const row_decoding& decoding = feature.pooled.decoding();
    const std::size_t bytes =
        std::min(static_cast<std::size_t>(feature.row_bytes), max_prefetch_bytes);
    const std::int32_t end = group.first_row + group.ends[group.bags - 1];
    // No kernel runs early enough to prefetch the very first rows.
    const std::int32_t whole = first_tile ? std::min(end, decoding.lookahead) : 0;
    for (std::int32_t i = group.first_row; i < whole; ++i) {
      prefetch_lines(next.rows.data()[i], bytes);
    }
    const auto burst = static_cast<std::size_t>(
        bursts_ ? burst_bytes(feature.table.layout.format, feature.row_bytes) : 0);
    const auto each_row = [&](const auto& fetch) {
      for (std::int32_t i = group.first_row; i < end; ++i) {
        fetch(next.rows.data()[i]);
        prefetch(next.rows.data()[i] + (burst - 1));
      }
    };
    if (burst > 2 * cache_line) {
      each_row([=](address first) { prefetch_lines(first, burst); });
    } else if (burst > 0) {
      each_row([](address row) { prefetch(row); });
    }
    for (std::int32_t i = group.first_row; decoding.separate_scales && i < end; ++i) {
      prefetch(next.scales.data()[i]);
      prefetch(next.scales.data()[i] + decoding.bias_offset);
    }
  }

  /// Continues the waiting tile's rows with the next one's. Where those run out, it names memory
  /// that is surely cached: prefetching a null address would cost a page walk.
  void look_into_next() {
    address* past_end = waiting_->rows.data() + waiting_->row_count;
    const std::int32_t known = std::min(filling_->row_count, max_lookahead);
    std::copy_n(filling_->rows.data(), known, past_end);
    std::fill_n(past_end + known, max_lookahead - known, address_of(waiting_));
  }

  tile_runner runner_;
  std::array<tile, 2> tiles_;
  tile* filling_ = tiles_.data();
  tile* waiting_ = tiles_.data() + 1;
  bool bursts_;
};

}  // namespace rowpool::detail::host
