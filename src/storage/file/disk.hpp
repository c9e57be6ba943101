#pragma once

// The file store's system calls.

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include <rowpool/status.hpp>

namespace rowpool::storage::detail {

namespace fs = std::filesystem;

/// Writes are whole blocks, so that none touches a block that a commit covers.
inline constexpr std::int64_t block_bytes = 4096;

ROWPOOL_API status cannot(std::string_view action, const fs::path& path, int error_number);

/// An open file, or folder.
class file {
 public:
  /// With `direct`, it falls back to the page cache if the file system refuses.
  static result<file> open(const fs::path& path, int flags, bool direct = false);

  file(file&& other) noexcept;
  file(const file&) = delete;
  file& operator=(const file&) = delete;
  file& operator=(file&&) = delete;
  ~file();

  [[nodiscard]] int descriptor() const { return descriptor_; }
  [[nodiscard]] const fs::path& path() const { return path_; }
  [[nodiscard]] bool is_direct() const { return alignment_ > 1; }

  /// What the offset and size of a read must be multiples of.
  [[nodiscard]] std::int64_t alignment() const { return alignment_; }

  /// Fails with `bad_file` if the file ends first.
  status read(std::span<std::byte> to, std::int64_t offset) const;
  [[nodiscard]] result<std::int64_t> size() const;

  /// Whether it got the lock, which lasts until the file is closed. Only a shared one waits.
  [[nodiscard]] result<bool> lock(bool exclusive) const;

 private:
  file(fs::path path, int descriptor) : path_(std::move(path)), descriptor_(descriptor) {}

  fs::path path_;
  int descriptor_;
  std::int64_t alignment_ = 1;
};

result<std::string> read_whole(const fs::path& path);
result<std::vector<std::string>> names_in(const fs::path& folder);

/// Every call that changes what a crash would leave. Tests derive from it, to make one fail or to
/// cut the power.
class ROWPOOL_API disk {
 public:
  disk() = default;
  disk(const disk&) = delete;
  disk& operator=(const disk&) = delete;
  virtual ~disk() = default;

  /// An empty file, where there was none.
  virtual status create(const fs::path& path);
  virtual status write(const file& to, std::span<const std::byte> bytes, std::int64_t offset);
  virtual status truncate(const file& which, std::int64_t bytes);
  virtual status sync(const file& which);
  virtual status rename(const fs::path& from, const fs::path& to);
  virtual status remove(const fs::path& path);
  virtual status sync_folder(const fs::path& folder);
};

}  // namespace rowpool::storage::detail
