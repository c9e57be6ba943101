// Races all ranks against one rank, and against a plain process, on the same number of samples.

#include <fstream>
#include <thread>

#include <fmt/format.h>

#include "benchmarks/common/flag_parser.hpp"
#include "benchmarks/common/presets.hpp"
#include "benchmarks/compare/dist/contestants.hpp"
#include "src/harness/timing.hpp"

namespace rowpool::bench {
namespace {

struct settings {
  std::int64_t rows = 1'000'000;
  std::int64_t batch = 4096;
  int iterations = 21;
  row_format wire = row_format::fp32;
  std::string json_file;
};

/// Without spinning, which would slow the rank that is being timed if it shares a core.
void wait_for_all() {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Ibarrier(MPI_COMM_WORLD, &request);
  for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE), done == 0;) {
    std::this_thread::sleep_for(std::chrono::microseconds(500));
  }
  MPI_Barrier(MPI_COMM_WORLD);
}

class race {
 public:
  race(const settings& options, int rank, int ranks)
      : options_(options), rank_(rank), ranks_(ranks) {
    workload::data_config shape = dlrm_v2();
    dist::model whole{.features = detail::one_feature_each(shape.feature_rows.size())};
    for (std::size_t t = 0; t < shape.feature_rows.size(); ++t) {
      shape.feature_rows[t] = std::min(shape.feature_rows[t], options.rows);
      whole.tables.push_back({.name = std::to_string(t),
                              .rows = shape.feature_rows[t],
                              .width = shape.width,
                              .lookups = shape.bags.feature_lengths[t]});
    }
    const std::int64_t width = shape.features * shape.width;
    own_requests_.emplace(shape, options.batch / ranks, rank, width);
    if (rank == 0) {
      all_requests_.emplace(shape, options.batch / ranks * ranks, 0, width);
      plain_.emplace(whole);
      one_.emplace(MPI_COMM_SELF, whole, dist::plan_shards(whole, {}).value(),
                   dist::local_shards{{plain_->tables.begin(), plain_->tables.end()}});
    }
    whole.wire = options.wire;
    const auto shards = dist::plan_shards(whole, {.ranks = ranks}).value();
    dist::local_shards own;
    for (const dist::shard& each : shards) {
      if (each.rank == rank) {
        own.rows.emplace_back(rows_.add(each));
      }
    }
    all_.emplace(MPI_COMM_WORLD, whole, shards, own);
  }

  /// Whether rank 0's results are a plain process's, within the rounding of the wire.
  bool results_agree() {
    const tensor_view<float, 2> out = own_requests_->out;
    all_->step(*own_requests_, 0, false);
    int agree = 1;
    if (rank_ == 0) {
      const std::vector<float> sharded(out.data, out.data + out.size());
      plain_->step(*own_requests_, 0, false);
      const float tolerance = options_.wire == row_format::fp32 ? 1e-4F : 0.5F;
      const auto close = [&](float a, float b) { return std::abs(a - b) <= tolerance; };
      agree = std::equal(sharded.begin(), sharded.end(), out.data, close) ? 1 : 0;
    }
    MPI_Bcast(&agree, 1, MPI_INT, 0, MPI_COMM_WORLD);
    return agree != 0;
  }

  /// Returns the cases as JSON.
  std::string run(bool trains) {
    std::array<std::vector<double>, 3> seconds;
    dist::statistics before;
    for (int turn = 0; turn <= options_.iterations; ++turn) {
      const auto time = [&](std::size_t who, auto& contestant, const auto& requests) {
        const double taken = seconds_of([&] {
          contestant->step(*requests, static_cast<std::size_t>(turn), trains);
          MPI_Barrier(who == 2 ? MPI_COMM_WORLD : MPI_COMM_SELF);
        });
        seconds[who].resize(static_cast<std::size_t>(turn), taken);
      };
      if (rank_ == 0) {
        time(0, plain_, all_requests_);
        time(1, one_, all_requests_);
      }
      wait_for_all();
      time(2, all_, own_requests_);
      before = turn == 0 ? all_->tables.statistics() : before;
    }
    const std::array<double, 7> spent = mean_since(before);
    if (rank_ != 0) {
      return {};
    }
    const std::array medians{median(seconds[0]), median(seconds[1]), median(seconds[2])};
    const char* name = trains ? "training" : "lookup";
    const auto rate = [&](double taken) {
      return static_cast<double>(all_requests_->samples) / taken;
    };
    fmt::print(
        "{}, samples a second: {:.0f} in a plain process, {:.0f} on one rank, {:.0f} on {} ranks\n"
        "  that is {:.2f}x one rank{} and {:.2f}x the plain process\n"
        "  a rank's microseconds for each of its samples: {:.2f} routing, {:.2f} exchange, "
        "{:.2f} lookup, {:.2f} assembly, {:.2f} update\n"
        "  bytes sent for each sample: {:.0f} of ids, {:.0f} of values\n",
        name, rate(medians[0]), rate(medians[1]), rate(medians[2]), ranks_, medians[1] / medians[2],
        ranks_ == 2 ? " (target 1.5x)" : "", medians[0] / medians[2], 1e6 * spent[0],
        1e6 * spent[1], 1e6 * spent[2], 1e6 * spent[3], 1e6 * spent[4], spent[5], spent[6]);
    const auto line = [&](const char* group, double peer) {
      return fmt::format(R"({{"name": "{}", "group": "{}", "rowpool_s": {}, "peer_s": {}}})", name,
                         group, medians[2], peer);
    };
    return line("one-rank", medians[1]) + ",\n" + line("plain-process", medians[0]);
  }

