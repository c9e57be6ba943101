#pragma once

#include <cstdint>
#include <string_view>

#include <rowpool/core/detail/checks.hpp>
#include <rowpool/core/status.hpp>
#include <rowpool/formats/detail/remapped_row.hpp>
#include <rowpool/formats/table_view.hpp>

namespace rowpool::detail {

inline status check_layout(const row_layout& layout) {
  if (!is_named(layout.format, format_names) || !is_named(layout.scales, placement_names) ||
      !is_named(layout.scale_type, scale_type_names)) {
    return invalid("the layout has format ", static_cast<int>(layout.format), ", placement ",
                   static_cast<int>(layout.scales), " and scale type ",
                   static_cast<int>(layout.scale_type), "; expected enumerators");
  }
  if (layout.format == row_format::fp8 &&
      (layout.exponent_bits < 1 || layout.exponent_bits > 6 || layout.exponent_bias < 0 ||
       layout.exponent_bias > 120)) {
    return invalid("fp8 has ", layout.exponent_bits, " exponent bits and bias ",
                   layout.exponent_bias, "; expected 1 to 6 bits and a bias from 0 to 120");
  }
  if (has_biases(layout.format) && layout.scale_type == scale_type::bf16) {
    return invalid(to_string(layout.format), " has scales of bf16; expected fp16 or fp32");
  }
  if (const float scale = layout.table_scale;
      has_table_scale(layout.format) ? !(scale >= 0x1p-60F && scale <= 0x1p60F) : scale != 1) {
    return invalid(
        to_string(layout.format), " has a table_scale of ", scale, "; expected ",
        has_table_scale(layout.format) ? "from 2^-60 to 2^60" : "1, since only NVFP4 has one");
  }
  return {};
}

inline status check_shape(std::int64_t rows, std::int64_t width, row_format format) {
  if (rows < 0) {
    return invalid("there are ", rows, " rows; expected 0 or more");
  }
  if (width < 1 || width > table_view::max_width) {
    return invalid("the width is ", width, "; expected from 1 to ", table_view::max_width);
  }
  if (width % block_width(format) != 0) {
    return invalid("the width is ", width, "; ", to_string(format), " needs a multiple of ",
                   block_width(format), ", which is its block");
  }
  return {};
}

inline status check_scale_arrays(const table_view& table, access use) {
  if (!keeps_scales(table.layout, scale_placement::separate)) {
    return table.scales == nullptr && table.biases == nullptr
               ? status{}
               : invalid(
                     "it has arrays of scales or biases; expected a format that has scales, with "
                     "scale_placement::separate");
  }
  const row_format format = table.layout.format;
  if (!has_biases(format) && table.biases != nullptr) {
    return invalid("it has an array of biases, which ", to_string(format), " does not have");
  }
  if (table.rows > 0 &&
      (table.scales == nullptr || (has_biases(format) && table.biases == nullptr))) {
    return invalid("its layout keeps scales separately, but scales or biases is null");
  }
  // Kernels find the scales of a row of blocks from the address of its codes.
  if (has_blocks(format) && table.rows > 1 && table.row_stride == 0 && table.scale_stride != 0) {
    return invalid("its rows share their codes and not their scales; expected both or neither");
  }
  return check_stride("scale", table.scale_stride, scale_bytes(table.layout, table.width),
                      table.rows, use);
}

inline status check_keys(const row_remap& remap, std::int64_t rows) {
  constexpr std::int64_t words = key_bucket<>::words;
  const index_span& entries = remap.entries;
  if (entries.element_bytes() != 8 || entries.size() / words <= remap.rule_lines ||
      entries.size() % words != 0 || entries.size() / words >= key_buckets::most_keys ||
      remap.ids < 0) {
    return invalid("the index of keys has ", entries.size(), " entries of ",
                   entries.element_bytes(), " bytes; expected those of a key_index");
  }
  if (!is_named(remap.unknown, unknown_names)) {
    return invalid("the rule for unknown ids is ", static_cast<int>(remap.unknown),
                   "; expected an enumerator");
  }
  if (remap.unknown == unknown_id::default_row && remap.default_row >= rows) {
    return invalid("the default row is ", remap.default_row, "; the table stores ", rows);
  }
  return check_array("the index of keys", entries);
}

inline status check_remap(const row_remap& remap, std::int64_t rows) {
  if (remap.kind != remap_kind::keys && remap.unknown != unknown_id::skip) {
    return invalid("it has a rule for unknown ids; expected that only with a key_index");
  }
  if (remap.default_row != 0 && remap.unknown != unknown_id::default_row) {
    return invalid("it has default row ", remap.default_row,
                   "; expected that only with unknown_id::default_row");
  }
  if ((remap.rule_lines != 0) != (remap.unknown == unknown_id::shared_rows)) {
    return invalid("it has ", remap.rule_lines,
                   " lines of a rule for unknown ids; expected some with unknown_id::shared_rows, "
                   "as an imported table has, and otherwise none");
  }
  if (remap.kind != remap_kind::none && remap.entries.is_uint32()) {
    return invalid("the remapping has entries of uint32_t; expected a type that has -1");
  }
  const std::int64_t entries = remap.entries.size();
  switch (remap.kind) {
    case remap_kind::none: return {};
    case remap_kind::array:
      if (remap.ids < 0 || remap.ids > entries) {
        return invalid("the remap array has ", entries, " entries for ", remap.ids, " ids");
      }
      return check_array("the remap array", remap.entries);
    case remap_kind::hash:
      if (remap.ids < 0 || entries < 2 || entries % 2 != 0) {
        return invalid("the remap hash has ", entries, " entries for ", remap.ids,
                       " ids; expected (id, row) pairs and 0 or more ids");
      }
      return check_array("the remap hash", remap.entries);
    case remap_kind::keys: return check_keys(remap, rows);
  }
  return invalid("the remap kind is ", static_cast<int>(remap.kind), "; expected an enumerator");
}

/// Checks all that can be known about a table without reading it.
inline status check_table(const table_view& table, access use = access::read) {
  ROWPOOL_TRY(check_layout(table.layout));
  ROWPOOL_TRY(check_shape(table.rows, table.width, table.layout.format));
  if (table.rows > 0 && table.data == nullptr) {
    return invalid("data is null but there are ", table.rows, " rows");
  }
  if (table.column_stride != 1 && table.width > 1) {
    return invalid("the column stride is ", table.column_stride, "; expected 1 (row-major)");
  }
  ROWPOOL_TRY(
      check_stride("row", table.row_stride, row_bytes(table.layout, table.width), table.rows, use));
  ROWPOOL_TRY(check_scale_arrays(table, use));
  return check_remap(table.remap, table.rows);
}

/// For a call that takes rows by their position, and so would lose their map from ids.
inline status check_not_remapped(std::string_view name, const table_view& rows) {
  return rows.remap.kind == remap_kind::none
             ? status{}
             : invalid(name,
                       " has a remapping, which this call would drop; pass with_remap({}) to take "
                       "its stored rows");
}

}  // namespace rowpool::detail
