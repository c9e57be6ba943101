#include "benchmarks/bench/inputs/shape_config.hpp"

#include <cmath>
#include <numeric>

#include "benchmarks/bench/inputs/table_set.hpp"
#include "benchmarks/common/presets.hpp"

namespace rowpool::bench {
namespace {

using workload::data_config;

/// A single value goes in `all`, since features may be too many for a list.
void set_sizes(const listed<std::int64_t>& flag, std::int64_t& all,
               std::vector<std::int64_t>& each) {
  if (flag.given()) {
    all = std::ranges::max(flag.values);
    each = flag.values.size() > 1 ? flag.values : std::vector<std::int64_t>();
  }
}

void set_features(const command_options& options, data_config& config) {
  const std::size_t longest =
      std::max({options.tables.rows.values.size(), options.tables.widths.values.size(),
                options.requests.batch.values.size(), options.requests.bag_size.values.size()});
  config.features = options.tables.count.value_or(longest > 1 ? static_cast<std::int64_t>(longest)
                                                              : config.features);
  options.tables.check_lists(static_cast<std::size_t>(config.features));
  set_sizes(options.tables.rows, config.rows, config.feature_rows);
  set_sizes(options.tables.widths, config.width, config.feature_widths);
}

void set_batch(const request_flags& flags, data_config& config) {
  const auto features = static_cast<std::size_t>(config.features);
  workload::batch_shape& batch = config.batch;
  flags.batch.check("--batch", features, "features");
  if (flags.batch.given()) {
    batch = {};
    set_sizes(flags.batch, batch.size, batch.feature_sizes);
  }
  if (flags.ranks) {
    if (!batch.sigma && batch.feature_sizes.empty()) {
      batch.feature_sizes.assign(features, batch.size);
    }
    batch.ranks = flags.ranks;
    batch.sigma = batch.sigma.value_or(0);
  }
}

void set_bags(const request_flags& flags, data_config& config) {
  const auto features = static_cast<std::size_t>(config.features);
  workload::bag_shape& bags = config.bags;
  flags.bag_size.check("--bag-size", features, "features");
  if (flags.bag_size.given()) {
    const double longest = std::ranges::max(flags.bag_size.values);
    bags = {.length = static_cast<std::int64_t>(std::ceil(longest))};
    const bool one_whole_size = flags.bag_size.values.size() == 1 && longest == std::ceil(longest);
    for (std::size_t f = 0; !one_whole_size && f < features; ++f) {
      bags.feature_lengths.push_back(flags.bag_size.of(f, 0));
    }
  }
  if (flags.bag_sigma) {
    bags.feature_lengths.resize(features, static_cast<double>(bags.length));
    bags.feature_sigmas.assign(features, *flags.bag_sigma);
  }
}

/// Cuts the largest tables to one size, so that small ones keep theirs.
void fit(const command_options& options, double gigabytes, data_config& config) {
  config.tables = tables_of(config, options);
  const row_layout layout = requested_layout(options.tables);
  const auto bytes_with = [&](std::int64_t cap) {
    double bytes = 0;
    for (const auto& [rows, width] : config.tables) {
      bytes +=
          static_cast<double>(std::min(rows, cap)) * static_cast<double>(row_bytes(layout, width));
    }
    return bytes;
  };
  std::int64_t cap = 0;
  for (std::int64_t step = std::int64_t{1} << 61; step > 0; step /= 2) {
    cap += bytes_with(cap + step) <= gigabytes * 1e9 ? step : 0;
  }
  if (cap == 0) {
    refuse("--fit is {} GB; one row of each table takes {} bytes", gigabytes, bytes_with(1));
  }
  for (workload::table_shape& each : config.tables) {
    each.rows = std::min(each.rows, cap);
  }
  for (std::int64_t& rows : config.feature_rows) {
    rows = std::min(rows, cap);
  }
  config.rows = std::min(config.rows, cap);
  config.max_indices.reset();
}

}  // namespace

data_config default_shape(std::int64_t features) {
  return {
      .features = features, .rows = table_flags::default_rows, .width = table_flags::default_width};
}

data_config requested_config(const command_options& options, data_config otherwise) {
  const request_flags& flags = options.requests;
  data_config config = std::move(otherwise);
  if (!flags.config_file.empty()) {
    config = workload::load_data_config(flags.config_file).value();
    // Before anything is sized by a count in the file.
    std::ignore = tables_of(config, options);
  } else if (flags.preset) {
    config = preset(*flags.preset);
  } else {
    set_features(options, config);
  }
  set_batch(flags, config);
  set_bags(flags, config);
  if (flags.zipf) {
    config.ids = {{},
                  1,
                  std::max(*flags.zipf, workload::uniform_exponent),
                  config.ids.index_type,
                  config.ids.offset_type};
    config.feature_ids.clear();
  }
  config.weighted = config.weighted || flags.weighted;
  if (options.tables.fit_gigabytes) {
    fit(options, *options.tables.fit_gigabytes, config);
  }
  return config;
}

std::vector<workload::table_shape> tables_of(const data_config& config,
                                             const command_options& options) {
  data_config without_requests = config;
  without_requests.batch = {.size = 0};
  const workload::generator source = make_generator(without_requests, options);
  for (const workload::table_shape& each : source.tables()) {
    if (each.width > table_view::max_width) {
      refuse("a table is {} wide; expected at most {}", each.width, table_view::max_width);
    }
  }
  return {source.tables().begin(), source.tables().end()};
}

std::vector<std::int64_t> default_table_map(std::int64_t features, std::int64_t tables,
                                            const command_options& options) {
  if (const std::vector<feature>& own = options.model_features; !own.empty()) {
    if (features != std::ssize(own)) {
      refuse("the request has {} features; {} has {}", features, options.tables.file, own.size());
    }
    std::vector<std::int64_t> map(own.size());
    std::ranges::transform(own, map.begin(), &feature::table);
    return map;
  }
  if (tables != features && tables != 1) {
    refuse(
        "{} has {} tables for {} features; expected as many, or one for all to share (see --table)",
        options.tables.file.empty() ? options.store.folder : options.tables.file, tables, features);
  }
  std::vector<std::int64_t> map(static_cast<std::size_t>(features));
  if (tables > 1) {
    std::iota(map.begin(), map.end(), 0);
  }
  return map;
}

void use_tables(data_config& config, std::vector<workload::table_shape> tables,
                const command_options& options) {
  const bool maps_them =
      !config.feature_table_map.empty() && tables_of(config, options).size() == tables.size();
  if (!maps_them) {
    config.feature_table_map = default_table_map(config.features, std::ssize(tables), options);
  }
  config.tables = std::move(tables);
}

workload::generator make_generator(const data_config& config, const command_options& options,
                                   const cpu::executor& exec) {
  const request_flags& flags = options.requests;
  result<workload::generator> made = workload::generator::make(
      config, {options.seed, flags.reuse, flags.fbgemm_order, exec.tasks()});
  // A config that is too large is bad input too.
  if (!made.ok()) {
    refuse("{}{}{}", flags.config_file, flags.config_file.empty() ? "" : ": ",
           made.status().message());
  }
  return std::move(*made);
}

}  // namespace rowpool::bench
