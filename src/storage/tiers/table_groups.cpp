#include "src/storage/tiers/table_groups.hpp"

#include <algorithm>
#include <map>

#include <rowpool/cache/detail/sets.hpp>
#include <rowpool/storage/detail/checks.hpp>
#include <rowpool/train/detail/admission_filter.hpp>

namespace rowpool::storage::detail {
namespace {

status check_tier_options(const tier_options& given) {
  constexpr std::int64_t most_pad_rows = cache::detail::most_slots - 1;
  constexpr int most_locks = 0xFFFF;
  ROWPOOL_TRY(cache::directory_bytes(given.cache_rows, given.policy).status());
  ROWPOOL_TRY(about(cache::directory_bytes(given.host_cache_rows, given.policy).status(),
                    "host_cache_rows"));
  if (given.batches < 1 || given.batches > most_locks || given.batch_indices < 0 ||
      given.batch_indices > most_pad_rows / given.batches) {
    return invalid("there are to be ", given.batches, " batches of ", given.batch_indices,
                   " indices; expected from 1 to ", most_locks, ", with up to ", most_pad_rows,
                   " in all");
  }
  ROWPOOL_TRY(given.admission ? check_admission(*given.admission) : status{});
  if (given.admission && given.unseen == unseen_rows::error) {
    return invalid("there is an admission filter, and unseen is error; expected seeded or zeros");
  }
  return given.unseen <= unseen_rows::error
             ? status{}
             : invalid("unseen is ", static_cast<int>(given.unseen), "; expected an enumerator");
}

/// Tables with the same key have the same records.
auto record_key(const table_spec& table) {
  const row_layout& layout = table.layout;
  const bool scaled = has_scales(layout.format);
  const bool fp8 = layout.format == row_format::fp8;
  return std::tuple(table.width, layout.format, scaled ? layout.scales : scale_placement{},
                    has_row_scales(layout.format) ? layout.scale_type : scale_type{},
                    to_bits(layout.table_scale), fp8 ? layout.exponent_bits : 0,
                    fp8 ? layout.exponent_bias : 0, table.state_columns, table.tracks_usage,
                    table.rows.has_value());
}

}  // namespace

const table_group::member& table_group::member_of(const row_key& row) const {
  return record.rows
             ? *std::prev(std::ranges::upper_bound(members, row.key, {}, &member::first_key))
             : members[row.space];
}

result<std::vector<table_group>> group_tables(const schema& tables, const tier_options& options) {
  ROWPOOL_TRY(check_tier_options(options));
  std::vector<table_group> groups;
  std::map<decltype(record_key({})), std::size_t> newest_group;
  for (int t = 0; t < std::ssize(tables.tables); ++t) {
    const table_spec& table = spec_of(tables, t);
    const auto has_room = [&](const table_group& group) {
      return table.rows ? *table.rows <= int64_max - group.keys
                        : std::ssize(group.members) < cache::detail::most_spaces;
    };
    std::size_t& newest = newest_group.try_emplace(record_key(table), groups.size()).first->second;
    if (newest == groups.size() || !has_room(groups[newest])) {
      newest = groups.size();
      groups.push_back({table, {}});
    }
    table_group& group = groups[newest];
    group.members.push_back({t, table.rows ? group.keys : 0,
                             static_cast<std::uint16_t>(table.rows ? 0 : group.members.size())});
    group.keys = table.rows ? group.keys + *table.rows : int64_max;
  }
  // A virtual table counts as the largest group, or as the whole cache if that is more.
  std::int64_t largest = std::max<std::int64_t>(options.cache_rows, 1);
  for (const table_group& each : groups) {
    largest = std::max(largest, each.record.rows ? each.keys : 0);
  }
  const auto weight = [&](const table_group& each) {
    return static_cast<double>(std::min(each.keys, largest)) *
           static_cast<double>(each.record.rows ? 1 : each.members.size());
  };
  double total = 0;
  for (const table_group& each : groups) {
    total += weight(each);
  }
  for (table_group& each : groups) {
    const double share = weight(each) / std::max(total, 1.0);
    each.cache_rows = static_cast<std::int64_t>(share * static_cast<double>(options.cache_rows));
    each.host_cache_rows =
        static_cast<std::int64_t>(share * static_cast<double>(options.host_cache_rows));
    each.pad_rows = options.batches * std::min(options.batch_indices, each.keys);
  }
  return groups;
}

}  // namespace rowpool::storage::detail
