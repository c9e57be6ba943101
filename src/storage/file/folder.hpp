#pragma once

// A store's folder, for its one writer: the lock, the manifest, and files that are no longer
// needed.

#include <memory>
#include <optional>
#include <vector>

#include "src/storage/file/disk.hpp"
#include "src/storage/manifest.hpp"

namespace rowpool::storage::detail {

status check_segment_bytes(std::int64_t bytes);

/// `decode`, with the checks of a file store's own fields.
result<manifest> decode_commit(std::string_view bytes);
result<manifest> read_manifest(const fs::path& folder);

class locked_folder {
 public:
  /// Refuses a second writer. With `blank`, makes a store if there is none.
  static result<locked_folder> open(const fs::path& path, std::shared_ptr<disk> device,
                                    const manifest* blank);

  [[nodiscard]] const fs::path& path() const { return lock_.path(); }
  [[nodiscard]] disk& device() const { return *disk_; }

  status create_segment(std::int64_t number);

  /// Atomic and durable. The segments that it names must have been synced.
  status publish(const manifest& commit);

  /// Finds the segments that a published commit does not name, and `sweep`s.
  status retire_all_but(const manifest& commit);
  void retire(std::int64_t number) { retired_.push_back(number); }

  /// Removes the retired segments that nobody reads.
  status sweep();

 private:
  locked_folder(file lock, std::shared_ptr<disk> device)
      : lock_(std::move(lock)), disk_(std::move(device)) {}

  status settle(const manifest* blank);

  file lock_;
  std::shared_ptr<disk> disk_;
  std::vector<std::int64_t> retired_;
  bool has_new_files_ = false;
};

}  // namespace rowpool::storage::detail
