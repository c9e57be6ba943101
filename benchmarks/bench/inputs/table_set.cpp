#include "benchmarks/bench/inputs/table_set.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include <rowpool/formats/detail/key_buckets.hpp>
#include <rowpool/tables/quantize.hpp>

#include "benchmarks/bench/inputs/random_rows.hpp"
#include "benchmarks/bench/report/progress.hpp"
#include "benchmarks/bench/report/report.hpp"
#include "benchmarks/bench/runners/backend.hpp"
#include "src/logs/errors.hpp"

namespace rowpool::bench {

row_layout requested_layout(const table_flags& flags, const row_layout& stored) {
  row_layout layout =
      flags.format && *flags.format != stored.format ? row_layout{*flags.format} : stored;
  if ((flags.scales && !has_scales(layout.format)) ||
      (flags.scale_type && !detail::has_row_scales(layout.format))) {
    refuse("--scales and --scale-type need an integer --format; the tables are {}",
           to_string(layout.format));
  }
  layout.scales = flags.scales.value_or(layout.scales);
  layout.scale_type = flags.scale_type.value_or(layout.scale_type);
  return layout;
}

std::vector<std::int64_t> keys_of(const table_view& table) {
  std::vector<std::int64_t> keys;
  if (table.remap.kind == remap_kind::keys) {
    detail::key_buckets(table.remap).for_each([&](std::int64_t key, std::int64_t /*row*/) {
      keys.push_back(key);
    });
  }
  std::ranges::sort(keys);
  return keys;
}

table_set table_set::open(const table_flags& flags) {
  table_set set;
  const table_file& file = set.file_.emplace(flags);
  for (const std::string& name : file.names()) {
    set.named_.push_back({name, flags.patched.empty()
                                    ? file.rows(name)
                                    : flags.patched.at(set.named_.size()).view()});
  }
  if (set.named_.empty()) {
    refuse("{}: it has no 2-D tensor that could be a table", flags.file);
  }
  return set;
}

table_set table_set::shapes(std::vector<io::named_table> tables) {
  table_set set;
  set.named_ = std::move(tables);
  return set;
}

table_set table_set::shapes(std::span<const workload::table_shape> sizes,
                            const row_layout& layout) {
  table_set set;
  const std::size_t digits = std::to_string(sizes.size() - 1).size();
  for (const auto& [rows, width] : sizes) {
    set.named_.push_back(
        {fmt::format("table{:0{}}", set.named_.size(), digits), {nullptr, rows, width, layout}});
  }
  return set;
}

table_set table_set::generate(const cpu::executor& exec,
                              std::span<const workload::table_shape> sizes,
                              const row_layout& layout, std::uint64_t seed) {
  double bytes = 0;
  for (const auto& [rows, width] : sizes) {
    bytes += static_cast<double>(rows) * static_cast<double>(row_bytes(layout, width));
  }
  require_memory(bytes, "the tables", " (see --fit)");
  table_set set = shapes(sizes, layout);
  progress shown("generating tables", set.rows(), "rows", progress::only_on_terminal);
  for (std::size_t t = 0; t < sizes.size(); ++t) {
    table& made =
        set.owned_.emplace_back(table::zeros(sizes[t].rows, sizes[t].width, layout).value());
    random_rows(seed, t).fill(exec, made.mutable_view());
    set.named_[t].table = made.view();
    shown.add(sizes[t].rows);
  }
  return set;
}

table_set table_set::converted(const table_flags& flags, bool always,
                               const converter& convert) const {
  table_set set;
  set.file_ = file_;
  set.named_ = named_;
  for (auto& [name, view] : set.named_) {
    const row_layout layout = requested_layout(flags, view.layout);
    const bool moves_scales = has_scales(layout.format) && layout.scales != view.layout.scales;
    if (always || moves_scales || !detail::same_encoding(layout, view.layout)) {
      result<table> made = convert(view.with_remap({}), layout);
      detail::about(made.status(), flags.file, flags.file.empty() ? "" : ": ", "table '", name, "'")
          .throw_if_error();
      view = set.owned_.emplace_back(std::move(*made)).view().with_remap(view.remap);
    }
  }
  return set;
}

std::vector<table_view> table_set::views() const {
  std::vector<table_view> all;
  all.reserve(named_.size());
  for (const io::named_table& each : named_) {
    all.push_back(each.table);
  }
  return all;
}

std::vector<workload::table_shape> table_set::sizes() const {
  std::vector<workload::table_shape> all;
  all.reserve(named_.size());
  for (const io::named_table& each : named_) {
    const bool is_keyed = each.table.remap.kind == remap_kind::keys;
    // A table with no keys yet still takes ids.
    all.push_back(
        {is_keyed ? std::max<std::int64_t>(std::ssize(keys_of(each.table)), 1) : each.table.ids(),
         each.table.width});
  }
  return all;
}

std::int64_t table_set::rows() const {
  std::int64_t total = 0;
  for (const io::named_table& each : named_) {
    total += std::min(each.table.rows, detail::int64_max - total);
  }
  return total;
}

std::int64_t table_set::bytes() const {
  std::int64_t total = 0;
  for (const auto& [name, view] : named_) {
    total += table_bytes(view.rows, view.width, view.layout).value();
  }
  return total;
}

std::string table_set::summary() const {
  std::set<std::string_view> formats;
  std::set<std::int64_t> widths;
  for (const auto& [name, view] : named_) {
    formats.insert(to_string(view.layout.format));
    widths.insert(view.width);
  }
  const std::string width = widths.size() == 1
                                ? std::to_string(*widths.begin())
                                : fmt::format("{} to {}", *widths.begin(), *widths.rbegin());
  return fmt::format("{} of {}, {} wide, {} rows in all, {:.1f} MB", named_.size(),
                     fmt::join(formats, " and "), width, grouped(rows()),
                     static_cast<double>(bytes()) / 1e6);
}

}  // namespace rowpool::bench
