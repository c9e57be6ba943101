#pragma once

// A live plan has two versions. Lookups pin the current one and never wait. A writer changes the
// other once its last reader has left, and then makes it current.

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <span>
#include <vector>

#include <rowpool/lookup/detail/host/plan.hpp>
#include <rowpool/lookup/detail/row_patch.hpp>

namespace rowpool::detail::host {

class plan_versions final : public live_versions {
 public:
  // NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the count has a cache line to itself.
  struct version {
    const prepared_plan* plan = nullptr;
    const row_patch* patches = nullptr;  ///< For each table, or null if none has one.
    std::vector<row_patch> own_patches;
    alignas(cache_line) std::atomic<std::int64_t> readers = 0;
  };

  class pin {
   public:
    explicit pin(plan_versions& all) {
      // The writer may have seen no reader just before this one counted itself.
      for (int number = all.current_;; number = all.current_) {
        held_ = all.slots_.data() + number;
        ++held_->readers;
        if (all.current_ == number) {
          return;
        }
        --held_->readers;
      }
    }
    pin(const pin&) = delete;
    pin& operator=(const pin&) = delete;
    ~pin() { --held_->readers; }

    const version* operator->() const { return held_; }

   private:
    version* held_;
  };

  plan_versions(const plan_shape& shape, const kernel_set& kernels)
      : plans_{{{shape, kernels}, {shape, kernels}}} {
    for (version& each : slots_) {
      each.plan = plans_.data();
      each.own_patches.resize(shape.tables.size());
    }
  }

  [[nodiscard]] result<bool> is_drained(const device& /*on*/) const override {
    return slots_.data()[1 - current_].readers == 0;
  }

  void forget_readers() override {
    for (version& each : slots_) {
      each.readers = 0;
    }
  }

  status publish(const device& /*on*/, std::span<const table_view> new_tables,
                 std::span<const row_patch> patches) override {
    const int number = 1 - current_;
    version& next = slots_.data()[number];
    // Kept if it can be, since it is in the readers' caches.
    next.plan = slots_.data()[1 - number].plan;
    if (!new_tables.empty()) {
      prepared_plan& spare = plans_[next.plan == plans_.data() ? 1 : 0];
      spare.prepare(new_tables);
      next.plan = &spare;
    }
    std::ranges::copy(patches, next.own_patches.begin());
    next.patches = patches.empty() ? nullptr : next.own_patches.data();
    current_ = number;
    return {};
  }

 private:
  std::array<version, 2> slots_;
  std::array<prepared_plan, 2> plans_;
  std::atomic<int> current_ = 0;
};

/// Returns `use(plan, patches)`. A live plan's version stays as it is meanwhile.
template <class Use>
status with_current_version(const plan_state& state, const Use& use) {
  if (!state.versions) {
    return use(static_cast<const prepared_plan&>(state), nullptr);
  }
  const plan_versions::pin current(static_cast<plan_versions&>(*state.versions));
  return use(*current->plan, current->patches);
}

}  // namespace rowpool::detail::host
