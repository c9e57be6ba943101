// Tiered tables that are keyed by any id, and their admission filter.

#include <rowpool/hashed.hpp>
#include <rowpool/io.hpp>
#include <rowpool/storage.hpp>

#include "tests/support/by_id.hpp"
#include "tests/support/scratch.hpp"

namespace rowpool::test {
namespace {

storage::schema hashed_schema() {
  return {
      {{.name = "t", .width = 8, .state_columns = 8, .tracks_usage = true, .hashed = true}}, {}, 5};
}

floats served_by(const storage::tiered_tables& tiers, const longs& ids, std::int64_t length) {
  device_arrays on;
  const storage::batch held =
      tiers.prefetch(for_each_feature(tiers.forward(), ids, length)).value();
  return served(on, tiers.forward(), held.wait().value(), std::ssize(ids) / length,
                std::ssize(ids));
}

TEST_CASE("a hashed table trains to the same bits in a store as in memory, with any cache") {
  const std::int64_t cache_rows = GENERATE(0, 64, 4096);
  const std::int64_t min_count = GENERATE(0, 3);
  constexpr std::int64_t among = tested_device::is_host ? 600 : 120;
  const scratch folder;
  device_arrays on;
  const auto& exec = on.device.exec;
  const admission rule{std::max<std::int64_t>(min_count, 1)};
  const std::vector<feature> features{{.pooling = pooling::mean, .padding_index = -2},
                                      {.pooling = pooling::max}};
  const hashed_table in_memory =
      hashed_table::make(exec, {.width = 8, .state_columns = 8, .admission = rule, .seed = 5})
          .value();
  const trainer model = make_trainer(exec, {in_memory}, features).value();
  const auto open = [&] {
    return storage::make_tiered(
               exec, storage::open_file_store(folder / "store", hashed_schema()).value(), features,
               {.cache_rows = cache_rows,
                .batch_indices = 2 * among,
                .admission = min_count > 0 ? std::optional(rule) : std::nullopt})
        .value();
  };
  std::optional tiers = open();
  require_ok(tiers->set_step({.learning_rate = 0.5F}));
  dice random(2);
  for (std::uint64_t step = 0; step < (tested_device::is_host ? 10 : 3); ++step) {
    const longs ids = draw_raw_ids(random, among / 2, among);
    const std::vector<feature_bags> input = for_each_feature(model.forward(), ids, 3);
    const std::int64_t rows = admit(exec, model, input).value().rows;
    CHECK((min_count == 0 || tiers->admit(exec, input).value() == rows));
    train_on(model, ids, step, 3);
    const storage::batch held = tiers->prefetch(input).value();
    require_ok(tiers->update(
        exec, held, group_with(on, tiers->model(), held.wait().value(), among / 6, among / 2, step),
        adagrad{}));
    REQUIRE(served_by(*tiers, ids, 3) == served(model.forward(), ids, 3));
  }
  require_ok(tiers->commit());
  tiers.reset();
  tiers = open();
  const longs known = min_count > 0 ? raw_ids(0, among) : in_memory.ids();
  CHECK(served_by(*tiers, known, 1) == served(model.forward(), known));
  const storage::snapshot now = tiers->snapshot().value();
  const storage::stored_tensor stored = now.weights(0).value();
  CHECK(std::ranges::equal(stored.ids(), in_memory.ids()));

  require_ok(now.save(folder / "saved"));
  const hashed_table loaded = hashed_table::make(exec, {.width = 8, .state_columns = 8}).value();
  require_ok(
      io::load_checkpoint(folder / "saved", std::array{io::named_trained_table{"t", loaded}}, "")
          .status());
  CHECK(served(make_plan(exec, {loaded.view()}, features).value(), known) ==
        served(model.forward(), known));
  const table by_id = io::load_table(folder / "saved", "t").value();
  CHECK(served(make_plan(exec, {on.copy_of(by_id.view())}, features).value(), known) ==
        served(model.forward(), known));
}

TEST_CASE("a batch that is held keeps an id unknown, and an evicted id is unknown again") {
  device_arrays on;
  const auto& exec = on.device.exec;
  storage::schema tables = hashed_schema();
  tables.tables[0].hashed = false;
  tables.tables.push_back({"bounded", 9, 8});
  const auto store = storage::make_memory_store(tables).value();
  const auto tiers =
      storage::make_tiered(exec, store, {{0}, {1}}, {.admission = admission{}}).value();
  const longs ids{4, -1};
  const std::vector<feature_bags> input = for_each_feature(tiers.forward(), ids, 2);
  const auto has_rows = [&](const storage::batch& held) {
    const floats out = served(on, tiers.forward(), held.wait().value(), 1, 2);
    return std::pair(out[0] != 0, out[8] != 0);
  };
  storage::batch early = tiers.prefetch(input).value();
  CHECK(tiers.admit(exec, input).value() == 1);
  CHECK(has_rows(tiers.prefetch(input).value()) == std::pair(true, true));
  CHECK(has_rows(early) == std::pair(false, true));
  early = {};
  CHECK(tiers.admit(exec, input).value() == 0);
  CHECK(tiers.evict(0, {.older_than = 0}).value() == 0);
  CHECK(tiers.evict(0, {.count_below = 1}).value() == 1);
  CHECK(has_rows(tiers.prefetch(input).value()) == std::pair(false, true));
  require_ok(tiers.commit());

  check_invalid(storage::make_tiered(exec, store, {{0}, {1}}).value().admit(exec, input).status(),
                {"tier_options::admission"});
  tables.tables[1].hashed = true;
  check_invalid(storage::make_memory_store(tables).status(), {"hashed and has 9 rows"});
}

}  // namespace
}  // namespace rowpool::test
