#pragma once

// What tiered tables share: caches, batches, and the queue of work for the store.
//
// Callers decide under `mutex_` which rows move, and queue the moves before they let go of it. The
// worker then makes them in that order.

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include <rowpool/storage/tiered.hpp>

#include "src/catching.hpp"
#include "src/storage/checks.hpp"
#include "src/storage/tiers/slot_rows.hpp"
#include "src/storage/tiers/staged_request.hpp"
#include "src/worker.hpp"

namespace rowpool::storage::detail {

using rowpool::detail::catching;

struct batch_state {
  std::shared_ptr<engine> owner;  ///< Null while it is not in use.
  staged_request input;
  std::vector<hold> holds;  ///< For each cache.
  bool holds_rows = false;
  std::int64_t last_job = 0;  ///< That it must wait for.
  status failure;
};

/// New bytes for part of some records.
struct record_part {
  std::int64_t offset;
  table_view rows;
  row_layout layout;  ///< That they are stored in.
  std::int64_t width;
};

class engine : public std::enable_shared_from_this<engine> {
 public:
  engine(std::shared_ptr<row_mover> mover, std::shared_ptr<row_store> store,
         const tier_options& options);
  engine(const engine&) = delete;
  engine& operator=(const engine&) = delete;
  ~engine() = default;

  result<unplanned_tiers> start(std::vector<feature> features);

  [[nodiscard]] const row_store& store() const { return *store_; }
  [[nodiscard]] const tier_options& options() const { return options_; }
  [[nodiscard]] tier_statistics statistics() const;

  // Batches, in engine.cpp. Whatever `reserve` gives must be released.
  result<batch_state*> reserve();
  status prefetch(batch_state& batch, const lookup_job& job);
  status wait(const batch_state& batch) const;
  void release(batch_state& batch) noexcept;

  // Changes, in changes.cpp and eviction.cpp. They take turns.
  status update(const batch_state& batch, const std::function<status(training_step*)>& run);
  result<training_step> step();
  status set_step(const training_step& step);
  status overwrite(int table, std::span<const std::int64_t> ids,
                   std::span<const record_part> parts);
  result<std::int64_t> evict(int table, const eviction& stale);

  /// Calls `finish` with the step, once the store has every changed row.
  status drain(const std::function<status(row_store&, const training_step&)>& finish);

 private:
  struct tier {
    table_group group;
    residents held;
    slot_rows rows;
  };

  struct table_place {
    std::size_t cache;
    std::int64_t first_key;
  };

  /// A list for each cache.
  using row_lists = std::vector<row_list>;

  /// A failure that has lost a changed row stops everything, since the store's copy is stale.
  status check_running() const;
  status save(const row_lists& saves);
  status stop_if_failed(const status& outcome);

  void fill(batch_state& batch, const row_lists& saves, const row_lists& loads);
  void fail_holders(std::size_t cache, const row_list& rows,
                    const std::function<status(std::int64_t)>& why);

  /// Queues `job` behind all moves so far, lets go of the lock, and waits.
  status run_in_turn(std::unique_lock<std::mutex>& lock, const std::function<status()>& job);
  status flush();
  result<training_step> read_step();
  result<std::int64_t> evict_some(int table, std::span<const std::int64_t> ids,
                                  const eviction& stale);

  std::shared_ptr<row_mover> mover_;
  std::shared_ptr<row_store> store_;
  tier_options options_;
  std::vector<tier> caches_;
  std::vector<table_place> places_;  ///< Of each table.
  std::vector<route> routes_;        ///< Of each feature.

  std::mutex changing_;  ///< Taken before `mutex_`.
  shared_bytes step_;
  std::int64_t clock_ = 0;  ///< The step's count, as far as the host knows.

  mutable std::mutex mutex_;
  std::vector<std::unique_ptr<batch_state>> batches_;
  std::int64_t batch_count_ = 0;
  std::atomic<std::int64_t> rows_written_ = 0;
  status stopped_;

  rowpool::detail::worker worker_;  ///< Last, so that its jobs end before the rest goes.
};

}  // namespace rowpool::storage::detail