 private:
  /// For each sample, over all ranks.
  [[nodiscard]] std::array<double, 7> mean_since(const dist::statistics& before) const {
    const dist::statistics now = all_->tables.statistics();
    std::array sums{now.routing_seconds - before.routing_seconds,
                    now.exchange_seconds - before.exchange_seconds,
                    now.lookup_seconds - before.lookup_seconds,
                    now.assembly_seconds - before.assembly_seconds,
                    now.update_seconds - before.update_seconds,
                    static_cast<double>(now.id_bytes - before.id_bytes),
                    static_cast<double>(now.value_bytes - before.value_bytes)};
    MPI_Allreduce(MPI_IN_PLACE, sums.data(), 7, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    for (double& each : sums) {
      each /= static_cast<double>((now.samples - before.samples) * ranks_);
    }
    return sums;
  }

  settings options_;
  int rank_;
  int ranks_;
  filled_shards rows_;
  std::optional<request_cycle> own_requests_;
  std::optional<request_cycle> all_requests_;
  std::optional<plain_process> plain_;
  std::optional<sharded_ranks> one_;
  std::optional<sharded_ranks> all_;
};

int run(int argc, char** argv) {
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  settings options;
  flag_parser parser("Times MLPerf's DLRM-DCNv2 tables, sharded over one-thread ranks.");
  parser.set_footer("Example: mpirun -n 2 rowpool-dist-bench --wire fp16");
  parser.add_number<std::int64_t>("--rows", options.rows, 1, 1 << 30,
                                  "The most in a table [1000000]");
  parser.add_number<std::int64_t>("--batch", options.batch, ranks, 1 << 20,
                                  "Over all ranks [4096]");
  parser.add_number<int>("--iterations", options.iterations, 1, 1 << 20, "Timed steps [21]");
  parser.add_enum<row_format>("--wire", std::array{"fp32", "fp16", "bf16"}, options.wire,
                              "Of the sharded values [fp32]");
  parser.add_file("--json", options.json_file, "Also write the cases here");
  try {
    if (!parser.parse(argc, argv, rank != 0)) {
      return passed;
    }
  } catch (const error& mistake) {
    if (rank == 0) {
      fmt::print(stderr, "rowpool-dist-bench: {}\n", mistake.what());
    }
    return bad_input;
  }
  race contest(options, rank, ranks);
  if (!contest.results_agree()) {
    fmt::print(stderr, "rowpool-dist-bench: the sharded results are not a plain process's\n");
    return check_failed;
  }
  const std::string lookups = contest.run(false);
  const std::string steps = contest.run(true);
  if (rank == 0 && !options.json_file.empty() &&
      !(std::ofstream(options.json_file) << "{\"cases\": [\n"
                                         << lookups << ",\n"
                                         << steps << "]}\n"
                                         << std::flush)) {
    throw error(errc::io_error, "cannot write " + options.json_file);
  }
  return passed;
}

}  // namespace
}  // namespace rowpool::bench

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int code = rowpool::bench::system_failed;
  try {
    code = rowpool::bench::run(argc, argv);
  } catch (const std::exception& failure) {
    static_cast<void>(std::fprintf(stderr, "rowpool-dist-bench: %s\n", failure.what()));
    MPI_Abort(MPI_COMM_WORLD, code);
  }
  MPI_Finalize();
  return code;
}
