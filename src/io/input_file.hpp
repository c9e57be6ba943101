#pragma once

// Reads and maps files, and keeps their pages in memory.

#include <sys/stat.h>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <vector>

#include <rowpool/core/status.hpp>

#include "src/support/files.hpp"

namespace rowpool::io::detail {

/// A regular file as it was when it was opened.
class input_file {
 public:
  static result<input_file> open(const std::filesystem::path& path);

  [[nodiscard]] std::int64_t size() const { return facts_.st_size; }

  [[nodiscard]] int descriptor() const { return file_.number(); }

  /// Fails with `bad_file` if anything has written to the file since it was opened, so that all
  /// reads that succeed are of one version. Errors do not name the file.
  status read(std::int64_t offset, std::span<std::byte> to) const;

  /// All of a file that is not empty, read-only.
  [[nodiscard]] result<std::shared_ptr<const std::byte>> map() const;

 private:
  input_file() = default;

  rowpool::detail::file_descriptor file_;
  struct stat facts_ {};
};

/// Brings the pages that hold `bytes` into memory.
void prefault_pages(std::span<const std::byte> bytes);

/// Brings the pages of `ranges` into memory for as long as the result lives. An error locks
/// nothing.
result<std::shared_ptr<const void>> lock_pages(std::vector<std::span<const std::byte>> ranges);

}  // namespace rowpool::io::detail
