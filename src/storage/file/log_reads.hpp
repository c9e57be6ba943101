#pragma once

// What the readers and the writer of a file store share: finding records, and holding a commit.

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include <rowpool/storage/file_store.hpp>

#include "src/storage/file/batch_reader.hpp"
#include "src/storage/file/log_writer.hpp"

namespace rowpool::storage::detail {

using shared_folder = std::shared_ptr<const directory>;

/// The records that must come from the disk, with the segments that they are in.
struct disk_reads {
  std::vector<wanted_record> wanted;
  std::vector<std::shared_ptr<const segment>> segments;
};

/// Says which rows are stored, and copies those that `writer` has not written yet.
result<disk_reads> locate(const schema& tables, const catalog& rows, const log_writer* writer,
                          std::span<const rows_to_read> batches);

file_store_statistics statistics_of(const schema& tables, const catalog& rows,
                                    const batch_reader& reader);

result<catalog> catalog_of(const shared_folder& folder, const manifest& commit, bool direct);

status verify_commit(const shared_folder& folder, const manifest& commit, bool direct);

std::shared_ptr<batch_reader> make_reader(const manifest& commit,
                                          const file_store_options& options);

/// A commit whose segments no writer removes.
struct pinned_commit {
  /// Every segment is pinned while `choose` runs.
  static result<pinned_commit> take(const directory& folder,
                                    const std::function<result<manifest>()>& choose);

  manifest contents;
  std::shared_ptr<const segment_pins> pins;
};

}  // namespace rowpool::storage::detail
