#include "src/support/disk/locks.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>

namespace rowpool::detail {
namespace {

/// A `count` of 0 has no end.
struct flock byte_range(int type, std::int64_t first, std::int64_t count) {
  struct flock range {};
  range.l_type = static_cast<decltype(range.l_type)>(type);
  range.l_whence = SEEK_SET;
  range.l_start = first;
  range.l_len = count;
  return range;
}

status set_lock(const file& folder, struct flock range) {
  return ::fcntl(folder.descriptor(), F_OFD_SETLK, &range) == 0
             ? status{}
             : cannot("lock", folder.path(), errno);
}

}  // namespace

writer_lock::writer_lock(file folder)
    : folder_(std::move(folder)), close_in_child_([this] { folder_.close(); }) {}

/// Closing alone would leave the lock to a child that has not yet had time to close its copy.
writer_lock::~writer_lock() { ::flock(folder_.descriptor(), LOCK_UN); }

result<std::unique_ptr<writer_lock>> writer_lock::take(const directory& folder) {
  result<file> opened = folder.open_again();
  ROWPOOL_TRY(opened.status());
  auto made = std::make_unique<writer_lock>(std::move(*opened));
  if (::flock(made->folder_.descriptor(), LOCK_EX | LOCK_NB) == 0) {
    return made;
  }
  return errno != EWOULDBLOCK
             ? cannot("lock", folder.path(), errno)
             : fail(errc::io_error, folder.path().string(),
                    ": another writer has locked the store; close that, or open it read-only");
}

result<segment_pins> segment_pins::take(const directory& folder) {
  result<file> opened = folder.open_again();
  ROWPOOL_TRY(opened.status());
  ROWPOOL_TRY(set_lock(*opened, byte_range(F_RDLCK, 0, 0)));
  return segment_pins(std::move(*opened));
}

status segment_pins::keep_only(std::span<const std::int64_t> numbers) const {
  // From the top down, since the kernel searches its list of ranges from the bottom up.
  std::int64_t end = 0;
  for (auto kept = numbers.rbegin(); kept != numbers.rend(); end = *kept++) {
    if (const std::int64_t first = *kept + 1; first != end) {
      ROWPOOL_TRY(set_lock(folder_, byte_range(F_UNLCK, first, end > 0 ? end - first : 0)));
    }
  }
  return numbers.empty() || end > 0 ? set_lock(folder_, byte_range(F_UNLCK, 0, end)) : status{};
}

bool segment_pins::is_pinned(const directory& folder, std::int64_t number) {
  struct flock range = byte_range(F_WRLCK, number, 1);
  return ::fcntl(folder.descriptor(), F_OFD_GETLK, &range) != 0 || range.l_type != F_UNLCK;
}

}  // namespace rowpool::detail
