#pragma once

// One rank's sharded tables. Each call does all that can fail on this rank, agrees with the others,
// and only then moves or changes anything.

#include <chrono>

#include <rowpool/core/detail/fork.hpp>
#include <rowpool/dist/sharded.hpp>

#include "src/dist/wire.hpp"
#include "src/support/catching.hpp"

namespace rowpool::dist::detail {

struct batch_state {
  batch_state(const engine& tables, const topology& all, const local_tables& own, mover& moves)
      : owner(&tables), outgoing(all, moves), incoming(all, own, moves) {}

  const engine* owner;
  std::int64_t number = 0;
  outgoing_request outgoing;
  incoming_request incoming;
  std::unique_ptr<transfer> ids;
  bool is_arranged = false;
  status admission;  ///< How `admit` went.
  std::optional<storage::batch> held;
  std::int64_t rows_version = 0;  ///< Grows when a load or the store replaces the rows in `held`.
};

/// Null for a placeholder.
inline batch_state* state_of(const batch& sent) { return internals::state_of(sent).get(); }

/// Runs a body that returns a status, and adds the time that it takes to a total.
template <class Body>
status timed(double& seconds, const Body& body) {
  using clock = std::chrono::steady_clock;
  const clock::time_point start = clock::now();
  status outcome = catching(body);
  seconds += std::chrono::duration<double>(clock::now() - start).count();
  return outcome;
}

class rank_engine final : public engine, public std::enable_shared_from_this<rank_engine> {
 public:
  explicit rank_engine(std::shared_ptr<transport> link) : peers_(std::move(link)) {}

  [[nodiscard]] std::int64_t width() const override {
    return all_.whole.sequence ? all_.outline.sequence_width() : all_.outline.width();
  }
  [[nodiscard]] const storage::tiered_tables* tiers() const override {
    return own_.tiers ? &*own_.tiers : nullptr;
  }
  [[nodiscard]] dist::statistics statistics() const override { return statistics_; }

  // The life of the tables and of their batches, in rank_engine.cpp.
  status start(const device& on, const model& whole, const std::vector<shard>& shards,
               const local_shards& own);
  /// Refuses tables that a child of `fork` has inherited, or whose transport is stuck. Such tables
  /// cannot be freed either.
  [[nodiscard]] status check_usable() const;
  result<batch> send(const request& input, std::int64_t samples,
                     const lookup_options& options) override;
  void admit(const batch& sent) override;
  void prefetch(const batch& sent) override;
  status publish(const std::filesystem::path& path, const io::publish_options& options) override;
  status save(const std::filesystem::path& folder, std::string_view optimizer, state_layout state,
              const training_step& step) override;
  result<training_step> load(const std::filesystem::path& folder, std::string_view optimizer,
                             state_layout state) override;

  // A step, in step.cpp.
  status lookup(const batch& sent, tensor_view<float, 2> out) override;
  status backward(const batch& sent, tensor_view<const float, 2> gradient, const update_rule& rule,
                  training_step& step) override;

 private:
  /// What the kernels need in the executor's memory.
  struct controls {
    std::array<fault_record, 2> faults;
    fault_record overflows[wire::conversions];
    training_step step;
  };

  using groupings = std::array<grouping, 2>;

  status prepare(const device& on, const model& whole, const std::vector<shard>& shards,
                 const local_shards& own);
  std::shared_ptr<batch_state> take_batch();
  status start_sending(batch_state& sent);
  status arrange(const batch& sent);
  status receive(const batch& sent);
  status pin_rows(batch_state& state);

  [[nodiscard]] controls* on_device() const {
    return reinterpret_cast<controls*>(controls_.device());
  }
  [[nodiscard]] bool updates(placement where) const {
    return own_.trains(where) && !own_.pieces[where].empty();
  }

  status prepare_step(const batch& sent, copy_output_blocks& pass);
  status queue_incoming(const batch_state& state, placement where, grouping* rows);
  status finish(const status& queued, payload what);
  status pack(const status& queued, payload what);
  status move(payload what);
  status look_up_incoming(const batch_state& state);
  status group(const batch_state& state, const training_step& step, groupings& rows);
  status unpack_gradient(const groupings& rows, const update_rule& rule);
  status apply(const batch_state& state, const groupings& rows, const update_rule& rule,
               const training_step& step);

  fork_detector made_;
  std::shared_ptr<device> device_;
  peers peers_;
  topology all_;
  std::shared_ptr<mover> mover_;
  local_tables own_;
  std::unique_ptr<wire> wire_;
  buffer controls_;
  std::array<buffer, 2> scratch_;
  std::vector<std::unique_ptr<batch_state>> spare_;
  std::int64_t batches_ = 0;
  std::int64_t loads_ = 0;
  dist::statistics statistics_;
};

}  // namespace rowpool::dist::detail
