// A step. Each call does all that can fail on one rank, agrees with the others, and only then moves
// or changes anything.

#include <atomic>
#include <chrono>

#include <rowpool/dist/sharded.hpp>

#include "src/catching.hpp"
#include "src/dist/checkpoint.hpp"
#include "src/dist/wire.hpp"

namespace rowpool::dist::detail {

struct batch_state {
  batch_state(const engine& tables, const topology& all, const holdings& own, row_mover& mover)
      : owner(&tables), asked(all, mover), served(all, own, mover) {}

  const engine* owner;
  std::int64_t number = 0;
  outbound asked;
  inbound served;
  std::unique_ptr<transfer> ids;
  bool is_arranged = false;
  std::optional<storage::batch> held;
};

namespace {

/// Adds the time that it lives to a total.
class stopwatch {
 public:
  explicit stopwatch(double& seconds) : seconds_(seconds) {}
  stopwatch(const stopwatch&) = delete;
  stopwatch& operator=(const stopwatch&) = delete;
  ~stopwatch() { seconds_ += std::chrono::duration<double>(clock::now() - start_).count(); }

 private:
  using clock = std::chrono::steady_clock;

  double& seconds_;
  clock::time_point start_ = clock::now();
};

template <class... Numbers>
void describe(std::string& text, Numbers... numbers) {
  ((text += concat(static_cast<std::int64_t>(numbers), " ")), ...);
}

status agree_on_model(peers& others, const status& own, const model& whole,
                      const std::vector<shard>& shards) {
  std::array<std::string, 4> text;
  for (const table_spec& each : whole.tables) {
    describe(text[0], each.rows, each.width, each.layout.format, each.name.size());
    text[0] += each.name;
  }
  for (const feature& each : whole.features) {
    describe(text[1], each.table, each.pooling, each.weighting, each.padding_index.has_value(),
             each.padding_index.value_or(0), each.column.value_or(-1));
  }
  for (const shard& each : shards) {
    describe(text[2], each.table, each.rank, each.first_row, each.rows, each.first_column,
             each.columns);
  }
  describe(text[3], whole.sequence, whole.wire);
  static std::atomic<std::int64_t> made = 0;
  const std::vector<words> number(to_size(others.ranks()), words{++made});
  ROWPOOL_TRY(others.agree(collective::make_sharded, own,
                           {{"the model's tables", text[0]},
                            {"the model's features", text[1]},
                            {"the shards", text[2]},
                            {"the model's wire format, or whether it is a sequence", text[3]}},
                           number));
  others.identify(others.heard(0)[0]);
  return {};
}

class stepper final : public engine, public std::enable_shared_from_this<stepper> {
 public:
  stepper(std::unique_ptr<machine> device, std::shared_ptr<transport> link)
      : device_(std::move(device)), peers_(std::move(link)) {}

  status start(const model& whole, const std::vector<shard>& shards, const local_shards& own) {
    return agree_on_model(peers_, catching([&] { return prepare(whole, shards, own); }), whole,
                          shards);
  }

  [[nodiscard]] std::int64_t width() const override {
    return all_.whole.sequence ? all_.outline.sequence_width() : all_.outline.width();
  }
  [[nodiscard]] const storage::tiered_tables* tiers() const override {
    return own_.tiers ? &*own_.tiers : nullptr;
  }
  [[nodiscard]] dist::statistics statistics() const override { return spent_; }

  result<batch> send(const request& input, std::int64_t samples,
                     const lookup_options& options) override {
    std::shared_ptr<batch_state> made;
    std::vector<words> shapes;
    const status routed = timed(spent_.routing_seconds, [&]() -> status {
      made = take_batch();
      ROWPOOL_TRY(made->asked.route(input, samples, options));
      for (int rank = 0; rank < peers_.ranks(); ++rank) {
        shapes.push_back(made->asked.message_to(rank).shape());
      }
      return {};
    });
    ROWPOOL_TRY(timed(spent_.exchange_seconds, [&] {
      const status agreed = peers_.agree(collective::send, routed, {}, shapes);
      return agreed ? start_sending(*made) : agreed;
    }));
    made->number = ++batches_;
    spent_.samples += samples;
    return batch(std::move(made));
  }

