#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <numeric>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <rowpool/formats/detail/table_checks.hpp>
#include <rowpool/lookup/detail/feature_rules.hpp>
#include <rowpool/lookup/detail/host/plan_versions.hpp>
#include <rowpool/lookup/plan.hpp>  // NOLINT(misc-header-include-cycle)
#include <rowpool/tables/detail/host/choose_kernels.hpp>

namespace rowpool {

namespace detail {

/// Refuses features that overlap, and finds where each lies in a row of INT8 output.
inline status arrange_columns(plan_shape& shape) {
  std::vector<std::size_t> order(shape.features.size());
  std::iota(order.begin(), order.end(), std::size_t{0});
  // Under Clang, GCC 12's stable_sort would give callers a warning.
  std::ranges::sort(order, {},
                    [&](std::size_t f) { return std::pair(shape.features[f].column, f); });
  shape.int8_columns.resize(order.size());
  for (std::size_t rank = 0; rank < order.size(); ++rank) {
    const std::size_t f = order[rank];
    const std::int64_t column = *shape.features[f].column;
    if (column < shape.width) {
      return invalid("feature ", f, " starts at column ", column, ", inside feature ",
                     order[rank - 1], ", which ends at ", shape.width);
    }
    shape.int8_columns[f] = column + int8_output_extra * static_cast<std::int64_t>(rank);
    shape.width = column + shape.widths[f];
  }
  return {};
}

inline result<plan_shape> make_plan_shape(std::vector<table_view> tables,
                                          std::vector<feature> features) {
  plan_shape shape;
  shape.tables = std::move(tables);
  shape.features = std::move(features);
  for (std::size_t t = 0; t < shape.tables.size(); ++t) {
    ROWPOOL_TRY(about(check_table(shape.tables[t]), "table ", t));
  }
  std::int64_t next_column = 0;
  for (feature& each : shape.features) {
    ROWPOOL_TRY(about(check_feature(each, shape.tables.size()), "feature ", shape.widths.size()));
    const table_view& table = shape.tables[static_cast<std::size_t>(each.table)];
    ROWPOOL_TRY(about(check_can_read(each, table), "feature ", shape.widths.size()));
    const std::int64_t width = table.width;
    each.column = each.column.value_or(next_column);
    next_column = *each.column + width;
    shape.widths.push_back(width);
    shape.int8_widths.push_back(width + int8_output_extra);
    shape.widest = std::max(shape.widest, width);
  }
  ROWPOOL_TRY(arrange_columns(shape));
  return shape;
}

ROWPOOL_COMPILED status run_on_host(const cpu::executor& exec, plan_job& job) {
  const auto kernels = host::choose_kernels(exec);
  ROWPOOL_TRY(kernels.status());
  job.made = std::make_shared<host::prepared_plan>(std::move(job.shape), **kernels);
  if (job.is_live) {
    job.made->versions = std::make_unique<host::plan_versions>(job.made->shape, **kernels);
  }
  return {};
}

ROWPOOL_COMPILED result<std::shared_ptr<plan_state>> prepare_plan(const device& on,
                                                                  std::vector<table_view> tables,
                                                                  std::vector<feature> features,
                                                                  bool is_live) {
  auto shape = make_plan_shape(std::move(tables), std::move(features));
  ROWPOOL_TRY(shape.status());
  plan_job job{std::move(*shape), is_live};
  ROWPOOL_TRY(on.run(job));
  return job.made;
}

ROWPOOL_COMPILED std::string describe_kernels(const plan& plan, std::size_t feature) {
  const std::optional<prefetch_style> tuned = internals::tuning_of(plan);
  return internals::state_of(plan)->describe(feature, tuned.value_or(prefetch_style::standard)) +
         (tuned ? concat(" (tuned: ", name_of(*tuned, prefetch_style_names), ")") : "");
}

}  // namespace detail

ROWPOOL_COMPILED std::string plan::describe() const {
  std::string text;
  for (std::size_t f = 0; f < features().size(); ++f) {
    const feature& each = features()[f];
    const table_view& rows = tables()[static_cast<std::size_t>(each.table)];
    text += detail::concat("feature ", f, ": table ", each.table, " (", rows.rows, " x ",
                           rows.width, " ", to_string(rows.layout.format), "), ",
                           detail::name_of(each.pooling, detail::pooling_names), ", ",
                           detail::describe_kernels(*this, f), "\n");
  }
  return text;
}

ROWPOOL_COMPILED result<plan> make_plan(const any_executor& exec, std::vector<table_view> tables,
                                        std::vector<feature> features) {
  const auto made =
      detail::prepare_plan(detail::device_of(exec), std::move(tables), std::move(features));
  ROWPOOL_TRY(made.status());
  return detail::internals::make<plan>(*made);
}

ROWPOOL_COMPILED result<plan> make_plan(const any_executor& exec, std::vector<table_view> tables) {
  const std::size_t count = tables.size();
  return make_plan(exec, std::move(tables), detail::one_feature_each(count));
}

}  // namespace rowpool
