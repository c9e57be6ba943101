// How work is divided among warps must change no bit.

#include <cstring>

#include "src/reference/reference.hpp"
#include "tests/cuda/fixture.hpp"

namespace rowpool::test {
namespace {

TEST_CASE("long bags have the same bits with a workspace of any size and alignment, or none") {
  const std::int64_t width = GENERATE(5, 64, 200, 520);
  const row_format format = GENERATE(row_format::fp32, row_format::int8, row_format::int2);
  CAPTURE(width, to_string(format));
  gpu on;
  dice random(1);
  const table stored = quantize(view(random.reals(30 * width).data(), 30, width), format).value();
  const plan run =
      make_plan(on.exec, {on.put(stored.view())},
                {{0, pooling::sum}, {0, pooling::max}, {0, pooling::mean, weighting::normalize, 3}})
          .value();
  const longs lengths{257, 0, 2049, 7, 4500, 512};
  ints indices;
  floats weights;
  ints offsets{0};
  for (std::size_t bag = 0; bag < 3 * lengths.size(); ++bag) {
    for (std::int64_t i = 0; i < lengths[bag % lengths.size()]; ++i) {
      // Whole chunks and whole bags are pruned too.
      const bool dropped = bag == 8 || (i >= 256 && i < 600);
      indices.push_back(static_cast<std::int32_t>(dropped ? pruned : random.between(-1, 29)));
      weights.push_back(random.real() + 1.5F);
    }
    offsets.push_back(static_cast<std::int32_t>(indices.size()));
  }
  const bags input{on.put(indices), on.put(offsets), on.put(weights)};
  const lookup_options whole = on.options(run, {std::ssize(indices)});
  const auto pool = [&](std::span<std::byte> workspace) {
    const auto out = on.put(floats(static_cast<std::size_t>(6 * run.width()), nan));
    require_ok(pooled_lookup(on.exec, run, input, view(out.data(), 6, run.width()),
                             {.first_fault = whole.first_fault, .workspace = workspace}));
    require_ok(on.outcome());
    return on.read(out);
  };
  const floats spread = pool(whole.workspace);
  CHECK((pool({}) == spread));
  CHECK((pool(whole.workspace.subspan(3, whole.workspace.size() / 16)) == spread));

  for (std::size_t bag = 0; bag < 3 * lengths.size(); ++bag) {
    const std::int64_t count = offsets[bag + 1] - offsets[bag];
    const auto expected = reference::pool(
        stored.view(), run.features()[bag / 6], {indices.data() + offsets[bag], count},
        {weights.data() + offsets[bag], static_cast<std::size_t>(count)}, {});
    CHECK(reference::compare(expected, view(spread.data(), 18, width),
                             static_cast<std::int64_t>(bag % 6 * 3 + bag / 6))
              .wrong == 0);
  }
}

TEST_CASE("short runs give the bits that an unaligned output, which takes none, is given") {
  const back_end exec;
  dice random(3);
  ints indices(150);
  std::ranges::generate(indices, [&] { return static_cast<std::int32_t>(random.between(-1, 6)); });
  const floats weights = random.reals(300);
  indices.insert(indices.end(), 150, 5);
  const ints offsets{0, 1, 1, 20, 150, 167, 200, 299, 300};
  const bags input{indices, offsets, weights};
  for (const row_layout& layout : all_layouts()) {
    for (const std::int64_t wanted : {16, 34, 128, 512}) {
      const std::int64_t width = width_for(layout, wanted);
      CAPTURE(to_string(layout.format), layout.scales, layout.scale_type, width);
      const table stored = encoded(random.reals(7 * width), width, layout);
      const plan run =
          make_plan(exec, {stored.view()}, {{0, pooling::mean}, {0, pooling::sum}}).value();
      const auto same_as = [&]<class T>(T /*type*/) {
        const std::vector<T> aligned = pooled<T>(exec, run, input, 4);
        std::vector<T> shifted(aligned.size() + 1);
        require_ok(pooled_lookup(exec, run, input, view(shifted.data() + 1, 4, run.width())));
        return std::memcmp(aligned.data(), shifted.data() + 1, aligned.size() * sizeof(T)) == 0;
      };
      CHECK(same_as(float{}));
      CHECK(same_as(float16{}));
      CHECK(same_as(bfloat16{}));
    }
  }
}

TEST_CASE("a batch large enough for runs of many bags gives each the bits that it has alone") {
  const back_end exec;
  dice random(2);
  const row_format format =
      GENERATE(row_format::fp32, row_format::fp8, row_format::int8, row_format::int4);
  CAPTURE(to_string(format));
  const table narrow = quantize(view(random.reals(7 * 8).data(), 7, 8), format).value();
  const table wide = quantize(view(random.reals(7 * 72).data(), 7, 72), format).value();
  const plan run =
      make_plan(exec, {narrow.view(), wide.view()}, {{0, pooling::mean}, {1}, {0, pooling::max}})
          .value();
  // A pattern whose length shares no factor with a run's, so that runs also straddle features.
  const ints pattern{2, 0, 1, 3, 1, 0, 9};
  const auto pool = [&](std::int64_t repeats) {
    ints indices;
    ints lengths;
    for (std::int64_t bag = 0; bag < 7 * repeats; ++bag) {
      lengths.push_back(pattern.data()[bag % 7]);
      for (std::int32_t i = 0; i < lengths.back(); ++i) {
        indices.push_back(static_cast<std::int32_t>((bag % 7 + i) % 8 - 1));
      }
    }
    const std::vector input(3, feature_bags{.indices = indices, .lengths = lengths});
    floats out = pooled(exec, run, input, 7 * repeats);
    floats rows(indices.size() * 3 * 72);
    require_ok(sequence_lookup(exec, run, input, view(rows.data(), 3 * std::ssize(indices), 72)));
    return std::pair(out, rows);
  };
  constexpr std::size_t repeats = 2501;
  const auto [few, few_rows] = pool(1);
  const auto [many, many_rows] = pool(repeats);
  std::size_t wrong = 0;
  for (std::size_t i = 0; i < many.size(); ++i) {
    wrong += many[i] == few[i % few.size()] ? 0U : 1U;
  }
  const std::size_t share = few_rows.size() / 3;
  for (std::size_t i = 0; i < many_rows.size(); ++i) {
    wrong += many_rows[i] == few_rows[i / (repeats * share) * share + i % share] ? 0U : 1U;
  }
  CHECK(wrong == 0);
}

}  // namespace
}  // namespace rowpool::test
