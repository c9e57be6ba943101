#include <algorithm>

#include <rowpool/workload/generator.hpp>

#include "src/workload/config_checks.hpp"
#include "src/workload/shapes.hpp"

namespace rowpool::workload {
namespace {

using namespace detail;

/// The mean of a draw, or for a normal one a bound on that of its magnitude.
double mean_size(std::int64_t mean, std::optional<std::int64_t> sigma, spread how) {
  const auto least = static_cast<double>(mean);
  const auto most = static_cast<double>(sigma.value_or(0));
  return sigma && how == spread::uniform ? (least + most) / 2
                                         : std::sqrt(least * least + most * most);
}

bool features_are_alike(const data_config& config) {
  return config.feature_rows.empty() && config.feature_widths.empty() && config.tables.empty() &&
         config.feature_table_map.empty() && config.batch.feature_sizes.empty() &&
         config.bags.feature_lengths.empty();
}

}  // namespace

result<footprint> footprint_of(const data_config& config) {
  ROWPOOL_TRY(check(config, rules::generator));
  const batch_shape& batch = config.batch;
  const auto ranks = static_cast<double>(std::max<std::int64_t>(ranks_of(batch), 1));
  // Only lists, which are in memory already, make it necessary to go through the features.
  const std::int64_t kinds = features_are_alike(config) ? 1 : config.features;
  const double alike = static_cast<double>(config.features) / static_cast<double>(kinds);
  footprint found;
  const auto add_table = [&](const table_shape& shape, double count) {
    found.table_rows += count * static_cast<double>(shape.rows);
    found.table_values +=
        count * static_cast<double>(shape.rows) * static_cast<double>(shape.width);
  };
  double ids = 0;
  double bags = 0;
  bool wide_ids = config.ids.index_type == integer_type::int64;
  for (std::int64_t f = 0; f < kinds; ++f) {
    const table_shape own{entry_or(config.feature_rows, f, config.rows),
                          entry_or(config.feature_widths, f, config.width)};
    const table_shape table =
        entry_or(config.tables, entry_or(config.feature_table_map, f, f), own);
    const double own_bags = alike * (batch.feature_sizes.empty()
                                         ? ranks * mean_size(batch.size, batch.sigma, batch.spread)
                                         : static_cast<double>(batch.feature_sizes.data()[f]));
    bags += own_bags;
    ids +=
        own_bags * entry_or(config.bags.feature_lengths, f,
                            mean_size(config.bags.length, config.bags.sigma, config.bags.spread));
    found.pooled_values += own_bags * static_cast<double>(table.width);
    wide_ids = wide_ids || !std::in_range<std::int32_t>(table.rows);
    add_table(own, config.tables.empty() ? alike : 0);
  }
  for (const table_shape& each : config.tables) {
    add_table(each, 1);
  }
  const double blocks = static_cast<double>(config.features) * (ranks + 1);
  found.request_bytes =
      ids * ((wide_ids ? 8 : 4) + (config.weighted ? 4 : 0)) + 8 * (bags + blocks);
  constexpr double feature_bytes = 200;
  constexpr double sampler_bytes = 100e3;
  found.generator_bytes = 8 * (bags + blocks) +
                          feature_bytes * static_cast<double>(config.features) +
                          sampler_bytes * static_cast<double>(config.feature_ids.size());
  return found;
}

}  // namespace rowpool::workload
