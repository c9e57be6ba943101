#include <chrono>
#include <filesystem>

#include <rowpool/storage/snapshot.hpp>

#include "benchmarks/bench/commands/commands.hpp"
#include "benchmarks/bench/inputs/store_folder.hpp"
#include "benchmarks/bench/inputs/table_set.hpp"
#include "benchmarks/bench/report/report.hpp"
#include "benchmarks/bench/runners/backend.hpp"

namespace rowpool::bench {
namespace {

std::int64_t erased_ids(const std::string& delta, const table_set& tables) {
  const io::safetensors_file file = io::safetensors_file::map(delta).value();
  std::int64_t count = 0;
  for (const io::named_table& each : tables.named()) {
    count += file.find(each.name + ".erased")->shape.at(0);
  }
  return count;
}

}  // namespace

exit_code publish_command(const command_options& options) {
  if (options.store.folder.empty() || options.output_file.empty()) {
    refuse("publish needs --store DIR and --output FILE");
  }
  io::publish_options how{.saturate = options.saturate, .since = options.since_file};
  if (options.tables.format) {
    how.layout = requested_layout(options.tables);
  }
  const auto device = backend::open(options);
  const auto start = std::chrono::steady_clock::now();
  const std::shared_ptr<storage::file_store> store = open_filled(options.store, false);
  if (!store) {
    refuse("{} holds no file store", options.store.folder);
  }
  storage::snapshot(store).publish(device->executor(), options.output_file, how).throw_if_error();
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;

  table_flags model;
  model.file = options.output_file;
  const table_set written = table_set::open(model);
  const auto bytes = static_cast<std::int64_t>(std::filesystem::file_size(options.output_file));
  report out;
  out.line("store",
           fmt::format("{}, commit {}", options.store.folder, store->last_commit().number));
  out.line("tables", written.summary());
  out.line(options.since_file.empty() ? "model" : "delta",
           fmt::format("{}: {:.1f} MB in {}", options.output_file, static_cast<double>(bytes) / 1e6,
                       duration(taken.count())));
  out.field("commit", store->last_commit().number);
  out.field("tables", std::ssize(written.named()));
  out.field("rows", written.rows());
  if (!options.since_file.empty()) {
    const std::int64_t erased = erased_ids(options.output_file, written);
    out.line("erased", fmt::format("{} ids", grouped(erased)));
    out.field("erased", erased);
  }
  out.field("file_bytes", bytes);
  out.field("seconds", taken.count());
  out.print(options.json);
  return passed;
}

}  // namespace rowpool::bench
