#include "benchmarks/bench/inputs/workload.hpp"

#include <algorithm>
#include <numeric>

#include <rowpool/tables/quantize.hpp>

#include "benchmarks/bench/flags/unused_flags.hpp"
#include "benchmarks/bench/inputs/virtual_ids.hpp"
#include "benchmarks/bench/runners/backend.hpp"
#include "src/logs/errors.hpp"

namespace rowpool::bench {
namespace {

std::int64_t bags_in(const io::stored_request& request) {
  return std::max<std::int64_t>(request.view().offsets.size() - 1, 0);
}

std::vector<std::int64_t> rows_to_cover(const loaded_workload& load) {
  std::vector<std::int64_t> rows;
  for (const std::vector<std::int64_t>& ids : load.ids_by_table()) {
    const std::int64_t last = ids.empty() ? -1 : std::ranges::max(ids);
    rows.push_back(std::clamp<std::int64_t>(last, -1, detail::int64_max - 1) + 1);
  }
  return rows;
}

class loader {
 public:
  loader(const cpu::executor& exec, const command_options& options, purpose use)
      : exec_(exec),
        options_(options),
        needs_rows_(use != purpose::ids_only && !options.store.is_used()) {
    if (options.store.in_place) {
      load_.tables = load_.store.emplace(options, load_.source.emplace(options.tables)).shapes();
    } else if (!options.tables.file.empty()) {
      load_.tables = table_set::open(options.tables);
      load_.source = load_.tables.file();
    }
    if (needs_rows_) {
      load_.tables = load_.tables.converted(options.tables, false,
                                            [&](const table_view& from, const row_layout& layout) {
                                              return quantize(exec, from, layout);
                                            });
    }
    if (!options.store.folder.empty() &&
        !load_.store.emplace(options, use == purpose::training).is_new()) {
      load_.store->check_agrees(exec, load_.tables);
      load_.tables = load_.store->shapes();
    }
    tables_exist_ = !load_.tables.named().empty();
  }

  loaded_workload from_log() && {
    log_options reading = options_.requests.log;
    reading.tokens_are_rows = load_.source || (load_.store && load_.store->has_real_tables());
    parsed_log log = read_log(options_.requests.log_file, reading);
    load_.requests.push_back(std::move(log.request));
    load_.log_reading = log.reading;
    map_features(std::ssize(log.rows));
    generate_tables(sizes_for(log.rows));
    return std::move(load_);
  }

  loaded_workload from_capture() && {
    const std::string& path = options_.requests.request_file;
    const io::stored_request& request = load_.requests.emplace_back(io::load_request(path).value());
    if (!request.feature_table_map.empty()) {
      set_features(request.feature_table_map);
    } else if (request.ranks > 0) {
      map_features(std::ssize(request.batch_sizes) / request.ranks);
    } else {
      map_features(
          options_.tables.count.value_or(tables_exist_ ? static_cast<int>(feature_count()) : 1));
    }
    if (options_.tables.count && *options_.tables.count != std::ssize(load_.features)) {
      refuse("--features is {}, but {} has {}", *options_.tables.count, path,
             load_.features.size());
    }
    if (request.ranks == 0 && bags_in(request) % std::ssize(load_.features) != 0) {
      refuse("{}: its offsets describe {} bags; expected a multiple of the {} features", path,
             bags_in(request), load_.features.size());
    }
    if (!tables_exist_) {
      generate_tables(sizes_for(rows_to_cover(load_)));
    }
    return std::move(load_);
  }

  loaded_workload generated(int calls, workload::data_config otherwise) && {
    otherwise.features = tables_exist_ && otherwise.batch.feature_sizes.empty()
                             ? feature_count()
                             : otherwise.features;
    workload::data_config config = requested_config(options_, std::move(otherwise));
    const std::vector<workload::table_shape> own = tables_of(config, options_);
    if (tables_exist_ && options_.tables.fit_gigabytes) {
      load_.store->check_shapes(own);
    }
    if (tables_exist_) {
      use_tables(config, load_.tables.sizes(), options_);
    }
    workload::generator& source =
        load_.more_requests.emplace(make_generator(config, options_, exec_));
    set_features({source.feature_table_map().begin(), source.feature_table_map().end()});
    generate_tables(own);
    const double bytes = workload::footprint_of(config).value().request_bytes + 1000;
    constexpr double usual_budget = 256e6;
    if (options_.timing.requests) {
      require_memory(bytes * calls, fmt::format("{} requests", calls));
    }
    do {
      load_.requests.push_back(source.next().value());
    } while (std::ssize(load_.requests) < calls &&
             (options_.timing.requests ||
              static_cast<double>(load_.requests.size()) * bytes < usual_budget));
    return std::move(load_);
  }

 private:
  [[nodiscard]] std::int64_t table_count() const { return std::ssize(load_.tables.named()); }

  /// Of tables that exist, unless the request says otherwise.
  [[nodiscard]] std::int64_t feature_count() const {
    return options_.model_features.empty() ? table_count() : std::ssize(options_.model_features);
  }

  void map_features(std::int64_t features) {
    set_features(default_table_map(features, tables_exist_ ? table_count() : features, options_));
  }

