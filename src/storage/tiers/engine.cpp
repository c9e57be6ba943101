// The life of a batch.

#include "src/storage/tiers/engine.hpp"

#include <algorithm>
#include <array>

#include <rowpool/lookup/detail/counting.hpp>
#include <rowpool/storage/detail/journal.hpp>

namespace rowpool::storage::detail {
namespace {

bool any_rows(std::span<const row_list> lists) {
  return std::ranges::any_of(lists, [](const row_list& each) { return !each.keys.empty(); });
}

std::array<std::pair<std::string_view, const void*>, 3> outputs_of(const lookup_options& options) {
  return {{{"first_fault", options.first_fault},
           {"fault_counts", options.fault_counts.data()},
           {"counters", options.counters.data()}}};
}

void count_misses(const batch_state& batch, const lookup_options& options) {
  for (std::size_t f = 0; f < options.counters.size(); ++f) {
    add_atomically(options.counters[f].missed, batch.missed[f]);
  }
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
    if (mover_->is_device()) {
      threads_.get().clerk.emplace().add([this] { mover_->adopt_thread(); });
    }
    for (const std::unique_ptr<batch_state>& each : batches_) {
      if (any_rows(loads) && each->has_pinned && each->cache_generation != cache_generation_) {
        each->failure = fail(errc::unsupported,
                             "the batch is of an earlier commit, and rows were being read at the "
                             "fork; prefetch it again");
      }
    }
    const std::int64_t task = worker().add([this, in = std::move(loads), commit = commit_] {
      mover_->adopt_thread();
      // A child of `fork` may have caught the parent's worker in the middle of a change.
      for (std::size_t c = 0; made_.in_child() && c < caches_.size(); ++c) {
        std::ignore = caches_[c].rows.forget_all_copies();
      }
      load(in, commit.get());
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

void engine::await_clerk(std::optional<std::int64_t> task) {
  if (const auto& clerk = threads_.get().clerk) {
    clerk->wait_for(task.value_or(clerk->last_added()));
  }
}

status engine::forget(const table_place& place, std::span<const std::int64_t> keys,
                      row_list& saves) {
  slot_table& table = caches_[place.cache].slots;
  const auto found = table.find(keys, place.space);
  ROWPOOL_TRY(found.status());
  std::vector<std::int32_t> slots;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    if (const cached_row& row = (*found)[i]; row.slot != cache::none) {
      slots.push_back(row.slot);
      if (row.is_dirty) {
        saves.add({keys[i], place.space}, row.slot);
      }
    }
  }
  return table.forget(slots);
}

result<bool> engine::forget_changes(const row_reader& before, const row_reader& after) {
  const result<change_mark> since = mark_of(before);
  const auto changed = since ? changes_of(after, *since) : since.status();
  for (std::size_t t = 0; changed && t < places_.size(); ++t) {
    const table_place& place = places_[t];
    if (!check_ids(after.schema(), static_cast<int>(t), (*changed)[t])) {
      return false;
    }
    std::vector<std::int64_t> keys = place.keys_of((*changed)[t]);
    row_list none_dirty;
    ROWPOOL_TRY(keys.empty() ? status{} : forget(place, keys, none_dirty));
    worker().add([this, place, keys = std::move(keys)] {
      caches_[place.cache].rows.forget_copies(keys, place.space);
    });
  }
  return changed.ok();
}

status engine::catch_up() {
  ROWPOOL_TRY(check_running());
  ROWPOOL_TRY(lease_.check_free());
  if (!lease_.changed_by_others()) {
    return {};
  }
  ++cache_generation_;
  stopped_ = catching([&]() -> status {
    const auto before = std::exchange(commit_, lease_.read_only_commit());
    const result<bool> is_done = before != commit_ ? forget_changes(*before, *commit_) : false;
    ROWPOOL_TRY(is_done.status());
    for (std::size_t c = 0; !*is_done && c < caches_.size(); ++c) {
      ROWPOOL_TRY(caches_[c].slots.forget_all());
      worker().add(
          [this, c] { std::ignore = stop_if_failed(caches_[c].rows.forget_all_copies()); });
    }
    return {};
  });
  return check_running();
}

result<trainer> engine::start(const any_executor& exec, std::vector<feature> features) {
  ROWPOOL_TRY(lease_.check_free());
  const schema& tables = store().schema();
  const auto groups = group_tables(tables, options_);
  ROWPOOL_TRY(groups.status());
  places_.resize(tables.tables.size());
  for (const table_group& group : *groups) {
    result<slot_table> table =
        slot_table::make(mover_->side_queue(), group, options_.policy, filters(group.record));
    ROWPOOL_TRY(table.status());
    result<slot_rows> rows =
        slot_rows::make(group, table->ways() + group.pad_rows, options_.policy, *mover_, lease_);
    ROWPOOL_TRY(rows.status());
    for (const table_group::member& each : group.members) {
      places_.data()[each.table] = {caches_.size(), each.first_key, each.space};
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
    routes_.push_back({static_cast<std::int32_t>(place.cache), place.first_key,
                       rows ? *rows - 1 : int64_max, id_rules::of(each), spec.hashed, place.space});
    each.transform = id_transform::none;
    each.padding_index = each.padding_index || filters(spec)
                             ? std::optional<std::int64_t>(padding_slot)
                             : std::nullopt;
  }
  const result<shared_bytes> step = mover_->allocate(sizeof(training_step));
  ROWPOOL_TRY(step.status());
  step_ = *step;
  commit_ = lease_.read_only_commit();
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
  tier_statistics all{{batch_count_}, 0, rows_written_, host_hits_};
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
  cache_lock lock(mutex_);
  const auto find_idle = [&] { return std::ranges::find(batches_, nullptr, &batch_state::owner); };
  const auto has_room = [&] {
    return std::ssize(batches_) < options_.batches || find_idle() != batches_.end();
  };
  own_threads& own = threads_.get();
  if (options_.waits_for_turn) {
    // In a child of `fork`, the threads that hold the parent's batches are gone.
    const auto may_get_room = [&] {
      return std::ranges::any_of(batches_, [&](const auto& each) { return each->process == &own; });
    };
    own.batch_freed.wait(lock, [&, ticket = own.next_ticket++] {
      return ticket == own.served_ticket && (has_room() || !may_get_room());
    });
    ++own.served_ticket;
    own.batch_freed.notify_all();
  }
  if (!has_room()) {
    return invalid(
        options_.batches,
        " batches are held already; release one with the requests from its wait(), raise "
        "tier_options::batches, or set waits_for_turn");
  }
  const std::size_t place = to_size(find_idle() - batches_.begin());
  batch_state& batch =
      *(place < batches_.size() ? batches_[place]
                                : batches_.emplace_back(std::make_unique<batch_state>()));
  batch.place = place;
  batch.process = &own;
  batch.pinned.resize(caches_.size());
  batch.missed.assign(routes_.size(), 0);
  batch.unreported.reset();
  batch.clerk_task = batch.last_task = 0;
  batch.failure = {};
  batch.owner = shared_from_this();
  return &batch;
}

status engine::prefetch(batch_state& batch, const lookup_job& job) {
  const lookup_options& options = job.options;
  const result<bool> is_deferred =
      mover_->is_device() ? has_ids_on(mover_->caller(), *job.request) : false;
  ROWPOOL_TRY(is_deferred.status());
  for (const auto& [name, data] : outputs_of(options)) {
    ROWPOOL_TRY(*is_deferred ? mover_->caller().check_on_host(name, data)
                             : mover_->await(name, data));
  }
  ROWPOOL_TRY(mover_->is_device() ? batch.input.start(job, routes_, *mover_, *is_deferred)
                                  : batch.input.read(job, routes_, *mover_));
  cache_lock lock(mutex_);
  const status is_current = catch_up();
  if (is_current) {
    batch.number = ++batch_count_;
    held_->hold(batch.place, batch.number, batch.input.all_slots(), options.counters.data());
  }
  if (auto& clerk = threads_.get().clerk) {
    // Even a refused batch must not be reused before its copies have run.
    batch.clerk_task = clerk->add([this, &batch, is_current] {
      const status read = catching([&] { return batch.input.finish(); });
      const std::lock_guard own(mutex_);
      batch.failure = is_current ? read : is_current;
      place(batch);
    });
  } else if (is_current) {
    place(batch);
  }
  ROWPOOL_TRY(is_current ? check_running() : is_current);
  if (*is_deferred) {
    batch.unreported = options;
  } else if (!options.counters.empty()) {
    lock.unlock();
    await_clerk(batch.clerk_task);
    count_misses(batch, options);
  }
  return {};
}

void engine::place(batch_state& batch) {
  if (!batch.failure || !stopped_) {
    return;
  }
  stopped_ = catching([&]() -> status {
    batch.cache_generation = cache_generation_;
    batch.has_pinned = true;
    batch.shows_absent = options_.admission.has_value();
    row_lists saves(caches_.size());
    row_lists loads(caches_.size());
    for (std::size_t c = 0; c < caches_.size(); ++c) {
      ROWPOOL_TRY(caches_[c].slots.pin(batch.input, static_cast<std::int32_t>(c), batch.pinned[c],
                                       saves[c], loads[c], batch.missed));
    }
    if (any_rows(loads)) {
      batch.last_task =
          worker().add([this, out = std::move(saves), in = std::move(loads), commit = commit_] {
            if (save(out)) {
              load(in, commit.get());
            }
          });
    } else if (std::ranges::any_of(batch.pinned, &pinned_slots::awaits_others)) {
      batch.last_task = worker().last_added();
    }
    return {};
  });
}

/// A row that cannot be read fails only the batches that hold it.
void engine::load(const row_lists& loads, const row_reader* commit) {
  const auto load_cache = [&](std::size_t c) -> status {
    tier& cache = caches_[c];
    row_list absent;
    const bool hides = filters(cache.rows.group().record);
    const result<std::int64_t> copied = catching([&] {
      return cache.rows.load(commit != nullptr ? *commit : store(), loads[c],
                             hides ? unseen_rows::error : options_.unseen, absent);
    });
    host_hits_ += copied ? *copied : 0;
    const std::lock_guard lock(mutex_);
    ROWPOOL_TRY(cache.slots.loaded(
        loads[c].slots, hides ? std::exchange(absent, {}).slots : std::vector<std::int32_t>()));
    return fail_holders(c, copied ? absent : loads[c], [&](const row_key& row) {
      const table_group::member& owner = cache.rows.group().member_of(row);
      return copied
                 ? unseen_error(spec_of(store().schema(), owner.table), row.key - owner.first_key)
                 : copied.status();
    });
  };
  for (std::size_t c = 0; c < caches_.size(); ++c) {
    if (!loads[c].keys.empty() && !stop_if_failed(catching([&] { return load_cache(c); }))) {
      return;
    }
  }
}

/// The batches that hold one of these rows fail, and later ones ask the store again.
status engine::fail_holders(std::size_t cache, const row_list& rows,
                            const std::function<status(const row_key&)>& why) {
  std::unordered_map<std::int32_t, row_key> failed;
  for (std::size_t i = 0; i < rows.slots.size(); ++i) {
    failed.emplace(rows.slots[i], rows.keys[i]);
  }
  for (const std::unique_ptr<batch_state>& each : batches_) {
    if (failed.empty() || !each->has_pinned || !each->failure) {
      continue;
    }
    const auto slots = caches_[cache].slots.list(each->pinned[cache]);
    ROWPOOL_TRY(slots.status());
    const auto found =
        std::ranges::find_if(*slots, [&](std::int32_t slot) { return failed.contains(slot); });
    each->failure = found != slots->end() ? why(failed[*found]) : status{};
  }
  return caches_[cache].slots.forget(rows.slots);
}

status engine::wait(batch_state& batch) {
  ROWPOOL_TRY(enter());
  await_clerk(batch.clerk_task);
  worker().wait_for(batch.last_task);
  cache_lock lock(mutex_);
  if (const auto options = std::exchange(batch.unreported, std::nullopt)) {
    lock.unlock();
    for (const auto& [name, data] : outputs_of(*options)) {
      ROWPOOL_TRY(mover_->await(name, data));
    }
    std::ignore = batch.input.report(*options);
    count_misses(batch, *options);
    lock.lock();
  }
  if (stopped_ && batch.failure && std::exchange(batch.shows_absent, false)) {
    for (std::size_t c = 0; c < caches_.size() && stopped_; ++c) {
      stopped_ = caches_[c].slots.hide_absent(batch.input, static_cast<std::int32_t>(c));
    }
  }
  return stopped_ ? batch.failure : check_running();
}

void engine::release(batch_state& batch) noexcept {
  if (!enter()) {
    return;
  }
  held_->release(batch.place);
  // Declared first, since it may be the last thing that keeps the mutex alive.
  std::shared_ptr<engine> owner;
  await_clerk(batch.clerk_task);
  worker().wait_for(batch.last_task);
  const status fenced = mover_->fence();
  const std::lock_guard lock(mutex_);
  owner = std::move(batch.owner);
  if (options_.waits_for_turn) {
    threads_.get().batch_freed.notify_all();
  }
  if (std::exchange(batch.has_pinned, false) && stopped_) {
    stopped_ = catching([&]() -> status {
      ROWPOOL_TRY(fenced);
      row_lists saves(caches_.size());
      for (std::size_t c = 0; c < caches_.size(); ++c) {
        ROWPOOL_TRY(caches_[c].slots.release(batch.pinned[c], saves[c]));
      }
      if (any_rows(saves)) {
        worker().add([this, out = std::move(saves)] { std::ignore = save(out); });
      }
      return {};
    });
  }
}

}  // namespace rowpool::storage::detail
