#pragma once

// A store's folder, for its one writer: the lock, the manifest, and files that are no longer
// needed.

#include <map>
#include <memory>

#include <rowpool/storage/detail/checks.hpp>
#include <rowpool/storage/detail/manifest.hpp>

#include "src/storage/file/segment.hpp"
#include "src/support/disk/writable_folder.hpp"

namespace rowpool::storage::detail {

inline constexpr std::int64_t least_segment_bytes = std::int64_t{64} << 10;

status check_segment_bytes(std::int64_t bytes);

/// `decode`, with the checks of a file store's own fields.
result<manifest> decode_commit(std::string_view bytes);
result<manifest> read_manifest(const directory& folder);

class locked_folder : public writable_folder {
 public:
  using writable_folder::writable_folder;

  /// Clears up after a writer that stopped. With `blank`, makes a store if the folder is empty.
  status settle(const manifest* blank = nullptr);

  status create_segment(std::int64_t number);
  /// Drops all but the first `bytes` of a segment, unless another folder shares its file.
  status trim(const segment& which, std::int64_t bytes);
  /// Leaves in `opened` a file of the segment that may be written. If another folder has come to
  /// share the file, that is a new copy of its first `bytes`.
  status open_to_write(const segment& which, std::int64_t bytes, bool direct,
                       std::optional<file>& opened);

  /// Atomic and durable. The segments that it names must have been synced.
  status publish(const manifest& commit);

  /// Finds the segments that a published commit does not name, and `sweep`s.
  status retire_all_but(const manifest& commit);
  void retire(const std::shared_ptr<const segment>& old) { retired_[old->number()] = old; }

  /// Removes the retired segments that nobody reads.
  status sweep();

 private:
  status replace(const std::string& name, const std::function<status(const file&)>& fill);
  status write_manifest(const manifest& commit);
  status unshare(const segment& which, std::int64_t bytes);

  /// By number. A read that is under way holds its segment.
  std::map<std::int64_t, std::weak_ptr<const segment>> retired_;
  bool has_new_files_ = false;
};

}  // namespace rowpool::storage::detail
