// The life of sharded tables, and of their batches.

#include "src/dist/rank_engine.hpp"

#include <atomic>

#include <rowpool/storage/detail/tiers_access.hpp>

#include "src/dist/checkpoint.hpp"
#include "src/dist/shard_reader.hpp"

namespace rowpool::dist::detail {
namespace {

status agree_on_model(peers& others, const status& own, const model& whole,
                      const std::vector<shard>& shards) {
  std::array<std::string, 4> text;
  for (const table_spec& each : whole.tables) {
    describe(text[0], each.rows, each.width, each.layout.format, each.hashed, each.name.size());
    text[0] += each.name;
  }
  for (const feature& each : whole.features) {
    describe(text[1], each.table, each.pooling, each.weighting, each.padding_index.has_value(),
             each.padding_index.value_or(0), each.column.value_or(-1), each.transform);
  }
  for (const shard& each : shards) {
    describe(text[2], each.table, each.rank, each.first_row, each.rows, each.first_column,
             each.columns);
  }
  describe(text[3], whole.sequence, whole.wire);
  static std::atomic<std::int64_t> made = 0;
  const std::vector<peer_values> number(to_size(others.ranks()), peer_values{++made});
  ROWPOOL_TRY(others.agree(collective::make_sharded, own,
                           {{"the model's tables", text[0]},
                            {"the model's features", text[1]},
                            {"the shards", text[2]},
                            {"the model's wire format, or whether it is a sequence", text[3]}},
                           number));
  others.identify(others.values_from(0)[0]);
  return {};
}

}  // namespace

status rank_engine::start(const device& on, const model& whole, const std::vector<shard>& shards,
                          const local_shards& own) {
  ROWPOOL_TRY(check_usable());
  ROWPOOL_TRY(agree_on_model(peers_, catching([&] { return prepare(on, whole, shards, own); }),
                             whole, shards));
  own_.bind_origins(all_);
  return {};
}

status rank_engine::prepare(const device& on, const model& whole, const std::vector<shard>& shards,
                            const local_shards& own) {
  result<topology> all = topology::make(whole, shards, peers_.ranks());
  ROWPOOL_TRY(all.status());
  all_ = std::move(*all);
  const auto moves = mover::make(on);
  ROWPOOL_TRY(moves.status());
  mover_ = *moves;
  const auto bound = on.bind();
  ROWPOOL_TRY(bound.status());
  device_ = *bound;
  result<local_tables> held = local_tables::make(all_, peers_.rank(), own, on);
  ROWPOOL_TRY(held.status());
  own_ = std::move(*held);
  wire_ = std::make_unique<wire>(all_, peers_, *device_, *mover_);
  return controls_.reserve(sizeof(controls), buffer::on::device, *mover_);
}

status rank_engine::check_usable() const {
  if (made_.in_child()) {
    return fail(errc::unsupported,
                "the sharded tables were made before a fork, and belong to the parent");
  }
  return peers_.are_stuck()
             ? fail(errc::device_error,
                    "an exchange has failed and is still on the device; abort the communicator")
             : status{};
}

result<batch> rank_engine::send(const request& input, std::int64_t samples,
                                const lookup_options& options) {
  ROWPOOL_TRY(check_usable());
  std::shared_ptr<batch_state> made;
  std::vector<peer_values> shapes;
  const status routed = timed(statistics_.routing_seconds, [&]() -> status {
    made = take_batch();
    ROWPOOL_TRY(made->outgoing.route(input, samples, options));
    for (int rank = 0; rank < peers_.ranks(); ++rank) {
      shapes.push_back(made->outgoing.message_to(rank).shape());
    }
    return {};
  });
  ROWPOOL_TRY(timed(statistics_.exchange_seconds, [&] {
    const status agreed = peers_.agree(collective::send, routed, {}, shapes);
    return agreed ? start_sending(*made) : agreed;
  }));
  made->number = ++batches_;
  statistics_.samples += samples;
  return internals::make<batch>(std::move(made));
}

/// A batch's buffers serve the next one, so that a step seldom allocates.
std::shared_ptr<batch_state> rank_engine::take_batch() {
  if (spare_.empty()) {
    // Room for every batch, so that handing one back cannot fail.
    spare_.reserve(spare_.capacity() + 1);
    spare_.push_back(std::make_unique<batch_state>(*this, all_, own_, *mover_));
  }
  batch_state* taken = spare_.back().release();
  spare_.pop_back();
  return {taken, [self = shared_from_this()](batch_state* done) {
            if (self->made_.in_child()) {
              abandon(done);
              return;
            }
            done->ids.reset();
            done->held.reset();
            done->is_arranged = false;
            done->admission = {};
            self->spare_.emplace_back(done);
          }};
}

status rank_engine::start_sending(batch_state& sent) {
  const status has_room = catching(
      [&] { return sent.incoming.expect(peers_, sent.outgoing.message_to(peers_.rank())); });
  ROWPOOL_TRY(peers_.agree(collective::send, has_room));
  auto started = peers_.start(
      [&](int rank) {
        statistics_.id_bytes += sent.outgoing.message_to(rank).size();
        return sent.outgoing.message_to(rank).bytes();
      },
      [&](int rank) { return sent.incoming.message_from(rank).bytes(); });
  ROWPOOL_TRY(started.status());
  sent.ids = std::move(*started);
  return {};
}

void rank_engine::prefetch(const batch& sent) {
  // The lookup tries again whatever fails here.
  if (check_usable()) {
    static_cast<void>(receive(sent));
  }
}

void rank_engine::admit(const batch& sent) {
  batch_state* state = state_of(sent);
  if (!check_usable() || state == nullptr || state->owner != this) {
    return;
  }
  state->admission = catching([&]() -> status {
    ROWPOOL_TRY(arrange(sent));
    if (own_.pieces[in_tiers].empty()) {
      return {};
    }
    // Rows that it holds already would stay unknown.
    state->held.reset();
    return about(own_.tiers
                     ->admit(cpu::executor(), state->incoming.request_for(in_tiers),
                             state->incoming.part_for(in_tiers))
                     .status(),
                 "among its stored shards");
  });
}

status rank_engine::arrange(const batch& sent) {
  batch_state* state = state_of(sent);
  if (state == nullptr || state->owner != this) {
    return invalid("the batch is not one of these tables'; expected one from their send()");
  }
  ROWPOOL_TRY(mover_->check_not_capturing("a call of sharded tables"));
  if (!state->is_arranged) {
    ROWPOOL_TRY(timed(statistics_.exchange_seconds, [&] { return state->ids->wait(); }));
    ROWPOOL_TRY(timed(statistics_.routing_seconds, [&] { return state->incoming.arrange(); }));
    state->is_arranged = true;
  }
  return {};
}

status rank_engine::receive(const batch& sent) {
  ROWPOOL_TRY(arrange(sent));
  batch_state* state = state_of(sent);
  ROWPOOL_TRY(state->admission);
  return own_.pieces[in_tiers].empty()
             ? status{}
             : about(timed(statistics_.lookup_seconds, [&] { return pin_rows(*state); }),
                     "among its stored shards");
}

/// Rows that have been replaced are read again, since what a batch trained into them would be lost.
status rank_engine::pin_rows(batch_state& state) {
  const result<std::int64_t> resets = storage::detail::tiers_access::refresh(*own_.tiers);
  ROWPOOL_TRY(resets.status());
  if (state.held && state.rows_version == *resets + loads_) {
    return {};
  }
  state.held.reset();
  auto held =
      own_.tiers->prefetch(state.incoming.request_for(in_tiers), state.incoming.part_for(in_tiers));
  ROWPOOL_TRY(held.status());
  state.held = std::move(*held);
  state.rows_version = *resets + loads_;
  return {};
}

status rank_engine::save(const std::filesystem::path& folder, std::string_view optimizer,
                         state_layout state, const training_step& step) {
  ROWPOOL_TRY(check_usable());
  return save_shards({all_, own_, peers_, *mover_, folder, optimizer, state}, step);
}

status rank_engine::publish(const std::filesystem::path& path, const io::publish_options& options) {
  ROWPOOL_TRY(check_usable());
  return publish_shards({all_, own_, peers_, *mover_}, path, options);
}

result<training_step> rank_engine::load(const std::filesystem::path& folder,
                                        std::string_view optimizer, state_layout state) {
  ROWPOOL_TRY(check_usable());
  ++loads_;
  return load_shards({all_, own_, peers_, *mover_, folder, optimizer, state});
}

result<std::shared_ptr<engine>> make_engine(const any_executor& exec,
                                            std::shared_ptr<transport> link, const model& whole,
                                            const std::vector<shard>& shards,
                                            const local_shards& own) {
  if (!link) {
    return invalid("the transport is null");
  }
  const auto destroy = [](rank_engine* done) {
    if (done->check_usable()) {
      delete done;
    } else {
      abandon(done);
    }
  };
  const std::shared_ptr<rank_engine> made(new rank_engine(std::move(link)), destroy);
  ROWPOOL_TRY(made->start(device_of(exec), whole, shards, own));
  return std::shared_ptr<engine>(made);
}

}  // namespace rowpool::dist::detail
