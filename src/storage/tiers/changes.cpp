// What changes tiered tables, or makes their changes last.

#include <cstring>

#include <rowpool/formats/detail/table_checks.hpp>
#include <rowpool/tables/detail/change_log.hpp>
#include <rowpool/tables/quantize.hpp>

#include "src/storage/tiers/engine.hpp"

namespace rowpool::storage::detail {
namespace {

/// Encodes all that is to be written before any of it is.
result<std::vector<table>> encode_parts(std::span<const record_part> parts, std::int64_t rows) {
  std::vector<table> encoded;
  for (const record_part& each : parts) {
    const std::string_view name = each.offset == 0 ? "weights" : "state";
    if (each.rows.rows != rows || each.rows.width != each.width) {
      return invalid(name, " is ", each.rows.rows, " x ", each.rows.width, "; expected ", rows,
                     " x ", each.width);
    }
    ROWPOOL_TRY(check_not_remapped(name, each.rows));
    result<table> made = quantize(each.rows, each.layout, {.huge_pages = false});
    ROWPOOL_TRY(about(made.status(), name));
    encoded.push_back(std::move(*made));
  }
  return encoded;
}

}  // namespace

status engine::run_in_turn(cache_lock& lock, const std::function<status()>& task) {
  status outcome;
  const std::int64_t number = worker().add([&] { outcome = catching(task); });
  lock.unlock();
  worker().wait_for(number);
  return outcome;
}

result<engine::turn> engine::take_turn() {
  ROWPOOL_TRY(enter());
  turn own(threads_.get().changing);
  if (!lease_.has_changes()) {
    const training_step last = store().last_commit().step;
    if (last.count != committed_step_.count ||
        last.learning_rate != committed_step_.learning_rate) {
      ROWPOOL_TRY(write_step(last));
      committed_step_ = last;
    }
  }
  return own;
}

status engine::begin_change() {
  ROWPOOL_TRY(check_writable(store()));
  ROWPOOL_TRY(stop_if_failed({}));
  ROWPOOL_TRY(lease_.begin_changes());
  const std::lock_guard lock(mutex_);
  return catch_up();
}

status engine::update(batch_state& batch, const std::function<status(training_step*)>& run) {
  ROWPOOL_TRY(check_writable(store()));
  ROWPOOL_TRY(wait(batch));
  const result<turn> own = take_turn();
  ROWPOOL_TRY(own.status());
  const bool had_changes = lease_.has_changes();
  ROWPOOL_TRY(begin_change());
  if (status done =
          batch.cache_generation == cache_generation_
              ? run(reinterpret_cast<training_step*>(step_.get()))
              : invalid(
                    "the store has been changed since the batch was prefetched; prefetch it again");
      !done) {
    if (!had_changes) {
      lease_.cancel_changes();
    }
    return done.code() == errc::device_error ? stop_if_failed(done) : done;
  }
  ++clock_;
  cache_lock lock(mutex_);
  status noted;
  for (std::size_t c = 0; c < caches_.size() && noted; ++c) {
    if (tier& cache = caches_[c]; cache.rows.is_trained()) {
      noted = cache.slots.note_update(batch.pinned[c], cache.rows.uses(), clock_);
    }
  }
  lock.unlock();
  return noted ? status{} : stop_if_failed(noted);
}

result<training_step> engine::read_step() {
  training_step now;
  ROWPOOL_TRY(mover_->copy(&now, step_.get(), sizeof now));
  clock_ = now.count;
  return now;
}

status engine::write_step(const training_step& step) {
  ROWPOOL_TRY(mover_->copy(step_.get(), &step, sizeof step));
  clock_ = step.count;
  return {};
}

result<training_step> engine::step() {
  const result<turn> own = take_turn();
  return own ? read_step() : own.status();
}

status engine::set_step(const training_step& step) {
  ROWPOOL_TRY(check_step(step));
  const result<turn> own = take_turn();
  return own ? write_step(step) : own.status();
}

status engine::rewrite(int table, std::span<const std::int64_t> ids,
                       const std::function<status()>& task) {
  const result<turn> own = take_turn();
  return own ? rewrite_in_turn(table, ids, task) : own.status();
}

status engine::rewrite_in_turn(int table, std::span<const std::int64_t> ids,
                               const std::function<status()>& task) {
  const table_place& place = places_.data()[table];
  std::vector<std::int64_t> keys = place.keys_of(ids);
  sort_distinct(keys);
  // The rest of a record may have changed in the cache.
  row_lists saves(caches_.size());
  saves[place.cache].keys.reserve(keys.size());
  saves[place.cache].slots.reserve(keys.size());

  await_clerk();
  ROWPOOL_TRY(begin_change());
  cache_lock lock(mutex_);
  ROWPOOL_TRY(forget(place, keys, saves[place.cache]));
  return run_in_turn(lock, [&] {
    ROWPOOL_TRY(save(saves));
    caches_[place.cache].rows.forget_copies(keys, place.space);
    return task();
  });
}

status engine::overwrite(int table, std::span<const std::int64_t> ids,
                         std::span<const record_part> parts) {
  ROWPOOL_TRY(check_writable(store()));
  ROWPOOL_TRY(enter());
  ROWPOOL_TRY(mover_->await("ids", ids.data()));
  for (const record_part& each : parts) {
    ROWPOOL_TRY(mover_->await(each.offset == 0 ? "weights" : "state", each.rows.data));
  }
  ROWPOOL_TRY(check_ids(store().schema(), table, ids));
  const auto encoded = encode_parts(parts, std::ssize(ids));
  ROWPOOL_TRY(encoded.status());
  const table_spec& spec = spec_of(store().schema(), table);
  const std::size_t bytes = to_size(spec.record_bytes());
  std::vector<std::byte> records(ids.size() * bytes);

  return rewrite(table, ids, [&]() -> status {
    const bool has_weights = parts[0].offset == 0;
    if (!has_weights || spec.tracks_usage || (spec.state_columns > 0 && parts.size() == 1)) {
      ROWPOOL_TRY(
          store().get({table, ids, records}, has_weights ? unseen_rows::zeros : options_.unseen));
    }
    for (std::size_t i = 0; i < ids.size(); ++i) {
      std::byte* record = &records[i * bytes];
      for (std::size_t p = 0; p < parts.size(); ++p) {
        const table_view rows = (*encoded)[p].view();
        std::memcpy(record + parts[p].offset, rows.row(static_cast<std::int64_t>(i)),
                    to_size(rows.row_stride));
      }
      if (spec.tracks_usage) {
        auto used = rowpool::detail::load<usage>(record + spec.usage_offset());
        note_use(used, clock_);
        rowpool::detail::store(record + spec.usage_offset(), used);
      }
    }
    return stop_if_failed(catching([&] { return lease_.put({table, ids, records}); }));
  });
}

status engine::restore(int table, std::span<const std::int64_t> ids,
                       std::span<const std::byte> records) {
  const schema& tables = store().schema();
  const std::size_t bytes = to_size(spec_of(tables, table).record_bytes());
  const bool skips_unseen = spec_of(tables, table).rows && options_.unseen != unseen_rows::error;
  std::vector<std::byte> kept(records.size());
  std::vector<std::uint8_t> none_found(ids.size());
  ROWPOOL_TRY(skips_unseen ? fill_unseen(tables, {table, ids, kept, none_found}, options_.unseen)
                           : status{});

  std::vector<std::int64_t> stored;
  std::vector<std::int64_t> unseen;
  for (std::size_t i = 0; i < ids.size(); ++i) {
    if (skips_unseen && std::memcmp(&kept[i * bytes], &records[i * bytes], bytes) == 0) {
      unseen.push_back(ids[i]);
    } else {
      std::memcpy(&kept[stored.size() * bytes], &records[i * bytes], bytes);
      stored.push_back(ids[i]);
    }
  }
  return rewrite(table, ids, [&] {
    return stop_if_failed(catching([&] {
      ROWPOOL_TRY(lease_.erase(table, unseen));
      return lease_.put({table, stored, std::span(kept).first(stored.size() * bytes)});
    }));
  });
}

status engine::set_decays(int table, std::int64_t count) {
  const result<turn> own = take_turn();
  ROWPOOL_TRY(own ? begin_change() : own.status());
  lease_.set_decays(table, count);
  return {};
}

result<std::int64_t> engine::count_rows(int table) {
  const result<turn> own = take_turn();
  ROWPOOL_TRY(own ? flush() : own.status());
  const auto ids = store().ids(table);
  ROWPOOL_TRY(ids.status());
  return std::ssize(*ids);
}

result<std::int64_t> engine::refresh() {
  ROWPOOL_TRY(enter());
  const std::lock_guard lock(mutex_);
  ROWPOOL_TRY(catch_up());
  return cache_generation_;
}

/// It saves a few megabytes at a time, so that the misses of prefetches are read in between. No row
/// becomes dirty meanwhile, since that takes the turn.
status engine::flush() {
  const auto save_listed = [&](std::size_t c, bool waits,
                               const std::function<status(row_list&)>& list) -> status {
    row_lists saves(caches_.size());
    cache_lock lock(mutex_);
    ROWPOOL_TRY(catch_up());
    stopped_ = catching([&] { return list(saves[c]); });
    return waits || !saves[c].keys.empty() ? run_in_turn(lock, [&] { return save(saves); })
                                           : check_running();
  };
  for (std::size_t c = 0; c < caches_.size(); ++c) {
    slot_table& slots = caches_[c].slots;
    const auto sets =
        static_cast<std::int32_t>(chunk_rows_of(caches_[c].rows.group().record) / cache::ways + 1);
    for (std::int32_t first = 0; caches_[c].rows.is_trained() && first < slots.ways() / cache::ways;
         first += sets) {
      ROWPOOL_TRY(save_listed(
          c, false, [&](row_list& saves) { return slots.flush_ways(first, sets, saves); }));
    }
    ROWPOOL_TRY(
        save_listed(c, true, [&](row_list& saves) { return slots.flush_pad(saves), status{}; }));
  }
  return {};
}

status engine::drain(const std::function<status(store_lease&, const training_step&)>& finish) {
  const result<turn> own = take_turn();
  ROWPOOL_TRY(own ? flush() : own.status());
  const result<training_step> now = read_step();
  ROWPOOL_TRY(now.status());
  ROWPOOL_TRY(finish(lease_, *now));
  committed_step_ = store().last_commit().step;
  return {};
}

}  // namespace rowpool::storage::detail
