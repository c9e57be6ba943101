#include "benchmarks/bench/flags/settle.hpp"

#include <unistd.h>

#include <filesystem>

#include <rowpool/io/publish.hpp>
#include <rowpool/workload/config.hpp>

#include "benchmarks/bench/inputs/store_folder.hpp"

namespace rowpool::bench {
namespace {

namespace fs = std::filesystem;

std::string trace_path(std::string pattern, const command_options& options,
                       std::string_view command) {
  const std::string phase = options.training.backward_only           ? "bwd"
                            : command == "train" || command == "vbe" ? "fwd_bwd"
                                                                     : "fwd";
  for (const auto& [key, value] : {std::pair<std::string, std::string>("{emb_op_type}", command),
                                   {"{phase}", phase},
                                   {"{ospid}", std::to_string(getpid())}}) {
    for (std::size_t at = pattern.find(key); at != std::string::npos; at = pattern.find(key)) {
      pattern.replace(at, key.size(), value);
    }
  }
  return pattern;
}

void read_benchmark_config(command_options& options, std::string_view command) {
  timing_flags& flags = options.timing;
  const workload::benchmark_config config =
      workload::load_benchmark_config(flags.config_file).value();
  const auto fill = [&](auto& flag, std::string_view key, std::int64_t value) {
    constexpr std::int64_t limit = 100'000'000;
    if (!flag && value > limit) {
      refuse("{}: {} is {}; expected at most {}", flags.config_file, key, value, limit);
    }
    flag = flag.value_or(static_cast<int>(value));
  };
  fill(flags.iterations, "iterations", config.iterations);
  fill(flags.warm_up, "warmup_iterations", config.warm_up_iterations);
  fill(flags.requests, "num_requests", config.requests);
  fill(flags.flush_mebibytes, "flush_gpu_cache_size_mb", config.flush_mebibytes);
  if (config.export_trace && flags.trace_file.empty()) {
    flags.trace_file =
        trace_path(config.trace_url.value_or("{emb_op_type}_tbe_{phase}_trace_{ospid}.json"),
                   options, command);
  }
}

void read_model(command_options& options) {
  const cpu::executor exec;
  table_flags& tables = options.tables;
  const io::model& model = tables.model.emplace(
      io::open_model(exec, tables.file, {.map = tables.deltas.empty()}).value());
  if (!tables.deltas.empty()) {
    const live_plan live = io::make_live_plan(exec, model).value();
    for (const std::string& each : tables.deltas) {
      io::apply_delta(exec, live, each).throw_if_error();
    }
    tables.patched = live.tables();
  }
  if (model.features().empty()) {
    refuse("{}: the model has no features", options.tables.file);
  }
  for (const io::named_table& each : model.tables()) {
    options.tables.names.push_back(each.name);
  }
  options.model_features.assign(model.plan().features().begin(), model.plan().features().end());
}

/// With its links followed, as far as it exists.
fs::path resolved(const fs::path& path) {
  std::error_code unknown;
  const fs::path found = fs::weakly_canonical(fs::absolute(path), unknown);
  const fs::path whole = unknown ? fs::absolute(path) : found;
  return whole.has_filename() ? whole : whole.parent_path();
}

bool same_place(const std::string& one, const std::string& other) {
  std::error_code absent;
  return !other.empty() && (fs::equivalent(one, other, absent) || resolved(one) == resolved(other));
}

/// Refuses to make a store inside another.
void check_store_place(const fs::path& store) {
  fs::path folder = resolved(store);
  for (std::error_code absent; !fs::exists(folder, absent) && folder.has_relative_path();) {
    folder = folder.parent_path();
    if (holds_store(folder)) {
      refuse("{} holds a store; expected a --store outside it", folder.string());
    }
  }
}

void check_writable(const std::string& written, const command_options& options) {
  std::vector<std::string> inputs = options.tables.deltas;
  inputs.insert(inputs.end(), {options.tables.file, options.since_file, options.requests.file(),
                               options.requests.config_file, options.timing.config_file});
  for (const std::string& read : inputs) {
    if (same_place(written, read)) {
      refuse("{} is an input, which writing to it would destroy", written);
    }
  }
  const fs::path folder = resolved(written).parent_path();
  if (same_place(folder, options.store.folder) || same_place(written, options.store.folder) ||
      holds_store(folder)) {
    refuse("{} is inside the store; expected a file elsewhere", written);
  }
  // Before the run, which may be long, and may commit steps that cannot be taken back.
  if (access(folder.c_str(), W_OK) != 0 || fs::is_directory(written)) {
    throw error(errc::io_error, "cannot write " + written);
  }
}

}  // namespace

std::string numbered_path(std::string pattern, int number) {
  const std::size_t place = pattern.find("{}");
  return place == std::string::npos ? pattern : pattern.replace(place, 2, std::to_string(number));
}

command_options settled(command_options options, std::string_view command) {
  if (command == "generate" && !options.flags.contains("--threads")) {
    options.threads = 0;
  }
  if (options.flags.contains("--model")) {
    read_model(options);
  }
  if (!options.timing.config_file.empty()) {
    read_benchmark_config(options, command);
  }
  std::vector<std::pair<std::string, std::string>> written{
      {"--output", options.output_file},
      {"--save-request", options.saved_request_file},
      {"--save-config", options.saved_config_file},
      {"--trace", options.timing.trace_file}};
  std::erase_if(written, [](const auto& each) { return each.second.empty(); });
  for (const auto& [flag, pattern] : written) {
    const bool is_numbered =
        command == "generate" && flag == "--output" && numbered_path(pattern, 0) != pattern;
    for (int number = 0; number < (is_numbered ? options.timing.requests.value_or(1) : 1);
         ++number) {
      const std::string path = is_numbered ? numbered_path(pattern, number) : pattern;
      check_writable(path, options);
      for (const auto& [other_flag, other] : written) {
        if (flag != other_flag && same_place(path, other)) {
          refuse("{} and {} are both {}", flag, other_flag, other);
        }
      }
    }
  }
  if (!options.store.folder.empty() || command == "ssd") {
    check_store_place(options.store.folder.empty() ? "rowpool-ssd-XXXXXX" : options.store.folder);
  }
  return options;
}

}  // namespace rowpool::bench
