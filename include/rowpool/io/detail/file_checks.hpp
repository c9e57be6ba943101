#pragma once

// What every reader of Rowpool's safetensors files checks, and how it words an error.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <rowpool/io/safetensors.hpp>

namespace rowpool::io::detail {

using rowpool::detail::concat;

/// The version of Rowpool's conventions for tables and requests.
inline constexpr std::string_view version_key = "rowpool.version";
inline constexpr std::string_view format_version = "1";

template <class... Parts>
status malformed(const Parts&... parts) {
  return {errc::bad_file, concat(parts...)};
}

/// Such as "F32 [5, 4]".
inline std::string describe(const tensor& each) {
  std::string extents;
  for (const std::int64_t extent : each.shape) {
    extents += concat(extents.empty() ? "" : ", ", extent);
  }
  return concat(each.dtype, " [", extents, "]");
}

/// An entry of the file's metadata.
inline std::optional<std::string_view> find_note(const tensor_file& file, std::string_view key) {
  const auto found = file.metadata().find(key);
  return found != file.metadata().end() ? std::optional<std::string_view>(found->second)
                                        : std::nullopt;
}

/// Files from elsewhere have no version, and are welcome.
inline status check_version(const tensor_file& file) {
  const std::string_view version = find_note(file, version_key).value_or(format_version);
  return version == format_version ? status{}
                                   : malformed("its format version is '", version,
                                               "'; this Rowpool reads version ", format_version);
}

}  // namespace rowpool::io::detail
