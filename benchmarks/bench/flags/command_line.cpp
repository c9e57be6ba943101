// The commands of rowpool-bench, and the flags of each.

#include <fmt/ranges.h>

#include <rowpool/core/version.hpp>

#include "benchmarks/bench/commands/commands.hpp"
#include "benchmarks/bench/flags/flag_groups.hpp"
#include "benchmarks/bench/flags/settle.hpp"
#include "benchmarks/bench/flags/unused_flags.hpp"

namespace rowpool::bench {
namespace {

void lookup_flags(CLI::App& app, options& given) {
  add_lookup_flags(app, given, "Run once, and write the FP32 tensor 'output' as safetensors");
  add_number(app, "--callers", given.timing.callers, 1, 4096, "Threads that share the plan [1]");
  add_timing_flags(app, given, "Timed calls [50]");
}

void train_flags(CLI::App& app, options& given) {
  add_lookup_flags(app, given, "Take one step, and write the updated tables as safetensors");
  add_training_flags(app, given.training);
  app.add_flag("--backward-only", given.training.backward_only, "Leave the lookup out of the time");
  add_timing_flags(app, given, "Timed steps [20]");
}

void vbe_flags(CLI::App& app, options& given) {
  add_workload_flags(app, given);
  add_device_flags(app, given);
  add_pooling_flags(app, given, {"sum", "mean", "max"});
  add_number(app, "--lookups", given.vbe_lookups, 1, 1 << 20,
             "That share the features and a merged buffer [2]");
  add_training_flags(app, given.training);
  add_timing_flags(app, given, "Timed calls of each kind [20]");
}

void cache_flags(CLI::App& app, options& given) {
  add_workload_flags(app, given);
  app.option_defaults()->group("Caches");
  add_cache_flags(app, given.store, "1%, 5%, 10% and 20% of all rows", "both");
  add_timing_flags(app, given, "Generated batches to count [100], or passes over a file [1]",
                   "Batches before the counting [as many again, or the first half of a file's]");
}

void ssd_flags(CLI::App& app, options& given) {
  add_text(app, "--store", "DIR", given.store.folder,
           "A new store is kept, and an old one is only read [a temporary one, here]");
  add_disk_flags(app, given.store);
  add_size_flags(app, given, "1000000", "128");
  add_layout_flags(app, given.tables);
  add_config_flags(app, given);
  app.option_defaults()->group("Ids");
  add_list(app, "--batch", given.requests.batch, 1, 1 << 30, "At once [8192]");
  add_id_flags(app, given.requests);
  add_timing_flags(app, given, "Batches to write, and to read [20]");
}

void quantize_flags(CLI::App& app, options& given) {
  add_table_flags(app, given, "1");
  exclude(app, {"--tables"}, {"--features", "--config", "--preset"});
  add_device_flags(app, given);
  add_file(app, "--output", given.output_file,
           "Run once, and write the converted tables as safetensors");
  app.add_flag("--saturate", given.saturate,
               "Clip values beyond a float format's range, which are otherwise refused");
  add_timing_flags(app, given, "Timed calls [10]");
}

void estimate_flags(CLI::App& app, options& given) {
  add_request_file_flags(app, given.requests);
  add_table_file_flags(app, given.tables);
  add_features_flag(app, given, "of a request that does not say: 1");
  add_size_flags(app, given, "estimated");
  app.option_defaults()->group("Results");
  add_file(app, "--output", given.output_file, "Write the config, for --config or FBGEMM");
  app.add_flag("--replay", given.replays, "Compare a request from the config with the real one");
  add_json_flag(app, given);
}

void generate_flags(CLI::App& app, options& given) {
  app.preparse_callback([&given](std::size_t /*arguments*/) { given.threads = 0; });
  add_size_flags(app, given, "100000");
  add_features_flag(app, given, "8, or as the lists have");
  add_config_flags(app, given);
  add_shape_flags(app, given.requests);
  app.option_defaults()->group("Results");
  add_number(app, "--request-count", given.timing.requests, 1, most_calls, "[1]");
  add_threads_flag(app, given, "0");
  add_file(app, "--output", given.output_file,
           "Write each request, for --requests; {} is its number");
  add_file(app, "--save-config", given.saved_config_file,
           "Write the config, for --config or FBGEMM");
  add_json_flag(app, given);
}

void info_flags(CLI::App& app, options& given) {
  add_json_flag(app, given);
  add_table_file_flags(app, given.tables);
}

struct command {
  const char* name;
  const char* purpose;
  const char* example;
  void (*add_flags)(CLI::App&, options&);
  exit_code (*run)(const options&);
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
    command{"estimate", "The config that replays a logged or captured request",
            "--input clicks.tsv --columns 15-40 --output clicks.json", estimate_flags,
            estimate_command},
    command{"generate", "Requests from a config, a preset or flags",
            "--config clicks.json --output request.safetensors", generate_flags, generate_command},
    command{"info", "What this build and this machine can do, and what a file holds",
            "--tables model.safetensors", info_flags, info_command}};

}  // namespace

exit_code run(int argc, char** argv) {
  options given;
  CLI::App app("Runs, checks and times Rowpool's kernels.", "rowpool-bench");
  app.footer(
      "Example: rowpool-bench lookup --preset dlrm-v2 --format int4 --fit 1\n"
      "Exit codes: 0, the check passed; 1, it failed; 2, bad input; 3, a device or file failed.");
  app.set_version_flag("--version", std::string(version));
  app.require_subcommand(0, 1);
  std::vector<std::string> names;
  for (const command& each : commands) {
    CLI::App& own = *app.add_subcommand(names.emplace_back(each.name), each.purpose);
    own.footer(fmt::format("Example: rowpool-bench {} {}", each.name, each.example));
    each.add_flags(own, given);
    exclude_contradictions(own);
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& done) {
    app.exit(done);
    return passed;
  } catch (const CLI::ParseError& mistake) {
    refuse("{} (see --help)", mistake.what());
  }
  for (const command& each : commands) {
    if (app.got_subcommand(each.name)) {
      for (const CLI::Option* flag : app.get_subcommand(each.name)->parse_order()) {
        given.flags.insert(flag->get_name());
      }
      refuse_unused_flags(given, each.name);
      return each.run(settled(std::move(given), each.name));
    }
  }
  refuse("expected a command: {} (see --help)", fmt::join(names, ", "));
}

}  // namespace rowpool::bench
