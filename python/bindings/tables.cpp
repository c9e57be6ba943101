#include <algorithm>
#include <cstring>
#include <utility>

#include "python/bindings/objects.hpp"

namespace rowpool::python {
namespace {

shared_table share(table rows) {
  const auto owner = std::make_shared<table>(std::move(rows));
  return {owner->view(), owner};
}

shared_table share(const table_view& rows, const array& owner) {
  detail::check_table(rows).throw_if_error();
  return {rows, std::make_shared<array>(owner)};
}

row_layout layout_named(std::string_view format, bool is_fused) {
  const row_format parsed = parse_row_format(format).value();
  return is_fused ? fused_layout(parsed) : row_layout{parsed};
}

shared_table from_bytes(nb::handle data, std::int64_t width, std::string_view format, bool is_fused,
                        std::optional<float> table_scale) {
  const auto [owner, bytes] = bytes_of(data, "data");
  table_view rows(bytes.data, bytes.shape[0], width, layout_named(format, is_fused));
  if (detail::has_table_scale(rows.layout.format) && !table_scale) {
    refuse(format, " needs the table_scale that its rows were encoded with");
  }
  rows.layout.table_scale = table_scale.value_or(1);
  // A longer row is refused too, since it would mean another width or layout.
  if (rows.row_stride != bytes.shape[1]) {
    refuse("data has ", bytes.shape[1], " bytes a row; ", width, " columns of ", format, " take ",
           rows.row_stride);
  }
  rows.row_stride = bytes.strides[0];
  return share(rows, owner);
}

numpy_array to_bytes(const shared_table& self) {
  const table_view& rows = self.rows;
  const auto is_laid_out = [&](row_layout usual) {
    usual.table_scale = rows.layout.table_scale;
    return detail::same_encoding(rows.layout, usual) &&
           (!has_scales(usual.format) || rows.layout.scales == usual.scales);
  };
  if (!is_laid_out({rows.layout.format}) && !is_laid_out(fused_layout(rows.layout.format))) {
    refuse(
        "the table has scales or settings that from_bytes could not know; expected one from "
        "quantize()");
  }
  const std::int64_t size = row_bytes(rows.layout, rows.width);
  const auto out = make_array<std::byte>(nb::make_tuple(rows.rows, size));
  for (std::int64_t r = 0; r < rows.rows; ++r) {
    std::copy_n(rows.row(r), size, out.data + r * size);
  }
  return out.object;
}

numpy_array decoded(const shared_table& self, cpu::thread_pool* pool) {
  const table_view rows = self.rows.with_remap({});
  const auto out = make_array<float>(nb::make_tuple(rows.rows, rows.width));
  without_gil([&] {
    return dequantize(executor_of(pool), rows, view(out.data, rows.rows, rows.width));
  }).throw_if_error();
  return out.object;
}

shared_table with_keys(const shared_table& self, nb::handle keys, std::string_view unknown,
                       std::uint32_t default_row) {
  const auto given = integers_of(keys, "keys");
  if (given.view.size() != self.rows.rows) {
    refuse("keys has ", given.view.size(), " entries; expected ", self.rows.rows,
           ", one for each row");
  }
  const auto rule =
      detail::parse_name<unknown_id>(unknown, "rule for unknown ids", detail::unknown_names)
          .value();
  const auto both = std::make_shared<std::pair<shared_table, key_index>>(
      self, without_gil([&] { return key_index::of(given.view); }).value());
  const table_view rows = self.rows.with_remap(both->second.remap(rule, default_row));
  detail::check_table(rows).throw_if_error();
  return {rows, both};
}

shared_table encoded(nb::handle matrix, std::string_view format, bool is_fused, bool search,
                     bool saturate, cpu::thread_pool* pool) {
  const row_layout layout = layout_named(format, is_fused);
  const bool is_table = nb::isinstance<shared_table>(matrix);
  const auto values =
      is_table ? borrowed<mutable_table_view>{} : matrix_or_copy_of(matrix, "matrix");
  const shared_table from =
      is_table ? table_of(matrix, "matrix") : share(values.view, values.owner);
  return share(without_gil([&] {
                 return quantize(executor_of(pool), from.rows, layout, {},
                                 {.saturate = saturate, .search = search});
               }).value());
}

}  // namespace

shared_table table_of(nb::handle given, std::string_view name) {
  if (nb::isinstance<shared_table>(given) && nb::inst_ready(given)) {
    return nb::cast<const shared_table&>(given);
  }
  const auto matrix = matrix_of(given, name, use::read);
  return share(matrix.view, matrix.owner);
}

listed_tables::listed_tables(nb::handle given) {
  if (nb::isinstance<nb::dict>(given)) {
    for (const auto& [name, object] : nb::borrow<nb::dict>(given)) {
      if (!nb::try_cast(name, names.emplace_back())) {
        refuse("the name of table ", objects.size(), " is no text; expected a str");
      }
      objects.push_back(nb::borrow(object));
    }
  } else if (nb::isinstance<nb::list>(given) || nb::isinstance<nb::tuple>(given)) {
    for (const nb::handle object : given) {
      names.push_back(detail::concat("table", objects.size()));
      objects.push_back(nb::borrow(object));
    }
  } else {
    refuse("tables is ", nb::inst_name(given).c_str(),
           "; expected a list of tables, or a dict of them by name");
  }
}

int find_table(const table_key& key, std::span<const std::string> names) {
  if (const int* number = std::get_if<int>(&key)) {
    if (!detail::is_below(*number, std::ssize(names))) {
      refuse("there is no table ", *number, "; there are ", names.size());
    }
    return *number;
  }
  const auto found = std::ranges::find(names, std::get<std::string>(key));
  if (found == names.end()) {
    refuse("there is no table '", std::get<std::string>(key), "'");
  }
  return static_cast<int>(found - names.begin());
}

void bind_tables(nb::module_& package) {
  nb::class_<shared_table>(
      package, "Table",
      "The rows of an embedding table, in any format. It keeps their memory alive.")
      .def(
          "__init__",
          [](shared_table* self, nb::handle matrix) {
            new (self) shared_table(table_of(matrix, "matrix"));
          },
          "matrix"_a.none(), "Views a matrix of float32, float16 or bfloat16, without a copy.")
      .def_static("from_bytes", from_bytes, "data"_a.none(), "width"_a, "format"_a, nb::kw_only(),
                  "fused"_a = false, "table_scale"_a = nb::none(),
                  "Views encoded rows in a matrix of uint8. `fused` is PyTorch's layout, with the "
                  "scales behind the codes. NVFP4 needs its `table_scale`.")
      .def_prop_ro("rows", [](const shared_table& self) { return self.rows.rows; })
      .def_prop_ro("width", [](const shared_table& self) { return self.rows.width; })
      .def_prop_ro("format",
                   [](const shared_table& self) { return to_string(self.rows.layout.format); })
      .def_prop_ro(
          "table_scale", [](const shared_table& self) { return self.rows.layout.table_scale; },
          "Multiplies every value of NVFP4, and is not among its bytes.")
      .def("to_bytes", to_bytes, "Copies the encoded rows into a matrix of uint8.")
      .def("dequantize", decoded, nb::kw_only(), "pool"_a = nb::none(),
           "Decodes the stored rows into a matrix of float32.")
      .def("with_keys", with_keys, "keys"_a.none(), "unknown"_a = "skip", "default_row"_a = 0,
           "The same rows, where the 64-bit id keys[i] reads row i.")
      .def("__repr__", [](const shared_table& self) {
        return detail::concat("<rowpool.Table of ", self.rows.rows, " x ", self.rows.width, " ",
                              to_string(self.rows.layout.format), ">");
      });

  package.def("quantize", encoded, "matrix"_a.none(), "format"_a, nb::kw_only(), "fused"_a = false,
              "search"_a = false, "saturate"_a = false, "pool"_a = nb::none(),
              "Encodes a matrix or a Table into a new Table, in a format such as 'int4'.");
  package.def(
      "load_table",
      [](const path& file, std::string_view name) {
        return share(io::load_table(file, name).value());
      },
      "path"_a, "name"_a, nb::call_guard<gil_released>(),
      "Reads one table of a safetensors file, a GGUF file or a sharded checkpoint.");
  package.def(
      "table_names",
      [](const path& file) { return io::table_names(io::tensor_file::map(file).value()); },
      "path"_a, nb::call_guard<gil_released>(),
      "The names of the tables that load_table can read.");
}

}  // namespace rowpool::python
