#pragma once

#include <span>

#include <rowpool/detail/row_source.hpp>
#include <rowpool/detail/table_checks.hpp>
#include <rowpool/live_changes.hpp>

namespace rowpool::detail::live {

/// For a list of updates or of swaps.
template <class Change>
status check_table_number(std::span<const Change> all, const Change& one, std::size_t tables) {
  if (!is_below(one.table, static_cast<std::int64_t>(tables))) {
    return invalid("there is no table ", one.table, "; the plan has ", tables);
  }
  for (const Change* earlier = all.data(); earlier != &one; ++earlier) {
    if (earlier->table == one.table) {
      return invalid("table ", one.table, " is named twice; expected each once");
    }
  }
  return {};
}

inline status check_updatable(const live_table& given, std::span<const live_table> all) {
  const table_view& table = given.view();
  if (!given.writable()) {
    return invalid(
        "it is read-only; expected a mutable_table_view, such as one of a repacked table");
  }
  if (table.row_stride < row_bytes(table.layout, table.width)) {
    return invalid("its row stride is ", table.row_stride,
                   "; expected rows in rising order, that do not overlap");
  }
  if (keeps_scales(table.layout, scale_placement::separate) && table.rows > 0 &&
      table.biases != table.scales + scale_bytes(table.layout)) {
    return invalid("its biases do not each follow their scale; repack it with quantize()");
  }
  for (const live_table& other : all) {
    if (&other != &given && table.rows > 0 && other.view().data == table.data) {
      return invalid("table ", &other - all.data(),
                     " has the same rows; expected features to share one table instead");
    }
  }
  return check_table(table, access::write);
}

inline status check_shapes(const row_update& given, const table_view& table) {
  constexpr std::int64_t most_rows = std::int64_t{1} << 30;
  ROWPOOL_TRY(check_array("ids", given.ids));
  ROWPOOL_TRY(about(check_table(given.rows), "rows"));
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

inline status check_replacement(const table_view& given, const table_view& old) {
  ROWPOOL_TRY(check_table(given));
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
