#include <numeric>

#include <rowpool/train/detail/row_steps.hpp>

#include "tests/cuda/fixture.hpp"
#include "tests/train/rig.hpp"

namespace rowpool::test {
namespace {

TEST_CASE("three replays of a captured Adam step equal three ordinary ones") {
  rig on;
  dice random(1);
  const floats values = random.reals(50 * 40);
  const auto indices = on.put(ints(900));
  const bags input{indices, on.put(ints{0, 7, 7, 400, 900})};
  const auto out = on.matrix(2, 80);
  std::vector<ints> batches(3, ints(900));
  for (ints& batch : batches) {
    std::ranges::generate(batch, [&] {
      return static_cast<std::int32_t>(random.one_in(2) ? 3 : random.between(-1, 49));
    });
  }
  const auto trained = [&](bool captured) {
    const trainer model =
        make_trainer(on.exec, {on.table(50, 40, values, adam::state, row_format::fp16)},
                     {{0, pooling::mean}, {0, pooling::max}})
            .value();
    const lookup_options options = on.options(model, {900, 4});
    training_step* step = on.put_one(training_step{});
    // The output is its own gradient, as for a loss of half its square.
    const auto whole_step = [&] {
      ROWPOOL_TRY(pooled_lookup(on.exec, model.forward(), input, out,
                                {.first_fault = options.first_fault}));
      return update(on.exec, group_pooled(on.exec, model, input, out, options).value(), adam{},
                    step);
    };
    const auto replayed = captured ? std::make_unique<graph>(on.stream, whole_step) : nullptr;
    for (const ints& batch : batches) {
      std::ranges::copy(batch, indices.begin());
      step->learning_rate /= 2;
      captured ? replayed->replay() : whole_step().throw_if_error();
      require_ok(on.settle({}));
    }
    CHECK(step->count == 3);
    CHECK((decoded(model.tables()[0].weights()) !=
           decoded(on.table(50, 40, values, {}, row_format::fp16).weights())));
    return snapshot(model);
  };
  CHECK((trained(true) == trained(false)));
}

TEST_CASE("a replayed step refuses a gradient that is not finite, and the next one goes ahead") {
  rig on;
  const trainer model =
      make_trainer(on.exec, {on.table(3, 40, floats(120, 1), adam::state)}).value();
  const bags input{on.put(ints{0, 1, 2}), on.put(ints{0, 2, 3})};
  const auto gradient = on.matrix(2, 40, floats(80, 1));
  const lookup_options options = on.options(model, {3, 2});
  training_step* step = on.put_one(training_step{});
  const graph replayed(on.stream, [&] {
    return update(on.exec, group_pooled(on.exec, model, input, gradient, options).value(), adam{},
                  step);
  });
  std::int64_t steps = 0;
  for (const float value : {nan, 1.0F, -infinity, 3e38F, 1e15F}) {
    CAPTURE(value);
    const auto before = snapshot(model);
    gradient.data[79] = value;
    replayed.replay();
    const status outcome = on.settle({});
    const bool is_good = std::isfinite(value * value);
    CHECK(outcome.code() == (is_good ? errc::ok : errc::not_representable));
    CHECK((snapshot(model) != before) == is_good);
    steps += is_good ? 1 : 0;
    CHECK(step->count == steps);
  }
}

TEST_CASE("the largest FP16 weight stays finite on the device, under stochastic rounding") {
  rig on;
  constexpr std::int64_t width = 1024;
  const float sign = GENERATE(1.0F, -1.0F);
  const trainer model =
      make_trainer(on.exec, {on.table(1, width, floats(width, sign * 65504), {}, row_format::fp16)})
          .value();
  require_ok(on.train(model, bags{on.put(ints{0}), on.put(ints{0, 1})},
                      on.matrix(1, width, floats(width, -sign * 8)), sgd{},
                      on.put_one(training_step{0, 1}), on.options(model, {1, 1})));
  CHECK((decoded(model.tables()[0].weights()) == floats(width, sign * 65504)));
}

TEST_CASE("the device rounds as the host does, from subnormal weights to the largest") {
  rig on;
  const row_format format = GENERATE(row_format::fp16, row_format::bf16);
  const std::int64_t width = GENERATE(128, 44, 7);
  CAPTURE(format, width);
  constexpr std::int64_t rows = 48;
  floats gradient = dice(3).reals(rows * width);
  for (std::size_t i = 0; i < gradient.size(); ++i) {
    gradient[i] = std::ldexp(gradient[i], static_cast<int>(std::int64_t(i) / width) - 29);
  }
  ints ids(rows + 1);
  std::iota(ids.begin(), ids.end(), 0);
  const trainer model =
      make_trainer(on.exec, {on.table(rows, width, floats(gradient.size()), {}, format)}).value();
  require_ok(on.train(model, bags{on.put(ids).first(rows), on.put(ids)},
                      on.matrix(rows, width, gradient), sgd{}, on.put_one(training_step{0, 1}),
                      on.options(model, {rows, rows})));

  std::vector<std::uint32_t> expected;
  for (std::int64_t r = 0; r < rows; ++r) {
    const detail::train::stochastic_rounder rounder(backward_options{}.seed, 1, 0, r);
    for (std::int64_t c = 0; c < width; ++c) {
      const float exact = -gradient[expected.size()];
      expected.push_back(detail::to_bits(
          format == row_format::bf16
              ? rounder.round<row_format::bf16>(exact, c)
              : rounder.round<row_format::fp16>(std::clamp(exact, -65504.0F, 65504.0F), c)));
    }
  }
  CHECK(std::ranges::equal(decoded(model.tables()[0].weights()), expected, {}, detail::to_bits));
}

TEST_CASE("an error that the caller has handled fails no grouping") {
  rig on;
  const trainer model = make_trainer(on.exec, {on.table(2, 1, {0, 0})}).value();
  const bags input{on.put(ints{1, 1}), on.put(ints{0, 2})};
  const auto gradient = on.matrix(1, 1, {1});
  training_step* step = on.put_one(training_step{0, 1});
  leave_a_handled_error();
  const lookup_options options = on.options(model, {2, 1});
  leave_a_handled_error();
  require_ok(on.train(model, input, gradient, sgd{}, step, options));
  CHECK(decoded(model.tables()[0].weights()) == floats{0, -2});
  CHECK(cudaGetLastError() == cudaErrorMemoryAllocation);
}

TEST_CASE("a grouping on CUDA needs a fault record under every policy") {
  rig on;
  const trainer model = make_trainer(on.exec, {on.table(1, 1, {0})}).value();
  lookup_options options = on.options(model, {}, bounds_policy::ignore);
  options.first_fault = nullptr;
  check_invalid(group_pooled(on.exec, model, bags{}, on.matrix(0, 1), options).status(),
                {"needs first_fault"});
}

}  // namespace
}  // namespace rowpool::test
