#include "benchmarks/bench/runners/floors.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>

#include <rowpool/core/detail/tasks.hpp>

#include "benchmarks/bench/runners/floor_loop.hpp"

namespace rowpool::bench {
namespace {

/// The rows that each feature of a request reads, without those that are not in its table.
std::vector<std::vector<std::int32_t>> rows_read(const loaded_workload& load, std::size_t request) {
  std::vector<std::vector<std::int32_t>> rows;
  for (const index_span& ids : load.ids_by_feature(request)) {
    const std::int64_t limit =
        load.tables.named().data()[load.features[rows.size()].table].table.rows;
    std::vector<std::int32_t>& own = rows.emplace_back();
    for (std::int64_t i = 0; i < ids.size(); ++i) {
      if (ids[i] >= 0 && ids[i] < limit) {
        own.push_back(static_cast<std::int32_t>(ids[i]));
      }
    }
  }
  return rows;
}

/// Each thread takes its share of every feature.
double touch_seconds(const backend& device, const loaded_workload& load, std::size_t request,
                     const rowpool_floor_setting& setting) {
  const std::vector<std::vector<std::int32_t>> rows =
      rows_read(load, request % load.requests.size());
  const auto threads = static_cast<std::size_t>(device.threads());
  std::vector<std::vector<rowpool_floor_table>> shares(threads);
  for (std::size_t f = 0; f < rows.size(); ++f) {
    const table_view& table = load.tables.named().data()[load.features[f].table].table;
    for (std::size_t t = 0; t < threads; ++t) {
      const std::size_t first = rows[f].size() * t / threads;
      shares[t].push_back({table.data, static_cast<std::size_t>(table.row_stride),
                           rows[f].data() + first,
                           static_cast<std::int64_t>(rows[f].size() * (t + 1) / threads - first)});
    }
  }
  return seconds_of([&] {
    detail::host::run_tasks(device.executor().tasks(), device.threads(), [&](int task) {
      const std::vector<rowpool_floor_table>& own = shares.data()[task];
      rowpool_floor(own.data(), own.size(), &setting);
    });
  });
}

}  // namespace

floor_time copy_floor(timer& clock, const backend& device, double bytes) {
  if (clock.runs_once() || bytes <= 0) {
    return {};
  }
  // Far beyond any cache, so a larger copy would only take longer in proportion.
  const double copied = std::min(std::ceil(bytes / 2), 0x1p29);
  const std::function<double()> copy = device.copier(static_cast<std::int64_t>(copied));
  return {
      clock.floor_seconds({[&](std::size_t /*number*/) { return copy(); }}) * bytes / (2 * copied),
      "a copy in memory"};
}

floor_time lookup_floor(timer& clock, const backend& device, const command_options& options,
                        const loaded_workload& load, double bytes) {
  const bool plain = std::ranges::all_of(load.tables.views(), [](const table_view& each) {
    return each.remap.kind == remap_kind::none && std::in_range<std::int32_t>(each.rows);
  });
  const bool transforms = std::ranges::any_of(
      load.features, [](const feature& each) { return each.transform != id_transform::none; });
  if (clock.runs_once() || options.device != "cpu" || load.store || !plain || transforms) {
    return copy_floor(clock, device, bytes);
  }
  std::vector<std::function<double(std::size_t)>> ways;
  const auto add = [&](std::int64_t distance, std::int64_t burst) {
    ways.emplace_back([&, distance, burst](std::size_t number) {
      return touch_seconds(device, load, number, {distance, burst});
    });
  };
  for (const std::int64_t distance : {16, 32, 64}) {
    add(distance, 0);
    add(distance, 256);
  }
  add(0, 256);
  return {clock.floor_seconds(ways), "touching each row"};
}

}  // namespace rowpool::bench
