#pragma once

// Lookups and steps by raw ids, with the real executor of the back end that a test is compiled for.

#include "tests/support/device.hpp"
#include "tests/support/tables.hpp"
#include "tests/support/test.hpp"

namespace rowpool::test {

/// Small numbers give the values that a sentinel might be taken for, and the others any bits.
inline std::int64_t raw_id(std::int64_t number) {
  constexpr std::array<std::int64_t, 6> special{-1, 0, -2, INT64_MIN, INT64_MAX, 1};
  return number < std::ssize(special)
             ? special.data()[number]
             : static_cast<std::int64_t>(detail::mix(static_cast<std::uint64_t>(number)));
}

inline longs raw_ids(std::int64_t first, std::int64_t end) {
  longs ids = from_to(first, end);
  std::ranges::transform(ids, ids.begin(), raw_id);
  return ids;
}

/// Low numbers come more often.
inline longs draw_raw_ids(dice& random, std::int64_t count, std::int64_t among) {
  longs ids(static_cast<std::size_t>(count));
  std::ranges::generate(ids,
                        [&] { return raw_id(random.between(0, random.between(0, among - 1))); });
  return ids;
}

/// Bags of `length` that every feature reads.
inline std::vector<feature_bags> for_each_feature(const plan& run, index_span ids,
                                                  std::int64_t length) {
  return std::vector(run.features().size(), feature_bags{.indices = ids, .length = length});
}

inline lookup_options options_on(device_arrays& on, const plan& run, std::int64_t ids,
                                 std::int64_t more_bytes = 0) {
  const std::int64_t features = std::ssize(run.features());
  return on.options_for(
      bounds_policy::fatal, features,
      std::max(more_bytes,
               workspace_bytes(on.device.exec, run, {features * ids, features * ids}).value()));
}

inline floats served(device_arrays& on, const plan& run, const request& input, std::int64_t batch,
                     std::int64_t ids) {
  const std::span<float> out =
      on.copy_of(floats(static_cast<std::size_t>(batch * run.width()), nan));
  const lookup_options options = options_on(on, run, ids);
  pooled_lookup(on.device.exec, run, input, view(out.data(), batch, run.width()), options)
      .throw_if_error();
  on.fault_in(options.first_fault).throw_if_error();
  return on.read(out);
}

inline floats served(const plan& run, const longs& ids, std::int64_t length = 1) {
  device_arrays on;
  return served(on, run, for_each_feature(run, on.copy_of(ids), length), std::ssize(ids) / length,
                std::ssize(ids));
}

/// Groups a request with a gradient that depends only on `seed`.
inline grouping group_with(device_arrays& on, const trainer& model, const request& input,
                           std::int64_t batch, std::int64_t ids, std::uint64_t seed) {
  const std::int64_t width = model.forward().width();
  const std::int64_t all = ids * std::ssize(model.forward().features());
  const std::span<float> gradient = on.copy_of(dice(seed).reals(batch * width));
  return group_pooled(on.device.exec, model, input, view(gradient.data(), batch, width),
                      options_on(on, model.forward(), ids,
                                 grouping_bytes(on.device.exec, model, {all, all}).value()))
      .value();
}

/// One step of Adagrad, on bags of `length`.
inline void train_on(const trainer& model, const longs& ids, std::uint64_t seed,
                     std::int64_t length = 1) {
  device_arrays on;
  const std::span<training_step> step =
      on.copy_of(std::vector{training_step{.learning_rate = 0.5F}});
  const grouping rows =
      group_with(on, model, for_each_feature(model.forward(), on.copy_of(ids), length),
                 std::ssize(ids) / length, std::ssize(ids), seed);
  require_ok(update(on.device.exec, rows, adagrad{}, step.data()));
  REQUIRE(on.read(step)[0].count == 1);
}

}  // namespace rowpool::test
