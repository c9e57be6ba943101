#pragma once

// Opens a file store.

#include <functional>
#include <memory>
#include <string>

#include <rowpool/storage/detail/checks.hpp>
#include <rowpool/storage/detail/manifest.hpp>
#include <rowpool/storage/file_store.hpp>

#include "src/support/disk/disk.hpp"

namespace rowpool::storage::detail {

/// Opens the store in `folder`, or makes it if `expected` is given.
ROWPOOL_API result<std::shared_ptr<file_store>> open_log_store(const fs::path& folder,
                                                               const schema* expected,
                                                               const file_store_options& options,
                                                               std::shared_ptr<disk> drive);

/// Opens, read-only, the commit that `choose()` returns. Every segment is pinned by then, so no
/// writer can remove its ones.
result<std::shared_ptr<file_store>> open_commit(const std::shared_ptr<const directory>& folder,
                                                const std::function<result<manifest>()>& choose);

/// A commit and its folder, as one line of text for `open_descriptor`.
std::string to_descriptor(const fs::path& folder, const manifest& commit);

}  // namespace rowpool::storage::detail
