// The host has several ways through a bag. Which one it takes must never show in the result.

#include <algorithm>
#include <array>
#include <cstring>

#include "tests/support/scenario.hpp"
#include "tests/support/tables.hpp"
#include "tests/support/test.hpp"

namespace rowpool::test {
namespace {

/// One feature's bags, in every form.
struct host_bags {
  void add(const longs& bag) {
    indices.insert(indices.end(), bag.begin(), bag.end());
    offsets.push_back(std::ssize(indices));
    lengths.push_back(std::ssize(bag));
  }

  void add_random(dice& random, std::int64_t length, std::int64_t rows) {
    longs bag(static_cast<std::size_t>(length));
    std::ranges::generate(bag, [&] { return random.between(0, rows - 1); });
    add(bag);
  }

  [[nodiscard]] std::int64_t count() const { return std::ssize(lengths); }

  /// The arrays are copied to ones of just their size, in which a sanitizer sees any overrun.
  template <class Index, class Bound>
  [[nodiscard]] floats run(const cpu::executor& exec, const plan& tables, bool by_lengths = false,
                           const lookup_options& options = {}) const {
    const std::vector<Index> ids(indices.begin(), indices.end());
    const longs& given = by_lengths ? lengths : offsets;
    const std::vector<Bound> bounds(given.begin(), given.end());
    if (by_lengths) {
      const std::array input{feature_bags{.indices = ids, .lengths = bounds, .weights = weights}};
      return pooled(exec, tables, input, count(), options);
    }
    return pooled(exec, tables, bags{ids, bounds, weights}, count(), options);
  }

  /// Each bag in a call of its own, which is too small for any of the special ways.
  [[nodiscard]] floats run_apart(const cpu::executor& exec, const plan& tables) const {
    floats all;
    for (std::size_t bag = 0; bag < lengths.size(); ++bag) {
      const floats one =
          pooled(exec, tables, bags{indices, std::span(offsets).subspan(bag, 2), weights}, 1);
      all.insert(all.end(), one.begin(), one.end());
    }
    return all;
  }

  [[nodiscard]] std::int64_t wrong_in(const floats& out, const plan& tables) const {
    reference::verdict found;
    for (std::int64_t bag = 0; bag < count(); ++bag) {
      const std::int64_t first = offsets.data()[bag];
      const std::int64_t length = lengths.data()[bag];
      const auto own = weights.empty() ? std::span<const float>()
                                       : std::span(weights.data() + first, detail::to_size(length));
      found.include(reference::compare(reference::pool(tables.tables()[0], tables.features()[0],
                                                       {indices.data() + first, length}, own, {}),
                                       view(out.data(), count(), tables.width()), bag));
    }
    return found.wrong;
  }

