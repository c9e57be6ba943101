#include "src/reference/blocks.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "src/reference/floats.hpp"

namespace rowpool::reference {
namespace {

constexpr float_format e2m1{2, 1, 1, float_format::finite};

/// Sums may take an integer as a code from 0 up and a bias, so both count in full.
bounded affine(double scale, double code, double zero, double minimum = 0) {
  return {scale * (code - zero) - minimum,
          2 * roundoff * (std::abs(scale) * (code + zero) + std::abs(minimum))};
}

bounded product(double scale, double level) {
  return {scale * level, 2 * roundoff * std::abs(scale * level)};
}

double half_at(const std::byte* from) { return fp16.decode(field(from, 0, 16)); }

double power_of(std::uint32_t e8m0) { return std::ldexp(1, static_cast<int>(e8m0) - 127); }

/// Code `i` of `count`, whose first half is in the low bits.
std::uint32_t split_code(const std::byte* from, std::int64_t i, std::int64_t count) {
  return field(from, 2 * (i % (count / 2)) + i / (count / 2), 4);
}

bounded k_with_minimum(const std::byte* block, std::int64_t i, bool has_fifth) {
  const std::int64_t part = i / 32;
  const auto six_bits = [&](std::int64_t which) {
    const std::uint32_t own = field(block + 4, 4 * which + part % 4, 8);
    return part < 4 ? own % 64 : own / 64 * 16 + field(block + 12, 2 * (part % 4) + which, 4);
  };
  const std::uint32_t code = split_code(block + (has_fifth ? 48 : 16) + i / 64 * 32, i % 64, 64) +
                             (has_fifth ? 16 * field(block + 16, 8 * (i % 32) + part, 1) : 0);
  return affine(half_at(block) * six_bits(0), code, 0, half_at(block + 2) * six_bits(1));
}

bounded q6_k(const std::byte* block, std::int64_t i) {
  const std::uint32_t code = split_code(block + i / 128 * 64, i % 128, 128) +
                             16 * field(block + 128 + i / 128 * 32, 4 * (i % 32) + i % 128 / 32, 2);
  return affine(half_at(block + 208) * signed_byte(field(block + 192, i / 16, 8)), code, 32);
}

bounded value_of(const row_layout& layout, const std::byte* codes, const std::byte* scales,
                 std::int64_t column) {
  constexpr std::array<double, 16> uneven = {-127, -104, -83, -65, -49, -35, -22, -10,
                                             1,    13,   25,  38,  53,  69,  89,  113};
  const std::int64_t number = column / block_width(layout.format);
  const std::int64_t i = column % block_width(layout.format);
  const auto block = [&](std::int64_t bytes) { return codes + number * bytes; };
  const std::uint32_t beside = scales != nullptr ? field(scales, number, 8) : 0;
  const double power = beside == 255 ? not_a_number : power_of(beside);
  switch (layout.format) {
    case row_format::q8_0:
      return affine(half_at(block(34)), signed_byte(field(block(34) + 2, i, 8)) + 128, 128);
    case row_format::q4_0: return affine(half_at(block(18)), split_code(block(18) + 2, i, 32), 8);
    case row_format::iq4_nl:
      return product(half_at(block(18)), uneven.at(split_code(block(18) + 2, i, 32)));
    case row_format::mxfp4:
      return product(power_of(field(block(17), 0, 8)),
                     e2m1.decode(split_code(block(17) + 1, i, 32)));
    case row_format::nvfp4: {
      const std::uint32_t bits = field(block(36), i / 16, 8);
      const double scale = bits == 0x7F ? 0 : bits == 0xFF ? 480 : e4m3.decode(bits % 128);
      return product(scale * layout.table_scale,
                     e2m1.decode(split_code(block(36) + 4 + i / 16 * 8, i % 16, 16)));
    }
    case row_format::mxfp8: return product(power, e4m3.decode(field(codes, column, 8)));
    case row_format::mxfp4_ocp: return product(power, e2m1.decode(field(codes, column, 4)));
    case row_format::nvfp4_ocp:
      return product(e4m3.decode(beside) * layout.table_scale,
                     e2m1.decode(field(codes, column, 4)));
    case row_format::q4_k: return k_with_minimum(block(144), i, false);
    case row_format::q5_k: return k_with_minimum(block(176), i, true);
    case row_format::q6_k: return q6_k(block(210), i);
    default: return {not_a_number, 0};
  }
}

}  // namespace

row decode_blocks(const row_layout& layout, std::int64_t width, const std::byte* codes,
                  const std::byte* scales) {
  row values;
  for (std::int64_t column = 0; column < width; ++column) {
    values.push_back(value_of(layout, codes, scales, column));
  }
  return values;
}

double largest_in_blocks(const row_layout& layout) {
  switch (layout.format) {
    case row_format::q8_0:
    case row_format::iq4_nl: return 127 * fp16.largest();
    case row_format::q4_0: return 8 * fp16.largest();
    case row_format::nvfp4: return 6 * e4m3.largest() * layout.table_scale;
    default: return infinity;
  }
}

double block_error(std::span<const bounded> block, const row_layout& layout) {
  double peak = 0;
  for (const bounded& each : block) {
    peak = std::max(peak, std::abs(each.value) + each.tolerance);
  }
  // Each is the coarsest step or the clipping of the peak, and then the rounding of the scale.
  switch (layout.format) {
    case row_format::q8_0: return peak / 253 + 127 * fp16.rounding(peak / 127);
    case row_format::q4_0: return peak / 7.99 + 8 * fp16.rounding(peak / 8);
    case row_format::iq4_nl: return peak / 5 + 127 * fp16.rounding(peak / 100);
    case row_format::mxfp4: return peak / 4 + 0x1p-128;
    case row_format::mxfp8: return peak / 8 + 0x1p-136;
    case row_format::nvfp4:
      return peak / (peak < 1480 * layout.table_scale ? 5.6 : 3.3) +
             12 * 0x1p-10 * layout.table_scale;
    default: return 0;
  }
}

}  // namespace rowpool::reference
