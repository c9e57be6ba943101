#pragma once

// What every reader of Rowpool's safetensors files checks, and how it words an error.

#include <cstdint>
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

/// Files from elsewhere have no version, and are welcome.
inline status check_version(const safetensors_file& file) {
  const auto found = file.metadata().find(version_key);
  if (found != file.metadata().end() && found->second != format_version) {
    return malformed("its format version is '", found->second, "'; this Rowpool reads version ",
                     format_version);
  }
  return {};
}

}  // namespace rowpool::io::detail
