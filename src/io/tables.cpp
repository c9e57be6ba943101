#include <nlohmann/json.hpp>

#include <rowpool/formats/detail/table_checks.hpp>
#include <rowpool/io/tables.hpp>

#include "src/io/descriptions.hpp"
#include "src/io/format.hpp"
#include "src/io/memory.hpp"

namespace rowpool::io {
namespace {

using namespace detail;
using nlohmann::json;

constexpr std::string_view table_key = "rowpool.table.";
constexpr std::array<std::string_view, 4> remap_names = {"none", "array", "hash", "keys"};

/// Formats that safetensors has a type for are stored as that type, for any tool to read.
std::string_view dtype_of(row_format format) {
  switch (format) {
    case row_format::fp32: return "F32";
    case row_format::fp16: return "F16";
    case row_format::bf16: return "BF16";
    case row_format::fp8_e4m3: return "F8_E4M3";
    default: return "U8";
  }
}

std::string_view dtype_of(scale_type type) { return type == scale_type::fp16 ? "F16" : "F32"; }

std::int64_t stored_columns(const row_layout& layout, std::int64_t width) {
  return dtype_of(layout.format) == "U8" ? row_bytes(layout, width) : width;
}

std::string description_of(const table_view& table) {
  const row_layout& layout = table.layout;
  json description = {{"format", to_string(layout.format)}, {"width", table.width}};
  if (has_scales(layout.format)) {
    description["scales"] = name_of(layout.scales, placement_names);
    description["scale_type"] = name_of(layout.scale_type, scale_type_names);
  }
  if (layout.format == row_format::fp8) {
    description["exponent_bits"] = layout.exponent_bits;
    description["exponent_bias"] = layout.exponent_bias;
  }
  if (table.remap.kind != remap_kind::none) {
    description["remap"] = name_of(table.remap.kind, remap_names);
  }
  if (table.remap.kind == remap_kind::keys) {
    description["unknown"] = name_of(table.remap.unknown, unknown_names);
    description["default_row"] = table.remap.default_row;
    if (table.remap.rule_lines > 0) {
      description["rule_lines"] = table.remap.rule_lines;
    }
  } else if (table.remap.kind != remap_kind::none) {
    description["ids"] = table.remap.ids;
  }
  return description.dump();
}

result<row_layout> read_layout(const json& description) {
  row_layout layout;
  ROWPOOL_TRY(read_name(description, "format", format_names, layout.format));
  if (has_scales(layout.format)) {
    ROWPOOL_TRY(read_name(description, "scales", placement_names, layout.scales));
    ROWPOOL_TRY(read_name(description, "scale_type", scale_type_names, layout.scale_type));
  }
  if (layout.format == row_format::fp8) {
    std::int64_t bits = 0;
    std::int64_t bias = 0;
    ROWPOOL_TRY(read_number(description, "exponent_bits", 255, bits));
    ROWPOOL_TRY(read_number(description, "exponent_bias", 255, bias));
    layout.exponent_bits = static_cast<int>(bits);
    layout.exponent_bias = static_cast<int>(bias);
  }
  return layout;
}

status attach_remap(const safetensors_file& file, const std::string& name, const json& description,
                    row_remap& remap) {
  ROWPOOL_TRY(read_name(description, "remap", remap_names, remap.kind));
  if (remap.kind == remap_kind::keys) {
    std::int64_t row = 0;
    ROWPOOL_TRY(read_name(description, "unknown", unknown_names, remap.unknown));
    ROWPOOL_TRY(read_number(description, "default_row", key_buckets::most_keys, row));
    std::int64_t lines = 0;
    ROWPOOL_TRY(description.contains("rule_lines")
                    ? read_number(description, "rule_lines", 0xFFFF, lines)
                    : status{});
    remap.rule_lines = static_cast<std::uint16_t>(lines);
    remap.default_row = static_cast<std::uint32_t>(row);
    remap.ids = int64_max;
  } else {
    ROWPOOL_TRY(read_number(description, "ids", int64_max, remap.ids));
  }
  const tensor* found = file.find(name + ".remap");
  if (found == nullptr || found->shape.size() != 1 ||
      (found->dtype != "I32" && found->dtype != "I64")) {
    return malformed("tensor '", name, ".remap' is missing, or is not a list of I32 or I64");
  }
  const void* entries = found->bytes.data();
  remap.entries = found->dtype == "I32"
                      ? index_span(static_cast<const std::int32_t*>(entries), found->shape[0])
                      : index_span(static_cast<const std::int64_t*>(entries), found->shape[0]);
  return {};
}

result<table_view> view_described(const safetensors_file& file, const tensor& rows,
                                  std::string_view text) {
  json_tree parsed;
  ROWPOOL_TRY(parse_object("its description", text, parsed));
  const json& description = parsed.root();
  const auto layout = read_layout(description);
  ROWPOOL_TRY(layout.status());
  std::int64_t width = 0;
  ROWPOOL_TRY(read_number(description, "width", table_view::max_width, width));
  table_view table(nullptr, rows.shape[0], width, *layout);
  const auto attach = [&](const char* suffix, std::string_view dtype,
                          std::vector<std::int64_t> shape, const std::byte*& array) {
    const auto found =
        find_like(file, {rows.name + suffix, std::string(dtype), std::move(shape), {}},
                  "its description needs");
    array = found ? *found : nullptr;
    return found.status();
  };
  ROWPOOL_TRY(attach("", dtype_of(layout->format), {table.rows, stored_columns(*layout, width)},
                     table.data));
  if (keeps_scales(*layout, scale_placement::separate)) {
    ROWPOOL_TRY(attach(".scales", dtype_of(layout->scale_type), {table.rows}, table.scales));
    ROWPOOL_TRY(attach(".biases", dtype_of(layout->scale_type), {table.rows}, table.biases));
    table.scale_stride = scale_bytes(*layout);
  }
  if (description.contains("remap")) {
    ROWPOOL_TRY(attach_remap(file, rows.name, description, table.remap));
  }
  return table;
}

result<table_view> view_tensor(const safetensors_file& file, const tensor& rows) {
  if (rows.shape.size() != 2) {
    return malformed("it is ", describe(rows), "; expected two dimensions");
  }
  if (const auto description = find_note(file, concat(table_key, rows.name))) {
    return view_described(file, rows, *description);
  }
  for (const row_format format :
       {row_format::fp32, row_format::fp16, row_format::bf16, row_format::fp8_e4m3}) {
    if (rows.dtype == dtype_of(format)) {
      return table_view(rows.bytes.data(), rows.shape[0], rows.shape[1], {format});
    }
  }
  return malformed("it is ", describe(rows),
                   "; expected F32, F16, BF16 or F8_E4M3, or metadata that gives its row format");
}

status check_ids(const tensor* ids, const table_view& table) {
  if (ids == nullptr) {
    return {};
  }
  if (ids->dtype != "I64" || ids->shape != std::vector{table.rows}) {
    return malformed("tensor '", ids->name, "' is ", describe(*ids),
                     "; expected an I64 id for each of ", table.rows, " rows");
  }
  return table.remap.kind == remap_kind::none ? status{}
                                              : malformed("it has both ids and a remapping");
}

result<table_view> view_checked(const safetensors_file& file, const tensor& rows) {
  auto table = view_tensor(file, rows);
  ROWPOOL_TRY(table.status());
  ROWPOOL_TRY(check_table(*table));
  ROWPOOL_TRY(check_ids(find_ids(file, rows.name), *table));
  return table;
}

}  // namespace

void detail::describe_table(const named_table& given, std::vector<strided_tensor>& tensors,
                            metadata& notes) {
  notes[concat(table_key, given.name)] = description_of(given.table);
  const table_view& table = given.table;
  const auto add = [&](std::string_view suffix, std::string_view dtype,
                       std::vector<std::int64_t> shape, const void* first, std::int64_t piece_bytes,
                       std::int64_t stride) {
    const std::int64_t pieces = shape[0];
    const std::span piece(static_cast<const std::byte*>(first),
                          pieces > 0 ? static_cast<std::size_t>(piece_bytes) : 0);
    tensors.push_back({{concat(given.name, suffix), std::string(dtype), std::move(shape), piece},
                       pieces,
                       stride});
  };
  add("", dtype_of(table.layout.format), {table.rows, stored_columns(table.layout, table.width)},
      table.data, row_bytes(table.layout, table.width), table.row_stride);
  if (keeps_scales(table.layout, scale_placement::separate)) {
    const std::string_view dtype = dtype_of(table.layout.scale_type);
    add(".scales", dtype, {table.rows}, table.scales, scale_bytes(table.layout),
        table.scale_stride);
    add(".biases", dtype, {table.rows}, table.biases, scale_bytes(table.layout),
        table.scale_stride);
  }
  if (const index_span& entries = table.remap.entries; table.remap.kind != remap_kind::none) {
    add(".remap", entries.element_bytes() == 4 ? "I32" : "I64", {entries.size()}, entries.data(),
        entries.element_bytes(), entries.element_bytes());
  }
}

status detail::add_table(const named_table& given, std::vector<strided_tensor>& tensors,
                         metadata& notes) {
  ROWPOOL_TRY(about(check_table(given.table), "table '", given.name, "'"));
  describe_table(given, tensors, notes);
  return {};
}

status detail::save_tables_with(const std::filesystem::path& path,
                                std::span<const named_table> tables,
                                std::vector<strided_tensor> tensors, metadata notes) {
  notes.emplace(version_key, format_version);
  for (const named_table& each : tables) {
    ROWPOOL_TRY(about(add_table(each, tensors, notes), path.string()));
  }
  return save_strided(path, std::move(tensors), notes);
}

status save_tables(const std::filesystem::path& path, std::span<const named_table> tables) {
  return detail::save_tables_with(path, tables, {}, {});
}

std::vector<std::string> table_names(const safetensors_file& file) {
  std::vector<std::string> names;
  for (const tensor& each : file.tensors()) {
    if (each.shape.size() == 2 && each.dtype != "I32" && each.dtype != "I64" &&
        each.dtype != "BOOL") {
      names.push_back(each.name);
    }
  }
  return names;
}

result<table_view> view_stored_rows(const safetensors_file& file, std::string_view name) {
  ROWPOOL_TRY(about(check_version(file), file.path().string()));
  const tensor* rows = file.find(name);
  if (rows == nullptr) {
    return invalid(file.path().string(), ": there is no tensor '", name, "'");
  }
  return catch_out_of_memory(file.path().native(), [&]() -> result<table_view> {
    auto table = view_checked(file, *rows);
    if (!table) {
      return malformed(file.path().string(), ": table '", name, "': ", table.status().message());
    }
    return table;
  });
}

result<table_view> view_table(const safetensors_file& file, std::string_view name) {
  auto table = view_stored_rows(file, name);
  if (table && find_ids(file, name) != nullptr) {
    return invalid(
        file.path().string(), ": table '", name, "' lists the id of each row in '", name,
        ".ids', which a lookup in place would ignore; load_table, or rowpool_table_open in C, "
        "maps the ids, and view_stored_rows gives the rows in that order");
  }
  return table;
}

}  // namespace rowpool::io
