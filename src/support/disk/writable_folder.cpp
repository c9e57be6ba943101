#include "src/support/disk/writable_folder.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

namespace rowpool::detail {
namespace {

constexpr const char* reserve_name = "RESERVE";
/// Renaming leaves word without taking any space.
constexpr const char* name_when_full = "RESERVE.full";

}  // namespace

status writable_folder::check_running() const {
  return !stopped_ ? status{}
                   : fail(errc::io_error, folder_->path().string(),
                          ": the store stopped writing after an error (",
                          cause_ ? "out of memory" : cause_.message(),
                          "); open it again to go on from its last commit");
}

void writable_folder::restart() {
  stopped_ = false;
  cause_ = {};
}

std::int64_t writable_folder::reserved_bytes() const {
  const auto facts = folder_->stat_of(was_disk_full() ? name_when_full : reserve_name);
  return facts ? facts->st_size : 0;
}

void writable_folder::refill_reserve(std::int64_t wanted) const {
  // A copy of the folder may share the file, or have made it sparse.
  const auto facts = folder_->stat_of(reserve_name);
  const bool usable = facts && !is_shared(*facts) && 512 * facts->st_blocks >= facts->st_size &&
                      facts->st_size <= 2 * wanted;
  const std::int64_t held = usable ? facts->st_size : 0;
  if (held >= wanted) {
    return;
  }
  if (!usable) {
    release_reserve();
  }
  const std::int64_t size = std::min(wanted, held + free_bytes());
  if (const result<file> opened = folder_->open_file(reserve_name, O_WRONLY | O_CREAT);
      opened && size > held) {
    ::posix_fallocate(opened->descriptor(), held, size - held);
  }
}

void writable_folder::release_reserve() const {
  ::unlinkat(folder_->descriptor(), reserve_name, 0);
  ::unlinkat(folder_->descriptor(), name_when_full, 0);
}

void writable_folder::note_if_full(const status& outcome) const {
  if (is_disk_full(outcome)) {
    ::renameat(folder_->descriptor(), reserve_name, folder_->descriptor(), name_when_full);
  }
}

bool writable_folder::was_disk_full() const { return folder_->stat_of(name_when_full).has_value(); }

}  // namespace rowpool::detail
