#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include <rowpool/storage/tiered.hpp>

#include "benchmarks/bench/runners/runner.hpp"

namespace rowpool::bench {

/// Tiered tables over a workload's store, which can prefetch each request during the one before.
class request_feed {
 public:
  template <class Executor>
  request_feed(const Executor& exec, const lookup_setup& setup, std::optional<vbe_part> vbe)
      : setup_(setup),
        vbe_(vbe),
        tiers_(storage::make_tiered(exec, setup.load.store->rows(), setup.load.features,
                                    options_for(setup))
                   .value()) {}

  [[nodiscard]] const storage::tiered_tables& tiers() const { return tiers_; }

  /// Waits for the rows of the workload's request of that turn, and returns it with slots.
  result<request> take(std::size_t number);
  [[nodiscard]] const storage::batch& held() const { return current_.batch; }
  [[nodiscard]] const std::vector<std::int64_t>& fault_counts() const { return current_.faults; }

  /// Adds what the store and the cache did.
  void describe(report& out) const;

 private:
  struct prefetched {
    const io::stored_request* source = nullptr;
    storage::batch batch;
    std::vector<std::int64_t> faults;
  };

  static storage::tier_options options_for(const lookup_setup& setup);
  /// A request that followed itself would find all its rows still held.
  [[nodiscard]] bool prefetches() const {
    return setup_.options.store.prefetches && setup_.load.requests.size() > 1;
  }
  status start(const io::stored_request& source, prefetched& into) const;

  const lookup_setup& setup_;
  std::optional<vbe_part> vbe_;
  storage::tiered_tables tiers_;
  prefetched current_;
  prefetched next_;
};

}  // namespace rowpool::bench
