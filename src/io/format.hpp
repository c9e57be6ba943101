#pragma once

// What the readers and writers of safetensors files share.

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include <rowpool/core/detail/bits.hpp>
#include <rowpool/io/detail/file_checks.hpp>
#include <rowpool/io/tables.hpp>

namespace rowpool::io::detail {

static_assert(std::endian::native == std::endian::little, "files are mapped as they are");

using namespace rowpool::detail;

inline constexpr std::string_view metadata_key = "__metadata__";

/// A file starts with the length of its header.
inline constexpr std::int64_t length_bytes = sizeof(std::uint64_t);

/// The format's own limit, which keeps a corrupt length from being parsed.
inline constexpr std::uint64_t max_header_bytes = 100'000'000;

/// The bits of one element, or 0 if safetensors has no such type.
inline int dtype_bits(std::string_view dtype) {
  static constexpr std::array<std::pair<std::string_view, int>, 22> known = {
      {{"F4", 4},          {"F6_E2M3", 6}, {"F6_E3M2", 6}, {"BOOL", 8},    {"U8", 8},
       {"I8", 8},          {"F8_E4M3", 8}, {"F8_E5M2", 8}, {"F8_E8M0", 8}, {"F8_E4M3FNUZ", 8},
       {"F8_E5M2FNUZ", 8}, {"U16", 16},    {"I16", 16},    {"F16", 16},    {"BF16", 16},
       {"U32", 32},        {"I32", 32},    {"F32", 32},    {"U64", 64},    {"I64", 64},
       {"F64", 64},        {"C64", 64}}};
  const auto* found = std::ranges::find(known, dtype, &std::pair<std::string_view, int>::first);
  return found != known.end() ? found->second : 0;
}

/// Formats that safetensors has a type for are stored as that type, for any tool to read.
inline std::string_view dtype_of(row_format format) {
  switch (format) {
    case row_format::fp32: return "F32";
    case row_format::fp16: return "F16";
    case row_format::bf16: return "BF16";
    case row_format::fp8_e4m3: return "F8_E4M3";
    default: return "U8";
  }
}

/// Why a tensor's type and shape do not make up `bytes`, if they do not.
inline std::optional<std::string> size_mismatch(const tensor& each, std::int64_t bytes) {
  std::int64_t bits = dtype_bits(each.dtype);
  if (bits == 0) {
    return concat("its dtype '", each.dtype, "' is unknown");
  }
  for (const std::int64_t extent : each.shape) {
    if (extent < 0 || !product_fits(bits, extent)) {
      return concat(describe(each), " is not a possible shape");
    }
    bits *= extent;
  }
  if (bits % 8 != 0 || bits / 8 != bytes) {
    return concat(describe(each), " needs ", ceil_div(bits, 8), " bytes but has ", bytes);
  }
  return std::nullopt;
}

/// The bytes of the tensor that has the name, type and shape of `wanted`. An error puts `demand`
/// before those.
inline result<const std::byte*> find_like(const tensor_file& file, const tensor& wanted,
                                          std::string_view demand = "expected") {
  const tensor* found = file.find(wanted.name);
  if (found == nullptr || found->dtype != wanted.dtype || found->shape != wanted.shape) {
    return malformed("tensor '", wanted.name, "' is ",
                     found == nullptr ? "missing" : describe(*found), "; ", demand, " ",
                     describe(wanted));
  }
  return found->bytes.data();
}

/// With a table's name, the key of its description.
inline constexpr std::string_view table_key = "rowpool.table.";

/// The list of ids beside a table's rows, or null. A matrix of that name is another table.
inline const tensor* find_ids(const tensor_file& file, std::string_view table) {
  const tensor* found = file.find(concat(table, ".ids"));
  return found != nullptr && (found->shape.size() == 1 || found->dtype == "I64") ? found : nullptr;
}

/// A tensor to write, whose bytes lie in `pieces` of `header.bytes.size()`, `stride` apart.
struct strided_tensor {
  tensor header;
  std::int64_t pieces = 1;
  std::int64_t stride = 0;
  /// If given, makes pieces of `stride` bytes from `first` on, as they are written.
  std::function<status(std::int64_t first, std::span<std::byte> to)> make{};
};

/// Adds what stores a table.
status add_table(const named_table& given, std::vector<strided_tensor>& tensors, metadata& notes);

/// Adds what stores a table whose rows are yet to be made, and so cannot be checked.
void describe_table(const named_table& given, std::vector<strided_tensor>& tensors,
                    metadata& notes);

/// `save_tables`, with more tensors and metadata.
status save_tables_with(const std::filesystem::path& path, std::span<const named_table> tables,
                        std::vector<strided_tensor> tensors, metadata notes);

/// The last tensor of a sealed file: a checksum of all the bytes before it.
inline constexpr std::string_view seal_name = "rowpool.checksum";

status save_strided(const std::filesystem::path& path, std::vector<strided_tensor> tensors,
                    const metadata& notes, bool is_sealed = false);

/// The first names of `all`, for a message.
template <class Named, class Name = std::identity>
std::string list_names(const std::vector<Named>& all, Name name = {}) {
  constexpr std::size_t most = 20;
  std::string names = all.empty() ? "none" : "";
  for (std::size_t i = 0; i < std::min(all.size(), most); ++i) {
    names += concat(i == 0 ? "'" : ", '", std::invoke(name, all[i]), "'");
  }
  return all.size() > most ? names + " and more" : names;
}

}  // namespace rowpool::io::detail
