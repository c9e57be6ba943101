#pragma once

// What a published model or a delta says of where it came from. docs/files.md gives the format.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <rowpool/io/detail/table_source.hpp>

namespace rowpool::io::detail {

inline constexpr std::string_view publication_key = "rowpool.publication";

struct published_table {
  std::string name;
  std::uint64_t id = 0;      ///< Equal ids mean equal lookups. It is 0 if changes are not tracked.
  std::uint64_t parent = 0;  ///< Only in a delta.
  std::uint64_t recipe = 0;  ///< A hash of all about its source that must not change.
  std::vector<change_mark> marks{};
  bool grows = false;
  std::optional<unknown_id> unknown{};  ///< If it has keys.
  std::optional<std::int64_t> default_id{};
};

struct publication {
  bool is_delta = false;
  bool saturate = false;
  std::uint64_t features = 0;  ///< A hash of the model's description.
  std::vector<published_table> tables{};

  [[nodiscard]] result<std::string> encode() const;
  /// Null if the file was not published.
  static result<std::optional<publication>> of(const tensor_file& file);
};

}  // namespace rowpool::io::detail
