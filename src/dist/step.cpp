// The lookup and the backward pass of a batch.

#include <rowpool/backend/detail/run_pass.hpp>
#include <rowpool/core/detail/checks.hpp>
#include <rowpool/lookup/vbe.hpp>
#include <rowpool/storage/detail/tiers_access.hpp>

#include "src/dist/rank_engine.hpp"

namespace rowpool::dist::detail {
namespace {

term term_for(const batch& sent) {
  return {"which batch this is", concat(state_of(sent) != nullptr ? state_of(sent)->number : 0)};
}

term term_for(const update_rule& rule) {
  std::string settings(rule.optimizer.name);
  settings.append(reinterpret_cast<const char*>(rule.settings.data()), rule.settings.size());
  return {"the optimizer or its settings", settings};
}

term term_for(const backward_options& options) {
  // It does not compile if the options gain a field.
  const auto [max_gradient, stochastic_rounding, seed, check_finite] = options;
  term made{"the options (max_gradient, stochastic_rounding, seed or check_finite)", {}};
  describe(made.value, to_bits(max_gradient), stochastic_rounding, seed, check_finite);
  return made;
}

}  // namespace

status rank_engine::lookup(const batch& sent, tensor_view<float, 2> out) {
  ROWPOOL_TRY(check_usable());
  copy_output_blocks assembly{};
  assembly.matrix = out;
  status looked_up = prepare_step(sent, assembly);
  if (looked_up) {
    looked_up =
        timed(statistics_.lookup_seconds, [&] { return look_up_incoming(*state_of(sent)); });
  }
  ROWPOOL_TRY(timed(statistics_.exchange_seconds,
                    [&] { return peers_.agree(collective::lookup, looked_up, {term_for(sent)}); }));
  ROWPOOL_TRY(move(payload::results));
  return timed(statistics_.assembly_seconds, [&] {
    const status widened = wire_->widen(payload::results);
    return finish(widened ? run_pass(*device_, assembly) : widened, payload::results);
  });
}

status rank_engine::backward(const batch& sent, tensor_view<const float, 2> gradient,
                             const update_rule& rule, training_step& step) {
  ROWPOOL_TRY(check_usable());
  const auto agree = [&](const status& own, std::initializer_list<term> terms = {}) {
    return timed(statistics_.exchange_seconds,
                 [&] { return peers_.agree(collective::backward, own, terms); });
  };
  training_step now;
  groupings rows;
  const status prepared = catching([&] {
    ROWPOOL_TRY(read_step(*mover_, step, now));
    ROWPOOL_TRY(own_.check_update(all_, rule, now));
    copy_output_blocks packing{};
    packing.matrix = {const_cast<float*>(gradient.data),
                      {gradient.shape[0], gradient.shape[1]},
                      {gradient.strides[0], gradient.strides[1]}};
    packing.backward = true;
    packing.limit = rule.options.max_gradient;
    packing.keeps_infinity = rule.options.check_finite;
    ROWPOOL_TRY(prepare_step(sent, packing));
    ROWPOOL_TRY(timed(statistics_.assembly_seconds,
                      [&] { return pack(run_pass(*device_, packing), payload::gradients); }));
    return timed(statistics_.update_seconds, [&] { return group(*state_of(sent), now, rows); });
  });
  ROWPOOL_TRY(
      agree(prepared, {term_for(sent), term_for(rule), term_for(rule.options), term_for(now)}));

  status done = move(payload::gradients);
  if (done) {
    done = timed(statistics_.update_seconds, [&] { return unpack_gradient(rows, rule); });
  }
  ROWPOOL_TRY(rule.options.check_finite ? agree(done) : status{});
  if (done) {
    done =
        timed(statistics_.update_seconds, [&] { return apply(*state_of(sent), rows, rule, now); });
  }
  // Only a device or a store can have failed since.
  ROWPOOL_TRY(agree(done));
  ++step.count;
  return {};
}

/// Gives `pass`, which has the caller's matrix, the batch's blocks.
status rank_engine::prepare_step(const batch& sent, copy_output_blocks& pass) {
  ROWPOOL_TRY(receive(sent));
  return timed(statistics_.assembly_seconds, [&]() -> status {
    batch_state& state = *state_of(sent);
    const status fits = state.outgoing.check(pass.matrix);
    ROWPOOL_TRY(pass.backward ? about(fits, "with the gradient as out") : fits);
    const std::string_view name = pass.backward ? "gradient" : "out";
    ROWPOOL_TRY(check_array(name, pass.matrix.data, pass.matrix.size(), alignof(float)));
    ROWPOOL_TRY(device_->check_reach(name, pass.matrix.size() > 0 ? pass.matrix.data : nullptr));
    ROWPOOL_TRY(wire_->reserve(state.incoming, state.outgoing));
    const controls cleared{};
    ROWPOOL_TRY(mover_->copy(on_device(), &cleared, sizeof cleared));
    return state.outgoing.add_blocks(pass, wire_->outgoing_blocks());
  });
}

/// Queues the lookup of the ids that this rank has received, or their grouping into `rows` if
/// given.
status rank_engine::queue_incoming(const batch_state& state, placement where, grouping* rows) {
  const trainer& tables = own_.tables(where);
  const bags& ids = state.incoming.request_for(where);
  const request_limits limits{ids.indices.size(), ids.offsets.size(), peers_.ranks()};
  const result<std::int64_t> bytes =
      rows != nullptr ? grouping_bytes(*device_, tables, limits)
                      : rowpool::workspace_bytes(*device_, tables.forward(), limits);
  ROWPOOL_TRY(bytes.status());
  ROWPOOL_TRY(scratch_[where].reserve(*bytes, buffer::on::device, *mover_));
  const result<request> input = where == in_memory ? request(ids) : state.held->wait();
  ROWPOOL_TRY(input.status());
  const vbe_part part = state.incoming.part_for(where);
  const tensor_view<float, 1> values = wire_->incoming_values();
  const lookup_options options{.first_fault = &on_device()->faults[where],
                               .workspace = {scratch_[where].device(), to_size(*bytes)}};
  if (rows == nullptr) {
    return rowpool::pooled_lookup(*device_, tables.forward(), *input, part, values, options);
  }
  const result<grouping> grouped =
      rowpool::group_pooled(*device_, tables, *input, part, values, options);
  ROWPOOL_TRY(grouped.status());
  *rows = *grouped;
  return {};
}

/// Waits for the executor, even after an error in queuing, since the buffers may then be reused.
/// Returns that error, or what its kernels found, in the model's terms.
status rank_engine::finish(const status& queued, payload what) {
  controls found{};
  const status fetched = mover_->fetch(&found, on_device(), sizeof found);
  for (const fault_record& each : found.overflows) {
    if (each.kind != fault_kind::none) {
      return fail(errc::not_representable, what == payload::results ? "a result" : "the gradient",
                  " has a value beyond the range of the wire's format, ",
                  to_string(all_.whole.wire), "; choose a wider model::wire");
    }
  }
  for (const placement where : placements) {
    if (const fault_record& each = found.faults[where];
        each.kind == fault_kind::gradient_not_finite) {
      return fail(errc::not_representable, all_.name_of(own_.shard_in(where, each.feature)),
                  ": the gradient that some rank sent is not finite (NaN or infinity), or would "
                  "overflow; nothing was changed");
    }
  }
  ROWPOOL_TRY(queued);
  ROWPOOL_TRY(fetched);
  ROWPOOL_TRY(found.faults[in_memory].to_status());
  return found.faults[in_tiers].to_status();
}

/// Makes the blocks that the queued kernels write ready to be sent.
status rank_engine::pack(const status& queued, payload what) {
  ROWPOOL_TRY(finish(queued ? wire_->narrow(what, on_device()->overflows) : queued, what));
  return wire_->stage(what);
}

status rank_engine::move(payload what) {
  return timed(statistics_.exchange_seconds, [&] {
    const result<std::int64_t> sent = wire_->move(what);
    statistics_.value_bytes += sent ? *sent : 0;
    return sent.status();
  });
}

status rank_engine::look_up_incoming(const batch_state& state) {
  status queued;
  for (const placement where : placements) {
    queued = queued && !own_.pieces[where].empty() ? queue_incoming(state, where, nullptr) : queued;
  }
  return pack(queued, payload::results);
}

status rank_engine::group(const batch_state& state, const training_step& step, groupings& rows) {
  status queued = mover_->copy(&on_device()->step, &step, sizeof step);
  for (const placement where : placements) {
    queued = queued && updates(where) ? queue_incoming(state, where, &rows[where]) : queued;
  }
  return finish(queued, payload::gradients);
}

/// Only the shards can check a gradient, since a row's sum over all ranks may overflow.
status rank_engine::unpack_gradient(const groupings& rows, const update_rule& rule) {
  status queued = wire_->widen(payload::gradients);
  for (const placement where : placements) {
    if (queued && rule.options.check_finite && updates(where)) {
      queued =
          train::check_gradient(*device_, rows[where], rule.optimizer.state, &on_device()->step);
    }
  }
  return finish(queued, payload::gradients);
}

status rank_engine::apply(const batch_state& state, const groupings& rows, const update_rule& rule,
                          const training_step& step) {
  // The rank that sends a gradient has clipped it, and all shards have checked it.
  backward_options options = rule.options;
  options.max_gradient = 0;
  options.check_finite = false;
  status queued = updates(in_tiers) ? own_.tiers->set_step(step) : status{};
  if (queued && updates(in_tiers)) {
    queued = storage::detail::tiers_access::update(*own_.tiers, *device_, *state.held,
                                                   rows[in_tiers], rule.optimizer, options);
  }
  if (queued && updates(in_memory)) {
    queued = train::run_update(*device_, rows[in_memory], rule.optimizer, &on_device()->step,
                               options, false);
  }
  return finish(queued, payload::gradients);
}

}  // namespace rowpool::dist::detail
