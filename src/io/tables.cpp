#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include <rowpool/formats/detail/table_checks.hpp>
#include <rowpool/io/tables.hpp>

#include "src/io/descriptions.hpp"
#include "src/io/file_contents.hpp"
#include "src/io/foreign_tables.hpp"
#include "src/io/format.hpp"
#include "src/io/memory.hpp"

namespace rowpool::io {
namespace {

using namespace detail;
using nlohmann::json;

constexpr std::array<std::string_view, 4> remap_names = {"none", "array", "hash", "keys"};

/// The type and the shape of a table's separate scales.
tensor scales_tensor(const table_view& table) {
  if (has_blocks(table.layout.format)) {
    return {{}, "U8", {table.rows, scale_bytes(table.layout, table.width)}, {}};
  }
  constexpr std::array<const char*, 3> dtypes = {"F16", "F32", "BF16"};
  return {{}, dtypes.at(static_cast<std::size_t>(table.layout.scale_type)), {table.rows}, {}};
}

std::int64_t stored_columns(const row_layout& layout, std::int64_t width) {
  return dtype_of(layout.format) == "U8" ? row_bytes(layout, width) : width;
}

std::string description_of(const table_view& table) {
  const row_layout& layout = table.layout;
  json description = {{"format", to_string(layout.format)}, {"width", table.width}};
  if (has_scales(layout.format)) {
    description["scales"] = name_of(layout.scales, placement_names);
  }
  if (has_row_scales(layout.format)) {
    description["scale_type"] = name_of(layout.scale_type, scale_type_names);
  }
  if (has_table_scale(layout.format)) {
    description["table_scale"] = layout.table_scale;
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
  }
  if (has_row_scales(layout.format)) {
    ROWPOOL_TRY(read_name(description, "scale_type", scale_type_names, layout.scale_type));
  }
  if (has_table_scale(layout.format)) {
    const auto scale = description.find("table_scale");
    if (scale == description.end() || !scale->is_number()) {
      return malformed("its description has no 'table_scale'");
    }
    layout.table_scale = static_cast<float>(std::clamp(scale->get<double>(), -1e30, 1e30));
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

status attach_remap(const tensor_file& file, const std::string& name, const json& description,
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

result<table_view> view_described(const tensor_file& file, const tensor& rows,
                                  std::string_view text) {
  json_tree parsed;
  ROWPOOL_TRY(parse_object("its description", text, parsed));
  const json& description = parsed.root();
  const auto layout = read_layout(description);
  ROWPOOL_TRY(layout.status());
  std::int64_t width = 0;
  ROWPOOL_TRY(read_number(description, "width", table_view::max_width, width));
  if (rows.shape.size() != 2) {
    return malformed("it is ", describe(rows), "; expected two dimensions");
  }
  ROWPOOL_TRY(check_shape(rows.shape[0], width, layout->format));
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
    const tensor like = scales_tensor(table);
    ROWPOOL_TRY(attach(".scales", like.dtype, like.shape, table.scales));
    ROWPOOL_TRY(has_biases(layout->format) ? attach(".biases", like.dtype, like.shape, table.biases)
                                           : status{});
    table.scale_stride = scale_bytes(*layout, width);
  }
  if (description.contains("remap")) {
    ROWPOOL_TRY(attach_remap(file, rows.name, description, table.remap));
  }
  return table;
}

std::optional<std::string_view> description_in(const tensor_file& file, std::string_view name) {
  return find_note(file, concat(table_key, name));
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

result<std::vector<table_view>> view_checked(const tensor_file& file,
                                             std::span<const tensor* const> parts,
                                             const file_reader* reader) {
  part_place place{0, 0};
  for (const tensor* each : parts) {
    place.all_rows +=
        std::min(each->shape.empty() ? 0 : each->shape[0], int64_max - place.all_rows);
  }
  std::vector<table_view> views;
  for (const tensor* each : parts) {
    const auto description = description_in(file, each->name);
    const auto table = description ? view_described(file, *each, *description)
                                   : view_foreign(file, *each, place, reader);
    const status viewed = table ? check_table(*table) : table.status();
    ROWPOOL_TRY(parts.size() > 1 ? about(viewed, "shard '", each->name, "'") : viewed);
    ROWPOOL_TRY(find_readable(file, each->name + ".ids").status());
    ROWPOOL_TRY(check_ids(find_ids(file, each->name), *table));
    views.push_back(*table);
    const table_view& own = views.front();
    if (parts.size() > 1 &&
        (table->width != own.width || !same_bytes(table->layout, own.layout) ||
         table->remap.kind != remap_kind::none || find_ids(file, each->name) != nullptr)) {
      return malformed(
          "shard '", each->name, "' is ", table->width, " wide in ",
          to_string(table->layout.format),
          "; expected plain rows with the width, the format and any table_scale of shard 0");
    }
    place.first_row += table->rows;
  }
  return views;
}

/// Those that hold the scales, the biases and the remapping of one tensor's rows.
std::vector<std::string> other_tensors(const tensor_file& file, const tensor& rows) {
  const auto description = description_in(file, rows.name);
  if (!description) {
    return scale_names(file, rows);
  }
  std::vector<std::string> names;
  if (const result<table_view> table = view_described(file, rows, *description)) {
    const bool is_apart = keeps_scales(table->layout, scale_placement::separate);
    for (const auto& [suffix, has] : {std::pair(".scales", is_apart),
                                      {".biases", is_apart && has_biases(table->layout.format)},
                                      {".remap", table->remap.kind != remap_kind::none}}) {
      if (has) {
        names.push_back(rows.name + suffix);
      }
    }
  }
  return names;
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
    const tensor like = scales_tensor(table);
    add(".scales", like.dtype, like.shape, table.scales, scale_bytes(table.layout, table.width),
        table.scale_stride);
    if (has_biases(table.layout.format)) {
      add(".biases", like.dtype, like.shape, table.biases, scale_bytes(table.layout),
          table.scale_stride);
    }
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

std::vector<std::string> table_names(const tensor_file& file) {
  const file_contents& contents = file_contents::of(file);
  std::set<std::string> names;
  std::set<std::string> of_others;
  const auto add = [&](const std::string& name) {
    const auto part =
        contents.joins_parts && !description_in(file, name) ? part_name::of(name) : std::nullopt;
    if (!of_others.contains(name)) {
      names.insert(part && file.find(part->table) == nullptr ? part->table : name);
    }
  };
  for (const tensor& each : file.tensors()) {
    std::ranges::move(other_tensors(file, each), std::inserter(of_others, of_others.end()));
  }
  for (const tensor& each : file.tensors()) {
    if (may_be_table(file, each)) {
      add(each.name);
    }
  }
  // Any of these may be a table.
  for (const auto& [name, reason] : contents.unreadable) {
    add(name);
  }
  return {names.begin(), names.end()};
}

std::vector<std::string> table_tensors(const tensor_file& file, std::string_view name) {
  std::set<std::string> names;
  if (const auto parts = find_parts(file, name)) {
    for (const tensor* each : *parts) {
      names.insert(each->name);
      std::ranges::move(other_tensors(file, *each), std::inserter(names, names.end()));
    }
  }
  return {names.begin(), names.end()};
}

result<std::vector<table_view>> detail::view_parts(const tensor_file& file, std::string_view name,
                                                   const file_reader* reader) {
  const std::string path = file.path().string();
  ROWPOOL_TRY(about(check_version(file), path));
  return catch_out_of_memory(path, [&]() -> result<std::vector<table_view>> {
    const auto parts = find_parts(file, name);
    ROWPOOL_TRY(about(parts.status(), path, ": table '", name, "'"));
    if (parts->empty()) {
      return invalid(path, ": there is no tensor '", name, "'; its tables are ",
                     list_names(table_names(file)));
    }
    auto views = view_checked(file, *parts, reader);
    if (!views) {
      return fail(views.status().code() == errc::io_error ? errc::io_error : errc::bad_file, path,
                  ": table '", name, "': ", views.status().message());
    }
    return views;
  });
}

result<std::vector<table_view>> view_table_parts(const tensor_file& file, std::string_view name) {
  return view_parts(file, name, nullptr);
}

result<table_view> view_stored_rows(const tensor_file& file, std::string_view name) {
  const auto parts = view_table_parts(file, name);
  ROWPOOL_TRY(parts.status());
  if (parts->size() > 1) {
    return invalid(file.path().string(), ": table '", name, "' is cut into ", parts->size(),
                   " tensors, which are no one array; load_table, or rowpool_table_open in C, "
                   "joins them, and view_table_parts views each");
  }
  return parts->front();
}

result<table_view> view_table(const tensor_file& file, std::string_view name) {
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
