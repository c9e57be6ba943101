#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include <rowpool/io.hpp>

#include "src/c/model.hpp"

namespace rp = rowpool;
using namespace rp::c;

struct rowpool_table {
  std::variant<rp::table, rp::io::tensor_file, rp::io::stored_rows> owner;
  rp::table_view view;
};

struct rowpool_key_index {
  rp::key_index keys;
};

namespace {

using rp::detail::format_names;

static_assert(format_names[ROWPOOL_FP32] == "fp32" && format_names[ROWPOOL_FP16] == "fp16" &&
              format_names[ROWPOOL_BF16] == "bf16" && format_names[ROWPOOL_FP8] == "fp8" &&
              format_names[ROWPOOL_FP8_E4M3] == "fp8_e4m3" &&
              format_names[ROWPOOL_INT8] == "int8" && format_names[ROWPOOL_INT4] == "int4" &&
              format_names[ROWPOOL_INT2] == "int2" &&
              format_names[ROWPOOL_FP8_SCALED] == "fp8_scaled" &&
              format_names[ROWPOOL_INT8_SIGNED] == "int8_signed" &&
              format_names[ROWPOOL_Q8_0] == "q8_0" && format_names[ROWPOOL_Q4_0] == "q4_0" &&
              format_names[ROWPOOL_IQ4_NL] == "iq4_nl" && format_names[ROWPOOL_MXFP4] == "mxfp4" &&
              format_names[ROWPOOL_NVFP4] == "nvfp4" && format_names[ROWPOOL_MXFP8] == "mxfp8" &&
              format_names[ROWPOOL_MXFP4_OCP] == "mxfp4_ocp" &&
              format_names[ROWPOOL_NVFP4_OCP] == "nvfp4_ocp" &&
              format_names[ROWPOOL_Q4_K] == "q4_k" && format_names[ROWPOOL_Q5_K] == "q5_k" &&
              format_names[ROWPOOL_Q6_K] == "q6_k");
static_assert(format_names.size() == ROWPOOL_Q6_K + 1,
              "rowpool.h needs a constant for each row format");
static_assert(ROWPOOL_SCALES_SEPARATE == static_cast<int>(rp::scale_placement::separate));
static_assert(ROWPOOL_SCALE_BF16 == static_cast<int>(rp::scale_type::bf16));
static_assert(ROWPOOL_REMAP_HASH == static_cast<int>(rp::remap_kind::hash));
static_assert(ROWPOOL_REMAP_KEYS == static_cast<int>(rp::remap_kind::keys));
static_assert(ROWPOOL_UNKNOWN_SHARED_ROWS == static_cast<int>(rp::unknown_id::shared_rows));

rowpool_status copy(const rowpool_executor* executor, const rowpool_table_view* from,
                    direction where, rowpool_table** table) {
  return guarded([&] {
    require(table, "table");
    const auto source = view_of(from, "from");
    const rp::detail::device& gpu = executor_of(executor);
    if (gpu.is_host()) {
      refuse("the executor is for the CPU; expected one from rowpool_executor_create_cuda()");
    }
    *table = new_handle(copy_table(gpu, source, where).value());
  });
}

rowpool_status convert(const rowpool_executor* executor, const rowpool_table_view* from,
                       const rowpool_table_view* like, const rp::quantize_options& how,
                       rowpool_table** table) {
  return guarded([&] {
    require(table, "table");
    const rp::row_layout layout = layout_of(checked(like, "like"));
    const auto source = view_of(from, "from");
    *table = new_handle(rp::quantize(executor_of(executor), source, layout, {}, how).value());
  });
}

rowpool_status convert_into(const rowpool_executor* executor, const rowpool_table_view* from,
                            const rowpool_table_view* to, bool saturate,
                            rowpool_fault* first_fault) {
  return guarded([&] {
    const auto source = view_of(from, "from");
    return rp::quantize_into(executor_of(executor), source, view_of(to, "to"),
                             {record_of(first_fault), saturate});
  });
}

void check_file_arguments(const char* path, const char* name, rowpool_table** table) {
  require(path, "path");
  require(name, "name");
  require(table, "table");
}

}  // namespace

rp::row_layout rp::c::layout_of(const rowpool_table_view& given) {
  rp::row_layout layout{enum_of<rp::row_format>(given.format),
                        enum_of<rp::scale_placement>(given.scale_placement),
                        enum_of<rp::scale_type>(given.scale_type)};
  if (given.exponent_bits != 0 || given.exponent_bias != 0) {
    layout.exponent_bits = given.exponent_bits;
    layout.exponent_bias = given.exponent_bias;
  }
  layout.table_scale = given.table_scale != 0 ? static_cast<float>(given.table_scale) : 1;
  return layout;
}

