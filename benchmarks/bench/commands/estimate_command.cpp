// Finds the config that replays a log or a capture.

#include <numeric>

#include <rowpool/workload/estimator.hpp>

#include "benchmarks/bench/commands/commands.hpp"
#include "benchmarks/bench/report/locality.hpp"
#include "benchmarks/bench/report/report.hpp"

namespace rowpool::bench {
namespace {

/// A sample misses rare rows, so its ids do not tell a table's size.
std::vector<workload::table_shape> known_sizes(const loaded_workload& load,
                                               const command_options& options) {
  std::vector<workload::table_shape> sizes = load.tables.sizes();
  for (workload::table_shape& each : sizes) {
    each.rows = options.tables.file.empty() && !options.tables.rows.given() ? workload::unknown_rows
                                                                            : each.rows;
  }
  return sizes;
}

void describe_features(const workload::data_config& config, report& out) {
  out.line("feature", fmt::format("{:>15}{:>11}{:>10}{:>9}{:>13}{:>10}{:>8}", "rows", "bags",
                                  "bag size", "hitters", "their share", "q", "s"));
  for (std::size_t f = 0; f < config.feature_ids.size(); ++f) {
    const workload::id_distribution& ids = config.feature_ids[f];
    out.line(std::to_string(f),
             fmt::format("{:>15}{:>11}{:10.2f}{:9}{:12.1f}%{:10.4g}{:8.3f}",
                         grouped(config.feature_rows[f]), grouped(config.batch.feature_sizes[f]),
                         config.bags.feature_lengths[f], ids.heavy_hitters.size(),
                         100 * std::reduce(ids.heavy_hitters.begin(), ids.heavy_hitters.end()),
                         ids.zipf_q, ids.zipf_s));
  }
}

/// Each table gets a cache for a tenth of the rows that the real request uses.
void compare_replay(const workload::data_config& config, const command_options& options,
                    loaded_workload& load, report& out) {
  const auto real_ids = load.ids_by_table();
  load.requests = {make_generator(config, options).next().value()};
  const auto replayed_ids = load.ids_by_table();
  locality real;
  locality replayed;
  for (std::size_t t = 0; t < real_ids.size(); ++t) {
    locality uncached;
    uncached.add(real_ids[t], 0);
    const auto cache_rows = static_cast<std::size_t>(detail::ceil_div(uncached.distinct, 10));
    real.add(real_ids[t], cache_rows);
    replayed.add(replayed_ids[t], cache_rows);
  }
  for (const auto& [name, found] :
       {std::pair<std::string, locality>("real", real), {"replayed", replayed}}) {
    out.line(name, fmt::format(
                       "{} distinct rows, {:.1f}% hits in an LRU cache of a tenth of the real ones",
                       grouped(found.distinct), 100 * found.hit_rate()));
    out.field(name + "_distinct", found.distinct);
    out.field(name + "_hit_rate", found.hit_rate());
  }
}

}  // namespace

exit_code estimate_command(const command_options& options) {
  const std::string& source = options.requests.file();
  if (source.empty()) {
    refuse("estimate needs --input or --requests (see --help)");
  }
  loaded_workload load = load_workload({}, options, purpose::ids_only, 1);
  const io::stored_request request = load.mapped_request();
  result<workload::data_config> config = workload::data_config();
  const double seconds =
      seconds_of([&] { config = workload::estimate_config(request, known_sizes(load, options)); });
  detail::about(config.status(), source).throw_if_error();
  const bags all = request.view();
  const std::int64_t ids = all.offsets[all.offsets.size() - 1] - all.offsets[0];
  if (ids == 0) {
    refuse("{}: it has no ids to estimate from", source);
  }

  report out;
  out.start_with(workload::to_json(*config).value());
  if (!load.log_reading.empty()) {
    out.line("log", load.log_reading);
  }
  out.add_request(config->features, all.offsets.size() - 1, ids);
  describe_features(*config, out);
  out.line("time", duration(seconds));
  out.field("seconds", seconds);
  if (options.replays) {
    compare_replay(*config, options, load, out);
  }
  if (!options.output_file.empty()) {
    workload::save_config(options.output_file, *config).throw_if_error();
  }
  out.print(options.json);
  return passed;
}

}  // namespace rowpool::bench
