#include "src/workload/config_checks.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace rowpool::workload::detail {
namespace {

/// Shares that were rounded to FP32 may add up to a little over 1.
constexpr double rounded_one = 1.001;

template <class Number>
status at_least(std::string_view key, Number value, Number least) {
  return value >= least && std::isfinite(static_cast<double>(value))
             ? status{}
             : invalid(key, " is ", value, "; expected ", static_cast<int>(least), " or more");
}

template <class Number>
status all_at_least(std::string_view key, const std::vector<Number>& values, Number least) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!at_least(key, values[i], least).ok()) {
      return at_least(concat(key, "[", i, "]"), values[i], least);
    }
  }
  return {};
}

status check_ids(const std::string& key, const id_distribution& ids) {
  ROWPOOL_TRY(all_at_least(key + ".heavy_hitters", ids.heavy_hitters, 0.0));
  const double sum = std::accumulate(ids.heavy_hitters.begin(), ids.heavy_hitters.end(), 0.0);
  if (sum > rounded_one) {
    return invalid(key, ".heavy_hitters add up to ", sum, "; expected at most 1");
  }
  for (const auto& [name, value] : {std::pair(".zipf_q", ids.zipf_q), {".zipf_s", ids.zipf_s}}) {
    if (!(value > 0 && std::isnormal(value))) {
      return invalid(key, name, " is ", value, "; expected a number above 0");
    }
  }
  return {};
}

status check_list_sizes(const data_config& config) {
  for (const auto& [key, size] : {std::pair("Es", std::ssize(config.feature_rows)),
                                  {"Ds", std::ssize(config.feature_widths)},
                                  {"batch_params.Bs", std::ssize(config.batch.feature_sizes)},
                                  {"pooling_params.Ls", std::ssize(config.bags.feature_lengths)},
                                  {"rowpool.sigma_Ls", std::ssize(config.bags.feature_sigmas)},
                                  {"feature_table_map", std::ssize(config.feature_table_map)},
                                  {"indices_params_list", std::ssize(config.feature_ids)}}) {
    if (size != 0 && size != config.features) {
      return invalid(key, " has ", size, " entries; expected T, which is ", config.features);
    }
  }
  return {};
}

status check_tables(const data_config& config, std::int64_t least_rows) {
  ROWPOOL_TRY(at_least("E", config.rows, least_rows));
  ROWPOOL_TRY(at_least<std::int64_t>("D", config.width, 1));
  ROWPOOL_TRY(all_at_least("Es", config.feature_rows, least_rows));
  ROWPOOL_TRY(all_at_least<std::int64_t>("Ds", config.feature_widths, 1));
  if (config.max_indices && !config.feature_rows.empty() && !config.feature_widths.empty()) {
    const __int128_t last =
        std::accumulate(config.feature_rows.begin(), config.feature_rows.end(), __int128_t{-1});
    if (last != *config.max_indices) {
      return invalid("max_indices is ", *config.max_indices, "; expected sum(Es) - 1");
    }
  }
  for (std::size_t t = 0; t < config.tables.size(); ++t) {
    if (const table_shape& each = config.tables[t]; each.rows < 0 || each.width < 1) {
      return invalid("embedding_specs[", t, "] is [", each.rows, ", ", each.width,
                     "]; expected 0 or more rows, of width 1 or more");
    }
  }
  const std::int64_t tables = config.tables.empty() ? config.features : std::ssize(config.tables);
  if (config.feature_table_map.empty() && tables != config.features) {
    return invalid("embedding_specs has ", tables, " tables for ", config.features,
                   " features; expected as many, or a feature_table_map");
  }
  for (std::size_t f = 0; f < config.feature_table_map.size(); ++f) {
    if (const std::int64_t table = config.feature_table_map[f]; table < 0 || table >= tables) {
      return invalid("feature_table_map[", f, "] is ", table, "; expected from 0 to ", tables - 1);
    }
  }
  return {};
}

status check_sizes(const batch_shape& batch, const bag_shape& bags, std::int64_t least) {
  ROWPOOL_TRY(at_least("batch_params.B", batch.size, batch.feature_sizes.empty() ? least : 0));
  ROWPOOL_TRY(at_least<std::int64_t>("batch_params.sigma_B", batch.sigma.value_or(0), 0));
  ROWPOOL_TRY(at_least<std::int64_t>("batch_params.vbe_num_ranks", batch.ranks.value_or(1), 1));
  ROWPOOL_TRY(all_at_least("batch_params.Bs", batch.feature_sizes, least));
  ROWPOOL_TRY(at_least("pooling_params.L", bags.length, least));
  ROWPOOL_TRY(at_least<std::int64_t>("pooling_params.sigma_L", bags.sigma.value_or(0), 0));
  ROWPOOL_TRY(all_at_least("pooling_params.Ls", bags.feature_lengths, 0.0));
  return all_at_least("rowpool.sigma_Ls", bags.feature_sigmas, 0.0);
}

/// FBGEMM loads these, and fails when it draws.
status check_draws(const batch_shape& batch, const bag_shape& bags) {
  const auto check_range = [](std::string_view key, std::int64_t first, std::int64_t last) {
    return first <= last ? status{}
                         : invalid(key, " is ", last, "; in a uniform distribution it is the ",
                                   "largest size, so expected ", first, " or more");
  };
  if (batch.sigma && batch.feature_sizes.empty()) {
    if (!batch.ranks) {
      return invalid("batch_params.vbe_num_ranks is null; expected a number, since sigma_B is");
    }
    if (batch.spread == spread::uniform) {
      ROWPOOL_TRY(check_range("batch_params.sigma_B", batch.size, *batch.sigma));
    }
  }
  return bags.sigma && bags.feature_lengths.empty() && bags.spread == spread::uniform
             ? check_range("pooling_params.sigma_L", bags.length, *bags.sigma)
             : status{};
}

}  // namespace

status check(const data_config& config, rules kind) {
  const std::int64_t least = kind == rules::file ? 1 : 0;
  ROWPOOL_TRY(at_least<std::int64_t>("T", config.features, 1));
  ROWPOOL_TRY(check_list_sizes(config));
  ROWPOOL_TRY(check_tables(config, least));
  ROWPOOL_TRY(check_sizes(config.batch, config.bags, least));
  ROWPOOL_TRY(check_ids("indices_params", config.ids));
  for (std::size_t f = 0; f < config.feature_ids.size(); ++f) {
    ROWPOOL_TRY(check_ids(concat("indices_params_list[", f, "]"), config.feature_ids[f]));
  }
  return kind == rules::generator ? check_draws(config.batch, config.bags) : status{};
}

status check(const benchmark_config& config) {
  ROWPOOL_TRY(at_least<std::int64_t>("iterations", config.iterations, 1));
  ROWPOOL_TRY(at_least<std::int64_t>("num_requests", config.requests, 1));
  ROWPOOL_TRY(at_least<std::int64_t>("warmup_iterations", config.warm_up_iterations, 0));
  return at_least<std::int64_t>("flush_gpu_cache_size_mb", config.flush_mebibytes, 0);
}

}  // namespace rowpool::workload::detail
