// Every code of every small float format, and every boundary between two codes.

#include <cmath>
#include <cstring>

#include "src/reference/reference.hpp"
#include "tests/support/tables.hpp"
#include "tests/support/test.hpp"

namespace rowpool::test {
namespace {

std::vector<row_layout> small_floats() {
  std::vector<row_layout> layouts{{row_format::fp16}, {row_format::bf16}, {row_format::fp8_e4m3}};
  for (int bits = 1; bits <= 6; ++bits) {
    for (const int bias : {0, 7, 120}) {
      layouts.push_back({.format = row_format::fp8, .exponent_bits = bits, .exponent_bias = bias});
    }
  }
  return layouts;
}

/// One row that holds every code in order.
table all_codes(const row_layout& layout) {
  const int bits = bits_per_value(layout.format);
  table codes = table::zeros(1, std::int64_t{1} << bits, layout).value();
  for (std::uint32_t code = 0; code < 1U << bits; ++code) {
    std::memcpy(codes.mutable_view().data + code * static_cast<unsigned>(bits / 8), &code,
                static_cast<std::size_t>(bits / 8));
  }
  return codes;
}

ints encode(const cpu::executor& exec, const floats& values, const row_layout& layout) {
  const table stored =
      quantize(exec, view(values.data(), 1, std::ssize(values)), layout, {}, {.saturate = true})
          .value();
  const auto size = static_cast<std::size_t>(bits_per_value(layout.format) / 8);
  ints codes(values.size());
  for (std::size_t i = 0; i < codes.size(); ++i) {
    std::memcpy(&codes[i], stored.view().data + i * size, size);
  }
  return codes;
}

TEST_CASE("every code decodes exactly") {
  ON_EACH_BACK_END(exec);
  for (const row_layout& layout : small_floats()) {
    CAPTURE(to_string(layout.format), layout.exponent_bits, layout.exponent_bias);
    const table codes = all_codes(layout);
    const table values = quantize(exec, codes.view(), {row_format::fp32}).value();
    CHECK(reference::compare(reference::decode(codes.view(), 0), values.view(), 0).wrong == 0);
    CHECK(std::signbit(decoded(values.view())[static_cast<std::size_t>(codes.view().width / 2)]));
  }
}

TEST_CASE("encoding rounds to the nearest code, and ties to the even one") {
  ON_EACH_BACK_END(exec);
  for (const row_layout& layout : small_floats()) {
    CAPTURE(to_string(layout.format), layout.exponent_bits, layout.exponent_bias);
    const table codes = all_codes(layout);
    const reference::row exact = reference::decode(codes.view(), 0);
    const auto sign = static_cast<std::int32_t>(exact.size() / 2);
    const std::int32_t end =
        layout.format == row_format::fp8 ? sign - (1 << (7 - layout.exponent_bits)) : sign;
    floats values;
    ints expected;
    for (std::int32_t code = 0; code + 1 < end && std::isfinite(exact.data()[code + 1].value);
         ++code) {
      const double low = exact.data()[code].value;
      const auto tie = static_cast<float>((low + exact.data()[code + 1].value) / 2);
      values.insert(values.end(), {static_cast<float>(low), std::nextafter(tie, 0.0F), tie,
                                   std::nextafter(tie, infinity), -tie});
      expected.insert(expected.end(),
                      {code, code, code + code % 2, code + 1, sign + code + code % 2});
    }
    REQUIRE(values.size() > 200);
    CHECK((encode(exec, values, layout) == expected));
  }
}

TEST_CASE("floats saturate at their largest code, and 16-bit ones keep NaN and infinity") {
  ON_EACH_BACK_END(exec);
  const std::size_t count = GENERATE(1U, 16U);
  const auto code = [&](float value, row_format format) {
    return encode(exec, floats(count, value), {format})[0];
  };
  CHECK(code(65519.996F, row_format::fp16) == 0x7BFF);
  CHECK(code(65520, row_format::fp16) == 0x7BFF);
  CHECK(code(-1e30F, row_format::fp16) == 0xFBFF);
  CHECK(code(std::numeric_limits<float>::max(), row_format::bf16) == 0x7F7F);
  CHECK(code(-infinity, row_format::bf16) == 0xFF80);
  // A payload that narrowing would drop, and one that rounding would carry out of.
  for (const std::uint32_t bits : {0x7F80'0001U, 0x7FFF'FFFFU}) {
    CHECK(std::clamp(code(detail::from_bits(bits), row_format::fp16), 0x7C01, 0x7FFF) ==
          code(detail::from_bits(bits), row_format::fp16));
    CHECK(std::clamp(code(detail::from_bits(bits), row_format::bf16), 0x7F81, 0x7FFF) ==
          code(detail::from_bits(bits), row_format::bf16));
  }
  CHECK(code(1e9F, row_format::fp8) == 0x77);
  CHECK(code(-1e9F, row_format::fp8_e4m3) == 0xFE);
}

}  // namespace
}  // namespace rowpool::test