  void prefetch(const batch& sent) override {
    // The lookup tries again whatever fails here.
    static_cast<void>(receive(sent));
  }

  status lookup(const batch& sent, tensor_view<float, 2> out) override {
    result<strips_job> assembly = prepare_step(sent, out, false);
    const status served = assembly
                              ? timed(spent_.lookup_seconds, [&] { return serve(*sent.state()); })
                              : assembly.status();
    ROWPOOL_TRY(timed(spent_.exchange_seconds, [&] {
      const status agreed = peers_.agree(collective::lookup, served, {term_for(sent)});
      return agreed ? count(wire_->return_results()) : agreed;
    }));
    return timed(spent_.assembly_seconds, [&] {
      const status widened = wire_->widen();
      return finish(widened ? device_->run(*assembly) : widened);
    });
  }

  status backward(const batch& sent, tensor_view<const float, 2> gradient, const update_rule& rule,
                  training_step& step) override {
    std::array<grouping, 2> rows;
    const status prepared = catching([&] {
      ROWPOOL_TRY(own_.check_update(all_, rule, step));
      ROWPOOL_TRY(pack_gradient(sent, gradient, rule.options.max_gradient));
      return timed(spent_.update_seconds, [&] { return group(*sent.state(), step, rows); });
    });
    std::string settings(rule.name);
    settings.append(reinterpret_cast<const char*>(rule.settings.data()), rule.settings.size());
    describe(settings, to_bits(rule.options.max_gradient), rule.options.stochastic_rounding);
    const status moved = timed(spent_.exchange_seconds, [&] {
      return peers_.agree(collective::backward, prepared,
                          {term_for(sent),
                           {"the optimizer or its options", settings},
                           {"the step", concat(step.count, " ", to_bits(step.learning_rate))}});
    });
    ROWPOOL_TRY(moved);
    status updated = timed(spent_.exchange_seconds, [&] { return count(wire_->send_gradients()); });
    if (updated) {
      updated = timed(spent_.update_seconds, [&] { return apply(*sent.state(), rows, rule); });
    }
    // Only a device or a store can have failed since.
    ROWPOOL_TRY(timed(spent_.exchange_seconds,
                      [&] { return peers_.agree(collective::backward, updated); }));
    ++step.count;
    return {};
  }

  status save(const std::filesystem::path& folder, std::string_view optimizer, state_layout state,
              const training_step& step) override {
    return save_shards({all_, own_, peers_, *mover_, folder, optimizer, state}, step);
  }

  result<training_step> load(const std::filesystem::path& folder, std::string_view optimizer,
                             state_layout state) override {
    return load_shards({all_, own_, peers_, *mover_, folder, optimizer, state});
  }

 private:
  /// What the kernels need in the executor's memory.
  struct controls {
    std::array<fault_record, 2> faults;
    training_step step;
  };

  template <class Body>
  static status timed(double& seconds, const Body& body) {
    const stopwatch watch(seconds);
    return catching(body);
  }

  static term term_for(const batch& sent) {
    return {"which batch this is", concat(sent.state() != nullptr ? sent.state()->number : 0)};
  }

  status prepare(const model& whole, const std::vector<shard>& shards, const local_shards& own) {
    result<topology> all = topology::make(whole, shards, peers_.ranks());
    ROWPOOL_TRY(all.status());
    all_ = std::move(*all);
    const auto mover = device_->make_mover();
    ROWPOOL_TRY(mover.status());
    mover_ = *mover;
    result<holdings> held = holdings::make(all_, peers_.rank(), own, *device_);
    ROWPOOL_TRY(held.status());
    own_ = std::move(*held);
    wire_ = std::make_unique<wire>(whole.wire, peers_, *device_, *mover_);
    return controls_.reserve(sizeof(controls), buffer::on::device, *mover_);
  }

