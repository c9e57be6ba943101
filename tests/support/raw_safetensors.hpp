#pragma once

#include <cstdint>
#include <string>

namespace rowpool::test {

/// A file made without the library's writer, which would refuse most of these.
inline std::string raw_safetensors(const std::string& header, const std::string& data) {
  const std::uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof length) + header + data;
}

}  // namespace rowpool::test
