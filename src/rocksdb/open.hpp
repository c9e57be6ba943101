#pragma once

#include <rowpool/rocksdb.hpp>
#include <rowpool/storage/detail/checks.hpp>

#include "src/support/disk/disk.hpp"

namespace rowpool::storage::detail::rocks {

/// `open_rocksdb_store`, with every change to the folder made through `drive`, from any thread.
ROWPOOL_API result<std::shared_ptr<row_store>> open_store(const fs::path& folder,
                                                          const schema& tables,
                                                          const rocksdb_options& options,
                                                          std::shared_ptr<disk> drive);

}  // namespace rowpool::storage::detail::rocks
