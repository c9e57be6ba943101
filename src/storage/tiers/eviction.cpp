// Erases the stale ids of a tiered table.

#include <cmath>
#include <numeric>

#include <rowpool/tables/quantize.hpp>

#include "src/storage/tiers/engine.hpp"

namespace rowpool::storage::detail {
namespace {

status check_rule(const eviction& rule, const table_spec& table) {
  if (!rule.older_than && !rule.count_below && !rule.norm_below) {
    return invalid("the eviction has no condition; expected older_than, count_below or norm_below");
  }
  if (rule.older_than.value_or(0) < 0 || rule.count_below.value_or(0) < 0) {
    return invalid("older_than is ", rule.older_than.value_or(0), " and count_below is ",
                   rule.count_below.value_or(0), "; expected 0 or more");
  }
  ROWPOOL_TRY(check_settings({{"norm_below", rule.norm_below.value_or(0)}}));
  if (!(rule.count_decay > 0 && rule.count_decay <= 1)) {
    return invalid("count_decay is ", rule.count_decay, "; expected more than 0, and up to 1");
  }
  if ((rule.older_than || rule.count_below || rule.count_decay < 1) && !table.tracks_usage) {
    return invalid("table '", table.name,
                   "' has no ages or counts; expected one with tracks_usage");
  }
  return {};
}

/// `count * decay`, or the whole number that this misses only because `decay` is a float.
double decayed(std::uint32_t count, float decay) {
  const double product = count * double{decay};
  const double tolerance = count * (double{decay} - std::nextafter(decay, 0.0F)) / 2;
  return std::abs(product - std::round(product)) <= tolerance ? std::round(product) : product;
}

/// A fraction to add to a row's decayed count before it is rounded down. Steps of the golden ratio
/// spread a row's fractions evenly over its decays, which keeps its count near the exact one.
double dither(const schema& tables, int table, std::int64_t id, std::int64_t decays) {
  const std::uint64_t phase = mix(mix(static_cast<std::uint64_t>(origin_of(tables, table).table)) +
                                  whole_id(spec_of(tables, table), id));
  return static_cast<double>(
             (phase + static_cast<std::uint64_t>(decays) * 0x9E37'79B9'7F4A'7C15U) >> 44) *
         0x1p-20;
}

/// Decays a record's count, and says whether it is then stale.
result<bool> decay_and_test(const eviction& rule, const table_spec& table, std::int64_t now,
                            double dithering, std::byte* record, std::span<float> values) {
  if (table.tracks_usage) {
    auto used = load<usage>(record + table.usage_offset());
    const double count = decayed(used.count, rule.count_decay);
    used.count = static_cast<std::uint32_t>(count + dithering);
    store(record + table.usage_offset(), used);
    // Signed, so that a row from a step that was later set back is young.
    const auto age = static_cast<std::int32_t>(static_cast<std::uint32_t>(now) - used.last_step);
    if ((rule.older_than && age <= *rule.older_than) ||
        (rule.count_below && count >= static_cast<double>(*rule.count_below))) {
      return false;
    }
  }
  if (!rule.norm_below) {
    return true;
  }
  ROWPOOL_TRY(dequantize(default_executor(), {record, 1, table.width, table.layout},
                         view(values.data(), 1, table.width)));
  const double squares =
      std::accumulate(values.begin(), values.end(), 0.0,
                      [](double sum, double value) { return sum + value * value; });
  return std::sqrt(squares) < *rule.norm_below;
}

}  // namespace

result<std::int64_t> engine::evict(int table, const eviction& stale) {
  ROWPOOL_TRY(check_writable(store()));
  ROWPOOL_TRY(check_table_number(store().schema(), table));
  const table_spec& spec = spec_of(store().schema(), table);
  ROWPOOL_TRY(check_rule(stale, spec));
  const result<turn> own = take_turn();
  ROWPOOL_TRY(own ? begin_change() : own.status());
  ROWPOOL_TRY(flush());
  ROWPOOL_TRY(read_step().status());
  const auto ids = store().ids(table);
  ROWPOOL_TRY(ids.status());
  const std::size_t chunk = chunk_rows_of(spec);
  std::int64_t evicted = 0;
  for (std::size_t first = 0; first < ids->size(); first += chunk) {
    const auto some = evict_some(
        table, std::span(*ids).subspan(first, std::min(chunk, ids->size() - first)), stale);
    // Some counts would otherwise have decayed, and some not.
    ROWPOOL_TRY(first > 0 && stale.count_decay < 1 && !some ? stop_if_failed(some.status())
                                                            : some.status());
    evicted += *some;
  }
  if (stale.count_decay < 1) {
    lease_.set_decays(table, lease_.decays(table) + 1);
  }
  return evicted;
}

result<std::int64_t> engine::evict_some(int table, std::span<const std::int64_t> ids,
                                        const eviction& stale) {
  const table_spec& spec = spec_of(store().schema(), table);
  const std::size_t bytes = to_size(spec.record_bytes());
  std::vector<std::byte> records(ids.size() * bytes);
  ROWPOOL_TRY(store().get({table, ids, records}));
  const std::int64_t decays = lease_.decays(table);
  std::vector<bool> is_stale(ids.size());
  std::vector<float> values(to_size(spec.width));
  for (std::size_t i = 0; i < ids.size(); ++i) {
    const result<bool> verdict =
        decay_and_test(stale, spec, clock_, dither(store().schema(), table, ids[i], decays),
                       &records[i * bytes], values);
    ROWPOOL_TRY(verdict.status());
    is_stale[i] = *verdict;
  }

  const table_place& place = places_.data()[table];
  tier& cache = caches_[place.cache];
  std::vector<std::int64_t> erased;
  std::vector<std::int32_t> leaving;
  std::vector<std::int32_t> staying;
  std::vector<usage> uses;
  const std::vector<std::int64_t> keys = place.keys_of(ids);
  await_clerk();
  cache_lock lock(mutex_);
  const auto found = cache.slots.find(keys, place.space);
  ROWPOOL_TRY(found.status());
  for (std::size_t i = 0; i < ids.size(); ++i) {
    const cached_row& row = (*found)[i];
    if (is_stale[i] && !row.is_pinned) {
      erased.push_back(ids[i]);
      leaving.push_back(row.slot);
    } else if (row.slot != cache::none && stale.count_decay < 1) {
      staying.push_back(row.slot);
      uses.push_back(rowpool::detail::load<usage>(&records[i * bytes] + spec.usage_offset()));
    }
  }
  ROWPOOL_TRY(cache.slots.forget(leaving));
  const auto write = [&]() -> status {
    cache.rows.forget_copies(stale.count_decay < 1 ? keys : place.keys_of(erased), place.space);
    if (stale.count_decay < 1) {
      ROWPOOL_TRY(cache.rows.set_uses(staying, uses));
      ROWPOOL_TRY(lease_.put({table, ids, records, true}));
    }
    return lease_.erase(table, erased);
  };
  ROWPOOL_TRY(run_in_turn(lock, [&] { return stop_if_failed(catching(write)); }));
  return std::ssize(erased);
}

}  // namespace rowpool::storage::detail
