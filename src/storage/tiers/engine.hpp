#pragma once

// What tiered tables share: caches, batches, and the queue of work for the store.
//
// Callers decide under `mutex_` which rows move, and queue the moves before they let go of it. The
// worker then makes them in that order. On a device, a second thread, the clerk, does that deciding
// for prefetches, so that their callers wait for no stream.

#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include <rowpool/storage/detail/checks.hpp>
#include <rowpool/storage/detail/staged_request.hpp>
#include <rowpool/storage/tiered.hpp>
#include <rowpool/train/detail/admission_filter.hpp>

#include "src/storage/tiers/held_batches.hpp"
#include "src/storage/tiers/slot_rows.hpp"
#include "src/storage/tiers/slot_table.hpp"
#include "src/support/catching.hpp"
#include "src/support/worker.hpp"

namespace rowpool::storage::detail {

struct batch_state {
  std::shared_ptr<engine> owner;  ///< Null while it is not in use.
  std::size_t place = 0;          ///< Among the engine's batches.
  const void* process = nullptr;  ///< Differs in a child of `fork` from its parent's.
  std::int64_t number = 0;
  std::int64_t cache_generation = 0;  ///< When it was prefetched.
  staged_request input;
  std::vector<pinned_slots> pinned;  ///< For each cache.
  bool has_pinned = false;
  bool shows_absent =
      false;  ///< Whether it may still have slots of rows that have not been admitted.
  std::vector<std::int64_t> missed;          ///< The indices of each feature.
  std::optional<lookup_options> unreported;  ///< What its first `wait` is to write to.
  std::int64_t clerk_task = 0;               ///< That it must wait for, and then for the worker's.
  std::int64_t last_task = 0;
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
  static result<tiered_tables> make(const any_executor& exec, std::shared_ptr<row_store> store,
                                    std::vector<feature> features, const tier_options& options);

  engine(const engine&) = delete;
  engine& operator=(const engine&) = delete;
  ~engine() = default;

  [[nodiscard]] const row_store& store() const { return lease_.store(); }
  [[nodiscard]] const std::shared_ptr<held_batches>& held() const { return held_; }
  [[nodiscard]] const tier_options& options() const { return options_; }
  [[nodiscard]] tier_statistics statistics() const;

  // Batches, in engine.cpp. Whatever `reserve` gives must be released.
  result<batch_state*> reserve();
  status prefetch(batch_state& batch, const lookup_job& job);
  status wait(batch_state& batch);
  void release(batch_state& batch) noexcept;

  // Changes, in changes.cpp, admission.cpp and eviction.cpp. They take turns.
  status update(batch_state& batch, const std::function<status(training_step*)>& run);
  result<training_step> step();
  status set_step(const training_step& step);
  status overwrite(int table, std::span<const std::int64_t> ids,
                   std::span<const record_part> parts);
  /// Replaces whole records. A bounded table does not store those that are as they would be unseen.
  status restore(int table, std::span<const std::int64_t> ids, std::span<const std::byte> records);
  result<std::int64_t> admit(const device& on, const plan_state& plan, const request& input,
                             const vbe_part* part);
  result<std::int64_t> evict(int table, const eviction& stale);
  [[nodiscard]] std::int64_t decays(int table) const { return lease_.decays(table); }
  status set_decays(int table, std::int64_t count);
  result<std::int64_t> count_rows(int table);
  /// Refuses a store that others are changing. Returns how often their changes have emptied the
  /// cache.
  result<std::int64_t> refresh();

  /// Calls `finish` with the step, once the store has every changed row.
  status drain(const std::function<status(store_lease&, const training_step&)>& finish);

 private:
  struct tier {
    slot_table slots;
    slot_rows rows;
  };

  struct table_place {
    std::size_t cache;
    std::int64_t first_key;
    std::uint16_t space;

    [[nodiscard]] std::vector<std::int64_t> keys_of(std::span<const std::int64_t> ids) const {
      std::vector<std::int64_t> keys(ids.size());
      std::ranges::transform(ids, keys.begin(), [this](std::int64_t id) { return first_key + id; });
      return keys;
    }
  };

  /// A list for each cache.
  using row_lists = std::vector<row_list>;

