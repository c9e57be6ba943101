#include <rowpool/backend/executors.hpp>

#include "src/reference/reference.hpp"
#include "tests/support/tables.hpp"
#include "tests/support/test.hpp"

namespace rowpool::test {
namespace {

TEST_CASE("every layout stays within its error bound, with the same bytes on every back end") {
  ON_EACH_BACK_END(exec);
  dice random(1);
  for (const row_layout& layout : writable_layouts()) {
    for (const std::int64_t wanted : {1, 2, 3, 4, 7, 8, 15, 17, 32, 33, 63, 64, 100, 129, 1025}) {
      const std::int64_t width = width_for(layout, wanted);
      CAPTURE(to_string(layout.format), layout.scales, layout.scale_type, width);
      floats values = random.reals(19 * (width + 1));
      const float magnitude = random.pick({1e-6F, 0.05F, 1.0F, 900.0F});
      std::ranges::transform(values, values.begin(),
                             [&](float value) { return value * magnitude; });
      const table_view source = view(values.data() + 1, 19, width, width + 1);
      const table plain =
          quantize(portable::executor(), source, layout, {}, {.saturate = true}).value();
      row_layout fitted = layout;
      fitted.table_scale = plain.view().layout.table_scale;
      const tight_table stored(19, width, fitted, 1, 3);
      require_ok(quantize_into(exec, source, stored.view(), {.saturate = true}));
      REQUIRE((contents_of(stored.view()) == contents_of(plain.view())));

      std::vector<float16> halves(values.size());
      require_ok(dequantize(exec, stored.view(), view(halves.data(), 19, width)));
      for (std::int64_t r = 0; r < 19; ++r) {
        REQUIRE(reference::compare(reference::saturated(reference::decode(source, r), fitted),
                                   stored.view(), r)
                    .wrong == 0);
        REQUIRE(reference::compare(reference::decode(stored.view(), r),
                                   view(halves.data(), 19, width), r)
                    .wrong == 0);
      }
    }
  }
}

TEST_CASE("codes start at the low bits, behind or before their scale and bias") {
  ON_EACH_BACK_END(exec);
  const auto bytes = [&](const floats& row, const row_layout& layout) {
    const table stored = quantize(exec, view(row.data(), 1, std::ssize(row)), layout).value();
    const auto* first = reinterpret_cast<const std::uint8_t*>(stored.view().data);
    return ints(first, first + stored.view().row_stride);
  };
  CHECK(bytes({2, 17, 3}, {row_format::int4}) == ints{0x00, 0x3C, 0x00, 0x40, 0xF0, 0x01});
  CHECK(bytes({2, 4, 6, 8, 4}, fused_layout(row_format::int2)) ==
        ints{0xE4, 0x01, 0x00, 0x40, 0x00, 0x40});
  CHECK(bytes({2, 257}, fused_layout(row_format::int8)) ==
        ints{0, 255, 0, 0, 0x80, 0x3F, 0, 0, 0, 0x40});
  CHECK(bytes({5, 5}, {row_format::int4}) == ints{0x00, 0x3C, 0x00, 0x45, 0x00});
}

TEST_CASE("scales and biases may be the caller's own arrays") {
  const std::vector<std::uint8_t> codes{0x21, 0x43};
  const floats scales{2, nan, 0.5F};
  const floats biases{1, nan, -1};
  const table_view rows =
      table_view(codes.data(), 2, 2, {row_format::int4, scale_placement::separate})
          .with_scales(scales.data(), biases.data(), 2);
  CHECK(decoded(rows) == floats{3, 5, 0.5, 1});
}

TEST_CASE("a row that cannot be encoded is named, and nothing is written") {
  ON_EACH_BACK_END(exec);
  const std::int64_t width = GENERATE(1, 5, 37, 1100);
  const row_format source_format = GENERATE(row_format::fp32, row_format::bf16);
  for (const float poison : {nan, infinity, -infinity}) {
    for (const std::int64_t column : {std::int64_t{0}, width / 2, width - 1}) {
      floats values(static_cast<std::size_t>(40 * width), 1);
      values.data()[33 * width + column] = values.back() = poison;
      const table source = quantize(view(values.data(), 40, width), source_format).value();
      for (const row_format format :
           {row_format::fp8, row_format::fp8_e4m3, row_format::int8, row_format::int2}) {
        const tight_table target(40, width, {format});
        const auto before = contents_of(target.view());
        check_error(quantize_into(exec, source.view(), target.view()), errc::not_representable,
                    {"row 33 holds NaN or infinity", to_string(format)});
        CHECK((contents_of(target.view()) == before));
      }
    }
  }
}

TEST_CASE("a conversion's fault record gives its status, and is cleared by one that succeeds") {
  ON_EACH_BACK_END(exec);
  floats values{1, 2, 3, 1e6F, nan, 4};
  const tight_table target(3, 2, {row_format::int4});
  fault_record first;
  const status refused = quantize_into(exec, view(values.data(), 3, 2), target.view(), {&first});
  check_error(refused, errc::not_representable, {"row 1", "range of fp16", "int4"});
  CHECK(first.to_status().message() == refused.message());
  values[3] = values[4] = 0;
  require_ok(quantize_into(exec, view(values.data(), 3, 2), target.view(), {&first}));
  CHECK(first.kind == fault_kind::none);
}

TEST_CASE("a scale or bias that overflows is an error, never infinity") {
  ON_EACH_BACK_END(exec);
  const auto attempt = [&](const floats& row, const row_layout& layout) {
    return quantize(exec, view(row.data(), 1, 4), layout).status();
  };
  const floats high{100000, 100005, 100010, 100015};
  check_error(attempt(high, {row_format::int4}), errc::not_representable,
              {"row 0", "range of fp16"});
  check_error(attempt(high, {row_format::int8}), errc::not_representable,
              {"row 0", "range of fp16"});
  check_error(attempt({0, 0, 0, 3e5}, {row_format::int2}), errc::not_representable,
              {"range of fp16"});
  check_error(attempt({-3e38F, 0, 0, 3e38F}, fused_layout(row_format::int8)),
              errc::not_representable, {"range of fp32"});
  check_error(
      attempt({-3e38F, 0, 0, 3e38F}, {.format = row_format::int4, .scale_type = scale_type::fp32}),
      errc::not_representable, {"range of fp32"});
  const table wide = quantize(exec, view(high.data(), 1, 4),
                              {.format = row_format::int4, .scale_type = scale_type::fp32})
                         .value();
  CHECK(decoded(wide.view()) == high);
}

TEST_CASE("repacking keeps every code") {
  const floats values = dice(2).reals(6 * 21);
  const table front = quantize(view(values.data(), 6, 21), row_format::int4).value();
  const table apart =
      quantize(front.view(), {row_format::int4, scale_placement::separate}, {.row_alignment = 16})
          .value();
  CHECK(apart.view().row_stride == 16);
  CHECK((contents_of(apart.view()) == contents_of(front.view())));
}

TEST_CASE("a conversion refuses a destination that does not fit, and takes an empty table") {
  const back_end exec;
  floats out(20);
  check_invalid(dequantize(exec, tens(), view(out.data(), 4, 5)), {"4 x 5", "expected 5 x 4"});
  check_invalid(dequantize(exec, tens(), view(out.data(), 5, 4, 0)),
                {"destination", "stride is 0"});
  const table empty =
      quantize(view<const float>(nullptr, 0, 3), {row_format::int2, scale_placement::separate})
          .value();
  CHECK(decoded(empty.view()).empty());
}

TEST_CASE("a value beyond a float format's range refuses its row, unless it may saturate") {
  ON_EACH_BACK_END(exec);
  const std::int64_t width = GENERATE(1, 37, 1100);
  const auto check = [&](row_format format, float largest, float beyond) {
    floats values(static_cast<std::size_t>(40 * width), largest);
    const table_view source = view(values.data(), 40, width);
    const tight_table target(40, width, {format});
    require_ok(quantize_into(exec, source, target.view()));
    const auto before = contents_of(target.view());
    values[0] = 0;
    values.data()[33 * width + width / 2] = -beyond;
    values.back() = beyond;
    check_error(quantize_into(exec, source, target.view()), errc::not_representable,
                {"row 33", "beyond the range", to_string(format)});
    CHECK((contents_of(target.view()) == before));
    require_ok(quantize_into(exec, source, target.view(), {.saturate = true}));
    std::ranges::transform(values, values.begin(),
                           [&](float value) { return std::clamp(value, -largest, largest); });
    CHECK((decoded(target.view()) == values));
  };
  check(row_format::fp8, 240, 792);
  check(row_format::fp8_e4m3, 448, 792);

  check(row_format::fp16, 65504, 1e5F);
  check(row_format::bf16, 0x1.FEp127F, std::numeric_limits<float>::max());
}

TEST_CASE("decoding refuses a value that the matrix cannot hold, and passes infinity on") {
  ON_EACH_BACK_END(exec);
  const floats values{infinity, 1e5F};
  std::vector<float16> out(2);
  check_error(dequantize(exec, view(values.data(), 2, 1), view(out.data(), 2, 1)),
              errc::not_representable, {"row 1"});
  require_ok(dequantize(exec, view(values.data(), 1, 1), view(out.data(), 1, 1)));
  CHECK(static_cast<float>(out[0]) == infinity);
}

TEST_CASE("an FP8 code with the top exponent is checked against the destination's range") {
  ON_EACH_BACK_END(exec);
  const std::vector code{std::byte{0x7F}};
  const table_view source(code.data(), 1, 1, {row_format::fp8});
  REQUIRE(decoded(source) == floats{480});
  const tight_table target(1, 1, {row_format::fp8_e4m3});
  check_error(quantize_into(exec, source, target.view()), errc::not_representable, {"row 0"});
  require_ok(quantize_into(exec, source, target.view(), {.saturate = true}));
  CHECK(decoded(target.view()) == floats{448});
}

TEST_CASE("a conversion keeps the map from ids to rows, or refuses") {
  const back_end exec;
  const table kept = [] {
    const ints rows{-1, 0, 1, 2};
    return quantize(tens().with_remap(remap_by_array(rows)), row_format::fp16).value();
  }();
  const std::array input{
      feature_bags{.indices = kept.view().remap.entries.subspan(2, 1), .length = 1}};
  CHECK(pooled(exec, make_plan(exec, {kept.view()}).value(), input, 1) == floats{0, 1, 2, 3});
  floats out(20);
  check_invalid(dequantize(exec, kept.view(), view(out.data(), 5, 4)), {"remapping"});
  require_ok(dequantize(exec, kept.view().with_remap({}), view(out.data(), 5, 4)));
}

}  // namespace
}  // namespace rowpool::test
