#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include <rowpool/io.hpp>

#include "src/c/boundary.hpp"

namespace rp = rowpool;
using rp::c::guarded;
using rp::c::hand_over;
using rp::c::layout_of;
using rp::c::require;
using rp::c::view_of;

struct rowpool_table {
  std::variant<rp::table, rp::io::safetensors_file, rp::io::stored_rows> owner;
  rp::table_view view;
};

namespace {

constexpr std::array<std::pair<int, std::string_view>, rp::detail::format_names.size()> c_formats =
    {{{ROWPOOL_FP32, "fp32"},
      {ROWPOOL_FP16, "fp16"},
      {ROWPOOL_BF16, "bf16"},
      {ROWPOOL_FP8, "fp8"},
      {ROWPOOL_FP8_E4M3, "fp8_e4m3"},
      {ROWPOOL_INT8, "int8"},
      {ROWPOOL_INT4, "int4"},
      {ROWPOOL_INT2, "int2"}}};

constexpr bool c_formats_match() {
  int number = 0;
  for (const auto& [constant, name] : c_formats) {
    if (constant != number || name != to_string(static_cast<rp::row_format>(number))) {
      return false;
    }
    ++number;
  }
  return true;
}

static_assert(c_formats_match(), "rowpool.h needs a constant for each row format, with its value");
static_assert(ROWPOOL_SCALES_SEPARATE == static_cast<int>(rp::scale_placement::separate));
static_assert(ROWPOOL_SCALE_FP32 == static_cast<int>(rp::scale_type::fp32));
static_assert(ROWPOOL_REMAP_HASH == static_cast<int>(rp::remap_kind::hash));

rowpool_status copy(const rowpool_executor* executor, const rowpool_table_view* from,
                    rp::c::direction where, rowpool_table** table) {
  return guarded([&]() -> rp::status {
    ROWPOOL_TRY(require(table, "table"));
    const auto source = view_of(from, "from");
    ROWPOOL_TRY(source.status());
    return hand_over(rp::c::copy_table(executor, *source, where), table);
  });
}

rowpool_status convert(const rowpool_executor* executor, const rowpool_table_view* from,
                       const rowpool_table_view* like, bool saturate, rowpool_table** table) {
  return guarded([&]() -> rp::status {
    ROWPOOL_TRY(require(table, "table"));
    ROWPOOL_TRY(rp::c::check_structs(like, 1, "like"));
    const auto source = view_of(from, "from");
    ROWPOOL_TRY(source.status());
    const auto& exec = rp::c::executor_of(executor);
    return hand_over(rp::quantize(exec, *source, layout_of(*like), {}, {.saturate = saturate}),
                     table);
  });
}

rowpool_status convert_into(const rowpool_executor* executor, const rowpool_table_view* from,
                            const rowpool_table_view* to, bool saturate,
                            rowpool_fault* first_fault) {
  return guarded([&]() -> rp::status {
    const auto source = view_of(from, "from");
    ROWPOOL_TRY(source.status());
    const auto destination = view_of(to, "to");
    ROWPOOL_TRY(destination.status());
    const auto& exec = rp::c::executor_of(executor);
    return rp::quantize_into(exec, *source, *destination,
                             {rp::c::record_of(first_fault), saturate});
  });
}

template <class Open>
rowpool_status from_file(const char* path, const char* name, rowpool_table** table,
                         const Open& open) {
  return guarded([&]() -> rp::status {
    ROWPOOL_TRY(require(path, "path"));
    ROWPOOL_TRY(require(name, "name"));
    ROWPOOL_TRY(require(table, "table"));
    return open();
  });
}

}  // namespace

rp::row_layout rp::c::layout_of(const rowpool_table_view& given) {
  rp::row_layout layout{rp::c::enum_of<rp::row_format>(given.format),
                        rp::c::enum_of<rp::scale_placement>(given.scale_placement),
                        rp::c::enum_of<rp::scale_type>(given.scale_type)};
  if (given.exponent_bits != 0 || given.exponent_bias != 0) {
    layout.exponent_bits = given.exponent_bits;
    layout.exponent_bias = given.exponent_bias;
  }
  return layout;
}

rp::status rp::c::hand_over(rp::result<rp::table> made, rowpool_table** table) {
  ROWPOOL_TRY(made.status());
  const rp::table_view view = made->view();
  *table = new rowpool_table{std::move(*made), view};
  return {};
}

