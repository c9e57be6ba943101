#include "src/io/foreign_tables.hpp"
#include <rowpool/formats/detail/row_codec.hpp>

#include <algorithm>
#include <charconv>
#include <map>

#include "src/io/file_reader.hpp"
#include "src/io/format.hpp"
#include "src/io/gguf.hpp"

namespace rowpool::io::detail {
namespace {

enum class role : std::uint8_t { scales, table_scale, table_divisor, zero_points };

struct companion {
  std::string_view suffix;  ///< After the stem of the rows' name.
  detail::role role;
};

/// As compressed-tensors, TensorRT Model Optimizer, DeepSeek, gpt-oss and GGUF name them.
constexpr std::array<companion, 9> companions = {{{".weight_scale", role::scales},
                                                  {".weight_scale_inv", role::scales},
                                                  {".scale", role::scales},
                                                  {".scales", role::scales},
                                                  {"_scale", role::scales},
                                                  {"_scales", role::scales},
                                                  {".weight_scale_2", role::table_scale},
                                                  {".weight_global_scale", role::table_divisor},
                                                  {".weight_zero_point", role::zero_points}}};

/// With a dot in front, so that a module at the root has one too.
std::string stem_of(std::string_view name) {
  std::string dotted = concat(".", name);
  for (const std::string_view suffix : {".weight", ".weight_packed", ".blocks", "_blocks"}) {
    if (dotted.ends_with(suffix)) {
      return dotted.substr(0, dotted.size() - suffix.size());
    }
  }
  return dotted;
}

bool takes_scales(const tensor& rows) {
  return rows.dtype == "F8_E4M3" || rows.dtype == "I8" || rows.dtype == "U8" ||
         rows.dtype == "F4" || rows.dtype == "NVFP4";
}

/// Those that the file has in a role. A part without its own takes its table's.
std::vector<std::string> companions_of(const tensor_file& file, const tensor& rows, role wanted) {
  std::vector<std::string> found;
  const std::optional<part_name> part = part_name::of(rows.name);
  for (const std::string& owner : {rows.name, part ? part->table : rows.name}) {
    const bool has_own = !found.empty();
    for (const companion& each : companions) {
      const std::string name = concat(stem_of(owner), each.suffix).substr(1);
      if (!has_own && each.role == wanted && takes_scales(rows) &&
          std::ranges::count(found, name) == 0 &&
          (file.find(name) != nullptr || file_contents::of(file).unreadable.contains(name))) {
        found.push_back(name);
      }
    }
  }
  return found;
}

std::optional<scale_type> scale_type_named(std::string_view dtype) {
  return dtype == "F32"    ? scale_type::fp32
         : dtype == "F16"  ? scale_type::fp16
         : dtype == "BF16" ? std::optional(scale_type::bf16)
                           : std::nullopt;
}

bool is_one_float(const tensor& each) {
  return scale_type_named(each.dtype) &&
         std::ranges::all_of(each.shape, [](std::int64_t extent) { return extent == 1; });
}

class foreign_table {
 public:
  foreign_table(const tensor_file& file, const tensor& rows, const part_place& place,
                const file_reader* reader)
      : file_(file), rows_(rows), place_(place), reader_(reader) {}

  [[nodiscard]] result<table_view> view() const {
    const result<const tensor*> factor = find(role::table_scale);
    ROWPOOL_TRY(factor.status());
    const result<const tensor*> divisor = find(role::table_divisor);
    ROWPOOL_TRY(divisor.status());
    const tensor* whole = *factor != nullptr ? *factor : *divisor;
    if (*factor != nullptr && *divisor != nullptr) {
      return malformed("both '", whole->name, "' and '", (*divisor)->name,
                       "' could scale all of it");
    }
    result<table_view> table = view_blocks();
    if (table && whole != nullptr && table->layout.format != row_format::nvfp4_ocp) {
      return malformed("it has a second scale in '", whole->name,
                       "', which only NVFP4 in OCP's layout takes");
    }
    return table ? times(*table, whole, *factor == nullptr) : table;
  }

