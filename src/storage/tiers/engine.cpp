// The life of a batch.

#include "src/storage/tiers/engine.hpp"

#include <algorithm>

#include <rowpool/lookup/detail/counting.hpp>

namespace rowpool::storage::detail {
namespace {

bool any_rows(std::span<const row_list> lists) {
  return std::ranges::any_of(lists, [](const row_list& each) { return !each.keys.empty(); });
}

}  // namespace

engine::engine(std::shared_ptr<mover> moves, std::shared_ptr<row_store> store,
               const tier_options& options)
    : mover_(std::move(moves)),
      lease_(std::move(store)),
      survives_fork_(lease_.store().is_read_only() && !mover_->is_device()),
      options_(options) {}

result<tiered_tables> engine::make(const any_executor& exec, std::shared_ptr<row_store> store,
                                   std::vector<feature> features, const tier_options& options) {
  const auto moves = mover::make(device_of(exec));
  ROWPOOL_TRY(moves.status());
  if (!store) {
    return invalid("the store is null");
  }
  const auto destroy = [](engine* done) {
    if (done->survives_fork_) {
      delete done;
    } else {
      delete_in_parent{done->made_}(done);
    }
  };
  const std::shared_ptr<engine> made(new engine(*moves, std::move(store), options), destroy);
  const result<trainer> slots = made->start(exec, std::move(features));
  ROWPOOL_TRY(slots.status());
  return internals::make<tiered_tables>(made, *slots);
}

status engine::enter() {
  if (made_.in_child() && !survives_fork_) {
    return fail(errc::unsupported,
                "the tiered tables were made before a fork, and belong to the parent; a child can "
                "use only those on the CPU over a read-only store");
  }
  const auto start = [this] {
    const std::lock_guard lock(mutex_);
    row_lists loads;
    for (const tier& each : caches_) {
      loads.push_back(each.slots.loading());
    }
    const std::int64_t task = worker().add([this, in = std::move(loads)] {
      mover_->adopt_thread();
      std::ignore = stop_if_failed(catching([&] { return load(in); }));
    });
    for (const std::unique_ptr<batch_state>& each : batches_) {
      each->last_task = task;
    }
  };
  const status started = catching([&] {
    std::call_once(threads_.get().started, start);
    return status{};
  });
  return about(started, "cannot start a thread");
}

status engine::catch_up() {
  ROWPOOL_TRY(check_running());
  ROWPOOL_TRY(lease_.check_free());
  if (lease_.changed_by_others()) {
    ++cache_generation_;
    for (tier& each : caches_) {
      each.slots.forget_all();
    }
  }
  return {};
}

result<trainer> engine::start(const any_executor& exec, std::vector<feature> features) {
  ROWPOOL_TRY(lease_.check_free());
  const schema& tables = store().schema();
  const auto groups = group_tables(tables, options_);
  ROWPOOL_TRY(groups.status());
  places_.resize(tables.tables.size());
  for (const table_group& group : *groups) {
    result<slot_table> table = slot_table::make(group, options_.policy);
    ROWPOOL_TRY(table.status());
    result<slot_rows> rows =
        slot_rows::make(group, table->ways() + group.pad_rows, *mover_, lease_);
    ROWPOOL_TRY(rows.status());
    for (const table_group::member& each : group.members) {
      places_.data()[each.table] = {caches_.size(), each.first_key};
    }
    caches_.push_back({std::move(*table), std::move(*rows)});
  }
  features_ = features;
  filters_.assign(options_.admission ? places_.size() : 0,
                  admission_filter(options_.admission.value_or(admission{})));
  for (feature& each : features) {
    ROWPOOL_TRY(about(check_feature(each, places_.size()), "feature ", routes_.size()));
    const table_spec& spec = spec_of(tables, each.table);
    const std::optional<std::int64_t> rows = spec.rows;
    ROWPOOL_TRY(about(rows ? status{} : check_no_transform(each), "feature ", routes_.size()));
    const table_place& place = places_.data()[each.table];
    routes_.push_back({place.cache, place.first_key, rows ? *rows - 1 : int64_max,
                       id_rules::of(each), spec.hashed});
    each.transform = id_transform::none;
    each.padding_index =
        each.padding_index || filters(spec) ? std::optional(padding_slot) : std::nullopt;
  }
  const result<shared_bytes> step = mover_->allocate(sizeof(training_step));
  ROWPOOL_TRY(step.status());
  step_ = *step;
  committed_step_ = store().last_commit().step;
  ROWPOOL_TRY(write_step(committed_step_));
  held_ = std::make_shared<held_batches>(mover_, options_.batches);
  ROWPOOL_TRY(enter());

  std::vector<trained_table> cached;
  std::ranges::transform(places_, std::back_inserter(cached), [&](const table_place& each) {
    return caches_[each.cache].rows.as_table();
  });
  return rowpool::make_trainer(exec, std::move(cached), std::move(features));
}

tier_statistics engine::statistics() const {
  const std::lock_guard lock(mutex_);
  tier_statistics all{{batch_count_}, 0, rows_written_};
  for (const tier& each : caches_) {
    using counts = cache::statistics;
    for (const auto field : {&counts::requested, &counts::distinct, &counts::misses,
                             &counts::conflicts, &counts::dirty_victims}) {
      all.cache.*field += each.slots.statistics().*field;
    }
    all.cache_rows += each.slots.ways();
  }
  return all;
}

status engine::check_running() const {
  return about(stopped_,
               "the tiered tables have stopped, and must be made again from the last commit");
}

status engine::stop_if_failed(const status& outcome) {
  cache_lock lock(mutex_);
  stopped_ = stopped_ ? outcome : stopped_;
  status running = check_running();
  lock.unlock();
  if (!running && !survives_fork_) {
    // Now, so that new tables can be made while these still exist.
    lease_.end();
  }
  return running;
}

status engine::save(const row_lists& saves) {
  // After a loss, a slot may not hold the row that it is listed with.
  ROWPOOL_TRY(stop_if_failed({}));
  return stop_if_failed(catching([&]() -> status {
    for (std::size_t c = 0; c < saves.size(); ++c) {
      ROWPOOL_TRY(caches_[c].rows.save(saves[c]));
      rows_written_ += std::ssize(saves[c].keys);
    }
    return {};
  }));
}

result<batch_state*> engine::reserve() {
  ROWPOOL_TRY(enter());
  const std::lock_guard lock(mutex_);
  const auto idle = std::ranges::find(batches_, nullptr, &batch_state::owner);
  if (idle == batches_.end() && std::ssize(batches_) == options_.batches) {
    return invalid(options_.batches,
                   " batches are held already; release one with the requests from its wait(), or "
                   "raise tier_options::batches");
  }
  const std::size_t place = to_size(idle - batches_.begin());
  batch_state& batch =
      place < batches_.size() ? **idle : *batches_.emplace_back(std::make_unique<batch_state>());
  batch.place = place;
  batch.pinned.resize(caches_.size());
  batch.last_task = 0;
  batch.failure = {};
  batch.owner = shared_from_this();
  return &batch;
}

status engine::prefetch(batch_state& batch, const lookup_job& job) {
  ROWPOOL_TRY(mover_->await("first_fault", job.options.first_fault));
  ROWPOOL_TRY(mover_->await("fault_counts", job.options.fault_counts.data()));
  ROWPOOL_TRY(mover_->await("counters", job.options.counters.data()));
  ROWPOOL_TRY(batch.input.read(job, routes_, *mover_));
  const std::lock_guard lock(mutex_);
  ROWPOOL_TRY(catch_up());
  stopped_ = catching([&]() -> status {
    batch.number = ++batch_count_;
    batch.cache_generation = cache_generation_;
    held_->hold(batch.place, batch.number, batch.input.all_slots());
    for (std::size_t c = 0; c < caches_.size(); ++c) {
      caches_[c].slots.begin_batch(batch.pinned[c]);
    }
    batch.has_pinned = true;
    batch.shows_absent = options_.admission.has_value();
    // All hits are locked before any miss looks for a victim.
    const std::span features = batch.input.features();
    for (std::size_t f = 0; f < features.size(); ++f) {
      const staged_request::feature_keys& each = features[f];
      pinned_slots& pinned = batch.pinned[each.cache];
      const std::int64_t missed_before = std::ssize(pinned.missed_keys);
      caches_[each.cache].slots.pin_hits(each.keys, each.slots, pinned);
      if (!job.options.counters.empty()) {
        add_atomically(job.options.counters[f].missed,
                       std::ssize(pinned.missed_keys) - missed_before);
      }
    }
    row_lists saves(caches_.size());
    row_lists loads(caches_.size());
    for (std::size_t c = 0; c < caches_.size(); ++c) {
      ROWPOOL_TRY(caches_[c].slots.place_misses(batch.pinned[c], saves[c], loads[c]));
    }
    if (any_rows(loads) || mover_->is_device()) {
      batch.last_task = worker().add(
          [this, &batch, out = std::move(saves), in = std::move(loads)] { fill(batch, out, in); });
    } else if (std::ranges::any_of(batch.pinned, &pinned_slots::awaits_others)) {
      batch.last_task = worker().last_added();
    }
    return {};
  });
  return check_running();
}

void engine::fill(batch_state& batch, const row_lists& saves, const row_lists& loads) {
  if (!save(saves)) {
    return;
  }
  std::ignore = stop_if_failed(catching([&] {
    ROWPOOL_TRY(load(loads));
    cache_lock lock(mutex_);
    hide_absent(batch);
    lock.unlock();
    return batch.input.upload(*mover_);
  }));
}

/// A row that cannot be read fails only the batches that hold it.
status engine::load(const row_lists& loads) {
  for (std::size_t c = 0; c < caches_.size(); ++c) {
    row_list absent;
    const bool hides = filters(caches_[c].rows.group().record);
    const status read = catching([&] {
      return caches_[c].rows.load(loads[c], hides ? unseen_rows::error : options_.unseen, absent);
    });
    const std::lock_guard lock(mutex_);
    caches_[c].slots.loaded(loads[c].slots,
                            hides ? std::exchange(absent, {}).slots : std::vector<std::int32_t>());
    fail_holders(c, read ? absent : loads[c], [&](std::int64_t key) {
      const table_group::member& owner = caches_[c].rows.group().member_of(key);
      return read ? unseen_error(spec_of(store().schema(), owner.table), key - owner.first_key)
                  : read;
    });
  }
  return {};
}

/// The batches that hold one of these rows fail, and later ones ask the store again.
void engine::fail_holders(std::size_t cache, const row_list& rows,
                          const std::function<status(std::int64_t)>& why) {
  std::unordered_map<std::int32_t, std::int64_t> failed;
  for (std::size_t i = 0; i < rows.slots.size(); ++i) {
    failed.emplace(rows.slots[i], rows.keys[i]);
    caches_[cache].slots.forget(rows.slots[i]);
  }
  for (const std::unique_ptr<batch_state>& each : batches_) {
    if (failed.empty() || !each->has_pinned || !each->failure) {
      continue;
    }
    const std::vector<std::int32_t>& slots = each->pinned[cache].slots;
    const auto found =
        std::ranges::find_if(slots, [&](std::int32_t slot) { return failed.contains(slot); });
    each->failure = found != slots.end() ? why(failed[*found]) : status{};
  }
}

void engine::hide_absent(batch_state& batch) const {
  if (std::exchange(batch.shows_absent, false)) {
    for (const staged_request::feature_keys& each : batch.input.features()) {
      caches_[each.cache].slots.hide_absent({each.slots, each.keys.size()});
    }
  }
}

status engine::wait(batch_state& batch) {
  ROWPOOL_TRY(enter());
  worker().wait_for(batch.last_task);
  const std::lock_guard lock(mutex_);
  ROWPOOL_TRY(check_running());
  hide_absent(batch);
  return batch.failure;
}

void engine::release(batch_state& batch) noexcept {
  if (!enter()) {
    return;
  }
  held_->release(batch.place);
  // Declared first, since it may be the last thing that keeps the mutex alive.
  std::shared_ptr<engine> owner;
  worker().wait_for(batch.last_task);
  const status fenced = mover_->fence();
  const std::lock_guard lock(mutex_);
  owner = std::move(batch.owner);
  if (std::exchange(batch.has_pinned, false) && stopped_) {
    stopped_ = catching([&]() -> status {
      ROWPOOL_TRY(fenced);
      row_lists saves(caches_.size());
      for (std::size_t c = 0; c < caches_.size(); ++c) {
        caches_[c].slots.release(batch.pinned[c], saves[c]);
      }
      if (any_rows(saves)) {
        worker().add([this, out = std::move(saves)] { std::ignore = save(out); });
      }
      return {};
    });
  }
}

}  // namespace rowpool::storage::detail