  longs indices;
  longs offsets{0};
  longs lengths;
  floats weights;
};

bool same_bits(const floats& a, const floats& b) {
  return std::ranges::equal(a, b, {}, detail::to_bits, detail::to_bits);
}

plan in_style(plan tables, std::size_t style) {
  detail::internals::tuning_of(tables) = static_cast<detail::prefetch_style>(style);
  return tables;
}

/// Random codes and biases, under scales of the given bits.
tight_table with_scales(dice& random, row_format format, std::int64_t width, const longs& scales) {
  tight_table made(std::ssize(scales), width, {format});
  const mutable_table_view& rows = made.view();
  for (std::int64_t r = 0; r < rows.rows; ++r) {
    std::generate_n(rows.codes(r), detail::code_bytes(format, width),
                    [&] { return static_cast<std::byte>(r == 0 ? 255 : random.between(0, 255)); });
    const auto scale = static_cast<std::uint16_t>(scales.data()[r]);
    const float16 bias(random.real() * 1e-4F);
    std::memcpy(rows.scale(r), &scale, sizeof scale);
    std::memcpy(rows.bias(r), &bias, sizeof bias);
  }
  return made;
}

TEST_CASE("long bags of integer rows are right under any scales, with the same bits by any way") {
  ON_EACH_BACK_END(exec);
  dice random(1);
  for (const row_format format : {row_format::int8, row_format::int4, row_format::int2}) {
    for (const std::int64_t width : {32, 48, 64, 96, 100, 128, 200, 256, 1100}) {
      // Subnormal, usual and the largest FP16 scales, each with some far off, zero or negative.
      const std::int64_t lowest = random.pick({0, 0x200, 0x2000, 0x2000, 0x6800});
      CAPTURE(to_string(format), width, lowest);
      longs scales{lowest + 0x13FF, lowest + 0x800};
      while (scales.size() < 20) {
        scales.push_back(lowest + random.between(0x400, 0xBFF));
      }
      scales.insert(scales.end(), {0, 1, 0x7BFF, 0x8000 + lowest, lowest, lowest + 0x13FF});
      const tight_table stored = with_scales(random, format, width, scales);
      host_bags input;
      for (const std::int64_t length : {11, 12, 13, 40, 300}) {
        input.add_random(random, length, 20);
        input.add_random(random, length, std::ssize(scales));
      }
      // The largest sum that the integers must hold.
      longs full(256, 0);
      full[0] = 1;
      input.add(full);

      const feature mode{0, random.pick({pooling::sum, pooling::mean})};
      const plan plain = make_plan(exec, {stored.view()}, {mode}).value();
      const floats out = input.run<std::int32_t, std::int32_t>(exec, plain);
      REQUIRE(input.wrong_in(out, plain) == 0);
      CHECK(same_bits(input.run<std::int64_t, std::int64_t>(exec, in_style(plain, 2)), out));
      feature padded = mode;
      padded.padding_index = 99;
      CHECK(same_bits(input.run_apart(exec, make_plan(exec, {stored.view()}, {padded}).value()),
                      out));
      for (const auto place : {scale_placement::back, scale_placement::separate}) {
        const tight_table moved(stored.view().rows, width, {format, place}, 1, 3);
        require_ok(quantize_into(exec, stored.view(), moved.view()));
        CHECK(same_bits(input.run<std::int32_t, std::int32_t>(
                            exec, make_plan(exec, {moved.view()}, {mode}).value()),
                        out));
      }
      // Results that are not FP32 go through a buffer, and wide ones in panels.
      const auto narrow =
          pooled<bfloat16>(exec, plain, bags{input.indices, input.offsets}, input.count());
      CHECK(std::ranges::equal(out, narrow, [](float wide, bfloat16 found) {
        return static_cast<float>(bfloat16(wide)) == static_cast<float>(found);
      }));
    }
  }
}

TEST_CASE("a scale that is not finite reaches the sum of a long bag") {
  ON_EACH_BACK_END(exec);
  dice random(2);
  const tight_table stored = with_scales(random, row_format::int8, 64, {0x7C00, 0x7BFF, 0x7E00});
  const plan tables = make_plan(exec, {stored.view()}).value();
  for (const std::size_t place : {0U, 1U, 14U, 15U}) {
    for (const std::int64_t row : {0, 2}) {
      longs bag(16, 1);
      bag[place] = row;
      const floats out = pooled(exec, tables, bags{bag, named(longs{0, 16})}, 1);
      CHECK(std::ranges::all_of(
          out, [&](float sum) { return row == 0 ? sum == infinity : std::isnan(sum); }));
    }
  }
}

TEST_CASE(
    "every style of prefetch, and every type and form of request, gives each bag's own bits") {
  ON_EACH_BACK_END(exec);
  for (std::uint64_t seed = 0; seed < seeds_of(60); ++seed) {
    dice random(seed);
    const row_layout layout =
        seed % 3 == 0
            ? random.pick(all_layouts())
            : row_layout{random.pick({row_format::fp32, row_format::fp16, row_format::bf16,
                                      row_format::int8, row_format::int4})};
    // From one vector to rows that go in strips, whose last block overlaps.
    const std::int64_t width =
        width_for(layout, seed % 4 == 1 ? random.pick({330, 705, 1024, 2100})
                                        : random.pick({4, 8, 16, 20, 32, 56, 64, 77, 128, 192}));
    const std::int64_t longest = seed % 4 == 1 ? 40 : random.pick({1, 1, 3, 40});
    CAPTURE(seed, to_string(layout.format), width, longest);
    constexpr std::int64_t rows = 23;
    const tight_table stored(rows, width, layout);
    floats values = random.reals(rows * width);
    values[0] = -0.0F;
    fill(stored.view(), values);
    host_bags input;
    for (std::int64_t left = longest > 3 ? 24 : 600; left > 0; --left) {
      input.add_random(random, longest == 1 ? 1 : random.between(0, longest), rows);
    }
    if (longest > 1 && random.one_in(2)) {
      input.add_random(random, random.pick({200, 300}), rows);
      input.weights = random.one_in(2) ? random.reals(std::ssize(input.indices)) : floats{};
    }
    // A table that no feature reads keeps the plan from seeming to fit in the cache.
    const table_view unread(values.data(), 1 << 26, 1, {});
    const plan tables = make_plan(exec, {stored.view(), unread},
                                  {{0, random.pick({pooling::sum, pooling::mean, pooling::max})}})
                            .value();
    const floats apart = input.run_apart(exec, in_style(tables, 1));
    REQUIRE(input.wrong_in(apart, tables) == 0);
    for (std::size_t style = 0; style < detail::prefetch_style_names.size(); ++style) {
      CAPTURE(style);
      const plan styled = in_style(tables, style);
      const bool by_lengths = random.one_in(2);
      CHECK(same_bits(random.one_in(2)
                          ? input.run<std::int32_t, std::int32_t>(exec, styled, by_lengths)
                          : input.run<std::int64_t, std::int64_t>(exec, styled, by_lengths),
                      apart));
      CHECK(same_bits(random.one_in(2) ? input.run<std::int32_t, std::int64_t>(exec, styled)
                                       : input.run<std::int64_t, std::int32_t>(exec, styled),
                      apart));
    }
  }
}

TEST_CASE("a bad index is found at any place, in bags of any kind") {
  ON_EACH_BACK_END(exec);
  dice random(3);
  for (const auto& [format, width, length] : {std::tuple(row_format::fp32, 16, 1),
                                              {row_format::int8, 128, 1},
                                              {row_format::int4, 64, 14},
                                              {row_format::fp32, 400, 21}}) {
    const table stored = quantize(view(random.reals(9 * width).data(), 9, width), format).value();
    const plan tables = in_style(make_plan(exec, {stored.view()}).value(), 2);
    host_bags input;
    while (input.indices.size() < 80) {
      input.add_random(random, length, 9);
    }
    for (std::size_t place = 0; place < input.indices.size(); ++place) {
      CAPTURE(to_string(format), place);
      host_bags bad = input;
      bad.indices[place] = pruned;
      const floats without = bad.run_apart(exec, tables);
      // Only its upper half tells the last from a good one.
      bad.indices[place] = random.pick({std::int64_t{9}, std::int64_t{-2}, std::int64_t{1} << 32});
      longs faults(1);
      REQUIRE(same_bits(
          bad.run<std::int64_t, std::int64_t>(
              exec, tables, false, {.bounds = bounds_policy::skip, .fault_counts = faults}),
          without));
      REQUIRE(faults[0] == 1);
    }
  }
}

TEST_CASE("offsets that only end like bags of one are not taken for them") {
  const plan tables = make_plan(cpu::executor(), {tens()}).value();
  const longs indices(40, 1);
  longs offsets = from_to(0, 41);
  offsets[20] = 21;
  const floats out = pooled(cpu::executor(), tables, bags{indices, offsets}, 40);
  CHECK(floats{out[72], out[76], out[80], out[84]} == floats{10, 20, 0, 10});
  floats spare(160);
  check_error(pooled_lookup(cpu::executor(), tables,
                            bags{std::span(indices).first(39), named(from_to(0, 41))},
                            view(spare.data(), 40, 4)),
              errc::bad_offsets, {"bag 39"});
}

}  // namespace
}  // namespace rowpool::test