 private:
  /// The codes and their own scales.
  [[nodiscard]] result<table_view> view_blocks() const {
    const result<const tensor*> zeros = find(role::zero_points);
    ROWPOOL_TRY(zeros.status());
    if (*zeros != nullptr) {
      return malformed("it has zero points in '", (*zeros)->name, "'; expected symmetric codes");
    }
    const result<const tensor*> scales = find(role::scales);
    ROWPOOL_TRY(scales.status());
    if (file_contents::of(file_).is_gguf) {
      const std::optional<row_format> format = gguf_format(rows_.dtype);
      if (!format) {
        return malformed("it is ", describe(rows_), ", a type that Rowpool has no row format for");
      }
      return times(in_format(*format), *format == row_format::nvfp4 ? *scales : nullptr, false);
    }
    if (*scales != nullptr) {
      return scale_type_named((*scales)->dtype) ? with_row_scales(**scales)
                                                : with_block_scales(**scales);
    }
    for (const row_format format :
         {row_format::fp32, row_format::fp16, row_format::bf16, row_format::fp8_e4m3}) {
      if (rows_.dtype == dtype_of(format) && rows_.shape.size() == 2) {
        return in_format(format);
      }
    }
    return malformed("it is ", describe(rows_),
                     dtype_bits(rows_.dtype) == 0 ? ", whose dtype is unknown" : "",
                     "; expected F32, F16, BF16 or F8_E4M3, codes with a tensor of scales, or "
                     "metadata that gives its row format");
  }

  [[nodiscard]] result<const tensor*> find(role wanted) const {
    const std::vector<std::string> names = companions_of(file_, rows_, wanted);
    if (names.size() > 1) {
      return malformed("both '", names[0], "' and '", names[1], "' could hold its scales");
    }
    return names.empty() ? static_cast<const tensor*>(nullptr) : find_readable(file_, names[0]);
  }

  [[nodiscard]] table_view in_format(row_format format) const {
    const bool is_packed = bits_per_value(format) == 4 && dtype_bits(rows_.dtype) == 8;
    // A table with no rows may claim any width.
    const std::int64_t columns = std::min<std::int64_t>(rows_.shape[1], std::int64_t{1} << 56);
    return {rows_.bytes.data(),
            rows_.shape[0],
            columns * (rows_.shape.size() == 3 ? 16 : 1) * (is_packed ? 2 : 1),
            {format, has_scales(format) ? scale_placement::separate : scale_placement::front}};
  }

  /// Has a table read its rows of `scales`, if those have `columns` each.
  bool attach(table_view& table, const tensor& scales, std::int64_t columns) const {
    const std::vector<std::int64_t>& shape = scales.shape;
    const bool fits = shape.size() == 2 ? shape[1] == columns : shape.size() == 1 && columns == 1;
    // Scales that are named after the whole table have a row for each of its rows.
    const bool is_shared = table.rows != place_.all_rows && !part_name::of(scales.name);
    if (!fits || shape[0] != (is_shared ? place_.all_rows : table.rows)) {
      return false;
    }
    table.scale_stride = columns * dtype_bits(scales.dtype) / 8;
    table.scales = scales.bytes.data() + (is_shared ? place_.first_row * table.scale_stride : 0);
    return true;
  }

  [[nodiscard]] status mismatch(const tensor& scales) const {
    return malformed("it is ", describe(rows_), " and its scales '", scales.name, "' are ",
                     describe(scales),
                     "; expected a float for the table or for each row of F8_E4M3 or I8, or the "
                     "blocks of MXFP8, MXFP4 or NVFP4");
  }

  [[nodiscard]] result<table_view> with_row_scales(const tensor& scales) const {
    if (rows_.dtype != "F8_E4M3" && rows_.dtype != "I8") {
      return mismatch(scales);
    }
    table_view table =
        in_format(rows_.dtype == "I8" ? row_format::int8_signed : row_format::fp8_scaled);
    table.layout.scale_type = scale_type_named(scales.dtype).value_or(scale_type::fp32);
    table.scales = scales.bytes.data();
    if (!is_one_float(scales) && !attach(table, scales, 1)) {
      return mismatch(scales);
    }
    return table;
  }

  [[nodiscard]] result<table_view> with_block_scales(const tensor& scales) const {
    const bool are_bytes = scales.dtype == "U8";
    for (const row_format format :
         {row_format::mxfp8, row_format::mxfp4_ocp, row_format::nvfp4_ocp}) {
      table_view table = in_format(format);
      const bool is_nv = format == row_format::nvfp4_ocp;
      if ((rows_.dtype == "F8_E4M3") != (format == row_format::mxfp8) ||
          !(are_bytes || scales.dtype == (is_nv ? "F8_E4M3" : "F8_E8M0")) ||
          !attach(table, scales, ceil_div(table.width, block_width(format)))) {
        continue;
      }
      return table;
    }
    return mismatch(scales);
  }

