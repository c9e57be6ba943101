#include "benchmarks/cli/workload.hpp"

#include <algorithm>
#include <numeric>

#include <rowpool/quantize.hpp>

#include "benchmarks/cli/errors.hpp"
#include "benchmarks/cli/generate.hpp"
#include "benchmarks/cli/machine.hpp"

namespace rowpool::bench {
namespace {

std::int64_t bags_in(const io::stored_request& request) {
  return std::max<std::int64_t>(request.view().offsets.size() - 1, 0);
}

/// Feature f reads table f, unless there is only one.
std::vector<std::int64_t> default_table_map(std::int64_t features, std::int64_t tables,
                                            const options& given) {
  if (tables != features && tables != 1) {
    refuse(
        "{} has {} tables for {} features; expected as many, or one for all to share (see --table)",
        given.tables.file.empty() ? given.store.folder : given.tables.file, tables, features);
  }
  std::vector<std::int64_t> map(static_cast<std::size_t>(features));
  if (tables > 1) {
    std::iota(map.begin(), map.end(), 0);
  }
  return map;
}

/// The ids that the first request reads from each table.
std::vector<std::vector<std::int64_t>> ids_by_table(const workload& load, std::size_t tables) {
  std::vector<std::vector<std::int64_t>> ids(tables);
  for (std::size_t f = 0; f < load.features.size(); ++f) {
    const index_span own = load.ids_of(f);
    for (std::int64_t i = 0; i < own.size(); ++i) {
      ids[static_cast<std::size_t>(load.features[f].table)].push_back(own[i]);
    }
  }
  return ids;
}

std::vector<std::int64_t> rows_to_cover(const workload& load, std::size_t tables) {
  std::vector<std::int64_t> rows;
  for (const std::vector<std::int64_t>& ids : ids_by_table(load, tables)) {
    const std::int64_t last = ids.empty() ? -1 : std::ranges::max(ids);
    rows.push_back(std::clamp<std::int64_t>(last, -1, detail::int64_max - 1) + 1);
  }
  return rows;
}

class loader {
 public:
  loader(const cpu::executor& exec, const options& given, purpose use)
      : exec_(exec),
        given_(given),
        needs_rows_(use != purpose::ids_only && given.store.folder.empty()) {
    if (!given.tables.file.empty()) {
      load_.tables = table_set::open(given.tables);
    }
    if (needs_rows_) {
      load_.tables = load_.tables.converted(given.tables, false,
                                            [&](const table_view& from, const row_layout& layout) {
                                              return quantize(exec, from, layout);
                                            });
    }
    if (!given.store.folder.empty() &&
        !load_.store.emplace(given, use == purpose::training).is_new()) {
      load_.store->check_agrees(load_.tables);
      load_.tables = load_.store->shapes();
    }
    tables_exist_ = !load_.tables.named().empty();
  }

  workload from_log() && {
    log_options how = given_.requests.log;
    how.tokens_are_rows = !given_.tables.file.empty();
    parsed_log log = read_log(given_.requests.log_file, how);
    load_.requests.push_back(std::move(log.request));
    load_.log_reading = log.reading;
    map_features(std::ssize(log.rows));
    for (std::int64_t& rows : log.rows) {
      rows = given_.tables.rows.value_or(rows);
    }
    generate_tables(log.rows);
    return std::move(load_);
  }

  workload from_capture() && {
    const std::string& path = given_.requests.request_file;
    const io::stored_request& request = load_.requests.emplace_back(io::load_request(path).value());
    if (!request.feature_table_map.empty()) {
      set_features(request.feature_table_map);
    } else if (request.ranks > 0) {
      map_features(std::ssize(request.batch_sizes) / request.ranks);
    } else {
      map_features(
          given_.tables.count.value_or(tables_exist_ ? static_cast<int>(table_count()) : 1));
    }
    if (given_.tables.count && *given_.tables.count != std::ssize(load_.features)) {
      refuse("--features is {}, but {} has {}", *given_.tables.count, path, load_.features.size());
    }
    if (request.ranks == 0 && bags_in(request) % std::ssize(load_.features) != 0) {
      refuse("{}: its offsets describe {} bags; expected a multiple of the {} features", path,
             bags_in(request), load_.features.size());
    }
    if (!tables_exist_) {
      const auto tables =
          static_cast<std::size_t>(std::ranges::max(load_.features, {}, &feature::table).table) + 1;
      generate_tables(given_.tables.rows ? std::vector(tables, *given_.tables.rows)
                                         : rows_to_cover(load_, tables));
    }
    return std::move(load_);
  }