  [[nodiscard]] controls* on_device() const {
    return reinterpret_cast<controls*>(controls_.device());
  }

  /// A batch's buffers serve the next one, so that a step seldom allocates.
  std::shared_ptr<batch_state> take_batch() {
    if (spare_.empty()) {
      // Room for every batch, so that handing one back cannot fail.
      spare_.reserve(spare_.capacity() + 1);
      spare_.push_back(std::make_unique<batch_state>(*this, all_, own_, *mover_));
    }
    batch_state* taken = spare_.back().release();
    spare_.pop_back();
    return {taken, [self = shared_from_this()](batch_state* done) {
              done->ids.reset();
              done->held.reset();
              done->is_arranged = false;
              self->spare_.emplace_back(done);
            }};
  }

  status start_sending(batch_state& sent) {
    const status has_room =
        catching([&] { return sent.served.expect(peers_, sent.asked.message_to(peers_.rank())); });
    ROWPOOL_TRY(peers_.agree(collective::send, has_room));
    auto started = peers_.start(
        [&](int rank) {
          spent_.id_bytes += sent.asked.message_to(rank).size();
          return sent.asked.message_to(rank).bytes();
        },
        [&](int rank) { return sent.served.message_from(rank).bytes(); });
    ROWPOOL_TRY(started.status());
    sent.ids = std::move(*started);
    return {};
  }

  status receive(const batch& sent) {
    batch_state* state = sent.state();
    if (state == nullptr || state->owner != this) {
      return invalid("the batch is not one of these tables'; expected one from their send()");
    }
    if (!state->is_arranged) {
      ROWPOOL_TRY(timed(spent_.exchange_seconds, [&] { return state->ids->wait(); }));
      ROWPOOL_TRY(timed(spent_.routing_seconds, [&] { return state->served.arrange(); }));
      state->is_arranged = true;
    }
    if (own_.pieces[in_tiers].empty() || state->held) {
      return {};
    }
    return timed(spent_.lookup_seconds, [&]() -> status {
      auto held = own_.tiers->prefetch(state->served.request_for(in_tiers),
                                       state->served.part_for(in_tiers));
      ROWPOOL_TRY(about(held.status(), "among its stored shards"));
      state->held = std::move(*held);
      return {};
    });
  }

  result<strips_job> prepare_step(const batch& sent, const tensor_view<float, 2>& matrix,
                                  bool backward) {
    ROWPOOL_TRY(receive(sent));
    const stopwatch watch(spent_.assembly_seconds);
    return catching([&]() -> result<strips_job> {
      batch_state& state = *sent.state();
      const status fits = state.asked.check(matrix);
      ROWPOOL_TRY(backward ? about(fits, "with the gradient as out") : fits);
      // A job of nothing shows whether the device can reach the matrix.
      ROWPOOL_TRY(device_->run({.matrix = matrix, .backward = backward}));
      ROWPOOL_TRY(wire_->reserve(state.served, state.asked));
      const controls cleared{};
      ROWPOOL_TRY(mover_->copy(on_device(), &cleared, sizeof cleared));
      return state.asked.job_for(matrix, wire_->asked());
    });
  }

  result<served_call> call_for(const batch_state& state, home where, bool backward) {
    const trainer& tables = own_.tables(where);
    const bags& ids = state.served.request_for(where);
    const auto bytes = device_->scratch_bytes(
        tables, {ids.indices.size(), ids.offsets.size(), peers_.ranks()}, backward);
    ROWPOOL_TRY(bytes.status());
    ROWPOOL_TRY(scratch_[where].reserve(*bytes, buffer::on::device, *mover_));
    const result<request> input = where == in_memory ? request(ids) : state.held->wait();
    ROWPOOL_TRY(input.status());
    return served_call{tables,
                       *input,
                       state.served.part_for(where),
                       wire_->served(),
                       {.first_fault = &on_device()->faults[where],
                        .workspace = {scratch_[where].device(), to_size(*bytes)}}};
  }

