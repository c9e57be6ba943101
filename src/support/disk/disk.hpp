#pragma once

// The system calls of stores on disk. rowpool::storage compiles this folder, for the file store and
// the RocksDB store.

#include <sys/stat.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <rowpool/core/status.hpp>

#include "src/support/files.hpp"

namespace rowpool::detail {

/// Writes are whole blocks, so that none touches a block that a commit covers.
inline constexpr std::int64_t block_bytes = 4096;

/// Whether an error says that the disk or a quota is full.
ROWPOOL_API bool is_disk_full(const status& outcome);

/// An open file.
class ROWPOOL_API file {
 public:
  /// Another descriptor of an open file, which shares its flags. With `direct`, it falls back to
  /// the page cache if the file system refuses.
  static result<file> duplicate(fs::path path, int descriptor, bool direct);

  void close() { descriptor_ = file_descriptor(); }

  [[nodiscard]] int descriptor() const { return descriptor_.number(); }
  /// For messages: the path that it had when its folder was opened.
  [[nodiscard]] const fs::path& path() const { return path_; }
  [[nodiscard]] bool is_direct() const { return alignment_ > 1; }
  /// What the offset and size of a read must be multiples of.
  [[nodiscard]] std::int64_t alignment() const { return alignment_; }

  /// Reads until `to` is full or the file ends, and returns how many bytes that was.
  [[nodiscard]] result<std::size_t> read_some(std::span<std::byte> to, std::int64_t offset) const;
  /// Fills `to`, and fails with `bad_file` if the file ends first.
  status read(std::span<std::byte> to, std::int64_t offset) const;
  [[nodiscard]] status ends_before(std::int64_t byte) const;
  [[nodiscard]] result<std::int64_t> size() const;
  /// Whether `facts` are those of this very file.
  [[nodiscard]] bool is(const struct stat& facts) const;

 private:
  friend class directory;

  file(fs::path path, file_descriptor opened)
      : path_(std::move(path)), descriptor_(std::move(opened)) {}

  fs::path path_;
  file_descriptor descriptor_;
  std::int64_t alignment_ = 1;
};

/// An open folder. A store reaches its files only through this, so they are found wherever the
/// folder is moved, and never in another that has taken its path.
class ROWPOOL_API directory {
 public:
  /// With `create`, makes the folder if it is missing.
  static result<std::shared_ptr<const directory>> open(const fs::path& path, bool create);

  [[nodiscard]] int descriptor() const { return self_.descriptor(); }
  [[nodiscard]] const fs::path& path() const { return self_.path(); }
  /// A path that leads to the folder now.
  [[nodiscard]] result<fs::path> present_path() const;
  /// A path that goes on leading to it, if the system has such paths.
  [[nodiscard]] fs::path lasting_path() const;

  /// With `direct`, it falls back to the page cache if the file system refuses.
  [[nodiscard]] result<file> open_file(const std::string& name, int flags,
                                       bool direct = false) const;
  /// A whole file. One of more than `most_bytes` is taken for damaged.
  [[nodiscard]] result<std::string> read_file(const std::string& name,
                                              std::int64_t most_bytes) const;

  /// The folder itself, opened anew so that it can have locks of its own.
  [[nodiscard]] result<file> open_again() const;
  /// Of the name itself, if that is a symbolic link. Empty if there is no such name.
  [[nodiscard]] std::optional<struct stat> stat_of(const std::string& name) const;
  /// Without the `lost+found` of a mount point.
  [[nodiscard]] result<std::vector<std::string>> names() const;

 private:
  explicit directory(file opened) : self_(std::move(opened)) {}

  file self_;
};

/// Whether a file has another name, as after `cp -al` or `cp -as`. Such a file is never changed.
inline bool is_shared(const struct stat& facts) {
  return facts.st_nlink > 1 || S_ISLNK(facts.st_mode);
}

/// Every call that changes what a crash would leave. Tests derive from it, to make one fail or to
/// cut the power.
class ROWPOOL_API disk {
 public:
  disk() = default;
  disk(const disk&) = delete;
  disk& operator=(const disk&) = delete;
  virtual ~disk() = default;

  /// An empty file, where there was none.
  virtual status create(const directory& folder, const std::string& name);
  virtual status write(const file& to, std::span<const std::byte> bytes, std::int64_t offset);
  virtual status truncate(const file& which, std::int64_t bytes);
  virtual status sync(const file& which);
  virtual status rename(const directory& folder, const std::string& from, const std::string& to);
  virtual status remove(const directory& folder, const std::string& name);
  virtual status sync_folder(const directory& folder);
  /// The bytes that can still be written there.
  virtual std::int64_t free_bytes(const directory& folder);
};

}  // namespace rowpool::detail
