#include "tests/support/tables.hpp"
#include "src/harness/any_rows.hpp"

#include <algorithm>
#include <array>

namespace rowpool::test {
namespace {

std::vector<row_layout> those_of(std::vector<row_layout> layouts, bool (*keeps)(row_format)) {
  std::erase_if(layouts, [&](const row_layout& each) { return !keeps(each.format); });
  return layouts;
}

}  // namespace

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
      if (!detail::has_biases(format)) {
        continue;
      }
      for (const auto place :
           {scale_placement::front, scale_placement::back, scale_placement::separate}) {
        all.push_back({format, place, scale_type::fp16});
        all.push_back({format, place, scale_type::fp32});
      }
    }
    using enum scale_placement;
    all.insert(all.end(), {{fp8_scaled, front, scale_type::fp16},
                           {fp8_scaled, separate, scale_type::bf16},
                           {int8_signed, back, scale_type::bf16},
                           {int8_signed, separate, scale_type::fp32},
                           {.format = nvfp4, .table_scale = 0.03F},
                           {mxfp8, front},
                           {mxfp8, separate},
                           {mxfp4_ocp, back},
                           {mxfp4_ocp, separate},
                           {nvfp4_ocp, front},
                           {.format = nvfp4_ocp, .scales = separate, .table_scale = 0.7F}});
    return all;
  }();
  return layouts;
}

const std::vector<row_layout>& writable_layouts() {
  static const auto layouts = those_of(all_layouts(), is_writable);
  return layouts;
}

const std::vector<row_layout>& any_width_layouts() {
  static const auto layouts =
      those_of(writable_layouts(), [](row_format each) { return block_width(each) == 1; });
  return layouts;
}

void fill(const mutable_table_view& to, std::span<const float> values) {
  bench::encode_or_draw(default_executor(), view(values.data(), to.rows, to.width), to,
                        {.saturate = true})
      .throw_if_error();
}

table encoded(std::span<const float> values, std::int64_t width, const row_layout& layout,
              const table_options& options) {
  table made = table::zeros(std::ssize(values) / width, width, layout, options).value();
  fill(made.mutable_view(), values);
  return made;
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
    view_.scale_stride = detail::scale_bytes(layout, width);
    scales_.resize(static_cast<std::size_t>(rows * view_.scale_stride));
    biases_.resize(detail::has_biases(layout.format) ? scales_.size() : 0);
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
      add(table.scale(r), detail::scale_bytes(table.layout, table.width));
    }
    if (detail::has_biases(table.layout.format)) {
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