  workload generated(int calls) && {
    const request_flags& shape = given_.requests;
    const int features = given_.tables.count.value_or(
        tables_exist_ ? static_cast<int>(table_count()) : table_flags::default_count);
    const double bytes = 12.0 * features * static_cast<double>(shape.batch) *
                         (static_cast<double>(shape.bag_size) + 1);
    require_memory(bytes, "the request");
    map_features(features);
    generate_tables(
        std::vector(load_.features.size(), given_.tables.rows.value_or(table_flags::default_rows)));
    constexpr double request_budget = 256e6;
    do {
      load_.requests.push_back(load_.draw(given_, load_.requests.size()));
    } while (std::ssize(load_.requests) < calls &&
             static_cast<double>(load_.requests.size()) * (bytes + 1000) < request_budget);
    return std::move(load_);
  }

 private:
  [[nodiscard]] std::int64_t table_count() const { return std::ssize(load_.tables.named()); }

  void map_features(std::int64_t features) {
    set_features(default_table_map(features, tables_exist_ ? table_count() : features, given_));
  }

  void set_features(const std::vector<std::int64_t>& table_map) {
    const std::int64_t tables =
        tables_exist_ ? table_count() : std::max<std::int64_t>(std::ssize(table_map), 1 << 16);
    for (const std::int64_t table : table_map) {
      if (table < 0 || table >= tables) {
        refuse("{}: feature_table_map gives feature {} table {}; expected from 0 to {}",
               given_.requests.request_file, load_.features.size(), table, tables - 1);
      }
      load_.features.push_back({static_cast<int>(table), given_.pooling.value_or(pooling::sum)});
    }
  }

  void generate_tables(const std::vector<std::int64_t>& rows) {
    if (tables_exist_) {
      return;
    }
    const std::int64_t width = given_.tables.width.value_or(table_flags::default_width);
    const row_layout layout = requested_layout(given_.tables);
    load_.tables = needs_rows_ ? table_set::generate(exec_, rows, width, layout, given_.seed)
                               : table_set::shapes(rows, width, layout);
  }

  const cpu::executor& exec_;
  const options& given_;
  bool needs_rows_;
  bool tables_exist_ = false;  ///< In a file or a store.
  workload load_;
};

}  // namespace

std::vector<std::int64_t> workload::bags_by_feature() const {
  const io::stored_request& request = requests[0];
  std::vector<std::int64_t> counts(features.size(),
                                   request.ranks > 0 ? 0 : bags_in(request) / std::ssize(features));
  for (std::size_t i = 0; i < request.batch_sizes.size(); ++i) {
    counts[i / static_cast<std::size_t>(request.ranks)] += request.batch_sizes[i];
  }
  return counts;
}

index_span workload::ids_of(std::size_t feature, std::int64_t first, std::int64_t count) const {
  const bags all = requests[0].view();
  const std::vector<std::int64_t> counts = bags_by_feature();
  const std::int64_t before = std::reduce(counts.data(), counts.data() + feature);
  const auto position = [&](std::int64_t bag, std::int64_t least) {
    return all.offsets.empty() ? 0
                               : std::clamp(all.offsets[before + std::min(bag, counts[feature])],
                                            least, all.indices.size());
  };
  const std::int64_t begin = position(first, 0);
  return all.indices.subspan(begin, position(first + count, begin) - begin);
}

std::vector<table_view> workload::views() const {
  if (!store) {
    return tables.views();
  }
  std::vector<table_view> all;
  std::ranges::transform(store->excerpts(), std::back_inserter(all), &excerpt::weights);
  return all;
}

io::stored_request workload::draw(const options& given, std::size_t number) const {
  std::vector<std::int64_t> ids;
  ids.reserve(features.size());
  for (const feature& each : features) {
    ids.push_back(tables.named()[static_cast<std::size_t>(each.table)].table.ids());
  }
  return random_request(given.requests, ids, given.seed, number);
}

workload load_workload(const cpu::executor& exec, const options& given, purpose use, int calls) {
  loader source(exec, given, use);
  workload load = !given.requests.log_file.empty()       ? std::move(source).from_log()
                  : !given.requests.request_file.empty() ? std::move(source).from_capture()
                                                         : std::move(source).generated(calls);
  if (load.store) {
    if (load.store->is_new()) {
      load.store->fill(exec, load.tables);
    }
    load.tables = load.store->shapes();
    load.store->take_excerpts(ids_by_table(load, load.tables.named().size()));
  }
  return load;
}

}  // namespace rowpool::bench
