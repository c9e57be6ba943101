#pragma once

// All the system calls of rowpool::io.

#include <cstddef>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>

#include <rowpool/status.hpp>

namespace rowpool::io::detail {

struct mapped_file {
  std::shared_ptr<const void> mapping;
  std::span<const std::byte> bytes;
};

result<mapped_file> map_file(const std::filesystem::path& path);

/// Has `write` fill a new file, which replaces `path` once it is whole and on disk. `write` returns
/// false if the stream refused something.
ROWPOOL_API status replace_file(const std::filesystem::path& path,
                                const std::function<bool(std::FILE*)>& write);

}  // namespace rowpool::io::detail
