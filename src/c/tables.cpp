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

#include "src/c/boundary.hpp"

namespace rp = rowpool;
using namespace rp::c;

struct rowpool_table {
  std::variant<rp::table, rp::io::tensor_file, rp::io::stored_rows> owner;
  rp::table_view view;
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
                       const rowpool_table_view* like, bool saturate, rowpool_table** table) {
  return guarded([&] {
    require(table, "table");
    const rp::row_layout layout = layout_of(checked(like, "like"));
    const auto source = view_of(from, "from");
    *table = new_handle(
        rp::quantize(executor_of(executor), source, layout, {}, {.saturate = saturate}).value());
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

rp::mutable_table_view rp::c::view_of(const rowpool_table_view* described, std::string_view name) {
  const rowpool_table_view given = checked(described, name);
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
  view.remap = {enum_of<rp::remap_kind>(given.remap_kind), span_of(given.remap),
                whole_array ? given.remap.size : given.remap_ids};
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

std::vector<rp::table_view> rp::c::tables_of(const rowpool_table_view* array, std::size_t count) {
  check_structs(array, count, "tables");
  std::vector<table_view> tables;
  tables.reserve(count);
  for (std::size_t t = 0; t < count; ++t) {
    tables.emplace_back(view_of(&element(array, t), detail::concat("tables[", t, "]")));
  }
  return tables;
}

rowpool_status rowpool_quantize(const rowpool_executor* executor, const rowpool_table_view* from,
                                const rowpool_table_view* like, rowpool_table** table) {
  return convert(executor, from, like, false, table);
}

rowpool_status rowpool_quantize_into(const rowpool_executor* executor,
                                     const rowpool_table_view* from, const rowpool_table_view* to,
                                     rowpool_fault* first_fault) {
  return convert_into(executor, from, to, false, first_fault);
}

rowpool_status rowpool_quantize_saturating(const rowpool_executor* executor,
                                           const rowpool_table_view* from,
                                           const rowpool_table_view* like, rowpool_table** table) {
  return convert(executor, from, like, true, table);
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
    const auto views = tables_of(tables, count);
    std::vector<rp::io::named_table> named;
    for (std::size_t t = 0; t < count; ++t) {
      if (names == nullptr || names[t] == nullptr) {
        refuse("names[", t, "] is null");
      }
      named.push_back({names[t], views[t]});
    }
    return rp::io::save_tables(path, named);
  });
}

rowpool_status rowpool_table_get_view(const rowpool_table* table, rowpool_table_view* view) {
  return guarded([&] {
    const rp::table_view& own = require(table, "table")->view;
    check_structs(view, 1, "view");
    if (own.remap.unknown != rp::unknown_id::skip) {
      throw rp::error(
          rp::errc::unsupported,
          "the table has a rule for unknown ids, which a rowpool_table_view cannot hold");
    }
    if (own.layout.table_scale != 1 && view->struct_size < sizeof *view) {
      throw rp::error(
          rp::errc::unsupported,
          "the table has a table_scale, which a rowpool_table_view of this size cannot hold");
    }
    const rowpool_table_view whole{.struct_size = view->struct_size,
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
                                   .table_scale = own.layout.table_scale};
    std::memcpy(view, &whole, std::min(view->struct_size, sizeof whole));
  });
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
