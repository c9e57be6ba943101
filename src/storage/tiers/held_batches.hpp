#pragma once

#include <algorithm>
#include <atomic>

#include <rowpool/lookup/detail/plan_state.hpp>
#include <rowpool/lookup/plan.hpp>
#include <rowpool/lookup/request.hpp>
#include <rowpool/storage/detail/checks.hpp>
#include <rowpool/storage/detail/mover.hpp>

namespace rowpool::storage::detail {

/// Where the held batches have their slots. Lookups ask without a lock, so no prefetch delays them.
class held_batches final : public rowpool::detail::slot_keeper {
 public:
  held_batches(std::shared_ptr<mover> moves, int batches)
      : mover_(std::move(moves)), places_(static_cast<std::size_t>(batches)) {}

  /// `place` is below the number of batches, and `batch` counts from 1. Calls take turns.
  void hold(std::size_t place, std::int64_t batch, const index_span& slots, const void* counters) {
    entry& own = places_[place];
    own.counters = counters;
    std::tie(own.begin, own.end) = range_of(slots);
    own.batch = batch;
    used_ = std::max<std::size_t>(used_, place + 1);
  }

  void release(std::size_t place) { places_[place].batch = 0; }

  [[nodiscard]] result<std::int64_t> batch_of(const request& input) const override {
    std::int64_t batch = 0;
    for (int f = 0; f < (input.per_feature() ? static_cast<int>(input.features()) : 1); ++f) {
      const index_span indices =
          input.per_feature() ? input.feature(f).indices : input.all().indices;
      if (indices.empty()) {
        continue;
      }
      const std::int64_t own = batch_with(indices);
      if (own == 0 || (batch != 0 && own != batch)) {
        return invalid(
            "the tables are tiered, and the request is not that of one held batch; expected the "
            "one from wait() after their prefetch()");
      }
      batch = own;
    }
    return batch;
  }

  [[nodiscard]] bool is_held(std::int64_t batch) const override {
    return std::ranges::any_of(used(), [&](const entry& each) { return each.batch == batch; });
  }

  /// A request with no indices may be that of any batch.
  [[nodiscard]] bool is_counted(std::int64_t batch, const void* counters) const override {
    return std::ranges::any_of(used(), [&](const entry& each) {
      return (batch != 0 ? each.batch == batch : each.batch != 0) && each.counters == counters;
    });
  }

  status keep_for(const rowpool::detail::device& user) const override {
    return mover_->follow(user);
  }

 private:
  struct entry {
    std::atomic<std::int64_t> batch = 0;
    std::atomic<std::uintptr_t> begin = 0;
    std::atomic<std::uintptr_t> end = 0;
    std::atomic<const void*> counters = nullptr;
  };

  static std::pair<std::uintptr_t, std::uintptr_t> range_of(const index_span& values) {
    const auto begin = reinterpret_cast<std::uintptr_t>(values.data());
    return {begin, begin + to_size(values.size() * values.element_bytes())};
  }

  [[nodiscard]] std::span<const entry> used() const { return {places_.data(), used_}; }

  [[nodiscard]] std::int64_t batch_with(const index_span& slots) const {
    const auto [begin, end] = range_of(slots);
    for (const entry& each : used()) {
      // The second look at the number shows that the range was that batch's.
      if (const std::int64_t batch = each.batch;
          batch != 0 && begin >= each.begin && end <= each.end && batch == each.batch) {
        return batch;
      }
    }
    return 0;
  }

  std::shared_ptr<mover> mover_;
  std::vector<entry> places_;
  std::atomic<std::size_t> used_ = 0;
};

}  // namespace rowpool::storage::detail
