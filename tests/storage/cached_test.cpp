// Cached tables give the bits of tables in memory, on each back end.

#include <rowpool/io.hpp>
#include <rowpool/lookup/vbe.hpp>

#include "tests/storage/records.hpp"
#include "tests/support/scratch.hpp"
#include "tests/train/rig.hpp"

namespace rowpool::test {
namespace {

/// Each has its own copy of the same rows.
std::vector<trained_table> some_tables(rig& on) {
  dice random(1);
  const table_view codes = on.table(50, 9, random.reals(450), {}, row_format::int8).weights();
  const std::span scales = on.put(random.reals(100));
  return {on.table(300, 8, random.reals(2400), adagrad::state), on.table(0, 8, {}, adagrad::state),
          on.table(40, 8, random.reals(320), adagrad::state),
          on.table(200, 5, random.reals(1000), adagrad::state, row_format::bf16),
          trained_table::frozen(
              table_view(codes.data, 50, 13, {row_format::int8, scale_placement::separate})
                  .with_scales<const float>(scales.data(), scales.data() + 50))};
}

TEST_CASE("cached tables look up and train with the bits of the tables themselves") {
  ON_THE_RIG(on);
  const std::int64_t cache_rows = GENERATE(0, 200, 2000);
  const std::vector<feature> features{{0},
                                      {2, pooling::max},
                                      {3, pooling::mean, {}, 4},
                                      {.table = 4, .transform = id_transform::hash},
                                      {0}};
  const trainer whole = make_trainer(on.exec, some_tables(on), features).value();
  const trainer backing = make_trainer(on.exec, some_tables(on), features).value();
  std::optional cached =
      storage::make_cached(
          on.exec, {backing.tables().begin(), backing.tables().end()}, features,
          {cache_rows, cache_rows == 200 ? cache::policy::lru : cache::policy::frequency, 400})
          .value();
  const std::array models{whole, cached->model()};
  const std::array steps{on.put_one(training_step{0, 0.1F}), on.put_one(training_step{0, 0.1F})};
  dice random(2);
  constexpr std::int64_t batch = 20;
  for (int round = 0; round < 6; ++round) {
    longs indices(5 * batch * 4);
    std::ranges::generate(indices, [&] { return random.between(-2, random.pick({39, 199, 320})); });
    longs offsets = from_to(0, 5 * batch + 1);
    std::ranges::for_each(offsets, [](std::int64_t& each) { each *= 4; });
    const bags all{on.put(indices), on.put(offsets)};
    std::vector<feature_bags> each;
    each.reserve(5);
    for (std::int64_t f = 0; f < 5; ++f) {
      each.push_back({.indices = all.indices.subspan(f * batch * 4, batch * 4), .length = 4});
    }
    const request input = round % 2 == 0 ? request(all) : request(each);
    require_ok(cached->fetch(on.exec, input));
    std::array<floats, 2> outputs;
    std::array<std::string, 2> faults;
    for (std::size_t who = 0; who < 2; ++who) {
      const auto out = on.matrix(batch, whole.forward().width());
      const lookup_options options = on.options(
          models[who], {400, 100}, round < 3 ? bounds_policy::warn : bounds_policy::skip);
      require_ok(on.settle(pooled_lookup(on.exec, models[who].forward(), input, out, options)));
      faults[who] = on.record()->message();
      require_ok(on.train(models[who], input, out, adagrad{}, steps[who], options));
      outputs[who] = copy_of(out);
    }
    REQUIRE((outputs[0] == outputs[1]));
    CHECK(faults[0] == faults[1]);
    if (round == 2) {
      require_ok(on.settle(cached->flush(on.exec)));
      REQUIRE((snapshot(backing) == snapshot(whole)));
    }
  }
  const cache::statistics totals = cached->statistics(on.exec).value();
  CHECK(totals.batches == 6);
  CHECK((totals.conflicts > 0) == (cache_rows < 2000));
  const longs many(401);
  check_invalid(cached->fetch(on.exec, bags{on.put(many), on.put(longs(6))}),
                {"401 indices", "is 400"});
  cached.reset();
  CHECK((snapshot(backing) == snapshot(whole)));
}

TEST_CASE("cached tables take a variable batch, and fail an id that was not fetched") {
  ON_THE_RIG(on);
  const std::vector tables{on.table(3, 1, {1, 2, 3}), on.table(3, 1, {10, 20, 30})};
  const auto cached =
      storage::make_cached(on.exec, tables, {{0}, {1}}, {.batch_indices = 8}).value();
  const longs sizes{1, 3};
  const vbe_part part =
      make_vbe_layout({{cached.forward().feature_widths(), view(sizes.data(), 2, 1)}},
                      on.put(longs(detail::to_size(vbe_storage_size(2, 1)))))
          .value()
          .part();
  const std::span ids = on.put(ints{2, 0, 1, 0});
  const bags input{ids, on.put(from_to(0, 5))};
  const std::span out = on.put(floats(4));
  const auto look_up = [&] {
    return on.settle(pooled_lookup(on.exec, cached.forward(), input, part, view(out.data(), 4),
                                   on.options(cached.model(), {4, 4, 1})));
  };
  require_ok(cached.fetch(on.exec, input, part));
  require_ok(look_up());
  CHECK(copy_of(out) == floats{3, 10, 20, 10});
  ids[0] = 1;
  CHECK(!look_up());

  const std::span kept = on.put(ints{0});
  check_invalid(
      storage::make_cached(
          on.exec, {trained_table::frozen(tables[0].weights().with_remap(remap_by_array(kept)))},
          {{0}})
          .status(),
      {"table 0", "remapped"});
  check_invalid(storage::make_cached(
                    on.exec, {tables[0], trained_table::frozen(tables[0].weights())}, {{0}, {1}})
                    .status(),
                {"same rows"});
}

TEST_CASE("the slots of cached tables are not published, nor named by a sparse gradient") {
  ON_THE_RIG(on);
  const scratch folder;
  const trained_table rows = GENERATE(false, true)
                                 ? trained_table::frozen(some_tables(on)[0].weights())
                                 : some_tables(on)[0];
  const auto cached =
      storage::make_cached(on.exec, {rows}, {feature{}}, {32, cache::policy::lru, 8}).value();
  check_invalid(
      io::publish(on.exec, folder / "model", cached.model(), std::vector<std::string>{"t"}),
      {"cached tables", "flush"});
  const sparse_gradient sum{on.put(longs{3}), on.matrix(1, 8), on.put_one(std::int64_t{1})};
  check_invalid(
      group_gradient(on.exec, cached.model(), sum, on.options(cached.model(), {1, 1})).status(),
      {"cached tables"});
}

}  // namespace
}  // namespace rowpool::test
