#pragma once

// All the system calls of rowpool::io.

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include <rowpool/core/status.hpp>

namespace rowpool::io::detail {

/// A file is written under this and the start of its own name, and then renamed.
inline constexpr std::string_view draft_prefix = ".rowpool-";

/// A regular file as it was when it was opened. Copies share its descriptor.
class input_file {
 public:
  static result<input_file> open(const std::filesystem::path& path);

  [[nodiscard]] std::int64_t size() const;

  /// Fails with `bad_file` if anything has written to the file since it was opened, so that all
  /// reads that succeed are of one version. Errors do not name the file.
  status read(std::int64_t offset, std::span<std::byte> to) const;

  /// All of a file that is not empty, read-only.
  [[nodiscard]] result<std::shared_ptr<const std::byte>> map() const;

 private:
  struct contents;
  explicit input_file(std::shared_ptr<const contents> opened) : contents_(std::move(opened)) {}

  std::shared_ptr<const contents> contents_;
};

/// Brings the pages that hold `bytes` into memory.
void prefault_pages(std::span<const std::byte> bytes);

/// Does the same, and keeps them there for as long as the result lives. An error locks nothing.
result<std::shared_ptr<const void>> lock_pages(std::vector<std::span<const std::byte>> ranges);

/// Has `write` fill a new file, which replaces `path` once it is whole and on disk. `write` returns
/// false if the stream refused something.
ROWPOOL_API status replace_file(const std::filesystem::path& path,
                                const std::function<bool(std::FILE*)>& write);

/// Makes a folder and any missing ones above it, so that they survive a crash.
ROWPOOL_API status make_folders(const std::filesystem::path& path);

}  // namespace rowpool::io::detail