rowpool_table* rp::c::new_handle(table rows) {
  const table_view view = rows.view();
  return new rowpool_table{std::move(rows), view};
}

rp::mutable_table_view rp::c::view_of(const rowpool_table_view* table, std::string_view name) {
  const rowpool_table_view given = checked(table, name);
  check_ints(given.remap, name, ": remap");
  const auto writable = [](const void* memory) {
    return static_cast<std::byte*>(const_cast<void*>(memory));
  };
  rp::mutable_table_view view(writable(given.data), given.rows, given.width, layout_of(given));
  view.row_stride = given.row_stride != 0 ? given.row_stride : view.row_stride;
  view.scales = writable(given.scales);
  view.biases = writable(given.biases);
  view.scale_stride = given.scale_stride != 0 ? given.scale_stride
                                              : rp::detail::scale_bytes(view.layout, given.width);
  const bool whole_array = given.remap_kind == ROWPOOL_REMAP_ARRAY && given.remap_ids == 0;
  view.remap = {
      enum_of<rp::remap_kind>(given.remap_kind),        span_of(given.remap),
      whole_array ? given.remap.size : given.remap_ids, enum_of<rp::unknown_id>(given.unknown_id),
      static_cast<std::uint16_t>(given.rule_lines),     given.default_row};
  if (view.remap.rule_lines != given.rule_lines) {
    refuse(name, ": rule_lines is ", given.rule_lines,
           "; expected that of an imported table's view");
  }
  if (given.remap.size == 0 && given.remap_kind >= ROWPOOL_REMAP_NONE &&
      given.remap_kind <= ROWPOOL_REMAP_HASH) {
    view.remap = {};
  } else if (given.remap_kind == ROWPOOL_REMAP_NONE) {
    refuse(name, ": remap has ", given.remap.size, " entries but remap_kind is ROWPOOL_REMAP_NONE");
  } else if (given.remap_kind == ROWPOOL_REMAP_HASH && given.remap_ids == 0) {
    refuse(name, ": remap_ids is 0; a hash map needs the number of valid ids");
  }
  return view;
}

void rp::c::fill_view(rowpool_table_view* to, const table_view& own) {
  const float scale = own.layout.table_scale;
  fill(to,
       {.struct_size = 0,
        .data = own.data,
        .rows = own.rows,
        .width = own.width,
        .row_stride = own.row_stride,
        .format = static_cast<std::int32_t>(own.layout.format),
        .scale_placement = static_cast<std::int32_t>(own.layout.scales),
        .scale_type = static_cast<std::int32_t>(own.layout.scale_type),
        .exponent_bits = own.layout.exponent_bits,
        .exponent_bias = own.layout.exponent_bias,
        .remap_kind = static_cast<std::int32_t>(own.remap.kind),
        .scales = own.scales,
        .biases = own.biases,
        .scale_stride = own.scale_stride,
        .remap = ints_of(own.remap.entries),
        .remap_ids = own.remap.ids,
        .table_scale = scale != 1 ? scale : 0,
        .unknown_id = static_cast<std::int32_t>(own.remap.unknown),
        .default_row = own.remap.default_row,
        .rule_lines = own.remap.rule_lines},
       "view");
}

std::vector<rp::table_view> rp::c::tables_of(const rowpool_table_view* array, std::size_t count) {
  return convert_each(array, count, "tables", [](const auto& given, const std::string& name) {
    return table_view(view_of(&given, name));
  });
}

std::vector<std::string> rp::c::names_of(const char* const* names, std::size_t count) {
  std::vector<std::string> copied;
  copied.reserve(count);
  for (std::size_t t = 0; t < count; ++t) {
    copied.emplace_back(
        require(names != nullptr ? names[t] : nullptr, detail::concat("names[", t, "]")));
  }
  return copied;
}

rowpool_status rowpool_quantize(const rowpool_executor* executor, const rowpool_table_view* from,
                                const rowpool_table_view* like, rowpool_table** table) {
  return convert(executor, from, like, {}, table);
}

rowpool_status rowpool_quantize_into(const rowpool_executor* executor,
                                     const rowpool_table_view* from, const rowpool_table_view* to,
                                     rowpool_fault* first_fault) {
  return convert_into(executor, from, to, false, first_fault);
}