  /// What a child of `fork` cannot inherit.
  struct own_threads {
    std::once_flag started;
    std::mutex changing;  ///< Taken before `mutex_`.
    /// Prefetches that wait for a free batch take these numbers, and go in their order.
    std::int64_t next_ticket = 0;
    std::int64_t served_ticket = 0;
    std::condition_variable_any batch_freed;
    rowpool::detail::worker worker;
    std::optional<rowpool::detail::worker> clerk;  ///< After the worker, to which it gives tasks.
  };
  using turn = std::unique_lock<std::mutex>;
  using cache_lock = std::unique_lock<fork_safe_mutex>;

  engine(std::shared_ptr<mover> moves, std::shared_ptr<row_store> store,
         const tier_options& options);
  /// Makes the caches, and returns a trainer over their slots.
  result<trainer> start(const any_executor& exec, std::vector<feature> features);

  /// Every call starts here. In a child of `fork`, it resumes the parent's loads, or refuses.
  status enter();
  rowpool::detail::worker& worker() { return threads_.get().worker; }
  /// Waits until a prefetch has pinned its rows, or else until all so far have.
  void await_clerk(std::optional<std::int64_t> task = {});
  /// Drops the cached rows that anyone else may have changed. Needs `mutex_`.
  status catch_up();
  /// The same for what has changed between two commits. False if that is not known.
  result<bool> forget_changes(const row_reader& before, const row_reader& after);
  /// Takes rows out of the cache, and lists the dirty ones. Needs `mutex_`.
  status forget(const table_place& place, std::span<const std::int64_t> keys, row_list& saves);
  /// Waits for the other changes, and takes over any step that someone else has committed.
  result<turn> take_turn();
  /// Comes before a turn's first change to any row.
  status begin_change();
  /// Takes some rows out of the cache, saves those that have changed, and then runs `task` in turn.
  status rewrite(int table, std::span<const std::int64_t> ids, const std::function<status()>& task);
  /// The same, for one who has the turn.
  status rewrite_in_turn(int table, std::span<const std::int64_t> ids,
                         const std::function<status()>& task);
  status write_step(const training_step& step);

  /// A failure that has lost a changed row stops everything, since the store's copy is stale.
  status check_running() const;
  status save(const row_lists& saves);
  status stop_if_failed(const status& outcome);

  /// Pins a batch's rows, and queues their moves. Needs `mutex_`.
  void place(batch_state& batch);
  /// `commit` is null to read the store itself.
  void load(const row_lists& loads, const row_reader* commit);
  [[nodiscard]] bool filters(const table_spec& table) const {
    return options_.admission && !table.rows;
  }
  /// Each occurrence of an id that the store lacks.
  result<std::vector<std::int64_t>> unknown_among(int table, std::span<const std::int64_t> ids);
  result<std::int64_t> admit_ids(int table, std::span<const std::int64_t> ids);
  status fail_holders(std::size_t cache, const row_list& rows,
                      const std::function<status(const row_key&)>& why);

  /// Queues `task` behind all moves so far, lets go of the lock, and waits.
  status run_in_turn(cache_lock& lock, const std::function<status()>& task);
  status flush();
  result<training_step> read_step();
  result<std::int64_t> evict_some(int table, std::span<const std::int64_t> ids,
                                  const eviction& stale);

  std::shared_ptr<mover> mover_;
  store_lease lease_;
  std::shared_ptr<held_batches> held_;
  fork_detector made_;
  bool survives_fork_;
  tier_options options_;
  std::vector<tier> caches_;
  std::vector<table_place> places_;  ///< Of each table.
  std::vector<feature> features_;    ///< As they were given.
  std::vector<route> routes_;        ///< Of each feature.

  // These belong to whoever has the turn.
  training_step committed_step_;  ///< The store's, when it was last looked at.
  shared_bytes step_;
  std::vector<admission_filter> filters_;  ///< For each table, if there is admission.
  std::int64_t clock_ = 0;                 ///< The step's count, as far as the host knows.

  mutable fork_safe_mutex mutex_;
  std::vector<std::unique_ptr<batch_state>> batches_;
  std::int64_t batch_count_ = 0;
  std::int64_t cache_generation_ = 0;  ///< Counts the times that `catch_up` dropped rows.
  /// The commit of a read-only store that the cache is of, so that no batch mixes two.
  std::shared_ptr<const row_reader> commit_;
  std::atomic<std::int64_t> rows_written_ = 0;
  std::atomic<std::int64_t> host_hits_ = 0;
  status stopped_;

  per_process<own_threads> threads_;  ///< Last, so that its tasks end before the rest goes.
};

}  // namespace rowpool::storage::detail
