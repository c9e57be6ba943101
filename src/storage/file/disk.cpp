#include "src/storage/file/disk.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "src/storage/checks.hpp"

namespace rowpool::storage::detail {
namespace {

/// Room for the largest schema, and for more segments than a process can open.
constexpr std::int64_t most_manifest_bytes = std::int64_t{512} << 20;

template <class Call>
auto uninterrupted(const Call& call) {
  auto outcome = call();
  while (outcome < 0 && errno == EINTR) {
    outcome = call();
  }
  return outcome;
}

/// Switches an open file to direct I/O, and returns its alignment; or 1 if that is refused.
std::int64_t make_direct([[maybe_unused]] int descriptor) {
  std::int64_t alignment = block_bytes;
#if defined(STATX_DIOALIGN)
  struct statx facts {};
  if (::statx(descriptor, "", AT_EMPTY_PATH, STATX_DIOALIGN, &facts) == 0 &&
      (facts.stx_mask & STATX_DIOALIGN) != 0) {
    alignment = facts.stx_dio_offset_align;
  }
#endif
#if defined(O_DIRECT)
  if (alignment > 1 && alignment <= block_bytes &&
      ::fcntl(descriptor, F_SETFL, ::fcntl(descriptor, F_GETFL) | O_DIRECT) == 0) {
    return alignment;
  }
#endif
  return 1;
}

status done(int outcome, std::string_view action, const fs::path& path) {
  return outcome < 0 ? cannot(action, path, errno) : status{};
}

}  // namespace

status cannot(std::string_view action, const fs::path& path, int error_number) {
  return fail(errc::io_error, path.string(), ": cannot ", action,
              " it: ", std::generic_category().message(error_number));
}

result<file> file::open(const fs::path& path, int flags, bool direct) {
  const int descriptor =
      uninterrupted([&] { return ::open(path.c_str(), flags | O_CLOEXEC, 0666); });
  ROWPOOL_TRY(done(descriptor, (flags & O_CREAT) != 0 ? "create" : "open", path));
  file made(path, descriptor);
  made.alignment_ = direct ? make_direct(descriptor) : 1;
  return made;
}

file::file(file&& other) noexcept
    : path_(std::move(other.path_)),
      descriptor_(std::exchange(other.descriptor_, -1)),
      alignment_(other.alignment_) {}

file::~file() {
  if (descriptor_ >= 0) {
    ::close(descriptor_);
  }
}

status file::read(std::span<std::byte> to, std::int64_t offset) const {
  const std::int64_t end = offset + std::ssize(to);
  while (!to.empty()) {
    const ssize_t got =
        uninterrupted([&] { return ::pread(descriptor_, to.data(), to.size(), offset); });
    if (got < 0) {
      return cannot("read", path_, errno);
    }
    if (got == 0 || got % alignment_ != 0) {
      return fail(errc::bad_file, path_.string(), ": it is damaged: it ends before byte ", end);
    }
    to = to.subspan(to_size(got));
    offset += got;
  }
  return {};
}

result<std::int64_t> file::size() const {
  struct stat facts {};
  ROWPOOL_TRY(done(::fstat(descriptor_, &facts), "measure", path_));
  return facts.st_size;
}

result<bool> file::lock(bool exclusive) const {
  const int outcome =
      uninterrupted([&] { return ::flock(descriptor_, exclusive ? LOCK_EX | LOCK_NB : LOCK_SH); });
  ROWPOOL_TRY(outcome < 0 && errno == EWOULDBLOCK ? status{} : done(outcome, "lock", path_));
  return outcome == 0;
}

result<std::string> read_whole(const fs::path& path) {
  const result<file> opened = file::open(path, O_RDONLY | O_NONBLOCK);
  ROWPOOL_TRY(opened.status());
  const result<std::int64_t> size = opened->size();
  ROWPOOL_TRY(size.status());
  if (*size > most_manifest_bytes) {
    return fail(errc::bad_file, path.string(), ": it is damaged: it has ", *size,
                " bytes; expected up to ", most_manifest_bytes);
  }
  std::string bytes(to_size(*size), '\0');
  ROWPOOL_TRY(opened->read(std::as_writable_bytes(std::span(bytes)), 0));
  return bytes;
}

result<std::vector<std::string>> names_in(const fs::path& folder) {
  std::vector<std::string> names;
  std::error_code problem;
  for (fs::directory_iterator each(folder, problem); !problem && each != fs::directory_iterator();
       each.increment(problem)) {
    names.push_back(each->path().filename());
  }
  ROWPOOL_TRY(problem ? cannot("list", folder, problem.value()) : status{});
  return names;
}

status disk::create(const fs::path& path) {
  return file::open(path, O_WRONLY | O_CREAT | O_EXCL).status();
}

status disk::write(const file& to, std::span<const std::byte> bytes, std::int64_t offset) {
  while (!bytes.empty()) {
    const ssize_t put = uninterrupted(
        [&] { return ::pwrite(to.descriptor(), bytes.data(), bytes.size(), offset); });
    if (put <= 0 || put % to.alignment() != 0) {
      return cannot("write", to.path(), put < 0 ? errno : ENOSPC);
    }
    bytes = bytes.subspan(to_size(put));
    offset += put;
  }
  return {};
}

status disk::truncate(const file& which, std::int64_t bytes) {
  return done(uninterrupted([&] { return ::ftruncate(which.descriptor(), bytes); }), "truncate",
              which.path());
}

status disk::sync(const file& which) {
  return done(::fsync(which.descriptor()), "sync", which.path());
}

status disk::rename(const fs::path& from, const fs::path& to) {
  return done(::rename(from.c_str(), to.c_str()), "replace", to);
}

status disk::remove(const fs::path& path) { return done(::unlink(path.c_str()), "remove", path); }

status disk::sync_folder(const fs::path& folder) {
  const result<file> opened = file::open(folder, O_RDONLY | O_DIRECTORY);
  ROWPOOL_TRY(opened.status());
  return done(::fsync(opened->descriptor()), "sync", folder);
}

}  // namespace rowpool::storage::detail
