#include <cmath>
#include <numeric>

#include "tests/train/random_model.hpp"

namespace rowpool::test {
namespace {

TEST_CASE("random steps of every optimizer agree with the reference, fused or not") {
  ON_EACH_RIG(on);
  for (std::uint64_t seed = 0; seed < seeds_of(240); ++seed) {
    on.release();
    random_model random(on, seed, seed % 30 == 0 ? 150 : 6);
    for (const route way : {route::fused, route::sparse, route::fused, route::dense}) {
      CAPTURE(seed, way);
      REQUIRE(random.step(way) == 0);
    }
  }
}

TEST_CASE("both gradients are the derivatives of the lookup, by finite differences") {
  ON_EACH_RIG(on);
  const feature how =
      GENERATE(feature{0, pooling::sum}, feature{0, pooling::mean, weighting::scale, 2},
               feature{0, pooling::max}, feature{0, pooling::mean, weighting::normalize, 2},
               feature{0, pooling::sum, weighting::ignore});
  CAPTURE(how.pooling, how.weighting);
  constexpr std::int64_t width = 35;
  dice random(1);
  floats values = random.reals(4 * width);
  floats weights{0.5F, 1.25F, 2, 0.75F, 1, 1.5F, 0.25F, 9};
  const floats gradient = random.reals(3 * width);
  const ints indices{1, 3, -1, 1, 2, 0, 3, 0};
  const ints offsets{0, 5, 5, 7};
  const auto loss = [&] {
    double sum = 0;
    for (std::size_t bag = 0; bag < 3; ++bag) {
      const auto size = static_cast<std::size_t>(offsets[bag + 1] - offsets[bag]);
      const auto pooled = reference::pool(view(values.data(), 4, width), how,
                                          std::span(indices.data() + offsets[bag], size),
                                          {weights.data() + offsets[bag], size}, {});
      for (std::size_t c = 0; c < width; ++c) {
        sum += pooled[c].value * gradient[bag * width + c];
      }
    }
    return sum;
  };
  const auto worst_error = [&](floats& inputs, std::span<float> derivatives) {
    double worst = 0;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const float middle = inputs[i];
      const double high = inputs[i] = middle + 0x1p-14F;
      const double above = loss();
      const double low = inputs[i] = middle - 0x1p-14F;
      worst = std::max(worst, std::abs((above - loss()) / (high - low) - derivatives[i]));
      inputs[i] = middle;
    }
    return worst;
  };

  const trainer model = make_trainer(on.exec, {on.table(4, width, values)}, {how}).value();
  const grouping rows =
      group_pooled(on.exec, model, bags{on.put(indices), on.put(offsets), on.put(weights)},
                   on.matrix(3, width, gradient), on.options(model, {8, 3}))
          .value();
  const auto of_values = on.put(floats(values.size()));
  const auto of_weights = on.put(floats(8, nan));
  require_ok(accumulate(on.exec, rows, dense_gradient{of_values}));
  require_ok(on.settle(weight_gradient(on.exec, rows, of_weights)));
  CHECK(worst_error(values, of_values) < 1e-5);
  CHECK(worst_error(weights, of_weights) < 1e-5);
  CHECK(of_weights[7] == 0);
}

TEST_CASE("stochastic rounding is unbiased, and follows the seed, the step and the table") {
  ON_EACH_RIG(on);
  struct worked_step {
    row_format format;
    float start;
    float spacing;
  };
  const worked_step given = GENERATE(worked_step{row_format::fp16, 1, 0x1p-10F},
                                     worked_step{row_format::bf16, -1.5F, 0x1p-7F},
                                     worked_step{row_format::fp16, 0x3p-24F, 0x1p-24F});
  CAPTURE(given.start);
  constexpr std::int64_t rows = 100;
  constexpr std::int64_t width = 200;
  ints indices(2 * rows);
  std::iota(indices.begin(), indices.begin() + rows, 0);
  std::iota(indices.begin() + rows, indices.end(), 0);
  const bags input{on.put(indices), on.put(ints{0, rows, 2 * rows})};
  const auto moved = [&](const backward_options& how, std::int64_t count, std::size_t table = 0) {
    const floats values(rows * width, given.start);
    const trainer model = make_trainer(on.exec, {on.table(rows, width, values, {}, given.format),
                                                 on.table(rows, width, values, {}, given.format)})
                              .value();
    require_ok(on.train(
        model, input, on.matrix(1, 2 * width, floats(2 * width, -given.spacing / 4)), sgd{},
        on.put_one(training_step{count, 1}), on.options(model, {2 * rows, 2}), how));
    floats steps = decoded(model.tables()[table].weights());
    std::ranges::transform(steps, steps.begin(),
                           [&](float value) { return (value - given.start) / given.spacing; });
    return steps;
  };
  const floats first = moved({}, 0);
  CHECK(std::ranges::count(first, 0.0F) + std::ranges::count(first, 1.0F) == rows * width);
  // Four standard deviations of a binomial count, over all values and over one row.
  CHECK(std::abs(std::ranges::count(first, 1.0F) - 5000) < 245);
  CHECK(std::abs(std::reduce(first.begin(), first.begin() + width) - 50) < 25);
  CHECK((floats(first.begin(), first.begin() + width) != floats(first.end() - width, first.end())));
  CHECK((moved({}, 0) == first));
  CHECK((moved({.seed = 1}, 0) != first));
  CHECK((moved({}, 1) != first));
  CHECK((moved({}, 0, 1) != first));
  CHECK((moved({.stochastic_rounding = false}, 0) == floats(rows * width, 0)));
}

}  // namespace
}  // namespace rowpool::test
