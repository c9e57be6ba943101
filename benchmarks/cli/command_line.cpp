// The flags of rowpool-bench.

#include <unistd.h>

#include <filesystem>

#include <rowpool/version.hpp>

#include "benchmarks/cli/commands.hpp"
#include "benchmarks/cli/flag_kinds.hpp"

namespace rowpool::bench {
namespace {

constexpr std::int64_t largest_count = std::int64_t{1} << 40;

CLI::Option* add_table_file_flags(CLI::App& app, table_flags& flags) {
  app.option_defaults()->group("Tables");
  CLI::Option* file =
      add_file(app, "--tables", flags.file, "The 2-D tensors of a safetensors file, in name order");
  app.add_option("--table", flags.names, "Only this tensor; repeat it for more")
      ->type_name("NAME")
      ->needs(file);
  return file;
}

void add_layout_flags(CLI::App& app, table_flags& flags) {
  add_enum<row_format>(app, "--format", detail::format_names, flags.format,
                       "Convert the tables to this row format");
  add_enum<scale_placement>(app, "--scales", detail::placement_names, flags.scales,
                            "Where integer rows keep scale and bias [front]");
  add_enum<scale_type>(app, "--scale-type", detail::scale_type_names, flags.scale_type,
                       "Their type [fp16]");
}

void add_seed_flag(CLI::App& app, options& given) {
  add_number<std::uint64_t>(app, "--seed", given.seed, 0, ~std::uint64_t{0},
                            "For all that is generated [1]");
}

void add_table_flags(CLI::App& app, options& given) {
  table_flags& flags = given.tables;
  CLI::Option* file = add_table_file_flags(app, flags);
  add_layout_flags(app, flags);
  add_number(app, "--features", flags.count, 1, 1 << 20,
             "Generated tables and features [8; 1 for quantize]");
  add_number<std::int64_t>(app, "--rows", flags.rows, 0, largest_count,
                           "Rows of a generated table [100000, or as the request needs]")
      ->excludes(file);
  add_number<std::int64_t>(app, "--width", flags.width, 1, table_view::max_width,
                           "Its columns [64]")
      ->excludes(file);
  add_seed_flag(app, given);
}

void add_log_flags(CLI::App& app, log_options& log, CLI::Option* input) {
  add_text(app, "--columns", "LIST", log.columns,
           "A feature for each: names, or numbers from 1 such as 3,15-40 or 2- [all]")

      ->needs(input);
  add_enum<header_mode>(app, "--header", std::array{"auto", "yes", "no"}, log.header,
                        "Whether line 1 names the columns [auto]")
      ->needs(input);
  add_choice(
      app, "--separator", std::array{"tab", "comma", "semicolon", "pipe", "space"},
      [&log](int position) { log.separator = "\t,;| "[position]; }, "Between fields [detected]")
      ->needs(input);
  app.add_flag("--line-bags", log.line_bags, "The chosen fields of a line are one bag")
      ->needs(input);
  add_text(app, "--group-by", "COLUMN", log.group_by, "A bag for each value of this column")

      ->needs(input);
  add_text(app, "--weights", "COLUMN", log.weights, "Per-sample weights from this column")

      ->needs(input);
}

CLI::Option* add_zipf_flag(CLI::App& app, request_flags& flags) {
  return add_number(app, "--zipf", flags.zipf, 0.0, 10.0,
                    "The exponent of the ids' skew [0: uniform]");
}

void add_request_flags(CLI::App& app, request_flags& flags) {
  app.option_defaults()->group("Request, from a file");
  CLI::Option* capture =
      add_file(app, "--requests", flags.request_file, "A request in safetensors");
  CLI::Option* input =
      add_file(app, "--input", flags.log_file, "A log: delimited text, a sample a line")
          ->excludes(capture)
          ->excludes("--features");
  add_log_flags(app, flags.log, input);
  app.option_defaults()->group("Request, generated");
  for (CLI::Option* shape :
       {add_number<std::int64_t>(app, "--batch", flags.batch, 0, largest_count, "Samples [512]"),
        add_number<std::int64_t>(app, "--bag-size", flags.bag_size, 0, largest_count,
                                 "Ids in a bag [20]"),
        add_zipf_flag(app, flags),
        app.add_flag("--weighted", flags.weighted, "With per-sample weights")}) {
    shape->excludes(input)->excludes(capture);
  }
}

void add_json_flag(CLI::App& app, options& given) {
  app.add_flag("--json", given.json, "Print one JSON object");
}

void add_iterations_flag(CLI::App& app, options& given, const std::string& help) {
  add_number(app, "--iterations", given.iterations, 1, 100'000'000, help);
}

void add_running_flags(CLI::App& app, options& given, const std::string& output_help) {
  app.option_defaults()->group("Running");
  app.add_option("--device", given.device, "[cpu]")
      ->check(CLI::IsMember({"cpu", "cuda"}))
      ->type_name("");
  add_number(app, "--threads", given.threads, 0, 4096, "0 for all cores [1]");
  add_iterations_flag(app, given, "Timed calls [50; 20 for train, 10 for quantize]");
  add_file(app, "--output", given.output_file, output_help);
  add_json_flag(app, given);
}

std::vector<CLI::Option*> add_cache_flags(CLI::App& app, store_flags& flags,
                                          const std::string& size, const std::string& policy) {
  CLI::Option* rows = add_number<std::int64_t>(app, "--cache-rows", flags.cache_rows, 0, 1 << 30,
                                               "Rounded up to sets of 32 [" + size + "]");
  return {rows,
          add_number(app, "--cache-percent", flags.cache_percent, 0.0, 1000.0,
                     "The same, as a share of all rows")
              ->excludes(rows),
          add_enum<cache::policy>(app, "--policy", detail::caching::policy_names, flags.policy,
                                  "What the cache replaces [" + policy + "]")};
}

std::vector<CLI::Option*> add_disk_flags(CLI::App& app, store_flags& flags) {
  return {app.add_flag("--buffered", flags.buffered, "Use the page cache, not direct I/O"),
          app.add_flag("--no-io-uring", flags.no_io_uring, "Read on threads")};
}

void add_store_flags(CLI::App& app, store_flags& flags) {
  app.option_defaults()->group("Tables on disk");
  CLI::Option* store = add_text(app, "--store", "DIR", flags.folder,
                                "A new store is filled from the tables; an old one replaces them");
  for (const auto& some :
       {add_cache_flags(app, flags, "65536", "frequency"), add_disk_flags(app, flags)}) {
    for (CLI::Option* each : some) {
      each->needs(store);
    }
  }
}

void add_replay_flags(CLI::App& app, options& given) {
  add_table_flags(app, given);
  add_request_flags(app, given.requests);
  // A file's request is cut into batches.
  for (const char* file : {"--input", "--requests"}) {
    app.get_option("--batch")->remove_excludes(app.get_option(file));
    app.get_option(file)->remove_excludes(app.get_option("--batch"));
  }
  app.option_defaults()->group("Caches");
  add_cache_flags(app, given.store, "1%, 5%, 10% and 20% of all rows", "both");
  add_number(app, "--warm-up", given.store.warm_up_percent, 0, 99,
             "The percentage of batches that come before the counting [50]");
  add_iterations_flag(app, given, "Generated batches [200], or passes over a file [1]");
  add_json_flag(app, given);
}

void add_ssd_flags(CLI::App& app, options& given) {
  app.preparse_callback([&given](std::size_t /*arguments*/) { given.requests.batch = 8192; });
  add_text(app, "--store", "DIR", given.store.folder,
           "A new store is kept, and an old one is only read [a temporary one, here]");
  add_number<std::int64_t>(app, "--rows", given.tables.rows, 1, largest_count,
                           "Of a new store [1000000]");
  add_number<std::int64_t>(app, "--width", given.tables.width, 1, table_view::max_width,
                           "Its columns [128]");
  add_layout_flags(app, given.tables);
  add_number<std::int64_t>(app, "--batch", given.requests.batch, 1, 1 << 30, "Ids at once [8192]");
  add_zipf_flag(app, given.requests);
  add_iterations_flag(app, given, "Batches to write, and to read [20]");
  add_seed_flag(app, given);
  add_disk_flags(app, given.store);
  add_json_flag(app, given);
}

void add_lookup_flags(CLI::App& app, options& given, const std::string& output_help) {
  add_table_flags(app, given);
  add_request_flags(app, given.requests);
  add_running_flags(app, given, output_help);
  const auto set_pooling = [&given](int position) {
    given.pooling = position < std::ssize(detail::pooling_names)
                        ? std::optional(static_cast<pooling>(position))
                        : std::nullopt;
  };
  add_choice(app, "--pooling", std::array{"sum", "mean", "max", "none"}, set_pooling,
             "none is a sequence lookup [sum]");
  add_enum<bounds_policy>(app, "--bounds", detail::bounds_names, given.bounds,
                          "What a bad index does [fatal]");
  add_enum<row_format>(app, "--output-type", std::array{"fp32", "fp16", "bf16"},
                       given.output_format, "What the lookup writes [fp32]");
  add_file(app, "--save-request", given.saved_request_file, "Write the request, for --requests");
  add_store_flags(app, given.store);
}

void add_training_flags(CLI::App& app, training_flags& flags) {
  app.option_defaults()->group("Training");
  add_enum<int>(app, "--optimizer", detail::built_in_optimizers::names, flags.optimizer, "[sgd]");
  detail::optimizer_settings& settings = flags.settings;
  for (const auto& [flag, target, help] :
       std::initializer_list<std::tuple<const char*, float*, const char*>>{
           {"--lr", &flags.learning_rate, "The learning rate [0.01]"},
           {"--eps", &settings.epsilon, "[1e-8]"},
           {"--beta1", &settings.beta1, "Adam and LAMB [0.9]"},
           {"--beta2", &settings.beta2, "Adam and LAMB [0.999]"},
           {"--weight-decay", &settings.weight_decay, "Adam, LAMB and LARS [0]"},
           {"--l2-decay", &settings.l2_decay, "Row-wise Adagrad [0]"},
           {"--decoupled-decay", &settings.decoupled_decay, "Row-wise Adagrad [0]"},
           {"--max-norm", &settings.max_norm, "Row-wise Adagrad [0: none]"},
           {"--momentum", &settings.momentum, "LARS [0.9]"},
           {"--trust", &settings.trust, "LARS [0.001]"},
           {"--max-gradient", &flags.max_gradient, "Clip the output's gradient [0: never]"}}) {
    add_number(app, flag, *target, 0.0F, 1e30F, help);
  }
  app.add_flag("--round-to-nearest", flags.nearest,
               "FP16 and BF16 weights, instead of stochastically");
}

void protect_inputs(const options& given) {
  for (const std::string& written : {given.output_file, given.saved_request_file}) {
    for (const std::string& read :
         {given.tables.file, given.requests.log_file, given.requests.request_file}) {
      if (std::error_code absent; std::filesystem::equivalent(written, read, absent)) {
        refuse("{} is an input, which writing to it would destroy", written);
      }
    }
  }
  if (!given.output_file.empty() && given.output_file == given.saved_request_file) {
    refuse("--output and --save-request are both {}", given.output_file);
  }
}

/// A step that is committed cannot be taken back, so its results must have somewhere to go.
void protect_store(const options& given) {
  namespace fs = std::filesystem;
  for (const std::string& written : {given.output_file, given.saved_request_file}) {
    if (written.empty() || given.store.folder.empty()) {
      continue;
    }
    const fs::path folder = fs::absolute(written).parent_path();
    if (std::error_code absent; fs::equivalent(folder, given.store.folder, absent)) {
      refuse("{} is inside the store; expected a file elsewhere", written);
    }
    if (access(folder.c_str(), W_OK) != 0 || fs::is_directory(written)) {
      throw error(errc::io_error, "cannot write " + written);
    }
  }
}

}  // namespace

exit_code run(int argc, char** argv) {
  options given;
  CLI::App app("Runs, checks and times Rowpool's kernels.", "rowpool-bench");
  app.footer(
      "Exit codes: 0, the check passed; 1, it failed; 2, bad input; 3, a device or file failed.");
  app.set_version_flag("--version", std::string(version));
  app.require_subcommand(0, 1);

  CLI::App* lookup = app.add_subcommand(
      "lookup", "Table-batched lookup of a generated, logged or captured request");
  lookup->footer("Example: rowpool-bench lookup --input clicks.tsv --columns 15-40 --format int4");
  add_lookup_flags(*lookup, given, "Run once, and write the FP32 tensor 'output' as safetensors");

  CLI::App* train =
      app.add_subcommand("train", "Such a lookup, its backward pass and a fused update");
  train->footer(
      "Example: rowpool-bench train --optimizer rowwise-adagrad --lr 0.05 --zipf 1.05 --threads 0");
  add_lookup_flags(*train, given, "Take one step, and write the updated tables as safetensors");
  add_training_flags(*train, given.training);

  CLI::App* cache = app.add_subcommand("cache", "Hit rates of a workload, by policy and size");
  cache->footer(
      "Example: rowpool-bench cache --input clicks.tsv --columns 15-40 --cache-percent 10");
  add_replay_flags(*cache, given);

  CLI::App* ssd = app.add_subcommand("ssd", "The speed of a file store, without a cache");
  ssd->footer("Example: rowpool-bench ssd --rows 4000000 --width 128");
  add_ssd_flags(*ssd, given);

  CLI::App* quantize =
      app.add_subcommand("quantize", "Convert tables to another row format [int8]");
  quantize->footer(
      "Example: rowpool-bench quantize --tables model.safetensors --format int4 --output "
      "small.safetensors");
  add_table_flags(*quantize, given);
  quantize->get_option("--features")->excludes("--tables");
  add_running_flags(*quantize, given, "Run once, and write the converted tables as safetensors");

  CLI::App* info =
      app.add_subcommand("info", "What this build and this machine can do, and what a file holds");
  info->footer("Example: rowpool-bench info --tables model.safetensors");
  add_json_flag(*info, given);
  add_table_file_flags(*info, given.tables);

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& done) {
    app.exit(done);
    return passed;
  } catch (const CLI::ParseError& mistake) {
    refuse("{} (see --help)", mistake.what());
  }
  if (app.get_subcommands().empty()) {
    refuse("expected a command: lookup, train, cache, ssd, quantize or info (see --help)");
  }
  protect_inputs(given);
  protect_store(given);
  return lookup->parsed()     ? lookup_command(given)
         : train->parsed()    ? train_command(given)
         : cache->parsed()    ? cache_command(given)
         : ssd->parsed()      ? ssd_command(given)
         : quantize->parsed() ? quantize_command(given)
                              : info_command(given);
}

}  // namespace rowpool::bench
