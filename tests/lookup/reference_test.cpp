// The reference judges most other tests, so it must be able to find them wrong.

#include "src/reference/reference.hpp"
#include "src/reference/training.hpp"
#include "tests/support/tables.hpp"
#include "tests/support/test.hpp"

namespace rowpool::test {
namespace {

TEST_CASE("the reference accepts the right answer and no other") {
  const reference::row expected = reference::pool(tens(), {}, ints{1, 3}, {}, bounds_policy::fatal);
  const auto wrong = [&](const floats& values, row_format format) {
    const table stored = quantize(view(values.data(), 1, 4), format).value();
    return reference::compare(expected, stored.view(), 0).wrong;
  };
  for (const row_layout& layout : any_width_layouts()) {
    CHECK(wrong({40, 42, 44, 46}, layout.format) == 0);
    CHECK(wrong({40, 42, 44, 54}, layout.format) > 0);
  }
  CHECK(wrong({40, 42, 44, 46.0001F}, row_format::fp32) == 1);
  CHECK(wrong({40, 42, 44, 46.04F}, row_format::fp16) == 1);
  CHECK(wrong({40, 42, 44.05F, 46}, row_format::int8) == 1);
  CHECK(wrong({nan, infinity, 44, 46}, row_format::fp32) == 2);
}

/// The wrong values that the reference finds in one step of a row of one weight, from no state.
template <class Weight>
std::int64_t wrong_in_step(const reference::training_rule& rule, Weight before, double gradient,
                           Weight after, const floats& state = {}) {
  const floats zeros(state.size());
  const auto trained = [](const Weight& weight, const floats& values) {
    return reference::trained{view(&weight, 1, 1), view(values.data(), 1, std::ssize(values))};
  };
  return reference::compare_step(trained(before, zeros), {{0, {{gradient}}}}, rule,
                                 trained(after, state))
      .wrong;
}

TEST_CASE("in the reference, a step with no epsilon and no gradient leaves a weight alone") {
  const double gradient = GENERATE(0.0, 1e-30);
  for (const auto& [optimizer, state] : {std::pair("adagrad", floats{0}),
                                         {"rowwise-adagrad", floats{0}},
                                         {"adam", floats{static_cast<float>(gradient / 10), 0}}}) {
    const reference::training_rule rule{optimizer, {.epsilon = 0}, {1, 0.5F}, false};
    CHECK(wrong_in_step(rule, 3.0F, gradient, 3.0F, state) == 0);
    CHECK(wrong_in_step(rule, 3.0F, gradient, nan, state) == 1);
    CHECK(wrong_in_step(rule, 3.0F, gradient, 2.5F, state) == 1);
  }
}

TEST_CASE("in the reference, a step keeps a 16-bit weight finite") {
  const reference::training_rule rule{"sgd", {}, {1, 1}, GENERATE(false, true)};
  for (const float sign : {1.0F, -1.0F}) {
    const float16 most(sign * 65504);
    for (const double step : {1.0, 1e6}) {
      CHECK(wrong_in_step(rule, most, -sign * step, most) == 0);
      CHECK(wrong_in_step(rule, most, -sign * step, float16(sign * infinity)) == 1);
    }
    const bfloat16 huge(sign * 0x1.FEp127F);
    CHECK(wrong_in_step(rule, huge, -sign * 0x1.8p119, huge) == 0);
    CHECK(wrong_in_step(rule, huge, -sign * 0x1.8p119, bfloat16(sign * infinity)) == 1);
    CHECK(wrong_in_step(rule, float16(sign * infinity), 1, float16(sign * infinity)) == 0);
    CHECK(wrong_in_step(rule, float16(sign * infinity), 1, most) == 1);
  }
}

TEST_CASE("in the reference, the first NaN of a column wins a max") {
  const floats weights{1, nan, 5, nan};
  reference::row_gradients found(view(weights.data(), 4, 1), bounds_policy::fatal, 0);
  found.add_bag({.pooling = pooling::max}, ints{0, 1, 2, 3}, {}, {{7}});
  for (const auto& [row, gradient] : found.rows()) {
    CHECK(gradient[0].value == (row == 1 ? 7 : 0));
  }
}

}  // namespace
}  // namespace rowpool::test