  void set_features(const std::vector<std::int64_t>& table_map) {
    if (!options_.model_features.empty()) {
      if (!std::ranges::equal(table_map, options_.model_features, {}, {}, &feature::table)) {
        refuse("{}: its feature_table_map is not that of {}", options_.requests.request_file,
               options_.tables.file);
      }
      load_.features = options_.model_features;
      return;
    }
    const std::int64_t tables =
        tables_exist_ ? table_count() : std::max<std::int64_t>(std::ssize(table_map), 1 << 16);
    for (const std::int64_t table : table_map) {
      if (table < 0 || table >= tables) {
        refuse("{}: feature_table_map gives feature {} table {}; expected from 0 to {}",
               options_.requests.request_file, load_.features.size(), table, tables - 1);
      }
      load_.features.push_back({static_cast<int>(table), options_.pooling.value_or(pooling::sum)});
    }
  }

  /// Of tables that need these rows, unless the flags say otherwise.
  [[nodiscard]] std::vector<workload::table_shape> sizes_for(
      const std::vector<std::int64_t>& rows) const {
    const table_flags& flags = options_.tables;
    std::vector<workload::table_shape> sizes;
    if (!tables_exist_) {
      flags.check_lists(rows.size());
    }
    sizes.reserve(rows.size());
    for (std::size_t t = 0; t < rows.size(); ++t) {
      sizes.push_back({flags.rows.of(t, rows[t]), flags.widths.of(t, table_flags::default_width)});
    }
    return sizes;
  }

  void generate_tables(const std::vector<workload::table_shape>& sizes) {
    if (tables_exist_) {
      return;
    }
    const row_layout layout = requested_layout(options_.tables);
    load_.tables = needs_rows_ ? table_set::generate(exec_, sizes, layout, options_.seed)
                               : table_set::shapes(sizes, layout);
  }

  const cpu::executor& exec_;
  const command_options& options_;
  bool needs_rows_;
  bool tables_exist_ = false;  ///< In a file or a store.
  loaded_workload load_;
};

}  // namespace

std::vector<std::int64_t> loaded_workload::bags_by_feature() const {
  const io::stored_request& request = requests[0];
  std::vector<std::int64_t> counts(features.size(),
                                   request.ranks > 0 ? 0 : bags_in(request) / std::ssize(features));
  for (std::size_t i = 0; i < request.batch_sizes.size(); ++i) {
    counts[i / static_cast<std::size_t>(request.ranks)] += request.batch_sizes[i];
  }
  return counts;
}

std::vector<index_span> loaded_workload::ids_by_feature(std::size_t request, std::int64_t first,
                                                        std::int64_t count) const {
  const bags all = requests[request].view();
  std::vector<index_span> ids;
  std::int64_t before = 0;
  for (const std::int64_t own : bags_by_feature()) {
    const auto position = [&](std::int64_t bag, std::int64_t least) {
      return all.offsets.empty()
                 ? 0
                 : std::clamp(all.offsets[before + std::min(bag, own)], least, all.indices.size());
    };
    const std::int64_t begin = position(first, 0);
    ids.push_back(all.indices.subspan(begin, position(first + count, begin) - begin));
    before += own;
  }
  return ids;
}

std::vector<std::vector<std::int64_t>> loaded_workload::ids_by_table() const {
  const auto used =
      static_cast<std::size_t>(std::ranges::max(features, {}, &feature::table).table) + 1;
  std::vector<std::vector<std::int64_t>> ids(std::max(used, tables.named().size()));
  const feature* reader = features.data();
  for (const index_span& own : ids_by_feature()) {
    for (std::int64_t i = 0; i < own.size(); ++i) {
      ids.data()[reader->table].push_back(own[i]);
    }
    ++reader;
  }
  return ids;
}

std::vector<table_view> loaded_workload::views() const {
  if (!store) {
    return tables.views();
  }
  std::vector<table_view> all;
  std::ranges::transform(store->excerpts(), std::back_inserter(all), &excerpt::weights);
  return all;
}

io::stored_request loaded_workload::mapped_request() const {
  io::stored_request request = requests[0];
  request.feature_table_map.clear();
  for (const feature& each : features) {
    request.feature_table_map.push_back(each.table);
  }
  return request;
}

loaded_workload load_workload(const cpu::executor& exec, const command_options& options,
                              purpose use, int calls, const workload::data_config& otherwise) {
  loader source(exec, options, use);
  loaded_workload load = !options.requests.log_file.empty() ? std::move(source).from_log()
                         : !options.requests.request_file.empty()
                             ? std::move(source).from_capture()
                             : std::move(source).generated(calls, otherwise);
  if (use == purpose::training) {
    refuse_unused_training_flags(options, load);
  }
  if (load.source) {
    resolve_virtual_ids(load, options.bounds);
  }
  if (load.source && load.more_requests && use != purpose::ids_only) {
    replace_rows_by_keys(load);
  }
  if (load.store) {
    if (load.store->is_new()) {
      load.store->fill(exec, load.tables);
    }
    load.tables = load.store->shapes();
    load.store->take_excerpts(load.ids_by_table());
  }
  return load;
}

}  // namespace rowpool::bench
