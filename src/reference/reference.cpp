#include "src/reference/reference.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include <rowpool/lookup/detail/row_source.hpp>

#include "src/reference/blocks.hpp"
#include "src/reference/floats.hpp"

namespace rowpool::reference {
namespace {

/// The absolute error of one FP32 operation that underflows.
constexpr double underflow = 0x1p-149;

float_format float_format_of(const row_layout& layout) {
  switch (layout.format) {
    case row_format::fp16: return fp16;
    case row_format::bf16: return bf16;
    case row_format::fp8_e4m3:
    case row_format::fp8_scaled: return e4m3;
    case row_format::fp8:
      return {layout.exponent_bits, 7 - layout.exponent_bits, layout.exponent_bias,
              float_format::finite};
    default: return fp32;
  }
}

const float_format& scale_format_of(const row_layout& layout) {
  return layout.scale_type == scale_type::fp16   ? fp16
         : layout.scale_type == scale_type::bf16 ? bf16
                                                 : fp32;
}

struct row_parts {
  const std::byte* codes;
  const std::byte* scales = nullptr;
  const std::byte* bias = nullptr;
};

row_parts parts_of(const table_view& table, std::int64_t stored_row) {
  const row_format format = table.layout.format;
  const std::byte* start = table.data + stored_row * table.row_stride;
  if (!has_scales(format)) {
    return {start};
  }
  const bool has_bias = detail::has_biases(format);
  if (table.layout.scales == scale_placement::separate) {
    const std::int64_t offset = stored_row * table.scale_stride;
    return {start, table.scales + offset, has_bias ? table.biases + offset : nullptr};
  }
  const std::int64_t bytes = block_width(format) > 1 ? table.width / block_width(format)
                                                     : scale_format_of(table.layout).bits() / 8;
  const bool in_front = table.layout.scales == scale_placement::front;
  const std::byte* scales =
      in_front ? start : start + (table.width * bits_per_value(format) + 7) / 8;
  return {in_front ? start + (has_bias ? 2 : 1) * bytes : start, scales,
          has_bias ? scales + bytes : nullptr};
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
  const row_format format = table.layout.format;
  if (block_width(format) > 1) {
    return decode_blocks(table.layout, table.width, parts.codes, parts.scales);
  }
  const auto read = [&](const std::byte* from) {
    const float_format& type = scale_format_of(table.layout);
    return from != nullptr ? type.decode(field(from, 0, type.bits())) : 0;
  };
  const double scale = read(parts.scales);
  const double bias = read(parts.bias);
  const float_format type = float_format_of(table.layout);
  row values(static_cast<std::size_t>(table.width));
  for (std::int64_t column = 0; column < table.width; ++column) {
    const std::uint32_t bits = field(parts.codes, column, bits_per_value(format));
    const double code = parts.bias != nullptr               ? bits
                        : format == row_format::int8_signed ? signed_byte(bits)
                                                            : type.decode(bits);
    values[static_cast<std::size_t>(column)] =
        has_scales(format)
            ? bounded{scale * code + bias, 2 * roundoff * (std::abs(scale * code) + std::abs(bias))}
            : bounded{code, 0};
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
  const double largest = block_width(layout.format) > 1 ? largest_in_blocks(layout)
                         : has_scales(layout.format)    ? infinity
                                                        : float_format_of(layout).largest();
  for (bounded& each : values) {
    each.value = std::isfinite(each.value) ? std::clamp(each.value, -largest, largest) : each.value;
  }
  return values;
}

verdict compare(const row& expected, const table_view& stored, std::int64_t stored_row) {
  const row actual = decode(stored, stored_row);
  const auto block = static_cast<std::size_t>(block_width(stored.layout.format));
  const bool scaled = has_scales(stored.layout.format) || block > 1;
  double row_error = scaled && block == 1 ? format_error(expected, stored.layout) : 0;
  const float_format type = float_format_of(stored.layout);
  const double largest = scaled ? infinity : type.largest();
  const bool exact = stored.layout.format == row_format::fp32;
  verdict found;
  for (std::size_t c = 0; c < expected.size(); ++c) {
    if (block > 1 && c % block == 0) {
      row_error = block_error(std::span(expected).subspan(c, block), stored.layout);
    }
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

double squared_error(const row& expected, const table_view& stored, std::int64_t stored_row) {
  const row actual = decode(stored, stored_row);
  double sum = 0;
  for (std::size_t c = 0; c < expected.size(); ++c) {
    sum += (actual[c].value - expected[c].value) * (actual[c].value - expected[c].value);
  }
  return sum;
}

verdict compare_clipped(const row& expected, const table_view& stored, std::int64_t stored_row) {
  const double allowed = format_error(expected, stored.layout);
  const double mean_square =
      squared_error(expected, stored, stored_row) / static_cast<double>(expected.size());
  return {compare(expected, stored, stored_row).max_error,
          mean_square <= allowed * allowed ? 0 : 1};
}

}  // namespace rowpool::reference
