// The commands of rowpool-bench, and the flags of each.

#include <fmt/ranges.h>

#include <rowpool/core/version.hpp>

#include "benchmarks/bench/commands/commands.hpp"
#include "benchmarks/bench/flags/flag_groups.hpp"
#include "benchmarks/bench/flags/settle.hpp"
#include "benchmarks/bench/flags/unused_flags.hpp"

namespace rowpool::bench {
namespace {

void lookup_flags(flag_parser& parser, command_options& options) {
  add_lookup_flags(parser, options, "Run once, and write the FP32 tensor 'output' as safetensors");
  parser.add_file("--model", options.tables.file, "A model's tables, with its own features");
  parser.add_repeated(
      "--delta", "FILE", [&](const std::string& path) { options.tables.deltas.push_back(path); },
      "A delta to apply to the model first. Give several in their order");
  parser.require({"--delta"}, "--model");
  parser.exclude({"--model"}, {"--tables", "--rows", "--width", "--fit", "--features", "--config",
                               "--preset", "--store"});
  parser.add_number("--callers", options.timing.callers, 1, 4096,
                    "Threads that share the plan [1]");
  parser.add_switch("--tune", options.tunes, "Tune the plan on the first request");
  parser.add_switch("--in-place", options.store.in_place,
                    "Read the rows of --tables from their files as they are needed");
  parser.require({"--in-place"}, "--tables");
  parser.exclude({"--in-place"}, {"--store", "--format", "--callers", "--tune"});
  add_timing_flags(parser, options, "Timed calls [50]");
}

void train_flags(flag_parser& parser, command_options& options) {
  add_lookup_flags(parser, options, "Take one step, and write the updated tables as safetensors");
  add_training_flags(parser, options.training);
  parser.add_switch("--backward-only", options.training.backward_only,
                    "Leave the lookup out of the time");
  add_timing_flags(parser, options, "Timed steps [20]");
}

void vbe_flags(flag_parser& parser, command_options& options) {
  add_workload_flags(parser, options);
  add_device_flags(parser, options);
  add_pooling_flags(parser, options, {"sum", "mean", "max"});
  parser.add_number("--lookups", options.vbe_lookups, 1, 1 << 20,
                    "That share the features and a merged buffer [2]");
  add_training_flags(parser, options.training);
  add_timing_flags(parser, options, "Timed calls of each kind [20]");
}

void cache_flags(flag_parser& parser, command_options& options) {
  add_workload_flags(parser, options);
  parser.start_group("Caches");
  add_cache_flags(parser, options.store, "1%, 5%, 10% and 20% of all rows", "both");
  add_timing_flags(parser, options, "Generated batches to count [100], or passes over a file [1]",
                   "Batches before the counting [as many again, or the first half of a file's]");
}

void ssd_flags(flag_parser& parser, command_options& options) {
  parser.add_text("--store", "DIR", options.store.folder,
                  "A new store is kept, and an old one is only read [a temporary one, here]");
  add_disk_flags(parser, options.store);
  add_size_flags(parser, options, "1000000", "128");
  add_layout_flags(parser, options.tables);
  add_config_flags(parser, options);
  parser.start_group("Ids");
  parser.add_list("--batch", options.requests.batch.values, 1, 1 << 30, "At once [8192]");
  add_id_flags(parser, options.requests);
  add_timing_flags(parser, options, "Batches to write, and to read [20]");
}

void add_saturate_flag(flag_parser& parser, command_options& options) {
  parser.add_switch(
      "--saturate", options.saturate,
      "Clip values beyond the range of floats or blocks, which are otherwise refused");
}

void quantize_flags(flag_parser& parser, command_options& options) {
  add_table_flags(parser, options, "1");
  parser.exclude({"--tables"}, {"--features", "--config", "--preset"});
  add_device_flags(parser, options);
  parser.add_file("--output", options.output_file,
                  "Run once, and write the converted tables as safetensors");
  add_saturate_flag(parser, options);
  parser.add_switch("--search", options.search,
                    "Choose each int4 or int2 row's range by a clipping search");
  add_timing_flags(parser, options, "Timed calls [10]");
}

void publish_flags(flag_parser& parser, command_options& options) {
  parser.add_text("--store", "DIR", options.store.folder, "A file store, which is only read");
  add_disk_flags(parser, options.store);
  parser.add_file("--output", options.output_file, "The model or the delta to write");
  parser.add_file("--since", options.since_file,
                  "Write a delta of what has changed since this model or delta");
  add_layout_flags(parser, options.tables);
  add_saturate_flag(parser, options);
  parser.require({"--scales", "--scale-type"}, "--format");
  add_threads_flag(parser, options, "1");
  add_json_flag(parser, options);
}

void estimate_flags(flag_parser& parser, command_options& options) {
  add_request_file_flags(parser, options.requests);
  add_table_file_flags(parser, options.tables);
  add_features_flag(parser, options, "of a request that does not say: 1");
  add_size_flags(parser, options, "estimated");
  parser.start_group("Results");
  parser.add_file("--output", options.output_file, "Write the config, for --config or FBGEMM");
  parser.add_switch("--replay", options.replays,
                    "Compare a request from the config with the real one");
  add_json_flag(parser, options);
}

void generate_flags(flag_parser& parser, command_options& options) {
  add_size_flags(parser, options, "100000");
  add_features_flag(parser, options, "8, or as the lists have");
  add_config_flags(parser, options);
  add_shape_flags(parser, options.requests);
  parser.start_group("Results");
  parser.add_number("--request-count", options.timing.requests, 1, max_calls, "[1]");
  add_threads_flag(parser, options, "0");
  parser.add_file("--output", options.output_file,
                  "Write each request, for --requests; {} is its number");
  parser.add_file("--save-config", options.saved_config_file,
                  "Write the config, for --config or FBGEMM");
  add_json_flag(parser, options);
}

void info_flags(flag_parser& parser, command_options& options) {
  add_json_flag(parser, options);
  add_table_file_flags(parser, options.tables);
}

struct command {
  const char* name;
  const char* purpose;
  const char* example;
  void (*add_flags)(flag_parser&, command_options&);
  exit_code (*run)(const command_options&);
};

constexpr std::array commands{
    command{"lookup", "Table-batched lookup of a generated, logged or captured request",
            "--input clicks.tsv --columns 15-40 --format int4", lookup_flags, lookup_command},
    command{"train", "Such a lookup, its backward pass and a fused update",
            "--optimizer rowwise-adagrad --lr 0.05 --zipf 1.05 --threads 0", train_flags,
            train_command},
    command{"vbe", "A variable batch: forward, backward, merged, and against the full batch",
            "--batch 64,64,512,512 --ranks 4", vbe_flags, vbe_command},
    command{"cache", "Hit rates of a workload, by policy and size",
            "--input clicks.tsv --columns 15-40 --cache-percent 10", cache_flags, cache_command},
    command{"ssd", "The speed of a file store, without a cache", "--rows 4000000 --width 128",
            ssd_flags, ssd_command},
    command{"quantize", "Convert tables to another row format [int8]",
            "--tables model.safetensors --format int4 --output small.safetensors", quantize_flags,
            quantize_command},
    command{"publish", "Write a store's last commit as a model, or as a delta",
            "--store tables --format int8 --output model.safetensors", publish_flags,
            publish_command},
    command{"estimate", "The config that replays a logged or captured request",
            "--input clicks.tsv --columns 15-40 --output clicks.json", estimate_flags,
            estimate_command},
    command{"generate", "Requests from a config, a preset or flags",
            "--config clicks.json --output request.safetensors", generate_flags, generate_command},
    command{"info", "What this build and this machine can do, and what a file holds",
            "--tables model.safetensors", info_flags, info_command}};

}  // namespace

exit_code run(int argc, char** argv) {
  command_options options;
  flag_parser program("Runs, checks and times Rowpool's kernels.", "rowpool-bench");
  program.set_footer(
      "Example: rowpool-bench lookup --preset dlrm-v2 --format int4 --fit 1\n"
      "Exit codes: 0, the check passed; 1, it failed; 2, bad input; 3, a device or file failed.");
  program.add_version(std::string(version));
  std::vector<std::string> names;
  std::vector<flag_parser> parsers;
  for (const command& each : commands) {
    flag_parser& parser =
        parsers.emplace_back(program.add_command(names.emplace_back(each.name), each.purpose));
    parser.set_footer(fmt::format("Example: rowpool-bench {} {}", each.name, each.example));
    each.add_flags(parser, options);
    exclude_contradictions(parser, each.name);
  }
  if (!program.parse(argc, argv)) {
    return passed;
  }
  for (std::size_t i = 0; i < commands.size(); ++i) {
    if (parsers[i].was_chosen()) {
      const std::vector<std::string> flags = parsers[i].flags_given();
      options.flags.insert(flags.begin(), flags.end());
      refuse_unused_flags(options, names[i]);
      return commands.at(i).run(settled(std::move(options), names[i]));
    }
  }
  refuse("expected a command: {} (see --help)", fmt::join(names, ", "));
}

}  // namespace rowpool::bench
