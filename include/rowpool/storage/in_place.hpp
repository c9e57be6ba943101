#pragma once

// A read-only row store over a model's own files.

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include <rowpool/storage/row_store.hpp>

namespace rowpool::storage {

/// How a model's files are read.
struct in_place_options {
  /// The tables, in the store's order. If empty, all of the model's, in the order of their names.
  std::vector<std::string> tables{};
  /// Whether to bypass the page cache, and then to read through io_uring. Where the system refuses
  /// either, `pread` threads do the reading.
  bool direct_io = true;
  bool io_uring = true;
};

/// Opens any path that `io::tensor_file::map` takes, and reads only its headers. A record has its
/// row's bytes, with any separate scales in front. Tables that are remapped or list their ids are
/// refused.
///
/// Other files may be renamed over the model's. Once one is written to, reads of it are `bad_file`.
ROWPOOL_API result<std::shared_ptr<row_store>> open_in_place(const std::filesystem::path& path,
                                                             const in_place_options& options = {});

}  // namespace rowpool::storage