rp::result<rp::mutable_table_view> rp::c::view_of(const rowpool_table_view* given,
                                                  std::string_view name) {
  ROWPOOL_TRY(rp::c::check_structs(given, 1, name));
  ROWPOOL_TRY(rp::c::about(rp::c::check_ints(given->remap, "remap"), name));
  const auto writable = [](const void* memory) {
    return static_cast<std::byte*>(const_cast<void*>(memory));
  };
  rp::mutable_table_view view(writable(given->data), given->rows, given->width, layout_of(*given));
  view.row_stride = given->row_stride != 0 ? given->row_stride : view.row_stride;
  view.scales = writable(given->scales);
  view.biases = writable(given->biases);
  view.scale_stride =
      given->scale_stride != 0 ? given->scale_stride : rp::detail::scale_bytes(view.layout);
  const bool whole_array = given->remap_kind == ROWPOOL_REMAP_ARRAY && given->remap_ids == 0;
  view.remap = {rp::c::enum_of<rp::remap_kind>(given->remap_kind), rp::c::span_of(given->remap),
                whole_array ? given->remap.size : given->remap_ids};
  if (given->remap.size == 0 && given->remap_kind >= ROWPOOL_REMAP_NONE &&
      given->remap_kind <= ROWPOOL_REMAP_HASH) {
    view.remap = {};
  } else if (given->remap_kind == ROWPOOL_REMAP_NONE) {
    return rp::c::invalid(name, ": remap has ", given->remap.size,
                          " entries but remap_kind is ROWPOOL_REMAP_NONE");
  } else if (given->remap_kind == ROWPOOL_REMAP_HASH && given->remap_ids == 0) {
    return rp::c::invalid(name, ": remap_ids is 0; a hash map needs the number of valid ids");
  }
  return view;
}

rp::result<std::vector<rp::table_view>> rp::c::tables_of(const rowpool_table_view* array,
                                                         std::size_t count, std::string_view name) {
  ROWPOOL_TRY(check_structs(array, count, name));
  std::vector<table_view> tables;
  for (std::size_t t = 0; t < count; ++t) {
    const auto view = view_of(&element(array, t), detail::concat(name, "[", t, "]"));
    ROWPOOL_TRY(view.status());
    tables.emplace_back(*view);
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
  return copy(executor, from, rp::c::direction::to_device, table);
}

rowpool_status rowpool_copy_to_host(const rowpool_executor* executor,
                                    const rowpool_table_view* from, rowpool_table** table) {
  return copy(executor, from, rp::c::direction::to_host, table);
}

rowpool_status rowpool_table_open(const char* path, const char* name, rowpool_table** table) {
  return from_file(path, name, table,
                   [&] { return hand_over(rp::io::load_table(path, name), table); });
}

rowpool_status rowpool_table_map(const char* path, const char* name, rowpool_table** table) {
  return from_file(path, name, table, [&]() -> rp::status {
    const auto file = rp::io::safetensors_file::map(path);
    ROWPOOL_TRY(file.status());
    const auto view = rp::io::view_table(*file, name);
    ROWPOOL_TRY(view.status());
    *table = new rowpool_table{*file, *view};
    return {};
  });
}

rowpool_status rowpool_table_open_stored(const char* path, const char* name, rowpool_table** table,
                                         const int64_t** ids) {
  return from_file(path, name, table, [&]() -> rp::status {
    ROWPOOL_TRY(require(static_cast<const void*>(ids), "ids"));
    auto loaded = rp::io::load_stored_rows(path, name);
    ROWPOOL_TRY(loaded.status());
    const rp::table_view view = loaded->rows.view();
    const std::int64_t* listed = loaded->ids.empty() ? nullptr : loaded->ids.data();
    *table = new rowpool_table{std::move(*loaded), view};
    *ids = listed;
    return {};
  });
}

rowpool_status rowpool_save_tables(const char* path, const char* const* names,
                                   const rowpool_table_view* tables, size_t count) {
  return guarded([&]() -> rp::status {
    ROWPOOL_TRY(require(path, "path"));
    const auto views = rp::c::tables_of(tables, count, "tables");
    ROWPOOL_TRY(views.status());
    std::vector<rp::io::named_table> named;
    for (std::size_t t = 0; t < count; ++t) {
      if (names == nullptr || names[t] == nullptr) {
        return rp::c::invalid("names[", t, "] is null");
      }
      named.push_back({names[t], (*views)[t]});
    }
    return rp::io::save_tables(path, named);
  });
}

rowpool_status rowpool_table_get_view(const rowpool_table* table, rowpool_table_view* view) {
  return guarded([&]() -> rp::status {
    ROWPOOL_TRY(require(table, "table"));
    ROWPOOL_TRY(rp::c::check_structs(view, 1, "view"));
    const rp::table_view& own = table->view;

    *view = {.struct_size = view->struct_size,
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
             .remap = rp::c::ints_of(own.remap.entries),
             .remap_ids = own.remap.ids};
    return {};
  });
}

void rowpool_table_destroy(rowpool_table* table) { delete table; }

rowpool_status rowpool_fill_remap_hash(rowpool_ints slots, rowpool_ints rows) {
  return guarded([&]() -> rp::status {
    ROWPOOL_TRY(rp::c::check_ints(slots, "slots"));
    ROWPOOL_TRY(rp::c::check_ints(rows, "rows"));
    ROWPOOL_TRY(rp::detail::check_array("slots", rp::c::span_of(slots)));
    ROWPOOL_TRY(rp::detail::check_array("rows", rp::c::span_of(rows)));
    void* memory = const_cast<void*>(slots.data);
    const auto size = static_cast<std::size_t>(slots.size);
    return slots.element_bytes == 8
               ? rp::fill_remap_hash(std::span(static_cast<std::int64_t*>(memory), size),
                                     rp::c::span_of(rows))
               : rp::fill_remap_hash(std::span(static_cast<std::int32_t*>(memory), size),
                                     rp::c::span_of(rows));
  });
}

int64_t rowpool_remap_hash_size(int64_t kept_rows) { return rp::remap_hash_size(kept_rows); }