  /// Gives an NVFP4 table the scale that a tensor holds, if there is one.
  [[nodiscard]] result<table_view> times(table_view table, const tensor* scale,
                                         bool divides) const {
    if (scale == nullptr) {
      return table;
    }
    if (!is_one_float(*scale)) {
      return malformed("its table's scale '", scale->name, "' is ", describe(*scale),
                       "; expected one float");
    }
    std::array<std::byte, sizeof(float)> bytes{};
    if (reader_ != nullptr) {
      ROWPOOL_TRY(reader_->read(scale->bytes.data(), std::span(bytes).first(scale->bytes.size())));
    } else {
      std::ranges::copy(scale->bytes, bytes.begin());
    }
    const float value =
        load_scale(bytes.data(), scale_type_named(scale->dtype).value_or(scale_type::fp32));
    table.layout.table_scale = divides && value != 0 ? 1 / value : value;
    return table;
  }

  const tensor_file& file_;
  const tensor& rows_;
  part_place place_;
  const file_reader* reader_;
};

}  // namespace

result<const tensor*> find_readable(const tensor_file& file, std::string_view name) {
  const auto& unreadable = file_contents::of(file).unreadable;
  if (const auto found = unreadable.find(name); found != unreadable.end()) {
    return about(*found->second, "tensor '", name, "'");
  }
  return file.find(name);
}

std::optional<part_name> part_name::of(std::string_view name) {
  constexpr std::string_view word = ".shard_";
  const std::size_t start = name.rfind(word);
  if (start == std::string_view::npos) {
    return std::nullopt;
  }
  std::uint32_t number = 0;
  const auto [end, error] = std::from_chars(name.begin() + start + word.size(), name.end(), number);
  if (error != std::errc{} || (end != name.end() && *end != '.')) {
    return std::nullopt;
  }
  return part_name{concat(name.substr(0, start), std::string_view(end, name.end())), number};
}

result<std::vector<const tensor*>> find_parts(const tensor_file& file, std::string_view table) {
  const result<const tensor*> whole = find_readable(file, table);
  ROWPOOL_TRY(whole.status());
  if (*whole != nullptr) {
    return std::vector{*whole};
  }
  for (const auto& [name, reason] : file_contents::of(file).unreadable) {
    if (const auto part = part_name::of(name); part && part->table == table) {
      return find_readable(file, name).status();
    }
  }
  std::multimap<std::int64_t, const tensor*> numbered;
  for (const tensor& each : file.tensors()) {
    if (const auto part = part_name::of(each.name); part && part->table == table) {
      numbered.emplace(part->number, &each);
    }
  }
  std::vector<const tensor*> parts;
  for (const auto& [number, each] : numbered) {
    if (number != std::ssize(parts)) {
      return malformed("its shard ", parts.size(), " is missing: the next is '", each->name, "'");
    }
    parts.push_back(each);
  }
  return parts;
}

bool may_be_table(const tensor_file& file, const tensor& rows) {
  if (file_contents::of(file).is_gguf) {
    return rows.shape.size() == 2 && gguf_format(rows.dtype);
  }
  if (rows.shape.size() == 3) {
    return rows.dtype == "U8" && rows.name.ends_with("blocks") && rows.shape[2] == 16;
  }
  return rows.shape.size() == 2 && rows.dtype != "I32" && rows.dtype != "I64" &&
         rows.dtype != "BOOL";
}

std::vector<std::string> scale_names(const tensor_file& file, const tensor& rows) {
  std::vector<std::string> names;
  for (const role each :
       {role::scales, role::table_scale, role::table_divisor, role::zero_points}) {
    std::ranges::move(companions_of(file, rows, each), std::back_inserter(names));
  }
  return names;
}

bool may_accompany(std::string_view name) {
  const std::string dotted = concat(".", name);
  return dotted.ends_with(".ids") || std::ranges::any_of(companions, [&](const companion& each) {
           return dotted.ends_with(each.suffix);
         });
}

result<table_view> view_foreign(const tensor_file& file, const tensor& rows,
                                const part_place& place, const file_reader* reader) {
  if (rows.shape.size() != 2 && !may_be_table(file, rows)) {
    return malformed("it is ", describe(rows), "; expected two dimensions");
  }
  return foreign_table(file, rows, place, reader).view();
}

}  // namespace rowpool::io::detail
