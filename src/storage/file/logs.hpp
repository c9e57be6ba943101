#pragma once

// The kinds of file store.

#include <functional>
#include <memory>

#include "src/storage/file/log_reads.hpp"

namespace rowpool::storage::detail {

using opened_store = result<std::shared_ptr<file_store>>;

/// A reader that starts at the commit that `choose()` returns, and moves to newer ones.
opened_store follow_commits(const shared_folder& folder, const file_store_options& options,
                            const std::function<result<manifest>()>& choose);

/// A writer's snapshot of its last commit.
std::shared_ptr<const row_reader> frozen_commit(shared_folder folder, pinned_commit commit,
                                                catalog rows, std::shared_ptr<batch_reader> reader,
                                                bool direct);

/// The writer of a folder whose last commit is `last`.
opened_store resume_writing(locked_folder folder, const manifest& last,
                            const file_store_options& options);

}  // namespace rowpool::storage::detail
