#pragma once

// A *collective* call is one that every rank makes, in the same order. If it is refused on any
// rank, all return the same error, which starts with that rank's number, and no weight has changed.

#include <cstdint>
#include <filesystem>
#include <memory>
#include <utility>
#include <vector>

#include <rowpool/dist/detail/engine.hpp>
#include <rowpool/dist/local_shards.hpp>
#include <rowpool/dist/model.hpp>
#include <rowpool/dist/transport.hpp>

namespace rowpool::dist {

/// What one rank has spent on steps so far.
struct statistics {
  double routing_seconds = 0;   ///< Checking, dividing and regrouping ids.
  double exchange_seconds = 0;  ///< In the transport, which includes waiting for slower ranks.
  double lookup_seconds = 0;
  double assembly_seconds = 0;  ///< Between the caller's matrices and the exchanged blocks.
  double update_seconds = 0;
  std::int64_t samples = 0;
  std::int64_t id_bytes = 0;     ///< Ids sent to other ranks.
  std::int64_t value_bytes = 0;  ///< Results and gradients sent to other ranks.
};

/// A request whose ids are on their way to their shards. Copies share it. Destroying the last waits
/// for the ids, and releases the rows that it holds in a cache.
class batch {
 public:
  /// A placeholder, which calls refuse.
  batch() = default;

 private:
  friend struct rowpool::detail::internals;

  explicit batch(std::shared_ptr<detail::batch_state> sent) : state_(std::move(sent)) {}

  std::shared_ptr<detail::batch_state> state_;
};

/// One rank's end of a sharded model, made by `make_sharded`. Copies share it. It and its batches
/// are for one thread at a time. On CUDA, calls follow the work on the executor's stream, and have
/// finished when they return. In a child of `fork` they are refused.
template <executor Executor>
class sharded_tables {
 public:
  /// The columns of the output, as of a plan of the whole model.
  [[nodiscard]] std::int64_t width() const { return engine_->width(); }

  /// Collective. Copies this rank's request, from the host or the executor's device, and starts
  /// sending its ids. Each feature has `samples` bags, which may be 0 and differ between ranks. Bad
  /// indices are dealt with here, as `options` says, whose memory is the host's. Bad offsets fail
  /// under every policy.
  [[nodiscard]] result<batch> send(const request& input, std::int64_t samples,
                                   const lookup_options& options = {}) const {
    return engine_->send(input, samples, options);
  }

  /// Not collective. Waits for the batch's ids, and counts those of this rank's stored shards as
  /// `tiered_tables::admit` does. It comes before `prefetch`, and `lookup` reports any error.
  void admit(const batch& sent) const { engine_->admit(sent); }

  /// Optional, and not collective. Waits for the batch's ids, and starts reading the rows that this
  /// rank's cache lacks. `lookup` reports any error.
  void prefetch(const batch& sent) const { engine_->prefetch(sent); }

  /// Collective. Fills `out`, in the executor's memory, as `pooled_lookup` or `sequence_lookup` of
  /// the whole model would for this rank's request.
  status lookup(const batch& sent, tensor_view<float, 2> out) const {
    return engine_->lookup(sent, out);
  }

  /// Collective. Sends the gradient of `out` to the shards, where each row is updated once with the
  /// sum over all ranks. Adds 1 to the count of `step`, which is in host memory. Ranks must give
  /// the same optimizer, step and options. A gradient that is not finite on any rank is refused as
  /// by `update`, on all.
  template <optimizer Optimizer>
  status backward(const batch& sent, tensor_view<const float, 2> gradient,
                  const Optimizer& optimizer, training_step& step,
                  const backward_options& options = {}) const {
    return engine_->backward(sent, gradient, detail::rule_of<Executor>(optimizer, options), step);
  }

  /// Collective. Writes the shards that are not frozen, with their state, into a folder that all
  /// ranks share. After an error or a crash, the checkpoint that was there is whole.
  template <optimizer Optimizer>
  status save(const std::filesystem::path& folder, const Optimizer& /*optimizer*/,
              const training_step& step) const {
    return engine_->save(folder, Optimizer::name, Optimizer::state, step);
  }

  /// Collective. Fills the shards that are not frozen from a checkpoint of any sharding of the same
  /// tables, and returns its step. Stored rows get their ages and counts back. Batches that have
  /// been sent read the new rows.
  template <optimizer Optimizer>
  [[nodiscard]] result<training_step> load(const std::filesystem::path& folder,
                                           const Optimizer& /*optimizer*/) const {
    return engine_->load(folder, Optimizer::name, Optimizer::state);
  }

  /// Collective. Rank 0 writes all tables as one model or delta, as its own `options` say, from
  /// rows that the others send it a few megabytes at a time. It commits the ranks' stores.
  status publish(const std::filesystem::path& path, const io::publish_options& options = {}) const {
    return engine_->publish(path, options);
  }

  /// This rank's stored shards, to commit or evict; null if it has none.
  [[nodiscard]] const storage::tiered_tables* tiers() const { return engine_->tiers(); }

  /// The time and bytes that this rank has spent so far. Not collective.
  [[nodiscard]] dist::statistics statistics() const { return engine_->statistics(); }

 private:
  friend struct rowpool::detail::internals;

  explicit sharded_tables(std::shared_ptr<detail::engine> made) : engine_(std::move(made)) {}

  std::shared_ptr<detail::engine> engine_;
};

/// Collective. Makes this rank's end of a sharded model. All ranks give the same model and shards,
/// and each its own rows. The executor's stream or scheduler must outlive the tables. It gives each
/// stored shard its `origin`, and refuses a table of the store that has the rows of another shard.
template <executor Executor>
result<sharded_tables<Executor>> make_sharded(const Executor& exec,
                                              const std::shared_ptr<transport>& link,
                                              const model& whole, const std::vector<shard>& shards,
                                              const local_shards& own) {
  const auto made = detail::make_engine(exec, link, whole, shards, own);
  ROWPOOL_TRY(made.status());
  return rowpool::detail::internals::make<sharded_tables<Executor>>(*made);
}

}  // namespace rowpool::dist
