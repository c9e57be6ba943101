#pragma once

// Tables that live in a row store, behind a cache in the executor's memory. A prefetch turns a
// request's ids into slots of the cache, and the ordinary calls then run on those.

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include <rowpool/cache/directory.hpp>
#include <rowpool/storage/snapshot.hpp>
#include <rowpool/train/admission.hpp>
#include <rowpool/train/update.hpp>

namespace rowpool::storage {

/// The cache of `make_tiered`.
struct tier_options {
  /// The rows of the cache, over all tables and in whole sets of 32. Results do not depend on it.
  std::int64_t cache_rows = 1 << 16;
  cache::policy policy = cache::policy::frequency;
  /// The most indices in a request, and the most batches that are held at once. Their product is
  /// the rows of the scratch pad. On the host, only the part that is used takes memory.
  std::int64_t batch_indices = 1 << 16;
  int batches = 2;
  unseen_rows unseen = unseen_rows::seeded;
  /// If given, an id of a virtual table has no row until `admit` or `set_rows` stores one. It adds
  /// nothing, does not count in a mean, and is not trained.
  std::optional<rowpool::admission> admission{};
  /// The rows of a second cache, in host memory, between a device's and the store.
  std::int64_t host_cache_rows = 0;
  /// Whether a prefetch beyond `batches` waits, in turn, until another thread releases one.
  /// Otherwise it is refused.
  bool waits_for_turn = false;
};

/// The rows that `evict` removes: those that meet all the conditions that are given. Age and count
/// need `tracks_usage`.
struct eviction {
  std::optional<std::int64_t> older_than{};  ///< Steps since the row was trained or set.
  std::optional<std::int64_t> count_below{};
  /// First multiplies every count. Below 1, it rewrites the table, with each count rounded up or
  /// down so that it is right on average.
  float count_decay = 1;
  std::optional<float> norm_below{};
};

/// Totals since the tables were made.
struct tier_statistics {
  cache::statistics cache;        ///< A row that another batch has in the scratch pad is a hit.
  std::int64_t cache_rows = 0;    ///< The cache's rows, after rounding to whole sets.
  std::int64_t rows_written = 0;  ///< Rows written from the cache to the store.
  std::int64_t host_hits = 0;     ///< The misses that the host's cache served.
};

namespace detail {
struct batch_state;
struct tiers_access;
}  // namespace detail

/// A prefetched request. Its rows stay in the cache until it has been destroyed or assigned to, and
/// so has every request from its `wait`. On CUDA they also stay for Rowpool's calls that are queued
/// by then. A graph or a kernel of your own must have finished, or be on the stream of its tables.
class ROWPOOL_API batch {
 public:
  batch() = default;
  batch(batch&&) = default;
  batch& operator=(batch&&) = default;
  batch(const batch&) = delete;
  batch& operator=(const batch&) = delete;
  ~batch() = default;

  /// Waits for the rows. Returns the request for the lookups and groupings of its tables, which
  /// take no other. That is in the executor's memory.
  [[nodiscard]] result<request> wait() const;

 private:
  friend class tiered_tables;

  std::shared_ptr<detail::batch_state> state_;
};

/// A store's tables behind a cache, made by `make_tiered`. Copies share the tables, and any number
/// of threads may use them. Their changes since the last commit are dropped with the last copy or
/// batch, from the store too.
///
/// A child of `fork` can use tables on the CPU over a read-only store. Any others refuse its calls.
class ROWPOOL_API tiered_tables {
 public:
  /// The plan for lookups of a batch's request.
  [[nodiscard]] const plan& forward() const { return model_.forward(); }

  /// The trainer for groupings of a batch's request.
  [[nodiscard]] const trainer& model() const { return model_; }

  /// Copies a request, from the host or the executor's device, after the work on the tables' stream
  /// that may be writing it. It then starts reading the rows that the cache lacks. Bad indices are
  /// dealt with as `options` says, whose memory is the host's. Bad offsets fail under every
  /// policy. With a fixed length, all whole bags count, or the first of a broadcast feature.
  ///
  /// Arrays in host memory are copied before it returns. Indices on the device are read in the
  /// stream's order, with no wait. Their faults then come from the batch's `wait`, whose first call
  /// writes to the memory of `options`.
  [[nodiscard]] result<batch> prefetch(const request& input,
                                       const lookup_options& options = {}) const;
  [[nodiscard]] result<batch> prefetch(const request& input, const vbe_part& part,
                                       const lookup_options& options = {}) const;

  /// Counts the ids of a request that virtual tables lack, and stores the unseen row of each that
  /// has been seen often enough. Returns how many. It needs `tier_options::admission`, and comes
  /// before the request's `prefetch`. The request is in the memory of the host or of the executor's
  /// device.
  [[nodiscard]] result<std::int64_t> admit(const any_executor& exec, const request& input) const;
  [[nodiscard]] result<std::int64_t> admit(const any_executor& exec, const request& input,
                                           const vbe_part& part) const;

  /// Updates each row of a grouping of `held` once, as `rowpool::update` does, with the tables' own
  /// step. Tables that are not FP32, FP16 or BF16 are frozen. On CUDA it runs on any stream that is
  /// not being captured, waits for that stream, and returns any fault as its status too.
  template <executor Executor, optimizer Optimizer>
  status update(const Executor& exec, const batch& held, const grouping& grouping,
                const Optimizer& optimizer, const backward_options& options = {}) const {
    return apply(exec, held, grouping, rowpool::detail::train::erase<Executor>(optimizer), options);
  }

  /// The step of the next update. It starts as that of the store's last commit.
  [[nodiscard]] result<training_step> step() const;

  /// Replaces the step, for example to change the learning rate. The next commit keeps it.
  status set_step(const training_step& step) const;

  /// Replaces rows by `weights`, in host memory and any format. Their optimizer state stays, unless
  /// `state` is given. Batches that are already held go on with the old rows, and whatever they
  /// train into those is dropped. A refused call changes nothing.
  status set_rows(int table, std::span<const std::int64_t> ids, const table_view& weights,
                  tensor_view<const float, 2> state = {}) const;

  /// Makes stale ids unseen, except those of held batches, and returns how many. It reads the whole
  /// table.
  [[nodiscard]] result<std::int64_t> evict(int table, const eviction& stale) const;

  /// Waits for updates and reads in progress, writes every changed row, and commits the store with
  /// the step. Held batches stay valid.
  status commit() const;

  /// Commits, unless the store is read-only, and returns a read-only view of that commit.
  [[nodiscard]] result<storage::snapshot> snapshot() const;

  /// The hits, misses and writes of the cache so far.
  [[nodiscard]] tier_statistics statistics() const;

 private:
  friend struct rowpool::detail::internals;
  friend struct detail::tiers_access;

  tiered_tables(std::shared_ptr<detail::engine> tiers, trainer slots);

  status apply(const any_executor& exec, const batch& held, const grouping& grouping,
               const rowpool::detail::train::erased_optimizer& optimizer,
               const backward_options& options) const;
  [[nodiscard]] result<batch> start(const request& input, const vbe_part* part,
                                    const lookup_options& options) const;

  std::shared_ptr<detail::engine> engine_;
  trainer model_;
};

/// Puts a cache in the executor's memory in front of `store`, whose tables `features` name. It
/// starts one thread, for the store's reads and writes. A CUDA executor's stream must outlive it.
ROWPOOL_API result<tiered_tables> make_tiered(const any_executor& exec,
                                              const std::shared_ptr<row_store>& store,
                                              const std::vector<feature>& features,
                                              const tier_options& options = {});

}  // namespace rowpool::storage
