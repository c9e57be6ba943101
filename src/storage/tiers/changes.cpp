// What changes tiered tables, or makes their changes last.

#include <cstring>

#include <rowpool/quantize.hpp>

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
    result<table> made = quantize(each.rows, each.layout, {.huge_pages = false});
    ROWPOOL_TRY(about(made.status(), name));
    encoded.push_back(std::move(*made));
  }
  return encoded;
}

}  // namespace

status engine::run_in_turn(std::unique_lock<std::mutex>& lock, const std::function<status()>& job) {
  status outcome;
  const std::int64_t number = worker_.add([&] { outcome = catching(job); });
  lock.unlock();
  worker_.wait_for(number);
  return outcome;
}

status engine::update(const batch_state& batch, const std::function<status(training_step*)>& run) {
  ROWPOOL_TRY(check_writable(*store_));
  ROWPOOL_TRY(wait(batch));
  const std::lock_guard turn(changing_);
  ROWPOOL_TRY(run(reinterpret_cast<training_step*>(step_.get())));
  ROWPOOL_TRY(stop_if_failed(mover_->fence()));
  ++clock_;
  const std::lock_guard lock(mutex_);
  for (std::size_t c = 0; c < caches_.size(); ++c) {
    tier& cache = caches_[c];
    if (!cache.rows.is_trained()) {
      continue;
    }
    cache.held.mark_dirty(batch.holds[c]);
    for (std::size_t i = 0; cache.group.record.tracks_usage && i < batch.holds[c].slots.size();
         ++i) {
      note_use(*cache.rows.usage_of(batch.holds[c].slots[i]), clock_);
    }
  }
  return {};
}

result<training_step> engine::read_step() {
  training_step now;
  ROWPOOL_TRY(mover_->copy(&now, step_.get(), sizeof now));
  clock_ = now.count;
  return now;
}

result<training_step> engine::step() {
  const std::lock_guard turn(changing_);
  return read_step();
}

status engine::set_step(const training_step& step) {
  ROWPOOL_TRY(check_step(step));
  const std::lock_guard turn(changing_);
  ROWPOOL_TRY(mover_->copy(step_.get(), &step, sizeof step));
  clock_ = step.count;
  return {};
}

status engine::overwrite(int table, std::span<const std::int64_t> ids,
                         std::span<const record_part> parts) {
  ROWPOOL_TRY(check_writable(*store_));
  ROWPOOL_TRY(check_ids(store_->schema(), table, ids));
  const auto encoded = encode_parts(parts, std::ssize(ids));
  ROWPOOL_TRY(encoded.status());
  const table_spec& spec = spec_of(store_->schema(), table);
  const std::size_t bytes = to_size(spec.record_bytes());
  std::vector<std::byte> records(ids.size() * bytes);
  const table_place& place = places_.data()[table];
  residents& held = caches_[place.cache].held;

  const std::lock_guard turn(changing_);
  std::unique_lock lock(mutex_);
  ROWPOOL_TRY(check_running());
  // The rest of a record may have changed in the cache.
  row_lists saves(caches_.size());
  saves[place.cache].keys.reserve(ids.size());
  saves[place.cache].slots.reserve(ids.size());
  for (const std::int64_t id : ids) {
    if (const std::int32_t slot = held.find(place.first_key + id); slot != cache::none) {
      if (held.is_dirty(slot)) {
        saves[place.cache].add(place.first_key + id, slot);
      }
      held.forget(slot);
    }
  }
  return run_in_turn(lock, [&]() -> status {
    ROWPOOL_TRY(save(saves));
    const bool has_weights = parts[0].offset == 0;
    if (!has_weights || spec.tracks_usage || (spec.state_columns > 0 && parts.size() == 1)) {
      ROWPOOL_TRY(
          store_->get({table, ids, records}, has_weights ? unseen_rows::zeros : options_.unseen));
    }
    for (std::size_t i = 0; i < ids.size(); ++i) {
      std::byte* record = &records[i * bytes];
      for (std::size_t p = 0; p < parts.size(); ++p) {
        const table_view rows = (*encoded)[p].view();
        std::memcpy(record + parts[p].offset, rows.row(static_cast<std::int64_t>(i)),
                    to_size(rows.row_stride));
      }
      if (spec.tracks_usage) {
        auto used = load<usage>(record + spec.usage_offset());
        note_use(used, clock_);
        rowpool::detail::store(record + spec.usage_offset(), used);
      }
    }
    return store_->put({table, ids, records});
  });
}

status engine::flush() {
  row_lists saves(caches_.size());
  std::unique_lock lock(mutex_);
  ROWPOOL_TRY(check_running());
  stopped_ = catching([&]() -> status {
    for (std::size_t c = 0; c < caches_.size(); ++c) {
      ROWPOOL_TRY(caches_[c].held.flush(saves[c]));
    }
    return {};
  });
  return run_in_turn(lock, [&] { return save(saves); });
}

status engine::drain(const std::function<status(row_store&, const training_step&)>& finish) {
  const std::lock_guard turn(changing_);
  ROWPOOL_TRY(flush());
  const result<training_step> now = read_step();
  ROWPOOL_TRY(now.status());
  return finish(*store_, *now);
}

}  // namespace rowpool::storage::detail
