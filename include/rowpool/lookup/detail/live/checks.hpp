#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include <rowpool/core/detail/overlap.hpp>
#include <rowpool/formats/detail/table_checks.hpp>
#include <rowpool/lookup/detail/feature_rules.hpp>
#include <rowpool/lookup/detail/plan_state.hpp>
#include <rowpool/lookup/detail/row_source.hpp>
#include <rowpool/lookup/live_changes.hpp>

namespace rowpool::detail::live {

/// For a list of updates or of swaps. `is_named` is scratch, with an entry for each table.
template <class Change>
status check_table_numbers(std::span<const Change> all, std::vector<bool>& is_named) {
  std::fill(is_named.begin(), is_named.end(), false);
  for (const Change& one : all) {
    if (!is_below(one.table, std::ssize(is_named))) {
      return invalid("there is no table ", one.table, "; the plan has ", is_named.size());
    }
    if (is_named[to_size(one.table)]) {
      return invalid("table ", one.table, " is named twice; expected each once");
    }
    is_named[to_size(one.table)] = true;
  }
  return {};
}

/// For each table, another whose rows share memory with it, or -1.
inline std::vector<int> find_sharers(std::span<const live_table> tables) {
  std::vector<strided_bytes> arrays;
  for (const live_table& each : tables) {
    const table_view& rows = each.view();
    arrays.emplace_back(arrays.size(), rows.data, rows.rows, row_bytes(rows.layout, rows.width),
                        rows.row_stride);
  }
  std::vector<int> sharers(tables.size(), -1);
  for_each_overlap(std::move(arrays), [&](std::size_t one, std::size_t other) {
    sharers[one] = static_cast<int>(other);
    sharers[other] = static_cast<int>(one);
  });
  return sharers;
}

inline status check_current(const live_table& given) {
  const auto& source = internals::state_of(given);
  return source.counts == nullptr || source.counts->changes == source.seen_changes
             ? status{}
             : invalid(
                   "a delta or a change of keys has altered its rows since this copy was made; "
                   "take it from the live plan's tables(), or open the model again");
}

inline status check_updatable(const live_table& given, int sharer) {
  const table_view& table = given.view();
  if (!given.writable()) {
    return invalid("it is read-only; expected a mutable_table_view, or a model that is not mapped");
  }
  if (table.row_stride < row_bytes(table.layout, table.width)) {
    return invalid("its row stride is ", table.row_stride,
                   "; expected rows in rising order, that do not overlap");
  }
  if (table.biases != nullptr && table.rows > 0 &&
      table.biases != table.scales + scale_bytes(table.layout)) {
    return invalid("its biases do not each follow their scale; repack it with quantize()");
  }
  if (sharer >= 0) {
    return invalid("table ", sharer,
                   " has the same rows; expected features to share one table instead");
  }
  ROWPOOL_TRY(check_current(given));
  return check_table(table, access::write);
}

inline bool changes_keys(const row_update& given) { return given.insert || !given.erased.empty(); }

inline bool only_erases(const row_update& given) {
  return changes_keys(given) && given.ids.empty() && given.rows.rows == 0;
}

inline status check_shapes(const row_update& given, const table_view& table) {
  constexpr std::int64_t most_rows = std::int64_t{1} << 30;
  ROWPOOL_TRY(check_array("ids", given.ids));
  ROWPOOL_TRY(check_array("erased", given.erased));
  if (changes_keys(given) && table.remap.kind != remap_kind::keys) {
    return invalid("it has no key_index, so no id can be inserted or erased");
  }
  if (given.insert && given.skip_unmapped) {
    return invalid("insert and skip_unmapped are both set; expected at most one");
  }
  if (only_erases(given)) {
    return {};
  }
  ROWPOOL_TRY(about(check_table(given.rows), "rows"));
  ROWPOOL_TRY(check_not_remapped("rows", given.rows));
  if (given.rows.rows != given.ids.size() || given.rows.width != table.width) {
    return invalid("rows is ", given.rows.rows, " x ", given.rows.width, "; expected ",
                   given.ids.size(), " x ", table.width, ", a row for each id");
  }
  return given.ids.size() <= most_rows && product_fits(given.ids.size() + 2, table.row_stride) &&
                 (given.ids.size() + 2) * table.row_stride < std::int64_t{1} << 48
             ? status{}
             : invalid("there are ", given.ids.size(), " ids; expected at most ", most_rows,
                       ", whose rows fit in memory");
}

/// Each of `values` is pruned, or below `limit`.
inline status check_range(std::string_view what, const index_span& values, std::int64_t limit) {
  for (std::int64_t i = 0; i < values.size(); ++i) {
    if (values[i] != pruned && !is_below(values[i], limit)) {
      return fail(errc::index_out_of_range, what, "[", i, "] is ", values[i],
                  "; expected less than ", limit);
    }
  }
  return {};
}

/// `rows` has what a hash map or a key index gives for each of `ids`. Neither can tell a new id
/// from a pruned one.
inline status check_mapped(remap_kind kind, const index_span& ids, const index_span& rows) {
  for (std::int64_t i = 0; kind != remap_kind::array && i < ids.size(); ++i) {
    if ((ids[i] != pruned || kind == remap_kind::keys) && rows[i] == pruned) {
      return fail(errc::index_out_of_range, "ids[", i, "] is ", ids[i],
                  ", for which the table's remapping has no row; set ",
                  kind == remap_kind::keys ? "insert to add such ids, or " : "",
                  "skip_unmapped to pass over ", kind == remap_kind::keys ? "them" : "such ids");
    }
  }
  return {};
}

inline status check_replacement(const table_swap& swap, const table_view& old,
                                const plan_shape& shape) {
  const table_view& given = swap.with.view();
  ROWPOOL_TRY(check_current(swap.with));
  ROWPOOL_TRY(check_table(given));
  for (int f = 0; f < shape.feature_count(); ++f) {
    const feature& each = shape.features.data()[f];
    if (const status found = each.table == swap.table ? check_can_read(each, given) : status{};
        !found) {
      return about(found, shape.feature_label(f));
    }
  }
  const bool same_place =
      !has_scales(old.layout.format) || given.layout.scales == old.layout.scales;
  if (given.width != old.width || !same_encoding(given.layout, old.layout) || !same_place) {
    return invalid("the new one is ", given.width, " wide in ", to_string(given.layout.format),
                   "; expected ", old.width, " wide in ", to_string(old.layout.format),
                   ", with the same layout as the old");
  }
  return {};
}

}  // namespace rowpool::detail::live
