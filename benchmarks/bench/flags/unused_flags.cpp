#include "benchmarks/bench/flags/unused_flags.hpp"

#include <algorithm>

#include <rowpool/formats/detail/row_codec.hpp>

namespace rowpool::bench {
namespace {

void check_optimizer_flags(const command_options& options) {
  const std::string reason = fmt::format("with --optimizer {}", options.training.optimizer_name());
  using all = detail::optimizer_settings;
  detail::built_in_optimizers::with(options.training.optimizer, [&](auto kind) {
    for (const auto& [flag, setting] : {std::pair("--eps", &all::epsilon),
                                        {"--beta1", &all::beta1},
                                        {"--beta2", &all::beta2},
                                        {"--weight-decay", &all::weight_decay},
                                        {"--l2-decay", &all::l2_decay},
                                        {"--decoupled-decay", &all::decoupled_decay},
                                        {"--max-norm", &all::max_norm},
                                        {"--momentum", &all::momentum},
                                        {"--trust", &all::trust}}) {
      if (!all::has(kind, setting)) {
        refuse_flags(options, {flag}, reason);
      }
    }
  });
}

/// A flag that asks for just what happens is no mistake, as in "--output FILE --iterations 1".
void check_single_run(const command_options& options, std::string_view command) {
  const timing_flags& flags = options.timing;
  for (const auto& [flag, differs] :
       {std::pair("--iterations", flags.iterations > 1),
        {"--warm-up", flags.warm_up > 0},
        {"--request-count", flags.requests > 1},
        {"--callers", flags.callers > 1},
        {"--flush-mb", flags.flush_mebibytes > 0 && command != "quantize"},
        {"--bench-config", true}}) {
    if (differs) {
      refuse_flags(options, {flag}, "with --output, which runs once");
    }
  }
}

}  // namespace

void refuse_flags(const command_options& options, std::initializer_list<std::string_view> flags,
                  std::string_view reason) {
  for (const std::string_view flag : flags) {
    if (options.flags.contains(flag)) {
      refuse("{} has no effect {}", flag, reason);
    }
  }
}

void refuse_unused_flags(const command_options& options, std::string_view command) {
  const bool runs_once = !options.output_file.empty() && command != "generate";
  const bool is_replay = !options.requests.file().empty();
  const bool has_tables = !options.tables.file.empty();
  const int requests =
      runs_once || is_replay ? 1 : options.timing.requests.value_or(command == "generate" ? 1 : 2);
  check_optimizer_flags(options);
  if (runs_once) {
    check_single_run(options, command);
  }
  if (options.timing.requests > 1 && (is_replay || command == "quantize")) {
    refuse_flags(options, {"--request-count"}, "where no requests are generated");
  }
  if (requests == 1 && options.requests.reuse > 0) {
    refuse_flags(options, {"--reuse"}, "on a single request");
  }
  if ((command == "lookup" || command == "train") && !options.store.is_used()) {
    refuse_flags(options,
                 {"--cache-rows", "--cache-percent", "--host-cache-rows", "--policy", "--buffered",
                  "--no-io-uring", "--prefetch"},
                 command == "lookup" ? "without --store or --in-place" : "without --store");
  }
  if (requests == 1 && options.store.prefetches) {
    refuse_flags(options, {"--prefetch"}, "on a single request");
  }
  if (!options.pooling && options.saved_request_file.empty()) {
    refuse_flags(options, {"--weighted", "--weights"}, "with --pooling none");
  }
  if (const std::optional<row_format> format = options.tables.format;
      !format || detail::has_row_scales(*format) || format == row_format::fp32) {
    refuse_flags(options, {"--saturate"},
                 "without a --format of 8-bit or 16-bit floats, or of blocks");
  }
  if (options.flags.contains("--model") && options.pooling) {
    refuse_flags(options, {"--pooling"}, "on a model's features, unless it is none");
  }
  if (options.device == "cuda") {
    refuse_flags(options, {"--tune"}, "with --device cuda");
  }
  if (command == "cache") {
    refuse_flags(options, {"--weighted"}, "on a cache's hits");
  }
  if (command == "quantize" ? has_tables
      : command == "lookup"
          ? has_tables && is_replay
          : is_replay && (command == "cache" || (command == "estimate" && !options.replays))) {
    refuse_flags(options, {"--seed"}, "where nothing is generated");
  }
}

void refuse_unused_training_flags(const command_options& options, const loaded_workload& load) {
  bool all_train = true;
  bool all_fp32 = true;
  for (const auto& [name, rows] : load.tables.named()) {
    // The tables of a new store have yet to be converted.
    const row_format format = options.tables.format.value_or(rows.layout.format);
    all_train = all_train && detail::takes_any_value(format);
    all_fp32 = all_fp32 && format == row_format::fp32;
  }
  if (!all_train) {
    // Any other optimizer flag needs --optimizer.
    refuse_flags(options, {"--optimizer", "--lr", "--max-gradient", "--round-to-nearest"},
                 "on these tables; only fp32, fp16 and bf16 can be trained");
  }
  if (all_fp32) {
    refuse_flags(options, {"--round-to-nearest"}, "on fp32 tables");
  }
  if (load.source && !load.requests[0].grad_output.empty() &&
      (all_fp32 || options.training.nearest)) {
    refuse_flags(options, {"--seed"}, "where nothing is generated or rounded at random");
  }
}

}  // namespace rowpool::bench
