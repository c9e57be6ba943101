#pragma once

// The flags that commands share.

#include "benchmarks/bench/flags/flag_kinds.hpp"
#include "benchmarks/bench/flags/presets.hpp"

namespace rowpool::bench {

inline constexpr std::int64_t largest_count = std::int64_t{1} << 40;

inline CLI::Option* add_table_file_flags(CLI::App& app, table_flags& flags) {
  app.option_defaults()->group("Tables");
  CLI::Option* file =
      add_file(app, "--tables", flags.file, "The 2-D tensors of a safetensors file, in name order");
  app.add_option("--table", flags.names, "Only this tensor; repeat it for more")
      ->type_name("NAME")
      ->needs(file);
  return file;
}

inline void add_layout_flags(CLI::App& app, table_flags& flags) {
  add_enum<row_format>(app, "--format", detail::format_names, flags.format,
                       "Convert the tables to this row format");
  add_enum<scale_placement>(app, "--scales", detail::placement_names, flags.scales,
                            "Where integer rows keep scale and bias [front]");
  add_enum<scale_type>(app, "--scale-type", detail::scale_type_names, flags.scale_type,
                       "Their type [fp16]");
}

inline void add_seed_flag(CLI::App& app, options& given) {
  add_number<std::uint64_t>(app, "--seed", given.seed, 0, ~std::uint64_t{0},
                            "For all that is generated [1]");
}

/// Those of two flags that the command has exclude each other.
inline void exclude(CLI::App& app, std::initializer_list<const char*> some,
                    std::initializer_list<const char*> others) {
  for (const char* one : some) {
    for (const char* other : others) {
      if (app.get_option_no_throw(one) != nullptr && app.get_option_no_throw(other) != nullptr) {
        app.get_option(one)->excludes(other);
      }
    }
  }
}

inline void add_size_flags(CLI::App& app, options& given, const std::string& rows,
                           const std::string& width = "64") {
  app.option_defaults()->group("Tables");
  add_list(app, "--rows", given.tables.rows, 0, largest_count,
           "Of all generated tables, or of each [" + rows + "]");
  add_list(app, "--width", given.tables.widths, 1, table_view::max_width,
           "Their columns [" + width + "]");
  add_seed_flag(app, given);
}

inline void add_config_flags(CLI::App& app, options& given) {
  add_file(app, "--config", given.requests.config_file,
           "The workload's shape, as FBGEMM's TBEDataConfig");
  add_enum<int>(app, "--preset", preset_names, given.requests.preset, "A public model's shape");
  add_number(app, "--fit", given.tables.fit_gigabytes, 0.0, 1e9,
             "Cut the largest tables until all take so many GB");
}

inline void add_features_flag(CLI::App& app, options& given, const std::string& usual) {
  add_number(app, "--features", given.tables.count, 1, 1 << 20,
             "Generated tables and features [" + usual + "]");
}

inline void add_table_flags(CLI::App& app, options& given,
                            const std::string& features = "8, or as the lists have") {
  add_table_file_flags(app, given.tables);
  add_layout_flags(app, given.tables);
  add_features_flag(app, given, features);
  add_size_flags(app, given, "100000, or as the request needs");
  add_config_flags(app, given);
}

/// What --separator and --lists take: a name, or the text itself.
inline std::string separator_text(const std::string& flag, const std::string& given) {
  constexpr std::array<std::string_view, 6> names{"tab",       "\\t",  "comma",
                                                  "semicolon", "pipe", "space"};
  if (const auto* found = std::ranges::find(names, given); found != names.end()) {
    return {"\t\t,;| "[found - names.begin()]};
  }
  const bool is_word = std::ranges::all_of(given, [](unsigned char c) { return std::isalnum(c); });
  if (is_word || given.find_first_of("\r\n\"") != std::string::npos ||
      (given.size() > 1 && given.find_first_of(" \t") != std::string::npos)) {
    refuse("{} is '{}'; expected tab, comma, semicolon, pipe, space, or marks such as ::", flag,
           given);
  }
  return given;
}

inline void add_log_flags(CLI::App& app, log_options& log, CLI::Option* input) {
  const auto set_separator = [&log](const std::string& given) {
    log.separator = separator_text("--separator", given);
  };
  const auto set_list_marks = [&log](const std::vector<std::string>& all) {
    for (const std::string& given : all) {
      log.list_marks.push_back(separator_text("--lists", given));
    }
  };
  for (CLI::Option* each :
       {add_text(app, "--columns", "LIST", log.columns,
                 "A feature for each: names, or numbers from 1 such as 3,15-40 or 2- [all]"),
        add_enum<header_mode>(app, "--header", std::array{"auto", "yes", "no"}, log.header,
                              "Whether line 1 names the columns [auto]"),
        app.add_option_function<std::string>(
            "--separator", set_separator,
            "Between fields: tab, comma, semicolon, pipe, space, or marks such as :: [detected]"),
        add_choice(
            app, "--quotes", std::array{"no", "yes"},
            [&log](int position) { log.quotes = position == 1; },
            "Whether double quotes enclose fields [detected]"),
        add_text(app, "--skip-lines", "LIST", log.skipped_lines,
                 "Titles, units or totals, such as 1-2,500"),
        add_text(app, "--keep-lines", "LIST", log.kept_lines, "Lines that only look like those"),
        app.add_flag("--line-bags", log.line_bags, "The chosen fields of a line are one bag"),
        app.add_option_function<std::vector<std::string>>(
            "--lists", set_list_marks,
            "Between the ids in a field, as --separator; repeat it for more [detected]"),
        add_text(app, "--whole", "LIST", log.whole,
                 "Columns in which each field is one id, whatever it holds"),
        add_enum<id_form>(
            app, "--id-form", id_form_names, log.id_form,
            "A value is the id's weight, a field its feature, and a label is dropped [auto]"),
        add_text(app, "--group-by", "COLUMN", log.group_by, "A bag for each value of this column"),
        add_text(app, "--weights", "COLUMN", log.weights, "Per-sample weights from this column")}) {
    each->needs(input);
  }
}

inline void add_request_file_flags(CLI::App& app, request_flags& flags) {
  app.option_defaults()->group("Request, from a file");
  add_file(app, "--requests", flags.request_file, "A request in safetensors");
  add_log_flags(
      app, flags.log,
      add_file(app, "--input", flags.log_file, "A log, plain or gzipped: a sample a line"));
}

inline void add_id_flags(CLI::App& app, request_flags& flags) {
  add_number(app, "--zipf", flags.zipf, 0.0, 10.0, "The exponent of the ids' skew [0: uniform]");
  add_number(app, "--reuse", flags.reuse, 0.0, 1.0,
             "The share of ids kept from the request before [0]");
  app.add_flag("--fbgemm-order", flags.fbgemm_order, "Hot rows adjacent, and repeats bunched");
}

inline void add_shape_flags(CLI::App& app, request_flags& flags) {
  app.option_defaults()->group("Request, generated (these override --config and --preset)");
  add_list(app, "--batch", flags.batch, 0, largest_count,
           "Samples of all features, or of each [512]");
  add_number<std::int64_t>(app, "--ranks", flags.ranks, 1, 1 << 16,
                           "A variable batch, from so many ranks");
  add_list(app, "--bag-size", flags.bag_size, 0, largest_count,
           "Mean ids in a bag, of all features or of each [20]");
  add_number(app, "--bag-sigma", flags.bag_sigma, 0.0, 1e12, "Their standard deviation [0]");
  add_id_flags(app, flags);
  app.add_flag("--weighted", flags.weighted, "With per-sample weights");
}

inline void add_workload_flags(CLI::App& app, options& given) {
  add_table_flags(app, given);
  add_request_file_flags(app, given.requests);
  add_shape_flags(app, given.requests);
}

inline void exclude_contradictions(CLI::App& app) {
  exclude(app, {"--tables"}, {"--rows", "--width", "--fit"});
  exclude(app, {"--config", "--preset"}, {"--features", "--rows", "--width"});
  exclude(app, {"--config"}, {"--preset"});
  exclude(app, {"--input"}, {"--requests", "--features"});
  exclude(app, {"--input", "--requests"},
          {"--config", "--preset", "--fit", "--ranks", "--bag-size", "--bag-sigma", "--zipf",
           "--reuse", "--fbgemm-order", "--weighted"});
  // `cache` cuts a file's request into batches.
  if (app.get_name() != "cache") {
    exclude(app, {"--input", "--requests"}, {"--batch"});
  }
  exclude(app, {"--store"}, {"--callers", "--backward-only"});
}

inline void add_json_flag(CLI::App& app, options& given) {
  app.add_flag("--json", given.json, "Print one JSON object");
}

inline constexpr int most_calls = 100'000'000;

inline void add_timing_flags(CLI::App& app, options& given, const std::string& iterations,
                             const std::string& warm_up = "Untimed calls before them [0]") {
  timing_flags& flags = given.timing;
  app.option_defaults()->group("Timing");
  add_file(app, "--bench-config", flags.config_file,
           "The next five, as FBGEMM's TBEBenchmarkingConfig");
  add_number(app, "--iterations", flags.iterations, 1, most_calls, iterations);
  add_number(app, "--warm-up", flags.warm_up, 0, most_calls, warm_up);
  add_number(app, "--request-count", flags.requests, 1, most_calls,
             "Generated requests to cycle through [one for each call]");
  add_number<std::int64_t>(app, "--flush-mb", flags.flush_mebibytes, 0, 1 << 30,
                           "Push the caches out with so many MiB before each call [0]");
  add_file(app, "--trace", flags.trace_file, "Write each call as a Chrome trace");
  add_json_flag(app, given);
}

inline void add_threads_flag(CLI::App& app, options& given, const std::string& usual) {
  add_number(app, "--threads", given.threads, 0, 4096, "0 for all cores [" + usual + "]");
}

inline void add_device_flags(CLI::App& app, options& given) {
  app.option_defaults()->group("Running");
  app.add_option("--device", given.device, "[cpu]")
      ->check(CLI::IsMember({"cpu", "cuda"}))
      ->type_name("");
  add_threads_flag(app, given, "1");
}

inline std::vector<CLI::Option*> add_cache_flags(CLI::App& app, store_flags& flags,
                                                 const std::string& size,
                                                 const std::string& policy) {
  CLI::Option* rows = add_number<std::int64_t>(app, "--cache-rows", flags.cache_rows, 0, 1 << 30,
                                               "Rounded up to sets of 32 [" + size + "]");
  return {rows,
          add_number(app, "--cache-percent", flags.cache_percent, 0.0, 1000.0,
                     "The same, as a share of all rows")
              ->excludes(rows),
          add_enum<cache::policy>(app, "--policy", detail::caching::policy_names, flags.policy,
                                  "What the cache replaces [" + policy + "]")};
}

inline std::vector<CLI::Option*> add_disk_flags(CLI::App& app, store_flags& flags) {
  return {app.add_flag("--buffered", flags.buffered, "Use the page cache, not direct I/O"),
          app.add_flag("--no-io-uring", flags.no_io_uring, "Read on threads")};
}

inline void add_store_flags(CLI::App& app, store_flags& flags) {
  app.option_defaults()->group("Tables on disk");
  CLI::Option* store = add_text(app, "--store", "DIR", flags.folder,
                                "A new store is filled from the tables; an old one replaces them");
  for (const auto& some :
       {add_cache_flags(app, flags, "65536", "frequency"), add_disk_flags(app, flags)}) {
    for (CLI::Option* each : some) {
      each->needs(store);
    }
  }
  add_choice(
      app, "--prefetch", std::array{"off", "on"},
      [&flags](int position) { flags.prefetches = position == 1; },
      "Fetch each generated request's rows during the one before [on]")
      ->needs(store);
}

inline void add_pooling_flags(CLI::App& app, options& given,
                              const std::vector<std::string>& modes) {
  const auto set_pooling = [&given](int position) {
    given.pooling = position < std::ssize(detail::pooling_names)
                        ? std::optional(static_cast<pooling>(position))
                        : std::nullopt;
  };
  add_choice(app, "--pooling", modes, set_pooling,
             modes.size() > 3 ? "none is a sequence lookup [sum]" : "[sum]");
  add_enum<bounds_policy>(app, "--bounds", detail::bounds_names, given.bounds,
                          "What a bad index does [fatal]");
  add_file(app, "--save-request", given.saved_request_file, "Write the request, for --requests");
}

inline void add_lookup_flags(CLI::App& app, options& given, const std::string& output_help) {
  add_workload_flags(app, given);
  add_store_flags(app, given.store);
  add_device_flags(app, given);
  add_pooling_flags(app, given, {"sum", "mean", "max", "none"});
  add_enum<row_format>(app, "--output-type", std::array{"fp32", "fp16", "bf16"},
                       given.output_format, "What the lookup writes [fp32]");
  add_file(app, "--output", given.output_file, output_help);
}

inline void add_training_flags(CLI::App& app, training_flags& flags) {
  app.option_defaults()->group("Training");
  add_enum<int>(app, "--optimizer", detail::built_in_optimizers::names, flags.optimizer, "[sgd]");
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
    add_number(app, flag, *target, 0.0F, 1e30F, help);
  }
  app.add_flag("--round-to-nearest", flags.nearest,
               "FP16 and BF16 weights, instead of stochastically");
}

}  // namespace rowpool::bench