rowpool_status rowpool_quantize_saturating(const rowpool_executor* executor,
                                           const rowpool_table_view* from,
                                           const rowpool_table_view* like, rowpool_table** table) {
  return convert(executor, from, like, {.saturate = true}, table);
}

rowpool_status rowpool_quantize_searching(const rowpool_executor* executor,
                                          const rowpool_table_view* from,
                                          const rowpool_table_view* like, rowpool_table** table) {
  return convert(executor, from, like, {.search = true}, table);
}

rowpool_status rowpool_quantize_into_saturating(const rowpool_executor* executor,
                                                const rowpool_table_view* from,
                                                const rowpool_table_view* to,
                                                rowpool_fault* first_fault) {
  return convert_into(executor, from, to, true, first_fault);
}

rowpool_status rowpool_copy_to_device(const rowpool_executor* executor,
                                      const rowpool_table_view* from, rowpool_table** table) {
  return copy(executor, from, direction::to_device, table);
}

rowpool_status rowpool_copy_to_host(const rowpool_executor* executor,
                                    const rowpool_table_view* from, rowpool_table** table) {
  return copy(executor, from, direction::to_host, table);
}

rowpool_status rowpool_table_open(const char* path, const char* name, rowpool_table** table) {
  return guarded([&] {
    check_file_arguments(path, name, table);
    *table = new_handle(rp::io::load_table(path, name).value());
  });
}

rowpool_status rowpool_table_map(const char* path, const char* name, rowpool_table** table) {
  return guarded([&] {
    check_file_arguments(path, name, table);
    const auto file = rp::io::tensor_file::map(path).value();
    *table = new rowpool_table{file, rp::io::view_table(file, name).value()};
  });
}

rowpool_status rowpool_table_open_stored(const char* path, const char* name, rowpool_table** table,
                                         const int64_t** ids) {
  return guarded([&] {
    check_file_arguments(path, name, table);
    require(ids, "ids");
    auto loaded = rp::io::load_stored_rows(path, name).value();
    const rp::table_view view = loaded.rows.view();
    const std::int64_t* listed = loaded.ids.empty() ? nullptr : loaded.ids.data();
    *table = new rowpool_table{std::move(loaded), view};
    *ids = listed;
  });
}

rowpool_status rowpool_save_tables(const char* path, const char* const* names,
                                   const rowpool_table_view* tables, size_t count) {
  return guarded([&] {
    require(path, "path");
    return rp::io::save_tables(path, named_tables_of(names, tables, count));
  });
}

rowpool_status rowpool_table_get_view(const rowpool_table* table, rowpool_table_view* view) {
  return guarded([&] { fill_view(view, require(table, "table")->view); });
}

void rowpool_table_destroy(rowpool_table* table) { delete table; }

rowpool_status rowpool_fill_remap_hash(rowpool_ints slots, rowpool_ints rows) {
  return guarded([&]() -> rp::status {
    check_ints(slots, "slots");
    check_ints(rows, "rows");
    ROWPOOL_TRY(rp::detail::check_array("slots", span_of(slots)));
    ROWPOOL_TRY(rp::detail::check_array("rows", span_of(rows)));
    void* memory = const_cast<void*>(slots.data);
    const auto size = static_cast<std::size_t>(slots.size);
    return slots.element_bytes == 8
               ? rp::fill_remap_hash(std::span(static_cast<std::int64_t*>(memory), size),
                                     span_of(rows))
               : rp::fill_remap_hash(std::span(static_cast<std::int32_t*>(memory), size),
                                     span_of(rows));
  });
}

int64_t rowpool_remap_hash_size(int64_t kept_rows) { return rp::remap_hash_size(kept_rows); }

rowpool_status rowpool_key_index_create(rowpool_ints keys, rowpool_key_index** index) {
  return guarded([&] {
    require(index, "index");
    *index = new rowpool_key_index{rp::key_index::of(span_of(keys, "keys")).value()};
  });
}

void rowpool_key_index_destroy(rowpool_key_index* index) { delete index; }

rowpool_status rowpool_key_index_attach(const rowpool_key_index* index, rowpool_table_view* view) {
  return guarded([&] {
    const rp::row_remap keys = require(index, "index")->keys.remap();
    check_structs(view, 1, "view");
    view->remap_kind = ROWPOOL_REMAP_KEYS;
    view->remap = ints_of(keys.entries);
    view->remap_ids = keys.ids;
  });
}
