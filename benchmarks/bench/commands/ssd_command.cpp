// Times a file store alone, with no cache in front.

#include <optional>

#include "benchmarks/bench/commands/commands.hpp"
#include "benchmarks/bench/inputs/store_folder.hpp"
#include "benchmarks/bench/inputs/store_mark.hpp"
#include "benchmarks/bench/report/progress.hpp"
#include "benchmarks/common/row_batch.hpp"
#include "benchmarks/common/scratch_folder.hpp"

namespace rowpool::bench {
namespace {

workload::data_config config_with_tables(const command_options& options) {
  if (std::max({options.tables.rows.values.size(), options.tables.widths.values.size(),
                options.requests.batch.values.size()}) > 1) {
    refuse("ssd has one table; expected one value for each of --rows, --width and --batch");
  }
  if (options.tables.scales == scale_placement::separate) {
    refuse("--scales is separate; expected front or back, since a store keeps them in its rows");
  }
  workload::data_config config = requested_config(
      options, {.rows = 1'000'000, .width = 128, .batch = {.size = 8192}, .bags = {.length = 1}});
  config.tables = tables_of(config, options);
  return config;
}

/// The ids that the next request reads from the first table.
std::vector<std::int64_t> next_ids(loaded_workload& load, workload::generator& source) {
  load.requests = {source.next().value()};
  return load.ids_by_table()[0];
}

double commit_seconds(storage::row_store& store) {
  return seconds_of([&] { store.commit().throw_if_error(); });
}

double fill(storage::row_store& store, std::int64_t rows, const std::string& folder) {
  const std::int64_t slice = detail::ceil_div(1 << 22, store.schema().tables[0].record_bytes());
  row_batch batch(store.schema());
  progress shown("filling " + folder, rows);
  double seconds = 0;
  for (std::int64_t first = 0; first < rows; first += slice) {
    const std::int64_t count = std::min(slice, rows - first);
    batch.take_range(first, count);
    seconds += batch.write(store);
    shown.add(count);
  }
  return seconds + commit_seconds(store);
}

void add_rate(report& out, const std::string& what, const storage::table_spec& table,
              std::int64_t rows, double seconds, std::string_view method) {
  const double rate = static_cast<double>(rows) / seconds;
  out.line(what, fmt::format("{} rows/s, {:.1f} MB/s ({})", grouped(std::llround(rate)),
                             rate * static_cast<double>(table.record_bytes()) / 1e6, method));
  out.field(what + "_rows_per_s", rate);
}

}  // namespace

exit_code ssd_command(const command_options& options) {
  const auto device = backend::open(options);
  timer clock(*device, options, 20);
  workload::data_config config = config_with_tables(options);
  store_flags flags = options.store;
  std::optional<scratch_folder> scratch;
  if (flags.folder.empty()) {
    flags.folder = scratch.emplace(".").path();
  }
  std::shared_ptr<storage::file_store> store = open_filled(flags, false);
  const bool is_new = !store;
  const storage::schema tables =
      is_new ? storage::schema{.tables = {{"table0", config.tables[0].rows, config.tables[0].width,
                                           stored_layout(options.tables)}},
                               .seed = options.seed}
             : store->schema();
  const std::int64_t rows = tables.tables.empty() ? 0 : tables.tables[0].rows.value_or(0);
  if (rows == 0) {
    refuse("cannot draw ids: the first table has no rows, or is virtual");
  }
  const storage::table_spec& table = tables.tables[0];
  if (!is_new) {
    check_table_agrees(
        options, table, 0,
        options.tables.fit_gigabytes ? std::optional(config.tables[0]) : std::nullopt);
  }
  config.tables[0].rows = rows;
  workload::generator source = make_generator(config, options);
  loaded_workload load{table_set::shapes(config.tables, {}), {}, {}, {}};
  for (const std::int64_t each : source.feature_table_map()) {
    load.features.push_back({static_cast<int>(each)});
  }
  const std::int64_t size = std::ssize(next_ids(load, source));
  const double bytes = static_cast<double>(size) * static_cast<double>(table.record_bytes());
  require_memory(2 * bytes, "a batch");
  double fill_seconds = 0;
  if (is_new) {
    store = open_to_fill(flags, tables);
    fill_seconds = fill(*store, rows, flags.folder);
    store_mark::remove(flags.folder);
  }

  const int iterations = clock.iterations();
  row_batch batch(tables);
  double write_seconds = 0;
  for (int i = 0; is_new && i < iterations; ++i) {
    batch.take(next_ids(load, source));
    write_seconds += batch.write(*store) + (i + 1 == iterations ? commit_seconds(*store) : 0);
  }
  bool right = true;
  std::vector<std::vector<std::int64_t>> cycle;
  const timings reads = clock.time("read", [&](int /*caller*/, std::size_t number) {
    if (!options.timing.requests) {
      cycle.clear();
    }
    if (std::ssize(cycle) < clock.requests()) {
      cycle.push_back(next_ids(load, source));
    }
    batch.take(cycle[(number - 1) % cycle.size()]);
    const double seconds = batch.read(*store);
    right = right && (!is_new || batch.is_right());
    return seconds;
  });

  report out;
  out.line("table", fmt::format("{} rows of {} bytes", grouped(rows), table.record_bytes()));
  describe_store(flags, *store, fill_seconds, out);
  const std::string batches =
      fmt::format("{} of {}", counted(iterations, "batch", "batches"), grouped(size));
  if (is_new) {
    add_rate(out, "fill", table, rows, fill_seconds, "in order, then a commit");
    add_rate(out, "write", table, iterations * size, write_seconds, batches + ", then a commit");
  }
  add_rate(out, "read", table, size, reads.p50, "median of " + batches);
  out.add_speed({size, bytes, reads, copy_floor(clock, *device, 2 * bytes)});
  out.line("check", !right   ? "FAILED: some rows were not as they were written"
                    : is_new ? "passed: all rows were as they were written"
                             : "passed: all rows had their checksums");
  out.field("rows", rows);
  out.field("record_bytes", table.record_bytes());
  out.field("batch", size);
  out.field("passed", right);
  clock.finish();
  out.print(options.json);
  return right ? passed : check_failed;
}

}  // namespace rowpool::bench
