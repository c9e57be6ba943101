// Trains two tables that are spread over all ranks, each with samples of its own.
//
//     mpirun -n 2 sharded_training [CHECKPOINT_FOLDER]
//
// Given a folder, it saves there, and a later run goes on from that with any number of ranks.

#include <algorithm>
#include <array>
#include <cstdio>
#include <filesystem>
#include <random>
#include <vector>

#include <rowpool/dist.hpp>
#include <rowpool/rowpool.hpp>

namespace rp = rowpool;

namespace {

using optimizer = rp::rowwise_adagrad;
constexpr std::int64_t samples = 256;

/// Stands in for this rank's part of a log: a user and three items in each sample.
rp::dist::batch send_samples(const rp::dist::sharded_tables<rp::cpu::executor>& tables,
                             std::mt19937& random) {
  std::vector<int> users(samples);
  std::vector<int> items(3 * samples);
  std::ranges::generate(users, [&] { return static_cast<int>(random() % 1000); });
  std::ranges::generate(items, [&] { return static_cast<int>(random() % 200); });
  const std::array request{rp::feature_bags{.indices = users, .length = 1},
                           rp::feature_bags{.indices = items, .length = 3}};
  return tables.send(request, samples).value();
}

void train(const char* checkpoint) {
  const auto link = rp::dist::make_mpi_transport(MPI_COMM_WORLD).value();
  const rp::dist::model model{
      .tables =
          {{.name = "users", .rows = 1000, .width = 32, .partition = rp::dist::partition::row_wise},
           {.name = "items", .rows = 200, .width = 16, .lookups = 3}},
      .features = {{.table = 0}, {.table = 1, .pooling = rp::pooling::mean}}};
  const std::vector<rp::dist::shard> shards =
      rp::dist::plan_shards(model, {.ranks = link->ranks(), .state = optimizer::state}).value();

  // Each rank allocates only its own shards, as zeros.
  std::vector<std::vector<float>> memory;
  const auto zeros = [&](std::int64_t rows, std::int64_t columns) {
    return rp::view(memory.emplace_back(rows * columns).data(), rows, columns);
  };
  rp::dist::local_shards own;
  for (const rp::dist::shard& each : shards) {
    if (each.rank == link->rank()) {
      own.rows.emplace_back(
          rp::trained_table(zeros(each.rows, each.columns),
                            zeros(each.rows, optimizer::state.columns(each.columns))));
    }
  }
  const auto tables = rp::dist::make_sharded(rp::cpu::executor(), link, model, shards, own).value();
  rp::training_step step{.learning_rate = 0.5F};
  if (checkpoint != nullptr && std::filesystem::exists(checkpoint)) {
    step = tables.load(checkpoint, optimizer{}).value();
  }

  std::mt19937 random(static_cast<unsigned>(step.count * link->ranks() + link->rank()));
  const auto out = zeros(samples, tables.width());
  rp::dist::batch next = send_samples(tables, random);
  for (const std::int64_t last = step.count + 90; step.count < last;) {
    // The next batch's ids travel while this one is trained.
    const rp::dist::batch current = std::exchange(next, send_samples(tables, random));
    tables.lookup(current, out).throw_if_error();

    // Every value should become 1, so its gradient is the value minus 1.
    double loss = 0;
    std::for_each_n(out.data, out.size(), [&](float& value) {
      value -= 1;
      loss += value * value;
    });
    if (link->rank() == 0 && step.count % 30 == 0) {
      std::printf("step %lld: loss %.3f\n", static_cast<long long>(step.count),
                  loss / static_cast<double>(out.size()));
    }
    tables.backward(current, out, optimizer{}, step).throw_if_error();
  }
  if (checkpoint != nullptr) {
    tables.save(checkpoint, optimizer{}, step).throw_if_error();
  }
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int code = 0;
  try {
    train(argc > 1 ? argv[1] : nullptr);
  } catch (const rp::error& failure) {
    // Every rank gets the same error, so all of them arrive here.
    static_cast<void>(std::fprintf(stderr, "%s\n", failure.what()));
    code = 1;
  }
  MPI_Finalize();
  return code;
}
