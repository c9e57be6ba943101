#pragma once

// Tables in pinned host memory, behind a cache on the device. Kernels fetch the misses, so a whole
// step can be captured in a graph.

#include <cstdint>
#include <memory>
#include <vector>

#include <rowpool/cache/directory.hpp>
#include <rowpool/lookup/request.hpp>
#include <rowpool/lookup/vbe_layout.hpp>
#include <rowpool/train/trainer.hpp>

namespace rowpool::storage {

/// The cache of `make_cached`.
struct cache_options {
  /// Over all tables, and in whole sets of 32. Results do not depend on it.
  std::int64_t cache_rows = 1 << 16;
  cache::policy policy = cache::policy::frequency;
  std::int64_t batch_indices = 1 << 16;  ///< The most in a request.
};

namespace detail {
class cached_state;
}

/// Made by `make_cached`. Copies share the cache. It holds one request at a time, so its calls and
/// those on its plan must follow each other in the order of their streams.
///
/// The last copy flushes as it goes, and waits for the stream that the tables were made with. Wait
/// for any other stream before that.
class ROWPOOL_API cached_tables {
 public:
  /// The plan for lookups of the request that was last fetched. Any other id may be a fault.
  [[nodiscard]] const plan& forward() const { return model_.forward(); }

  /// The trainer for groupings of that request, which the ordinary `update` takes.
  [[nodiscard]] const trainer& model() const { return model_; }

  /// Queues the fetching of a request's rows. It neither allocates nor waits, and leaves bad
  /// indices for the lookup to report. The request is in memory that the executor can reach.
  status fetch(const any_executor& exec, const request& input) const;
  status fetch(const any_executor& exec, const request& input, const vbe_part& part) const;

  /// Queues the writing of all trained rows to their tables, which until then have older ones.
  status flush(const any_executor& exec) const;

  /// Waits for the executor's stream, and returns the totals so far.
  [[nodiscard]] result<cache::statistics> statistics(const any_executor& exec) const;

 private:
  friend struct rowpool::detail::internals;

  cached_tables(std::shared_ptr<detail::cached_state> caches, trainer slots)
      : state_(std::move(caches)), model_(std::move(slots)) {}

  std::shared_ptr<detail::cached_state> state_;
  trainer model_;
};

/// Puts a cache in the executor's memory in front of tables that it can reach. Their memory, and a
/// CUDA executor's stream, must outlive it. Beside its rows, it takes 4 bytes of the executor's
/// memory for each row of the tables. It refuses tables that are remapped, hashed or tracked.
ROWPOOL_API result<cached_tables> make_cached(const any_executor& exec,
                                              const std::vector<trained_table>& tables,
                                              const std::vector<feature>& features,
                                              const cache_options& options = {});

}  // namespace rowpool::storage
