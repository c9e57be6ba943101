#include <sys/resource.h>

#include "tests/storage/records.hpp"

namespace rowpool::test {
namespace {

std::int64_t peak_memory() {
  rusage used{};
  ::getrusage(RUSAGE_SELF, &used);
  return used.ru_maxrss * 1024;
}

TEST_CASE("300 virtual tables with four ids each take under 100 MB") {
  const scratch folder;
  storage::schema tables;
  std::vector<feature> features;
  for (int t = 0; t < 300; ++t) {
    tables.tables.push_back({.name = std::to_string(t), .width = 128, .state_columns = 1});
    features.push_back({t});
  }
  const cpu::executor exec;
  const auto tiers = storage::make_tiered(
                         exec, storage::open_file_store(folder / "store", tables).value(), features)
                         .value();
  const longs ids = from_to(0, 4);
  const std::vector input(300, feature_bags{.indices = ids, .length = 4});
  CHECK(pooled(exec, tiers.forward(), tiers.prefetch(input).value().wait().value(), 1).size() ==
        300 * 128);
  WARN("peak memory " << peak_memory() << " bytes");
  CHECK(peak_memory() < 100'000'000);
}

TEST_CASE("a table ten times the process's peak memory is trained and exported") {
  constexpr std::int64_t rows = 1 << 21;
  constexpr std::int64_t width = 128;
  constexpr std::int64_t batch = 4096;
  const scratch folder;
  const cpu::executor exec;
  const auto store =
      storage::open_file_store(folder / "store", {{{"t", rows, width, {}, 1}}}).value();
  const auto tiers =
      storage::make_tiered(
          exec, store, {{}},
          {.cache_rows = 8192, .batch_indices = batch, .unseen = storage::unseen_rows::zeros})
          .value();
  require_ok(tiers.set_step({0, 0.5F}));
  floats gradients(batch * width, 1);
  octets workspace(
      static_cast<std::size_t>(grouping_bytes(exec, tiers.model(), {batch, batch}).value()));
  for (std::int64_t first = 0; first < rows; first += batch) {
    const longs ids = from_to(first, first + batch);
    const storage::batch held =
        tiers.prefetch(std::array{feature_bags{.indices = ids, .length = 1}}).value();
    const auto rows_of =
        group_pooled(exec, tiers.model(), held.wait().value(), view(gradients.data(), batch, width),
                     {.workspace = workspace});
    require_ok(tiers.update(exec, held, rows_of.value(), rowwise_adagrad{.epsilon = 0}));
  }
  const storage::snapshot trained = tiers.snapshot().value();
  const floats expected(width, -0.5F);
  CHECK(trained.weights(0).value().equal(view(expected.data(), rows, width, 0)).value());
  require_ok(trained.save(folder / "saved"));

  const std::int64_t peak = peak_memory();
  WARN("peak memory " << peak << " bytes, for a table of " << 4 * rows * width);
  CHECK(10 * peak < 4 * rows * width);
}

}  // namespace
}  // namespace rowpool::test
