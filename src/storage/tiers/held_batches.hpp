#pragma once

#include <atomic>

#include <rowpool/lookup/detail/plan_state.hpp>
#include <rowpool/lookup/plan.hpp>
#include <rowpool/lookup/request.hpp>
#include <rowpool/storage/detail/mover.hpp>

namespace rowpool::storage::detail {

/// Where the held batches have their slots. Lookups ask without a lock, so no prefetch delays them.
class held_batches final : public rowpool::detail::slot_keeper {
 public:
  held_batches(std::shared_ptr<mover> moves, int batches)
      : mover_(std::move(moves)), places_(static_cast<std::size_t>(batches)) {}

  /// `place` is below the number of batches, and `batch` counts from 1. Calls take turns.
  void hold(std::size_t place, std::int64_t batch, const index_span& slots);
  void release(std::size_t place) { places_[place].batch = 0; }

  [[nodiscard]] result<std::int64_t> batch_of(const request& input) const override;
  [[nodiscard]] bool is_held(std::int64_t batch) const override;
  status keep_for(const rowpool::detail::device& user) const override {
    return mover_->follow(user);
  }

 private:
  struct entry {
    std::atomic<std::int64_t> batch = 0;
    std::atomic<std::uintptr_t> begin = 0;
    std::atomic<std::uintptr_t> end = 0;
  };

  [[nodiscard]] std::span<const entry> used() const { return {places_.data(), used_}; }
  [[nodiscard]] std::int64_t batch_with(const index_span& slots) const;

  std::shared_ptr<mover> mover_;
  std::vector<entry> places_;
  std::atomic<std::size_t> used_ = 0;
};

}  // namespace rowpool::storage::detail
