#include "src/dist/topology.hpp"

#include <algorithm>
#include <limits>
#include <set>

#include <rowpool/backend/executors.hpp>
#include <rowpool/formats/detail/row_codec.hpp>
#include <rowpool/formats/detail/table_checks.hpp>
#include <rowpool/lookup/detail/feature_rules.hpp>
#include <rowpool/lookup/detail/row_source.hpp>

namespace rowpool::dist::detail {
namespace {

status check_shard(const shard& given, const model& whole, int ranks) {
  if (given.table < 0 || given.table >= std::ssize(whole.tables)) {
    return invalid("it is of table ", given.table, ", but there are ", whole.tables.size());
  }
  if (given.rank < 0 || given.rank >= ranks) {
    return invalid("it is on rank ", given.rank, ", but there are ", ranks, " ranks");
  }
  const table_spec& table = at(whole.tables, given.table);
  if (given.rows < std::min<std::int64_t>(table.rows, 1) || given.rows > table.rows ||
      given.columns < 1 || given.columns > table.width) {
    return invalid("it is ", given.rows, " x ", given.columns, "; expected a part of the ",
                   table.rows, " x ", table.width, " of table '", table.name, "'");
  }
  return check_shape(given.rows, given.columns, table.layout.format);
}

/// Each shard must start where the one before it ends.
status check_tiling(const topology& all, int number) {
  const table_spec& table = at(all.whole.tables, number);
  if (all.shards_of(number).empty()) {
    return invalid("table '", table.name, "' has no shard");
  }
  const bool by_rows = all.divides_rows(number);
  const std::string_view unit = by_rows ? "row" : "column";
  const std::int64_t extent = by_rows ? table.rows : table.width;
  std::int64_t next = 0;
  for (const int s : all.shards_of(number)) {
    const shard& each = at(all.shards, s);
    if (by_rows ? each.first_column != 0 || each.columns != table.width
                : each.first_row != 0 || each.rows != table.rows) {
      return invalid(all.name_of(s), " lacks some ", by_rows ? "columns" : "rows",
                     "; expected a table's shards to divide only its rows or only its columns");
    }
    const std::int64_t first = by_rows ? each.first_row : each.first_column;
    const std::int64_t count = by_rows ? each.rows : each.columns;
    if (first != next || count > extent - next) {
      return invalid(all.name_of(s), " has ", count, " ", unit, "s from ", first,
                     " on; expected up to ", extent - next, " from ", next, " on");
    }
    next += count;
  }
  return next == extent ? status{}
                        : invalid("no shard has ", unit, " ", next, " of table '", table.name, "'");
}

}  // namespace

result<plan> outline_of(const model& whole) {
  if (!is_named(whole.wire, format_names) || !takes_any_value(whole.wire)) {
    return invalid("the wire format is ", to_string(whole.wire), "; expected fp32, fp16 or bf16");
  }
  std::set<std::string_view> names;
  std::vector<table_view> views;
  for (const table_spec& each : whole.tables) {
    if (each.name.empty() || !names.insert(each.name).second) {
      return invalid("table ", views.size(), " is named '", each.name,
                     "'; expected a name of its own");
    }
    ROWPOOL_TRY(about(check_layout(each.layout), "table '", each.name, "'"));
    ROWPOOL_TRY(
        about(check_shape(each.rows, each.width, each.layout.format), "table '", each.name, "'"));
    if (each.hashed && each.rows == 0) {
      return invalid("table '", each.name,
                     "' is hashed and has 0 rows; expected as many as it is likely to get");
    }
    views.emplace_back(nullptr, 0, each.width, each.layout);
  }
  for (const feature& each : whole.features) {
    const bool is_hashed =
        is_below(each.table, std::ssize(views)) && at(whole.tables, each.table).hashed;
    ROWPOOL_TRY(about(
        !each.position_weights.empty()
            ? fail(errc::unsupported, "it has position weights; give them as the request's weights")
        : is_hashed ? check_no_transform(each)
                    : status{},
        "feature ", &each - whole.features.data()));
  }
  return make_plan(cpu::executor(), std::move(views), whole.features);
}

std::string topology::name_of(int shard) const {
  return concat("shard ", shard, " (of table '", at(whole.tables, at(shards, shard).table).name,
                "')");
}

result<topology> topology::make(const model& whole, const std::vector<shard>& shards, int ranks) {
  const result<plan> outline = outline_of(whole);
  ROWPOOL_TRY(outline.status());
  topology made{whole, shards, *outline};
  made.by_table.resize(whole.tables.size());
  for (int s = 0; s < std::ssize(shards); ++s) {
    const shard& each = at(shards, s);
    ROWPOOL_TRY(about(check_shard(each, whole, ranks), "shard ", s));
    at(made.by_table, each.table).push_back(s);
    const bool is_wide =
        each.rows > std::numeric_limits<std::int32_t>::max() || at(whole.tables, each.table).hashed;
    made.id_bytes = is_wide ? 8 : made.id_bytes;
  }
  for (int t = 0; t < std::ssize(whole.tables); ++t) {
    std::ranges::sort(at(made.by_table, t), {}, [&](int s) {
      return std::tuple(at(shards, s).first_row, at(shards, s).first_column, s);
    });
    ROWPOOL_TRY(check_tiling(made, t));
  }
  made.pieces.resize(to_size(ranks));
  for (int f = 0; f < std::ssize(whole.features); ++f) {
    const feature& each = at(whole.features, f);
    if (each.pooling == pooling::max && !whole.sequence && made.divides_rows(each.table)) {
      return invalid("feature ", f, " takes the maximum, and table '",
                     at(whole.tables, each.table).name,
                     "' is row-wise; expected it whole or column-wise");
    }
    int part = 0;
    for (const int s : made.shards_of(each.table)) {
      const piece added{f, s, part++};
      at(made.pieces, at(shards, s).rank).push_back(added);
      made.has_precision[made.precision_of(added)] = true;
    }
  }
  return made;
}

}  // namespace rowpool::dist::detail
