#include <fmt/format.h>

#include "benchmarks/bench/runners/floor_loop.hpp"
#include "benchmarks/compare/kernels/contestants.hpp"

namespace rowpool::bench {
namespace {

contestant floor_at(const traffic& load, const rowpool_floor_setting& setting) {
  std::vector<rowpool_floor_table> tables;
  for (const table_view& rows : load.tables()) {
    tables.push_back(
        {.data = rows.data,
         .row_bytes = static_cast<std::size_t>(rows.row_stride),
         .indices = nullptr,
         .count = 0,
         .out_bytes = static_cast<std::size_t>(row_bytes(load.out_layout(), rows.width)),
         .out_stride = static_cast<std::size_t>(load.out_stride())});
  }
  return {fmt::format("prefetch {} into L{}{}{}", setting.distance, setting.into_l1 ? 1 : 2,
                      setting.burst > 0 ? ", bursts" : "", setting.streams ? ", streaming" : ""),
          [&load, tables, setting](const race_request& request, std::byte* out) mutable {
            for (std::size_t t = 0; t < tables.size(); ++t) {
              const race_results to = load.results(request, t, out);
              tables[t].indices = request.indices.data() + to.first_index;
              tables[t].count = to.indices;
              tables[t].results = to.count;
              tables[t].out = to.data;
            }
            rowpool_floor(tables.data(), tables.size(), &setting);
          }};
}

}  // namespace

std::vector<contestant> floor_contestants(const traffic& load) {
  // Wide rows need fewer rows ahead.
  const std::int64_t near = std::clamp<std::int64_t>(4 * kib / load.tables()[0].row_stride, 1, 16);
  std::vector<contestant> all;
  for (const bool streams : {false, true}) {
    for (const rowpool_floor_setting& setting : {rowpool_floor_setting{0, 0, false, streams},
                                                 {near, 0, true, streams},
                                                 {2 * near, 0, true, streams},
                                                 {near, 0, false, streams},
                                                 {2 * near, 0, false, streams},
                                                 {4 * near, 0, false, streams},
                                                 {2 * near, 256, false, streams}}) {
      all.push_back(floor_at(load, setting));
    }
  }
  return all;
}

}  // namespace rowpool::bench
