#include "src/storage/file/folder.hpp"

#include <fcntl.h>

#include <algorithm>

#include "src/storage/checks.hpp"
#include "src/storage/file/segment.hpp"

namespace rowpool::storage::detail {
namespace {

constexpr std::string_view manifest_name = "MANIFEST";
constexpr std::string_view draft_name = "MANIFEST.new";

/// Makes each missing level, so that it lasts.
status make_folder(const fs::path& path, disk& device) {
  fs::path level;
  for (const fs::path& name : path) {
    level /= name;
    if (std::error_code problem; !fs::exists(level, problem)) {
      fs::create_directory(level, problem);
      ROWPOOL_TRY(problem ? cannot("create", level, problem.value())
                          : device.sync_folder(level.parent_path()));
    }
  }
  return {};
}

}  // namespace

status check_segment_bytes(std::int64_t bytes) {
  return bytes >= std::int64_t{1} << 16 && bytes <= std::int64_t{1} << 36
             ? status{}
             : invalid("segment_bytes is ", bytes, "; expected from 64 KiB to 64 GiB");
}

result<manifest> decode_commit(std::string_view bytes) {
  result<manifest> commit = decode(bytes);
  ROWPOOL_TRY(commit.status());
  if (const status checked = check_segment_bytes(commit->segment_bytes); !checked) {
    return fail(errc::bad_file, "it is damaged: ", checked.message());
  }
  return commit;
}

result<manifest> read_manifest(const fs::path& folder) {
  const result<std::string> bytes = read_whole(folder / manifest_name);
  ROWPOOL_TRY(bytes.status());
  result<manifest> commit = decode_commit(*bytes);
  ROWPOOL_TRY(about(commit.status(), (folder / manifest_name).string()));
  return commit;
}

result<locked_folder> locked_folder::open(const fs::path& path, std::shared_ptr<disk> device,
                                          const manifest* blank) {
  ROWPOOL_TRY(blank != nullptr ? make_folder(path, *device) : status{});
  result<file> opened = file::open(path, O_RDONLY | O_DIRECTORY);
  ROWPOOL_TRY(opened.status());
  const result<bool> alone = opened->lock(true);
  ROWPOOL_TRY(alone.status());
  if (!*alone) {
    return fail(errc::io_error, path.string(),
                ": another writer has the store open; close that, or open it read-only");
  }
  locked_folder made(std::move(*opened), std::move(device));
  ROWPOOL_TRY(made.settle(blank));
  return made;
}

/// Clears up after a writer that stopped in `publish`.
status locked_folder::settle(const manifest* blank) {
  auto names = names_in(path());
  ROWPOOL_TRY(names.status());
  std::erase(*names, "lost+found");
  const bool has_draft = std::erase(*names, draft_name) > 0;
  const bool exists = std::ranges::count(*names, manifest_name) > 0;
  if (!exists && !names->empty()) {
    return fail(errc::bad_file, (path() / manifest_name).string(),
                ": it is missing, and the folder is not empty: it has ", names->front());
  }
  ROWPOOL_TRY(has_draft ? disk_->remove(path() / draft_name) : status{});
  // Nothing may be removed on the word of a manifest whose renaming could yet be lost.
  return exists || blank == nullptr ? disk_->sync_folder(path()) : publish(*blank);
}

status locked_folder::create_segment(std::int64_t number) {
  has_new_files_ = true;
  return disk_->create(path() / segment::name_of(number));
}

status locked_folder::publish(const manifest& commit) {
  ROWPOOL_TRY(std::exchange(has_new_files_, false) ? disk_->sync_folder(path()) : status{});
  ROWPOOL_TRY(disk_->create(path() / draft_name));
  const result<file> draft = file::open(path() / draft_name, O_WRONLY);
  ROWPOOL_TRY(draft.status());
  const std::string bytes = encode(commit);
  ROWPOOL_TRY(disk_->write(*draft, std::as_bytes(std::span(bytes)), 0));
  ROWPOOL_TRY(disk_->sync(*draft));
  ROWPOOL_TRY(disk_->rename(path() / draft_name, path() / manifest_name));
  return disk_->sync_folder(path());
}

status locked_folder::retire_all_but(const manifest& commit) {
  const auto names = names_in(path());
  ROWPOOL_TRY(names.status());
  for (const std::string& name : *names) {
    const std::optional<std::int64_t> number = segment::number_in(name);
    if (number && *number >= commit.next_segment) {
      // No commit has named it, so nobody reads it; and its number is about to be used again.
      ROWPOOL_TRY(disk_->remove(path() / name));
    } else if (number &&
               std::ranges::count(commit.segments, *number, &manifest::segment::number) == 0) {
      retire(*number);
    }
  }
  return sweep();
}

status locked_folder::sweep() {
  for (const std::int64_t number : std::exchange(retired_, {})) {
    // One that cannot be opened or locked is left for the next time.
    const result<file> old = file::open(path() / segment::name_of(number), O_RDWR);
    const result<bool> unread = old ? old->lock(true) : false;
    if (unread && *unread) {
      ROWPOOL_TRY(disk_->remove(old->path()));
    } else {
      retire(number);
    }
  }
  return {};
}

}  // namespace rowpool::storage::detail