  /// Waits for the executor, even after an error in queuing, since the buffers may then be reused.
  /// Returns that error, or what its kernels found.
  status finish(const status& queued) {
    controls found;
    const status fetched = mover_->fetch(&found, on_device(), sizeof found);
    ROWPOOL_TRY(queued);
    ROWPOOL_TRY(fetched);
    ROWPOOL_TRY(found.faults[in_memory].to_status());
    return found.faults[in_tiers].to_status();
  }

  status count(const result<std::int64_t>& sent_bytes) {
    spent_.value_bytes += sent_bytes ? *sent_bytes : 0;
    return sent_bytes.status();
  }

  status serve(const batch_state& state) {
    status queued;
    for (const home where : homes) {
      if (queued && !own_.pieces[where].empty()) {
        const result<served_call> made = call_for(state, where, false);
        queued = made ? device_->lookup(*made) : made.status();
      }
    }
    ROWPOOL_TRY(finish(queued));
    return wire_->stage_results();
  }

  status pack_gradient(const batch& sent, const tensor_view<const float, 2>& gradient,
                       float limit) {
    result<strips_job> job = prepare_step(sent, as_output(gradient), true);
    ROWPOOL_TRY(job.status());
    job->backward = true;
    job->limit = limit;
    return timed(spent_.assembly_seconds, [&] {
      const status queued = device_->run(*job);
      ROWPOOL_TRY(finish(queued ? wire_->narrow() : queued));
      return wire_->stage_gradients();
    });
  }

  [[nodiscard]] bool updates(home where) const {
    return own_.trains(where) && !own_.pieces[where].empty();
  }

  status group(const batch_state& state, const training_step& step, std::array<grouping, 2>& rows) {
    const auto queue = [&](home where) -> status {
      const result<served_call> made = call_for(state, where, true);
      ROWPOOL_TRY(made.status());
      const result<grouping> grouped = device_->group(*made);
      ROWPOOL_TRY(grouped.status());
      rows[where] = *grouped;
      return where == in_tiers ? own_.tiers->set_step(step)
                               : mover_->copy(&on_device()->step, &step, sizeof step);
    };
    status queued;
    for (const home where : homes) {
      queued = queued && updates(where) ? queue(where) : queued;
    }
    return finish(queued);
  }

  status apply(const batch_state& state, const std::array<grouping, 2>& rows,
               const update_rule& rule) {
    status queued =
        updates(in_tiers) ? rule.in_tiers(*own_.tiers, *state.held, rows[in_tiers]) : status{};
    if (queued && updates(in_memory)) {
      queued = rule.in_memory(rows[in_memory], &on_device()->step);
    }
    return finish(queued);
  }

  std::unique_ptr<machine> device_;
  peers peers_;
  topology all_;
  std::shared_ptr<row_mover> mover_;
  holdings own_;
  std::unique_ptr<wire> wire_;
  buffer controls_;
  std::array<buffer, 2> scratch_;
  std::vector<std::unique_ptr<batch_state>> spare_;
  std::int64_t batches_ = 0;
  dist::statistics spent_;
};

}  // namespace

result<std::shared_ptr<engine>> make_engine(std::unique_ptr<machine> device,
                                            std::shared_ptr<transport> link, const model& whole,
                                            const std::vector<shard>& shards,
                                            const local_shards& own) {
  if (!link) {
    return invalid("the transport is null");
  }
  auto made = std::make_shared<stepper>(std::move(device), std::move(link));
  ROWPOOL_TRY(made->start(whole, shards, own));
  return std::shared_ptr<engine>(std::move(made));
}

}  // namespace rowpool::dist::detail
