#include "src/reference/reference.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <optional>

#include <rowpool/lookup/detail/row_source.hpp>

namespace rowpool::reference {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// The absolute error of one FP32 operation that underflows.
constexpr double underflow = 0x1p-149;

struct float_format {
  int exponent_bits;
  int mantissa_bits;
  int bias;
  enum { ieee, one_nan, finite } top;

  [[nodiscard]] int bits() const { return 1 + exponent_bits + mantissa_bits; }

  [[nodiscard]] double decode(std::uint32_t code) const {
    const std::uint32_t mantissa = code % (1U << mantissa_bits);
    const std::uint32_t exponent = (code >> mantissa_bits) % (1U << exponent_bits);
    const double sign = ((code >> mantissa_bits) >> exponent_bits) != 0 ? -1 : 1;
    if (exponent + 1 == 1U << exponent_bits) {
      if (top == ieee) {
        return mantissa == 0 ? sign * infinity : not_a_number;
      }
      if (top == one_nan && mantissa + 1 == 1U << mantissa_bits) {
        return not_a_number;
      }
    }
    const std::uint32_t significand = exponent == 0 ? mantissa : mantissa + (1U << mantissa_bits);
    return sign * std::ldexp(significand,
                             std::max<int>(static_cast<int>(exponent), 1) - bias - mantissa_bits);
  }

  /// The largest value that encoding gives.
  [[nodiscard]] double largest() const {
    const std::uint32_t magnitudes = 1U << (bits() - 1);
    return decode(top == one_nan ? magnitudes - 2 : magnitudes - (1U << mantissa_bits) - 1);
  }

  /// The most that rounding to this format moves a value of this magnitude.
  [[nodiscard]] double rounding(double magnitude) const {
    return std::ldexp(std::max(magnitude, std::ldexp(1, 1 - bias)), -mantissa_bits - 1);
  }
};

constexpr float_format fp32{8, 23, 127, float_format::ieee};
constexpr float_format fp16{5, 10, 15, float_format::ieee};

float_format float_format_of(const row_layout& layout) {
  switch (layout.format) {
    case row_format::fp16: return fp16;
    case row_format::bf16: return {8, 7, 127, float_format::ieee};
    case row_format::fp8_e4m3: return {4, 3, 7, float_format::one_nan};
    case row_format::fp8:
      return {layout.exponent_bits, 7 - layout.exponent_bits, layout.exponent_bias,
              float_format::finite};
    default: return fp32;
  }
}

const float_format& scale_format_of(const row_layout& layout) {
  return layout.scale_type == scale_type::fp16 ? fp16 : fp32;
}

/// Field `position` of a little-endian string of `bits`-bit fields.
std::uint32_t field(const std::byte* bytes, std::int64_t position, int bits) {
  std::uint64_t word = 0;
  for (int i = 0; i * 8 < bits; ++i) {
    word |= std::to_integer<std::uint64_t>(bytes[position * bits / 8 + i]) << (8 * i);
  }
  return static_cast<std::uint32_t>((word >> (position * bits % 8)) % (std::uint64_t{1} << bits));
}

struct row_parts {
  const std::byte* codes;
  double scale = 1;
  double bias = 0;
};

row_parts parts_of(const table_view& table, std::int64_t stored_row) {
  const std::byte* start = table.data + stored_row * table.row_stride;
  if (!has_scales(table.layout.format)) {
    return {start};
  }
  const float_format& type = scale_format_of(table.layout);
  const auto read = [&](const std::byte* from, int position) {
    return type.decode(field(from, position, type.bits()));
  };
  if (table.layout.scales == scale_placement::separate) {
    const std::int64_t offset = stored_row * table.scale_stride;
    return {start, read(table.scales + offset, 0), read(table.biases + offset, 0)};
  }
  if (table.layout.scales == scale_placement::front) {
    return {start + 2 * type.bits() / 8, read(start, 0), read(start, 1)};
  }
  const std::byte* behind = start + (table.width * bits_per_value(table.layout.format) + 7) / 8;
  return {start, read(behind, 0), read(behind, 1)};
}

/// How far a format's own rounding may move each value of `expected`.
double format_error(const row& expected, const row_layout& layout) {
  double low = infinity;
  double high = -infinity;
  double slack = 0;
  for (const bounded& each : expected) {
    low = std::min(low, each.value);
    high = std::max(high, each.value);
    slack = std::max(slack, each.tolerance);
  }
  const double range = high - low + 2 * slack;
  const double top = std::ldexp(1, bits_per_value(layout.format)) - 1;
  const float_format& type = scale_format_of(layout);
  const double bias_error = type.rounding(std::abs(low) + slack);
  // Half a step; the rounding of the bias and of the scale; FP32 arithmetic; and INT8's epsilon.
  return (range + bias_error) / top / 2 + bias_error +
         1.5 * top * type.rounding((range + bias_error) / top) +
         8 * roundoff * (range + std::abs(low)) + 1e-8;
}

}  // namespace

bool is_skipped(const table_view& table, const feature& feature, std::int64_t index) {
  return index == feature.padding_index ||
         (table.remap.kind == remap_kind::keys && table.remap.unknown == unknown_id::skip &&
          detail::remapped_row(table.remap, index) == pruned);
}

