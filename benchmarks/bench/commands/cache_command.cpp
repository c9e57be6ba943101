// Replays a workload's ids against the directories of caches, which hold no rows.

#include <algorithm>
#include <numeric>

#include <rowpool/cache.hpp>

#include "benchmarks/bench/commands/commands.hpp"
#include "benchmarks/bench/inputs/workload.hpp"
#include "benchmarks/bench/report/progress.hpp"
#include "benchmarks/bench/report/report.hpp"

namespace rowpool::bench {
namespace {

/// A batch's keys, and room for what the cache makes of them.
struct key_batch {
  std::vector<std::int64_t> keys;
  std::vector<std::int64_t> distinct;
  std::vector<std::int32_t> counts;
  std::vector<std::int32_t> slots;
  std::vector<std::int64_t> missed_keys;
  std::vector<std::int32_t> missed_slots;
  std::vector<std::int64_t> victims;
  std::vector<std::byte> workspace;

  void find_distinct(const cpu::executor& exec) {
    const auto resize = [&](auto&... arrays) { (arrays.resize(keys.size()), ...); };
    resize(distinct, counts, slots, missed_keys, missed_slots, victims);
    workspace.resize(
        static_cast<std::size_t>(cache::workspace_bytes(exec, std::ssize(keys)).value()));
    std::int64_t count = 0;
    cache::unique(exec, keys, {distinct, &count, counts}, workspace).throw_if_error();
    distinct.resize(static_cast<std::size_t>(count));
  }
};

/// One policy at one size.
class trial {
 public:
  trial(cache::policy policy, std::int64_t rows) {
    const std::int64_t bytes = cache::directory_bytes(rows, policy).value();
    require_memory(static_cast<double>(bytes + 8 * rows), "the cache's directory");
    memory_.resize(static_cast<std::size_t>(bytes));
    directory_ = cache::place_directory(memory_, rows, policy).value();
    keys_by_slot_.resize(static_cast<std::size_t>(directory_.slots()), cache::none);
  }

  /// Loads each miss's key where its row would go, and checks that every slot then has its key.
  double run(const cpu::executor& exec, key_batch& batch) {
    std::int64_t misses = 0;
    const double seconds = seconds_of([&] {
      cache::populate(exec, directory_, {batch.distinct, nullptr, batch.counts},
                      {batch.slots, batch.missed_keys, batch.missed_slots, batch.victims, &misses},
                      {.time = ++time_, .workspace = batch.workspace})
          .throw_if_error();
    });
    keys_by_slot_.resize(static_cast<std::size_t>(directory_.slots() + misses));
    for (std::size_t i = 0; i < static_cast<std::size_t>(misses); ++i) {
      keys_by_slot_.at(static_cast<std::size_t>(batch.missed_slots[i])) = batch.missed_keys[i];
    }
    for (std::size_t i = 0; i < batch.distinct.size(); ++i) {
      wrong_ +=
          keys_by_slot_.at(static_cast<std::size_t>(batch.slots[i])) != batch.distinct[i] ? 1 : 0;
    }
    return seconds_.emplace_back(seconds);
  }

  void start_counting() {
    *directory_.statistics = {};
    seconds_.clear();
  }

  [[nodiscard]] const cache::statistics& counts() const { return *directory_.statistics; }
  [[nodiscard]] std::int64_t wrong() const { return wrong_; }

  void describe(report& out, std::int64_t table_rows) const {
    const std::string policy(detail::name_of(directory_.policy, cache::detail::policy_names));
    const std::int64_t rows = directory_.slots();
    const double ns_per_row = 1e9 * std::reduce(seconds_.begin(), seconds_.end()) /
                              std::max(1.0, static_cast<double>(counts().distinct));
    const timings time = timings::of(seconds_);
    out.line(policy,
             fmt::format(
                 "{:>13}{:9.1f}%{:9.1f}%{:>14}{:>14}{:10.1f}{:>11}{:>11}", grouped(rows),
                 100 * static_cast<double>(rows) / std::max(1.0, static_cast<double>(table_rows)),
                 100 * hit_rate(counts()), grouped(counts().misses), grouped(counts().conflicts),
                 ns_per_row, duration(time.p50), duration(time.p99)));
    out.item("caches", {{"policy", policy},
                        {"cache_rows", rows},
                        {"hit_rate", hit_rate(counts())},
                        {"misses", counts().misses},
                        {"conflicts", counts().conflicts},
                        {"ns_per_row", ns_per_row},
                        {"rows_per_s", ns_per_row > 0 ? 1e9 / ns_per_row : 0},
                        {"p50_s", time.p50},
                        {"p99_s", time.p99}});
  }

