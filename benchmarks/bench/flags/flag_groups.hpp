#pragma once

// The flags that commands share.

#include "benchmarks/bench/flags/options.hpp"
#include "benchmarks/common/presets.hpp"

namespace rowpool::bench {

inline constexpr std::int64_t largest_count = std::int64_t{1} << 40;

inline void add_table_file_flags(flag_parser& parser, table_flags& flags) {
  parser.start_group("Tables");
  parser.add_file("--tables", flags.file,
                  "The tables of a safetensors or GGUF file, or of an index.json, in name order");
  parser.add_repeated(
      "--table", "NAME", [&flags](const std::string& name) { flags.names.push_back(name); },
      "Only this tensor; repeat it for more");
  parser.require({"--table"}, "--tables");
}

inline void add_layout_flags(flag_parser& parser, table_flags& flags) {
  parser.add_enum<row_format>("--format", detail::format_names, flags.format,
                              "Convert the tables to this row format");
  parser.add_enum<scale_placement>("--scales", detail::placement_names, flags.scales,
                                   "Where rows keep their scales and bias [front]");
  parser.add_enum<scale_type>("--scale-type", detail::scale_type_names, flags.scale_type,
                              "Their type [fp16]");
}

inline void add_seed_flag(flag_parser& parser, command_options& options) {
  parser.add_number<std::uint64_t>("--seed", options.seed, 0, ~std::uint64_t{0},
                                   "For all that is generated [1]");
}

inline void add_size_flags(flag_parser& parser, command_options& options, const std::string& rows,
                           const std::string& width = "64") {
  parser.start_group("Tables");
  parser.add_list("--rows", options.tables.rows.values, 0, largest_count,
                  "Of all generated tables, or of each [" + rows + "]");
  parser.add_list("--width", options.tables.widths.values, 1, table_view::max_width,
                  "Their columns [" + width + "]");
  add_seed_flag(parser, options);
}

inline void add_config_flags(flag_parser& parser, command_options& options) {
  parser.add_file("--config", options.requests.config_file,
                  "The workload's shape, as FBGEMM's TBEDataConfig");
  parser.add_enum<int>("--preset", preset_names, options.requests.preset, "A public model's shape");
  parser.add_number("--fit", options.tables.fit_gigabytes, 0.0, 1e9,
                    "Cut the largest tables until all take so many GB");
}

inline void add_features_flag(flag_parser& parser, command_options& options,
                              const std::string& usual) {
  parser.add_number("--features", options.tables.count, 1, 1 << 20,
                    "Generated tables and features [" + usual + "]");
}

inline void add_table_flags(flag_parser& parser, command_options& options,
                            const std::string& features = "8, or as the lists have") {
  add_table_file_flags(parser, options.tables);
  add_layout_flags(parser, options.tables);
  add_features_flag(parser, options, features);
  add_size_flags(parser, options, "100000, or as the request needs");
  add_config_flags(parser, options);
}

/// What --separator and --lists take: a name, or the text itself.
inline std::string separator_text(const std::string& flag, const std::string& text) {
  constexpr std::array<std::string_view, 6> names{"tab",       "\\t",  "comma",
                                                  "semicolon", "pipe", "space"};
  if (const auto* found = std::ranges::find(names, text); found != names.end()) {
    return {"\t\t,;| "[found - names.begin()]};
  }
  const bool is_word = std::ranges::all_of(text, [](unsigned char c) { return std::isalnum(c); });
  if (is_word || text.find_first_of("\r\n\"") != std::string::npos ||
      (text.size() > 1 && text.find_first_of(" \t") != std::string::npos)) {
    refuse("{} is '{}'; expected tab, comma, semicolon, pipe, space, or marks such as ::", flag,
           text);
  }
  return text;
}

inline void add_log_flags(flag_parser& parser, log_options& log) {
  parser.add_text("--columns", "LIST", log.columns,
                  "A feature for each: names, or numbers from 1 such as 3,15-40 or 2- [all]");
  parser.add_enum<header_mode>("--header", std::array{"auto", "yes", "no"}, log.header,
                               "Whether line 1 names the columns [auto]");
  parser.add_value(
      "--separator", "TEXT",
      [&log](const std::string& text) { log.separator = separator_text("--separator", text); },
      "Between fields: tab, comma, semicolon, pipe, space, or marks such as :: [detected]");
  parser.add_enum<bool>("--quotes", std::array{"no", "yes"}, log.quotes,
                        "Whether double quotes enclose fields [detected]");
  parser.add_text("--skip-lines", "LIST", log.skipped_lines,
                  "Titles, units or totals, such as 1-2,500");
  parser.add_text("--keep-lines", "LIST", log.kept_lines, "Lines that only look like those");
  parser.add_switch("--line-bags", log.line_bags, "The chosen fields of a line are one bag");
  parser.add_repeated(
      "--lists", "TEXT",
      [&log](const std::string& text) {
        log.list_marks.push_back(separator_text("--lists", text));
      },
      "Between the ids in a field, as --separator; repeat it for more [detected]");
  parser.add_text("--whole", "LIST", log.whole,
                  "Columns in which each field is one id, whatever it holds");
  parser.add_enum<id_form>(
      "--id-form", id_form_names, log.id_form,
      "A value is the id's weight, a field its feature, and a label is dropped [auto]");
  parser.add_text("--group-by", "COLUMN", log.group_by, "A bag for each value of this column");
  parser.add_text("--weights", "COLUMN", log.weights, "Per-sample weights from this column");
  parser.require(
      {"--columns", "--header", "--separator", "--quotes", "--skip-lines", "--keep-lines",
       "--line-bags", "--lists", "--whole", "--id-form", "--group-by", "--weights"},
      "--input");
}

inline void add_request_file_flags(flag_parser& parser, request_flags& flags) {
  parser.start_group("Request, from a file");
  parser.add_file("--requests", flags.request_file, "A request in safetensors");
  parser.add_file("--input", flags.log_file, "A log, plain or gzipped: a sample a line");
  add_log_flags(parser, flags.log);
}

inline void add_id_flags(flag_parser& parser, request_flags& flags) {
  parser.add_number("--zipf", flags.zipf, 0.0, 10.0, "The exponent of the ids' skew [0: uniform]");
  parser.add_number("--reuse", flags.reuse, 0.0, 1.0,
                    "The share of ids kept from the request before [0]");
  parser.add_switch("--fbgemm-order", flags.fbgemm_order, "Hot rows adjacent, and repeats bunched");
}

inline void add_shape_flags(flag_parser& parser, request_flags& flags) {
  parser.start_group("Request, generated (these override --config and --preset)");
  parser.add_list("--batch", flags.batch.values, 0, largest_count,
                  "Samples of all features, or of each [512]");
  parser.add_number<std::int64_t>("--ranks", flags.ranks, 1, 1 << 16,
                                  "A variable batch, from so many ranks");
  parser.add_list("--bag-size", flags.bag_size.values, 0, largest_count,
                  "Mean ids in a bag, of all features or of each [20]");
  parser.add_number("--bag-sigma", flags.bag_sigma, 0.0, 1e12, "Their standard deviation [0]");
  add_id_flags(parser, flags);
  parser.add_switch("--weighted", flags.weighted, "With per-sample weights");
}

inline void add_workload_flags(flag_parser& parser, command_options& options) {
  add_table_flags(parser, options);
  add_request_file_flags(parser, options.requests);
  add_shape_flags(parser, options.requests);
}

inline void exclude_contradictions(flag_parser& parser, std::string_view command) {
  parser.exclude({"--tables"}, {"--rows", "--width", "--fit"});
  parser.exclude({"--config", "--preset"}, {"--features", "--rows", "--width"});
  parser.exclude({"--config"}, {"--preset"});
  parser.exclude({"--input"}, {"--requests", "--features"});
  parser.exclude({"--input", "--requests"},
                 {"--config", "--preset", "--fit", "--ranks", "--bag-size", "--bag-sigma", "--zipf",
                  "--reuse", "--fbgemm-order", "--weighted"});
  // `cache` cuts a file's request into batches.
  if (command != "cache") {
    parser.exclude({"--input", "--requests"}, {"--batch"});
  }
  parser.exclude({"--store"}, {"--callers", "--backward-only", "--tune"});
}

inline void add_json_flag(flag_parser& parser, command_options& options) {
  parser.add_switch("--json", options.json, "Print one JSON object");
}

inline constexpr int max_calls = 100'000'000;

inline void add_timing_flags(flag_parser& parser, command_options& options,
                             const std::string& iterations,
                             const std::string& warm_up = "Untimed calls before them [0]") {
  timing_flags& flags = options.timing;
  parser.start_group("Timing");
  parser.add_file("--bench-config", flags.config_file,
                  "The next five, as FBGEMM's TBEBenchmarkingConfig");
  parser.add_number("--iterations", flags.iterations, 1, max_calls, iterations);
  parser.add_number("--warm-up", flags.warm_up, 0, max_calls, warm_up);
  parser.add_number("--request-count", flags.requests, 1, max_calls,
                    "Generated requests to cycle through [one for each call]");
  parser.add_number<std::int64_t>("--flush-mb", flags.flush_mebibytes, 0, 1 << 30,
                                  "Push the caches out with so many MiB before each call [0]");
  parser.add_file("--trace", flags.trace_file, "Write each call as a Chrome trace");
  add_json_flag(parser, options);
}

inline void add_threads_flag(flag_parser& parser, command_options& options,
                             const std::string& usual) {
  parser.add_number("--threads", options.threads, 0, 4096, "0 for all cores [" + usual + "]");
}

inline void add_device_flags(flag_parser& parser, command_options& options) {
  parser.start_group("Running");
  const std::vector<std::string> names{"cpu", "cuda"};
  parser.add_choice(
      "--device", names,
      [&options, names](int position) { options.device = names.data()[position]; }, "[cpu]");
  add_threads_flag(parser, options, "1");
}

inline void add_cache_flags(flag_parser& parser, store_flags& flags, const std::string& size,
                            const std::string& policy) {
  parser.add_number<std::int64_t>("--cache-rows", flags.cache_rows, 0, 1 << 30,
                                  "Rounded up to sets of 32 [" + size + "]");
  parser.add_number("--cache-percent", flags.cache_percent, 0.0, 1000.0,
                    "The same, as a share of all rows");
  parser.exclude({"--cache-percent"}, {"--cache-rows"});
  parser.add_enum<cache::policy>("--policy", cache::detail::policy_names, flags.policy,
                                 "What the cache replaces [" + policy + "]");
}

inline void add_disk_flags(flag_parser& parser, store_flags& flags) {
  parser.add_switch("--buffered", flags.buffered, "Use the page cache, not direct I/O");
  parser.add_switch("--no-io-uring", flags.no_io_uring, "Read on threads");
}

inline void add_store_flags(flag_parser& parser, store_flags& flags) {
  parser.start_group("Tables on disk");
  parser.add_text("--store", "DIR", flags.folder,
                  "A new store is filled from the tables; an old one replaces them");
  add_cache_flags(parser, flags, "65536, or none in place", "frequency");
  parser.add_number<std::int64_t>("--host-cache-rows", flags.host_cache_rows, 0, 1 << 30,
                                  "Of a second cache, in host memory [0]");
  add_disk_flags(parser, flags);
  parser.add_enum<bool>("--prefetch", std::array{"off", "on"}, flags.prefetches,
                        "Fetch each generated request's rows during the one before [on]");
}

inline void add_pooling_flags(flag_parser& parser, command_options& options,
                              const std::vector<std::string>& modes) {
  const auto set_pooling = [&options](int position) {
    options.pooling = position < std::ssize(detail::pooling_names)
                          ? std::optional(static_cast<pooling>(position))
                          : std::nullopt;
  };
  parser.add_choice("--pooling", modes, set_pooling,
                    modes.size() > 3 ? "none is a sequence lookup [sum]" : "[sum]");
  parser.add_enum<bounds_policy>("--bounds", detail::bounds_names, options.bounds,
                                 "What a bad index does [fatal]");
  parser.add_file("--save-request", options.saved_request_file,
                  "Write the request, for --requests");
}

inline void add_lookup_flags(flag_parser& parser, command_options& options,
                             const std::string& output_help) {
  add_workload_flags(parser, options);
  add_store_flags(parser, options.store);
  add_device_flags(parser, options);
  add_pooling_flags(parser, options, {"sum", "mean", "max", "none"});
  parser.add_enum<row_format>("--output-type", std::array{"fp32", "fp16", "bf16"},
                              options.output_format, "What the lookup writes [fp32]");
  parser.add_file("--output", options.output_file, output_help);
}

inline void add_training_flags(flag_parser& parser, training_flags& flags) {
  parser.start_group("Training");
  parser.add_enum<int>("--optimizer", detail::built_in_optimizers::names, flags.optimizer, "[sgd]");
  detail::optimizer_settings& settings = flags.settings;
  for (const auto& [flag, target, help] :
       std::initializer_list<std::tuple<const char*, float*, const char*>>{
           {"--lr", &flags.learning_rate, "The learning rate [0.01]"},
           {"--eps", &settings.epsilon, "Adagrad, Adam and LAMB [1e-8]"},
           {"--beta1", &settings.beta1, "Adam and LAMB [0.9]"},
           {"--beta2", &settings.beta2, "Adam and LAMB [0.999]"},
           {"--weight-decay", &settings.weight_decay, "Adam, LAMB and LARS [0]"},
           {"--l2-decay", &settings.l2_decay, "Row-wise Adagrad [0]"},
           {"--decoupled-decay", &settings.decoupled_decay, "Row-wise Adagrad [0]"},
           {"--max-norm", &settings.max_norm, "Row-wise Adagrad [0: none]"},
           {"--momentum", &settings.momentum, "LARS [0.9]"},
           {"--trust", &settings.trust, "LARS [0.001]"},
           {"--max-gradient", &flags.max_gradient, "Clip the output's gradient [0: never]"}}) {
    parser.add_number(flag, *target, 0.0F, 1e30F, help);
  }
  parser.add_switch("--round-to-nearest", flags.nearest,
                    "FP16 and BF16 weights, instead of stochastically");
}

}  // namespace rowpool::bench