std::optional<std::int64_t> stored_row_of(const table_view& table, const feature& feature,
                                          std::int64_t index, bounds_policy policy) {
  if (is_skipped(table, feature, index)) {
    return std::nullopt;
  }
  const bool repairs = policy == bounds_policy::warn || policy == bounds_policy::ignore;
  const auto checked = [&](std::int64_t value, std::int64_t limit) -> std::optional<std::int64_t> {
    if (value >= 0 && value < limit) {
      return value;
    }
    return value != pruned && repairs && limit > 0 ? std::optional<std::int64_t>(0) : std::nullopt;
  };
  if (table.remap.kind == remap_kind::keys) {
    const bool is_shared = table.remap.unknown == unknown_id::shared_rows;
    // The library's own rule for shared rows, which the export tests check against TorchRec's.
    const std::array<std::int64_t, 5> of_unknown{
        pruned, pruned, table.remap.default_row, table.rows,
        is_shared ? detail::shared_row(table.remap, index) : 0};
    const std::int64_t found = detail::remapped_row(table.remap, index);
    return checked(
        found != pruned ? found : of_unknown.at(static_cast<std::size_t>(table.remap.unknown)),
        table.rows);
  }
  const auto id = checked(detail::id_rules::of(feature).id_among(table.ids(), index), table.ids());
  // The library's own remapping, which the golden tests check against FBGEMM's.
  return id ? checked(detail::remapped_row(table.remap, *id), table.rows) : std::nullopt;
}

row decode(const table_view& table, std::int64_t stored_row) {
  const row_parts parts = parts_of(table, stored_row);
  const int bits = bits_per_value(table.layout.format);
  const float_format type = float_format_of(table.layout);
  row values(static_cast<std::size_t>(table.width));
  for (std::int64_t column = 0; column < table.width; ++column) {
    const std::uint32_t code = field(parts.codes, column, bits);
    bounded& out = values[static_cast<std::size_t>(column)];
    if (has_scales(table.layout.format)) {
      out = {parts.scale * code + parts.bias,
             2 * roundoff * (std::abs(parts.scale) * code + std::abs(parts.bias))};
    } else {
      out = {type.decode(code), 0};
    }
  }
  return values;
}

row pool(const table_view& table, const feature& feature, index_span indices,
         std::span<const float> weights, bounds_policy policy) {
  std::vector<float> by_position(feature.position_weights.begin(), feature.position_weights.end());
  if (!by_position.empty()) {
    by_position.resize(static_cast<std::size_t>(indices.size()));
    weights = by_position;
  }
  const bool weighted = !weights.empty() && feature.weighting != weighting::ignore;
  // The additions that one term can pass through, and a few more for its weight and for a mean.
  const std::int64_t chunks = indices.size() / 256;
  const auto steps = static_cast<double>(std::min<std::int64_t>(indices.size(), 256) + chunks + 4);
  row result(static_cast<std::size_t>(table.width));
  double divisor = 0;
  bool empty = true;
  for (std::int64_t i = 0; i < indices.size(); ++i) {
    if (is_skipped(table, feature, indices[i])) {
      continue;
    }
    const double weight = weighted ? weights[static_cast<std::size_t>(i)] : 1;
    divisor += feature.weighting == weighting::normalize ? weight : 1;
    const auto stored = stored_row_of(table, feature, indices[i], policy);
    if (!stored) {
      continue;
    }
    const row values = decode(table, *stored);
    for (std::size_t c = 0; c < result.size(); ++c) {
      const double term = weight * values[c].value;
      // An integer row's scale and bias are summed apart, so each counts in full.
      const double magnitude = std::abs(weight) * std::max(std::abs(values[c].value),
                                                           values[c].tolerance / (2 * roundoff));
      if (feature.pooling == pooling::max) {
        const bool wins = empty || term > result[c].value || std::isnan(term);
        result[c] = {wins ? term : result[c].value,
                     std::max(result[c].tolerance, 4 * roundoff * magnitude + underflow)};
      } else {
        result[c] = {result[c].value + term,
                     result[c].tolerance + steps * (roundoff * magnitude + underflow)};
      }
    }
    empty = false;
  }
  if (feature.pooling == pooling::mean) {
    const double factor = divisor == 0 ? 0 : 1 / divisor;
    for (bounded& each : result) {
      each = {each.value * factor, each.tolerance * std::abs(factor) + underflow};
    }
  }
  return result;
}

row select(const table_view& table, const feature& feature, std::int64_t index,
           bounds_policy policy) {
  const auto stored = stored_row_of(table, feature, index, policy);
  return stored ? decode(table, *stored) : row(static_cast<std::size_t>(table.width));
}

void verdict::include(const verdict& other) {
  max_error = std::max(max_error, other.max_error);
  wrong += other.wrong;
}

row saturated(row values, const row_layout& layout) {
  const double largest = has_scales(layout.format) ? infinity : float_format_of(layout).largest();
  for (bounded& each : values) {
    each.value = std::isfinite(each.value) ? std::clamp(each.value, -largest, largest) : each.value;
  }
  return values;
}

verdict compare(const row& expected, const table_view& stored, std::int64_t stored_row) {
  const row actual = decode(stored, stored_row);
  const bool scaled = has_scales(stored.layout.format);
  const double row_error = scaled ? format_error(expected, stored.layout) : 0;
  const float_format type = float_format_of(stored.layout);
  const double largest = scaled ? infinity : type.largest();
  const bool exact = stored.layout.format == row_format::fp32;
  verdict found;
  for (std::size_t c = 0; c < expected.size(); ++c) {
    const double got = actual[c].value;
    const double want = expected[c].value;
    const double magnitude = std::abs(want) + expected[c].tolerance;
    const bool overflows = magnitude > largest && std::isinf(got) && got * want > 0;
    if (got == want || (std::isnan(got) && std::isnan(want)) || overflows) {
      continue;
    }
    const double error = std::isfinite(got - want) ? std::abs(got - want) : infinity;
    const double allowed = expected[c].tolerance + (scaled  ? row_error
                                                    : exact ? 0
                                                            : type.rounding(magnitude));
    found.include({error, (std::isfinite(error) && error <= allowed) ? 0 : 1});
  }
  return found;
}

}  // namespace rowpool::reference