 private:
  std::vector<std::byte> memory_;
  cache::directory directory_;
  std::vector<std::int64_t> keys_by_slot_;
  std::int64_t time_ = 0;
  std::vector<double> seconds_;
  std::int64_t wrong_ = 0;
};

std::vector<trial> trials_for(const store_flags& flags, std::int64_t table_rows) {
  std::vector<std::int64_t> sizes = {table_rows / 100, table_rows / 20, table_rows / 10,
                                     table_rows / 5};
  if (const auto chosen = flags.cache_rows_of(table_rows)) {
    sizes = {*chosen};
  }
  std::vector<trial> trials;
  for (const std::int64_t rows : sizes) {
    for (const cache::policy policy : {cache::policy::lru, cache::policy::frequency}) {
      if (policy == flags.policy.value_or(policy)) {
        trials.emplace_back(policy, rows);
      }
    }
  }
  return trials;
}

/// The tables lie end to end. Returns where each starts, and then where the last ends.
std::vector<std::int64_t> first_keys(const table_set& tables) {
  std::vector<std::int64_t> keys = {0};
  for (const auto& [name, rows] : tables.named()) {
    if (rows.ids() > detail::int64_max - keys.back()) {
      refuse("the tables have more than 2^63 ids in all");
    }
    keys.push_back(keys.back() + rows.ids());
  }
  return keys;
}

/// The keys of `count` samples of a request, from sample `first` on.
std::vector<std::int64_t> keys_of(const loaded_workload& load, std::size_t request,
                                  std::int64_t first, std::int64_t count) {
  const std::vector<std::int64_t> starts = first_keys(load.tables);
  const std::vector<index_span> by_feature = load.ids_by_feature(request, first, count);
  std::vector<std::int64_t> keys;
  for (std::size_t f = 0; f < load.features.size(); ++f) {
    const auto table = static_cast<std::size_t>(load.features[f].table);
    const std::int64_t rows = starts[table + 1] - starts[table];
    const index_span& ids = by_feature[f];
    for (std::int64_t i = 0; i < ids.size(); ++i) {
      if (ids[i] < pruned || ids[i] >= rows) {
        refuse("feature {}: index {} is out of range for a table of {} rows", f, ids[i], rows);
      }
      keys.push_back(ids[i] == pruned ? cache::none : starts[table] + ids[i]);
    }
  }
  return keys;
}

}  // namespace

exit_code cache_command(const command_options& options) {
  const auto device = backend::open(options);
  const cpu::executor& exec = device->executor();
  const timing_flags& flags = options.timing;
  timer clock(*device, options, 1);
  loaded_workload load =
      load_workload(exec, options, purpose::ids_only, flags.requests.value_or(1));
  const std::int64_t table_rows = first_keys(load.tables).back();
  const std::int64_t max_bags = std::ranges::max(load.bags_by_feature());
  const bool generated = load.more_requests.has_value();
  options.requests.batch.check("--batch", generated ? load.features.size() : 1,
                               "ways to cut a file");
  if (!generated && options.requests.batch.of(0, 1) == 0) {
    refuse("--batch is 0; expected 1 or more, to cut a file");
  }
  const std::int64_t samples =
      std::max<std::int64_t>(generated ? max_bags : options.requests.batch.of(0, 512), 1);
  const std::int64_t batches_per_replay = generated ? 1 : detail::ceil_div(max_bags, samples);
  const std::int64_t requested =
      batches_per_replay * flags.iterations.value_or(generated ? 100 : 1);
  const std::int64_t warm_up = flags.warm_up.value_or(generated ? requested : requested / 2);
  const std::int64_t batches = requested + (generated ? warm_up : 0);
  if (warm_up > 0 && warm_up >= batches) {
    refuse("--warm-up is {}; expected fewer than the {} batches", warm_up, batches);
  }

  std::vector<trial> trials = trials_for(options.store, table_rows);
  key_batch batch;
  progress shown("replaying", batches, "batches", progress::only_on_terminal);
  for (std::int64_t number = 0; number < batches; ++number, shown.add(1)) {
    if (load.more_requests && !flags.requests && number > 0) {
      load.requests[0] = load.more_requests->next().value();
    }
    batch.keys = keys_of(load, static_cast<std::size_t>(number) % load.requests.size(),
                         number % batches_per_replay * samples, samples);
    batch.find_distinct(exec);
    for (trial& each : trials) {
      if (number == warm_up) {
        each.start_counting();
      }
      clock.measure(number < warm_up ? "warm-up" : "populate",
                    static_cast<int>(&each - trials.data()), [&] { return each.run(exec, batch); });
    }
  }
  clock.finish();

  const cache::statistics& counts = trials[0].counts();
  report out;
  if (!load.log_reading.empty()) {
    out.line("log", load.log_reading);
  }
  out.add_table_sizes(load.tables, options.tables);
  out.line("requests", fmt::format("{} of {}, after {} to warm up: {}, {} distinct in their batch",
                                   counted(counts.batches, "batch", "batches"), grouped(samples),
                                   grouped(warm_up), counted(counts.requested, "index", "indices"),
                                   grouped(counts.distinct)));
  out.line("policy",
           fmt::format("{:>13}{:>10}{:>10}{:>14}{:>14}{:>10}{:>11}{:>11}", "rows", "of all", "hits",
                       "misses", "not admitted", "ns a row", "p50", "p99"));
  std::int64_t wrong = 0;
  for (const trial& each : trials) {
    each.describe(out, table_rows);
    wrong += each.wrong();
  }
  out.line("check", wrong == 0 ? "passed: every slot held its row"
                               : "FAILED for " + counted(wrong, "row", "rows"));
  out.field("features", std::ssize(load.features));
  out.field("batches", counts.batches);
  out.field("warm_up_batches", warm_up);
  out.field("indices", counts.requested);
  out.field("distinct", counts.distinct);
  out.field("passed", wrong == 0);
  out.print(options.json);
  return wrong == 0 ? passed : check_failed;
}

}  // namespace rowpool::bench
