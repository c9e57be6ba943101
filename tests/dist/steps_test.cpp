// Sharded lookups and training give what one process does.

#include "tests/dist/rig.hpp"

namespace rowpool::test {
namespace {

using dist::partition;

void check_lookups(const model_choices& choices, float tolerance) {
  for (std::uint64_t seed = 0; seed < seeds_of(dist_seeds); ++seed) {
    CAPTURE(seed, choices.sequence, choices.wire);
    const dist::model whole = random_model(seed, choices);
    ranks_rig rig(whole, random_shards(whole, seed, world_ranks()), world_rank(), seed, {});
    const auto sharded = rig.make(link_of(world_ranks(), seed)).value();
    const std::array given{rig.batch_of(world_rank(), 0), rig.batch_of(world_rank(), 1)};
    const auto send = [&](const rank_batch& each) {
      return sharded.send(rig.request_of(each), each.samples).value();
    };
    // Both are under way at once, and the later is used first.
    const std::array sent{send(given[0]), send(given[1])};
    for (const std::size_t b : {1U, 0U}) {
      check_close(rig.look_up(sharded, sent[b], given[b]), rig.look_up_alone(given[b]), tolerance);
    }
  }
}

TEST_CASE("a table-wise lookup has the bits of one process's, in every format") {
  check_lookups({.partitions = {partition::table_wise}}, 0);
}

TEST_CASE("a lookup of mixed shards is within rounding of one process's") {
  check_lookups({}, 4e-6F);
}

TEST_CASE("a sequence of float rows has their bits, however they are sharded") {
  check_lookups({.trains = true, .sequence = true}, 0);
}

TEST_CASE("a sequence of quantized rows is within rounding of one process's") {
  check_lookups({.sequence = true}, 2e-7F);
}

TEST_CASE("a narrow wire adds only its rounding") {
  check_lookups({.wire = row_format::fp16}, 4e-3F);
  check_lookups({.sequence = true, .wire = row_format::bf16}, 4e-3F);
}

template <class Optimizer>
void check_training(const Optimizer& how, model_choices choices, float tolerance,
                    float max_gradient = 0) {
  choices.trains = true;
  for (std::uint64_t seed = 0; seed < seeds_of(dist_seeds / 2); ++seed) {
    CAPTURE(seed, Optimizer::name);
    choices.sequence = seed % 4 == 1;
    dist::model whole = random_model(seed, choices);
    for (feature& each : whole.features) {
      // A wire's rounding can change which row wins a maximum, and so gets its whole gradient.
      if (choices.wire != row_format::fp32 && each.pooling == pooling::max) {
        each.pooling = pooling::sum;
      }
    }
    ranks_rig rig(whole, random_shards(whole, seed, world_ranks()), world_rank(), seed,
                  Optimizer::state);
    const auto sharded = rig.make(link_of(world_ranks(), seed)).value();
    const rank_batch rows = rank_batch::of_every_row(whole);
    training_step step{.learning_rate = 0.1F};
    rig.updating.max_gradient = max_gradient;
    rig.train(&sharded, world_ranks(), how, step, 4);
    CHECK(step.count == 4);
    check_close(rig.look_up(sharded, rows), rig.look_up_alone(rows), tolerance);
  }
}

TEST_CASE("training gives the weights of one process that has all ranks' samples") {
  check_training(sgd{}, {}, 1e-5F);
  check_training(adam{.epsilon = 0.01F}, {}, 1e-5F);
  check_training(rowwise_adagrad{}, {.partitions = {partition::table_wise, partition::row_wise}},
                 1e-5F);
  check_training(sgd{}, {.wire = row_format::fp16, .partitions = {partition::row_wise}}, 3e-3F);
  check_training(sgd{}, {.wire = row_format::fp16}, 3e-3F);
}

TEST_CASE("a gradient is clipped before a mean divides it, as in one process") {
  check_training(sgd{}, {}, 1e-5F, 0.2F);
}

dist::model one_table(std::int64_t rows, std::int64_t width, feature how = {}) {
  return {{{.name = "items", .rows = rows, .width = width, .partition = partition::row_wise}},
          {how}};
}

TEST_CASE("a row-wise mean divides by the whole bag, of a concatenated request in host memory") {
  const dist::model whole = one_table(5, 4, {.pooling = pooling::mean, .padding_index = 2});
  const auto shards = dist::plan_shards(whole, {.ranks = world_ranks()}).value();
  device_arrays on;
  dist::local_shards own;
  for (const dist::shard& each : shards) {
    if (each.rank == world_rank()) {
      own.rows.emplace_back(
          trained_table::frozen(on.copy_of(dist::view_shard(tens(), each).value())));
    }
  }
  const auto sharded =
      dist::make_sharded(on.device.exec, link_of(world_ranks()), whole, shards, own).value();
  CHECK(sharded.width() == 4);
  CHECK(sharded.tiers() == nullptr);
  const ints indices{9, 0, 4, 2, -1, 4, 2, 9};
  const ints offsets{1, 6, 7};
  const std::span<float> out = on.allocate<float>(8);
  require_ok(
      sharded.lookup(sharded.send(bags{indices, offsets}, 2).value(), view(out.data(), 2, 4)));
  CHECK(on.read(out) == floats{20, 20.75F, 21.5F, 22.25F, 0, 0, 0, 0});

  const dist::statistics spent = sharded.statistics();
  CHECK(spent.samples == 2);
  CHECK(spent.value_bytes == (world_ranks() - 1) * 2 * 4 * 4);
  CHECK((spent.id_bytes > 0) == (world_ranks() > 1));
}

TEST_CASE("a lenient policy treats and counts a bad index as one process does") {
  const bounds_policy bounds = GENERATE(bounds_policy::skip, bounds_policy::warn);
  const dist::model whole = one_table(9, 5, {.pooling = pooling::mean, .padding_index = 0});
  ranks_rig rig(whole, random_shards(whole, 1, world_ranks()), world_rank(), 1, {});
  const auto sharded = rig.make(link_of(world_ranks())).value();
  const rank_batch given{2, {{{3, 9, 0, -7, 8}, {3, 2}, {}, {}}}};
  longs counts(1);
  const dist::batch sent =
      sharded.send(rig.request_of(given), 2, {.bounds = bounds, .fault_counts = counts}).value();
  CHECK(counts[0] == 2);
  check_close(rig.look_up(sharded, sent, given), rig.look_up_alone(given, bounds), 1e-6F);
}

}  // namespace
}  // namespace rowpool::test
