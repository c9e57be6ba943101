#include "tests/support/by_id.hpp"

namespace rowpool::test {
namespace {

TEST_CASE("position weights give the bits of the same weights in the request") {
  device_arrays on;
  dice random(8);
  const std::int64_t width = GENERATE(12, 1100);
  const floats by_position = random.reals(700);
  longs ids;
  longs offsets{0};
  floats weights;
  for (const std::int64_t length : {3, 0, 1, 1, 40, 256, 257, 700, 2}) {
    for (std::int64_t i = 0; i < length; ++i) {
      ids.push_back(random.between(-1, 19));
      weights.push_back(by_position.data()[i]);
    }
    offsets.push_back(std::ssize(ids));
  }
  const floats values = random.reals(20 * width);
  for (const row_format format : {row_format::fp32, row_format::int8}) {
    const table stored = quantize(view(values.data(), 20, width), format).value();
    const table_view rows = on.copy_of(stored.view());
    feature how{.pooling = format == row_format::int8 ? pooling::mean : pooling::sum,
                .padding_index = 4};
    const auto look_up = [&](const floats& given) {
      return served(on, make_plan(on.device.exec, {rows}, {how}).value(),
                    bags{on.copy_of(ids), on.copy_of(offsets), on.copy_of(given)}, 9,
                    std::ssize(ids));
    };
    const floats expected = look_up(weights);
    how.position_weights = on.copy_of(by_position);
    CHECK(look_up({}) == expected);
    CHECK(look_up(floats(ids.size(), nan)) == expected);
  }
}

TEST_CASE("a bag that is longer than its position weights is a fault, but not in a sequence") {
  device_arrays on;
  const auto& exec = on.device.exec;
  feature how{.position_weights = on.copy_of(floats{1, 2})};
  const mutable_table_view rows = on.copy_of(tens());
  const plan run = make_plan(exec, {rows}, {how}).value();
  const bags input{on.copy_of(ints{1, 2, 1, 1, 4}), on.copy_of(ints{0, 2, 5})};
  const std::span<float> out = on.allocate<float>(20);
  lookup_options options = options_on(on, run, 5);
  const auto outcome = [&](const status& queued) {
    return queued ? on.fault_in(options.first_fault) : queued;
  };
  check_error(outcome(pooled_lookup(exec, run, input, view(out.data(), 2, 4), options)),
              errc::bad_offsets, {"bag 1", "3 ids", "2 position weights"});
  require_ok(outcome(sequence_lookup(exec, run, input, view(out.data(), 5, 4), options)));
  CHECK(on.read(out.last(4)) == floats{40, 41, 42, 43});
  options.bounds = bounds_policy::skip;
  require_ok(outcome(pooled_lookup(exec, run, input, view(out.data(), 2, 4), options)));
  CHECK(on.read(out.first(8)) == floats{50, 53, 56, 59, 30, 33, 36, 39});
  CHECK(on.read(options.fault_counts) == longs{1});

  check_error(group_pooled(exec, make_trainer(exec, {rows}, {how}).value(), input,
                           view(out.data(), 2, 4), options)
                  .status(),
              errc::unsupported, {"position weights"});
  how.pooling = pooling::max;
  check_invalid(make_plan(exec, {rows}, {how}).status(), {"position weights", "max"});
}

}  // namespace
}  // namespace rowpool::test
