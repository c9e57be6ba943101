// Gives the ids of virtual tables a row, once they have been seen often enough.

#include <rowpool/storage/detail/journal.hpp>
#include <rowpool/train/detail/request_ids.hpp>

#include "src/storage/tiers/engine.hpp"

namespace rowpool::storage::detail {

result<std::int64_t> engine::admit(const device& on, const plan_state& plan, const request& input,
                                   const vbe_part* part) {
  if (!options_.admission) {
    return invalid("the tables give every id a row; expected tier_options::admission");
  }
  ROWPOOL_TRY(check_writable(store()));
  ROWPOOL_TRY(enter());
  const auto ids = ids_by_table(on, plan, features_, input, part, [&](int table) {
    return filters(spec_of(store().schema(), table));
  });
  ROWPOOL_TRY(ids.status());
  const result<turn> own = take_turn();
  ROWPOOL_TRY(own.status());
  std::int64_t admitted = 0;
  for (int table = 0; table < std::ssize(*ids); ++table) {
    const result<std::int64_t> rows = admit_ids(table, ids->data()[table]);
    ROWPOOL_TRY(rows.status());
    admitted += *rows;
  }
  return admitted;
}

/// The store has each admitted row from then on, so it and the cache never disagree.
result<std::vector<std::int64_t>> engine::unknown_among(int table,
                                                        std::span<const std::int64_t> ids) {
  const table_spec& spec = spec_of(store().schema(), table);
  std::vector<std::int64_t> unknown;
  std::vector<std::int64_t> uncached;
  cache_lock lock(mutex_);
  ROWPOOL_TRY(catch_up());
  const table_place& place = places_.data()[table];
  slot_table& slots = caches_[place.cache].slots;
  const auto cached = slots.find(ids, place.space);
  ROWPOOL_TRY(cached.status());
  for (std::size_t i = 0; i < ids.size(); ++i) {
    const std::int64_t id = ids[i];
    const std::optional<bool> is_stored =
        spec.has_id(id) ? slots.is_stored((*cached)[i].slot) : true;
    if (is_stored != true) {
      unknown.push_back(id);
    }
    if (!is_stored) {
      uncached.push_back(id);
    }
  }
  lock.unlock();
  sort_distinct(uncached);
  const auto found = find_stored(store(), table, uncached);
  ROWPOOL_TRY(found.status());
  std::erase_if(unknown, [&](std::int64_t id) {
    const auto at = std::ranges::lower_bound(uncached, id);
    return at != uncached.end() && *at == id && found->data()[at - uncached.begin()] != 0;
  });
  return unknown;
}

result<std::int64_t> engine::admit_ids(int table, std::span<const std::int64_t> ids) {
  const auto unknown = ids.empty() ? std::vector<std::int64_t>() : unknown_among(table, ids);
  const auto fresh = unknown ? filters_.data()[table].count(*unknown) : unknown;
  ROWPOOL_TRY(fresh.status());
  if (fresh->empty()) {
    return 0;
  }
  const table_spec& spec = spec_of(store().schema(), table);
  const std::size_t bytes = to_size(spec.record_bytes());
  std::vector<std::byte> records(fresh->size() * bytes);
  std::vector<std::uint8_t> none_found(fresh->size());
  ROWPOOL_TRY(fill_unseen(store().schema(), {table, *fresh, records, none_found}, options_.unseen));
  for (std::size_t i = 0; spec.tracks_usage && i < fresh->size(); ++i) {
    rowpool::detail::store(&records[i * bytes] + spec.usage_offset(),
                           usage{static_cast<std::uint32_t>(clock_), 0});
  }
  ROWPOOL_TRY(rewrite_in_turn(table, *fresh, [&] {
    return stop_if_failed(catching([&] { return lease_.put({table, *fresh, records}); }));
  }));
  return std::ssize(*fresh);
}

}  // namespace rowpool::storage::detail
