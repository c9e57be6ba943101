// Trains a table of hashed ids that lives on disk, behind a cache smaller than one batch. Run it
// again and it goes on from its last commit. Usage: tiered_training FOLDER

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdio>
#include <random>
#include <vector>

#include <rowpool/rowpool.hpp>
#include <rowpool/storage.hpp>

namespace rp = rowpool;

namespace {

constexpr std::int64_t width = 16;
constexpr std::int64_t batch_size = 512;

/// Stands in for a log of 5000 users, whose ids are anywhere in 63 bits.
rp::storage::batch prefetch_users(const rp::storage::tiered_tables& tables, std::int64_t step) {
  std::mt19937_64 random(static_cast<std::uint64_t>(step));
  std::vector<std::int64_t> ids(batch_size);
  std::ranges::generate(ids, [&] {
    return static_cast<std::int64_t>(random() % 5000 * 0x9E37'79B9'7F4A'7C15U >> 1);
  });
  return tables.prefetch(std::array{rp::feature_bags{.indices = ids, .length = 1}}).value();
}

void train(const char* folder) {
  const rp::cpu::executor exec;
  const rp::rowwise_adagrad optimizer;
  // With no number of rows, the table takes any id.
  const rp::storage::table_spec users{
      .name = "users", .width = width, .state_columns = rp::rowwise_adagrad::state.columns(width)};
  const auto store = rp::storage::open_file_store(folder, {{users}}).value();
  const auto tables =
      rp::storage::make_tiered(exec, store, {rp::feature{}}, {.cache_rows = 256}).value();
  const std::int64_t first = tables.step().value().count;
  tables.set_step({first, 0.5F}).throw_if_error();

  std::vector<float> values(batch_size * width);
  const auto matrix = rp::view(values.data(), batch_size, width);
  std::vector<std::byte> workspace(static_cast<std::size_t>(
      rp::grouping_bytes(exec, tables.model(), {batch_size, batch_size}).value()));
  rp::storage::batch next = prefetch_users(tables, first);
  for (std::int64_t step = first; step < first + 100; ++step) {
    // The next batch is read from disk while this one is trained.
    const rp::storage::batch current = std::exchange(next, prefetch_users(tables, step + 1));
    const rp::request slots = current.wait().value();
    rp::pooled_lookup(exec, tables.forward(), slots, matrix).throw_if_error();

    // Every value should become 1, so its gradient is the value minus 1.
    float loss = 0;
    for (float& value : values) {
      value -= 1;
      loss += value * value / (batch_size * width);
    }
    const rp::grouping rows =
        rp::group_pooled(exec, tables.model(), slots, matrix, {.workspace = workspace}).value();
    tables.update(exec, current, rows, optimizer).throw_if_error();
    if (step % 50 == 0) {
      std::printf("step %lld: loss %.2f\n", static_cast<long long>(step), double{loss});
    }
  }
  const rp::storage::snapshot committed = tables.snapshot().value();
  std::printf("%lld users are stored\n",
              static_cast<long long>(committed.weights(0).value().rows()));
}

}  // namespace

int main(int argc, char** argv) try {
  train(argc > 1 ? argv[1] : "users.store");
} catch (const std::exception& failure) {
  static_cast<void>(std::fprintf(stderr, "%s\n", failure.what()));
  return 1;
}
