#include "tests/support/tables.hpp"

#include <algorithm>
#include <array>

namespace rowpool::test {

table_view tens() {
  static constexpr std::array<float, 20> values = {0,  1,  2,  3,  10, 11, 12, 13, 20, 21,
                                                   22, 23, 30, 31, 32, 33, 40, 41, 42, 43};
  return view(values.data(), 5, 4);
}

const std::vector<row_layout>& all_layouts() {
  static const std::vector<row_layout> layouts = [] {
    using enum row_format;
    const auto formats =
        detail::listed_formats::table([](auto traits) { return decltype(traits)::format; });
    std::vector<row_layout> all;
    for (const row_format format : formats) {
      if (!has_scales(format)) {
        all.push_back({format});
      }
    }
    all.push_back({.format = fp8, .exponent_bits = 5, .exponent_bias = 15});
    all.push_back({.format = fp8, .exponent_bits = 2, .exponent_bias = 1});
    for (const row_format format : formats) {
      if (!has_scales(format)) {
        continue;
      }
      for (const auto place :
           {scale_placement::front, scale_placement::back, scale_placement::separate}) {
        all.push_back({format, place, scale_type::fp16});
        all.push_back({format, place, scale_type::fp32});
      }
    }
    return all;
  }();
  return layouts;
}

std::vector<float> dice::reals(std::int64_t count) {
  std::vector<float> values(static_cast<std::size_t>(count));
  std::ranges::generate(values, [this] { return real(); });
  return values;
}

tight_table::tight_table(std::int64_t rows, std::int64_t width, const row_layout& layout,
                         std::int64_t offset, std::int64_t padding) {
  const std::int64_t stride = row_bytes(layout, width) + padding;
  rows_.assign(static_cast<std::size_t>(offset + (rows > 0 ? rows * stride - padding : 0)),
               std::byte{0xFF});
  view_ = {rows_.data() + offset, rows, width, layout};
  view_.row_stride = stride;
  if (detail::keeps_scales(layout, scale_placement::separate)) {
    view_.scale_stride = detail::scale_bytes(layout);
    scales_.resize(static_cast<std::size_t>(rows * view_.scale_stride));
    biases_.resize(scales_.size());
    view_.scales = scales_.data();
    view_.biases = biases_.data();
  }
}

std::vector<std::byte> contents_of(const table_view& table) {
  std::vector<std::byte> bytes;
  const auto add = [&](const std::byte* first, std::int64_t count) {
    bytes.insert(bytes.end(), first, first + count);
  };
  for (std::int64_t r = 0; r < table.rows; ++r) {
    add(table.codes(r), detail::code_bytes(table.layout.format, table.width));
    if (has_scales(table.layout.format)) {
      add(table.scale(r), detail::scale_bytes(table.layout));
      add(table.bias(r), detail::scale_bytes(table.layout));
    }
  }
  return bytes;
}

std::vector<float> decoded(const table_view& table) {
  std::vector<float> values(static_cast<std::size_t>(table.rows * table.width));
  dequantize(default_executor(), table, view(values.data(), table.rows, table.width))
      .throw_if_error();
  return values;
}

}  // namespace rowpool::test
