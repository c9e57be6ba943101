#include <algorithm>
#include <array>
#include <numeric>

#include "tests/support/scenario.hpp"
#include "tests/support/tables.hpp"
#include "tests/support/test.hpp"

namespace rowpool::test {
namespace {

TEST_CASE("random lookups agree with the reference") {
  ON_EACH_BACK_END(exec);
  for (std::uint64_t seed = 0; seed < seeds_of(1000); ++seed) {
    CAPTURE(seed);
    scenario model(seed, seed % 25 == 0 ? 300 : 6);
    const run_options how = model.random_options();
    const outcome got = model.run(exec, how);
    REQUIRE(model.check(got, how).wrong == 0);
    REQUIRE(got.fault_counts == model.expected_fault_counts());
  }
}

TEST_CASE("the form and the types of a request change no bit") {
  ON_EACH_BACK_END(exec);
  for (std::uint64_t seed = 2000; seed < 2000 + seeds_of(100); ++seed) {
    CAPTURE(seed);
    scenario model(seed, 8);
    run_options how = model.random_options();
    const outcome first = model.run(exec, how);
    for (const auto form :
         {request_form::concatenated, request_form::offsets, request_form::lengths}) {
      how.form = form;
      how.wide_indices = !how.wide_indices;
      how.wide_offsets = how.wide_offsets != how.wide_indices;
      REQUIRE((model.run(exec, how) == first));
    }
  }
}

TEST_CASE("every layout is right at every width up to 140, in every pooling mode") {
  ON_EACH_BACK_END(exec);
  dice random(1);
  const ints indices{2, 0, 1, 2, 0, 1, 2, 0, 1};
  const floats weights = random.reals(9);
  for (const row_layout& layout : all_layouts()) {
    for (std::int64_t width = width_for(layout, 1); width <= width_for(layout, 140);
         width = width_for(layout, width + 1)) {
      CAPTURE(to_string(layout.format), layout.scales, layout.scale_type, width);
      const tight_table rows(3, width, layout);
      fill(rows.view(), random.reals(3 * width));
      const plan run =
          make_plan(exec, {rows.view()}, {{0, pooling::sum}, {0, pooling::mean}, {0, pooling::max}})
              .value();
      const floats out = pooled(exec, run, bags{indices, named(ints{0, 3, 6, 9}), weights}, 1);
      for (std::size_t f = 0; f < 3; ++f) {
        const auto expected = reference::pool(rows.view(), run.features()[f], {indices.data(), 3},
                                              std::span(weights).subspan(3 * f, 3), {});
        REQUIRE(
            reference::compare(expected, view(out.data(), 3, width), static_cast<std::int64_t>(f))
                .wrong == 0);
      }
    }
  }
}

TEST_CASE("every format is right at every alignment of its rows, in narrow rows and wide") {
  ON_EACH_BACK_END(exec);
  dice random(5);
  ints indices(45);
  std::ranges::generate(indices, [&] { return static_cast<std::int32_t>(random.between(0, 6)); });
  const floats weights = random.reals(45);
  const ints offsets{0, 45};
  const std::array input{feature_bags{indices, offsets, {}, {}, weights},
                         feature_bags{indices, offsets, {}, {}, weights}};
  for (int format = 0; format < std::ssize(detail::format_names); ++format) {
    const row_layout layout{static_cast<row_format>(format), scale_placement::separate};
    for (const std::int64_t wanted : {64, 192, 512, 576}) {
      const std::int64_t width = width_for(layout, wanted);
      for (const std::int64_t offset : {0, 8, 4, 2}) {
        CAPTURE(format, width, offset);
        const tight_table rows(7, width, layout, offset);
        fill(rows.view(), random.reals(7 * width));
        const plan run =
            make_plan(exec, {rows.view()}, {{0, pooling::sum}, {0, pooling::max}}).value();
        const floats out = pooled(exec, run, input, 1);
        floats each(static_cast<std::size_t>(90 * width));
        require_ok(sequence_lookup(exec, run, input, view(each.data(), 90, width)));
        reference::verdict found;
        for (std::int64_t f = 0; f < 2; ++f) {
          found.include(reference::compare(
              reference::pool(rows.view(), run.features().data()[f], indices, weights, {}),
              view(out.data(), 2, width), f));
        }
        for (std::int64_t i = 0; i < 90; ++i) {
          found.include(reference::compare(reference::decode(rows.view(), indices.data()[i % 45]),
                                           view(each.data(), 90, width), i));
        }
        REQUIRE(found.wrong == 0);
      }
    }
  }
}

TEST_CASE("every code of the 8-bit floats decodes to its value") {
  ON_EACH_BACK_END(exec);
  std::array<std::uint8_t, 256> codes{};
  std::iota(codes.begin(), codes.end(), std::uint8_t{0});
  std::vector<row_layout> layouts{{row_format::fp8_e4m3}};
  for (int bits = 1; bits <= 6; ++bits) {
    for (const int bias : {0, 7, 120}) {
      layouts.push_back({.format = row_format::fp8, .exponent_bits = bits, .exponent_bias = bias});
    }
  }
  for (const row_layout& layout : layouts) {
    CAPTURE(layout.exponent_bits, layout.exponent_bias);
    const table_view rows(codes.data(), 1, 256, layout);
    const floats out =
        pooled(exec, make_plan(exec, {rows}).value(), bags{named(ints{0}), named(ints{0, 1})}, 1);
    CHECK(reference::compare(reference::decode(rows, 0), view(out.data(), 1, 256), 0).wrong == 0);
  }
}

TEST_CASE("a sum does not depend on the rest of the batch, or on where rows are kept") {
  ON_EACH_BACK_END(exec);
  const std::int64_t length = GENERATE(20, 256, 1000);
  const row_format format = GENERATE(row_format::fp16, row_format::int8, row_format::int4);
  constexpr std::int64_t width = 100;
  dice random(2);
  const table stored = quantize(view(random.reals(50 * width).data(), 50, width), format).value();
  longs indices(static_cast<std::size_t>(3000 + length));
  std::ranges::generate(indices, [&] { return random.between(0, 49); });
  const floats weights = random.reals(std::ssize(indices));
  const floats alone = pooled(exec, make_plan(exec, {stored.view()}).value(),
                              bags{indices, named(longs{3000, 3000 + length}), weights}, 1);

  for (const auto place :
       {scale_placement::front, scale_placement::back, scale_placement::separate}) {
    const tight_table moved(50, width, {format, place}, 1, 7);
    require_ok(quantize_into(exec, stored.view(), moved.view()));
    const longs offsets{0, 7, 200, 2900, 3000, 3000 + length};
    const floats among =
        pooled(exec, make_plan(exec, {moved.view()}).value(), bags{indices, offsets, weights}, 5);
    CHECK(floats(among.end() - width, among.end()) == alone);
  }
}

TEST_CASE("outputs large enough to bypass the cache are the same as small ones") {
  ON_EACH_BACK_END(exec);
  const row_format format = GENERATE(row_format::fp32, row_format::int4);
  const std::int64_t misalignment = GENERATE(0, 1);
  constexpr std::int64_t width = 80;
  constexpr std::int64_t batch = 30'000;
  dice random(3);
  const table stored = quantize(view(random.reals(9 * width).data(), 9, width), format).value();
  const plan run = make_plan(exec, {stored.view()}).value();
  const floats rows = pooled(
      exec, run,
      std::array{feature_bags{.indices = named(ints{-1, 0, 1, 2, 3, 4, 5, 6, 7, 8}), .length = 1}},
      10);
  ints indices(batch);
  std::ranges::generate(indices, [&] { return static_cast<std::int32_t>(random.between(-1, 8)); });
  const std::array input{feature_bags{.indices = indices, .length = 1}};

  for (const bool sequence : {false, true}) {
    table memory = table::zeros(batch + 1, width, {row_format::fp32}).value();
    const auto out =
        view(reinterpret_cast<float*>(memory.mutable_view().data) + misalignment, batch, width);
    std::fill_n(out.data, out.size(), nan);
    require_ok(sequence ? sequence_lookup(exec, run, input, out)
                        : pooled_lookup(exec, run, input, out));
    std::int64_t wrong = 0;
    for (std::int64_t bag = 0; bag < batch; ++bag) {
      wrong += std::equal(&out(bag, 0), &out(bag + 1, 0),
                          rows.begin() + (indices.data()[bag] + 1) * width)
                   ? 0
                   : 1;
    }
    CHECK(wrong == 0);
  }
}

TEST_CASE("hundreds of small features follow each other") {
  ON_EACH_BACK_END(exec);
  dice random(4);
  std::vector<feature> features(700);
  ints indices;
  ints offsets{0};
  floats expected;
  for (std::size_t f = 0; f < features.size(); ++f) {
    const std::int64_t row = random.between(0, 4);
    const std::int64_t length = random.between(0, f < 300 ? 1 : 9);
    indices.insert(indices.end(), static_cast<std::size_t>(length), static_cast<std::int32_t>(row));
    offsets.push_back(static_cast<std::int32_t>(indices.size()));
    for (int column = 0; column < 4; ++column) {
      expected.push_back(static_cast<float>(length * (10 * row + column)));
    }
  }
  CHECK(pooled(exec, make_plan(exec, {tens()}, features).value(), bags{indices, offsets}, 1) ==
        expected);
}

}  // namespace
}  // namespace rowpool::test
