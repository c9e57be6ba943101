#include "src/support/disk/disk.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cerrno>
#include <memory>
#include <system_error>

#include <rowpool/core/detail/bits.hpp>

namespace rowpool::detail {
namespace {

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

bool is_disk_full(const status& outcome) {
  const auto says = [&](int error_number) {
    return outcome.message().find(std::generic_category().message(error_number)) !=
           std::string::npos;
  };
  return outcome.code() == errc::io_error && (says(ENOSPC) || says(EDQUOT));
}

result<file> file::duplicate(fs::path path, int descriptor, bool direct) {
  const int opened = ::fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
  ROWPOOL_TRY(done(opened, "open", path));
  file made(std::move(path), file_descriptor(opened));
  ::fcntl(opened, F_SETFL, ::fcntl(opened, F_GETFL) & ~O_NONBLOCK);
  made.alignment_ = direct ? make_direct(opened) : 1;
  return made;
}

result<std::size_t> file::read_some(std::span<std::byte> to, std::int64_t offset) const {
  std::int64_t filled = 0;
  // A direct read that stops between two multiples of the alignment has met the file's end.
  while (filled < std::ssize(to) && filled % alignment_ == 0) {
    const std::span rest = to.subspan(to_size(filled));
    const ssize_t got = uninterrupted(
        [&] { return ::pread(descriptor(), rest.data(), rest.size(), offset + filled); });
    if (got < 0) {
      return cannot("read", path_, errno);
    }
    if (got == 0) {
      break;
    }
    filled += got;
  }
  return to_size(filled);
}

status file::read(std::span<std::byte> to, std::int64_t offset) const {
  const result<std::size_t> got = read_some(to, offset);
  ROWPOOL_TRY(got.status());
  return *got == to.size() ? status{} : ends_before(offset + std::ssize(to));
}

status file::ends_before(std::int64_t byte) const {
  return fail(errc::bad_file, path_.string(), ": it is damaged: it ends before byte ", byte);
}

result<std::int64_t> file::size() const {
  struct stat facts {};
  ROWPOOL_TRY(done(::fstat(descriptor(), &facts), "measure", path_));
  return facts.st_size;
}

bool file::is(const struct stat& facts) const {
  struct stat own {};
  return ::fstat(descriptor(), &own) == 0 && own.st_dev == facts.st_dev &&
         own.st_ino == facts.st_ino;
}

result<std::shared_ptr<const directory>> directory::open(const fs::path& path, bool create) {
  std::error_code problem;
  const fs::path whole = fs::absolute(path, problem);
  if (path.empty() || problem) {
    return invalid("the store's folder is '", path.string(), "'; expected a path");
  }
  ROWPOOL_TRY(create ? make_folders(whole) : status{});
  file_descriptor opened = open_path(whole, O_RDONLY | O_DIRECTORY);
  ROWPOOL_TRY(done(opened.number(), "open", whole));
  return std::make_shared<const directory>(directory(file(whole, std::move(opened))));
}

fs::path directory::lasting_path() const {
  const fs::path link = concat("/proc/self/fd/", descriptor());
  struct stat facts {};
  return ::stat(link.c_str(), &facts) == 0 && self_.is(facts) ? link : path();
}

result<fs::path> directory::present_path() const {
  std::error_code ignored;
  for (const fs::path& each : {path(), fs::read_symlink(lasting_path(), ignored)}) {
    if (struct stat facts{}; ::stat(each.c_str(), &facts) == 0 && self_.is(facts)) {
      return each;
    }
  }
  return fail(errc::io_error, path().string(), ": the store is no longer there");
}

result<file> directory::open_file(const std::string& name, int flags, bool direct) const {
  const int opened =
      uninterrupted([&] { return ::openat(descriptor(), name.c_str(), flags | O_CLOEXEC, 0666); });
  if (const int error_number = errno; opened < 0) {
    return cannot((flags & O_CREAT) != 0 ? "create" : "open", path() / name, error_number);
  }
  file made(path() / name, file_descriptor(opened));
  made.alignment_ = direct ? make_direct(opened) : 1;
  return made;
}

result<std::string> directory::read_file(const std::string& name, std::int64_t most_bytes) const {
  const result<file> opened = open_file(name, O_RDONLY | O_NONBLOCK);
  ROWPOOL_TRY(opened.status());
  const result<std::int64_t> size = opened->size();
  ROWPOOL_TRY(size.status());
  if (*size > most_bytes) {
    return fail(errc::bad_file, opened->path().string(), ": it is damaged: it has ", *size,
                " bytes; expected up to ", most_bytes);
  }
  std::string bytes(to_size(*size), '\0');
  ROWPOOL_TRY(opened->read(std::as_writable_bytes(std::span(bytes)), 0));
  return bytes;
}

result<file> directory::open_again() const { return open_file(".", O_RDONLY | O_DIRECTORY); }

std::optional<struct stat> directory::stat_of(const std::string& name) const {
  struct stat facts {};
  return ::fstatat(descriptor(), name.c_str(), &facts, AT_SYMLINK_NOFOLLOW) == 0
             ? std::optional(facts)
             : std::nullopt;
}

result<std::vector<std::string>> directory::names() const {
  result<file> opened = open_again();
  ROWPOOL_TRY(opened.status());
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(::fdopendir(opened->descriptor()), ::closedir);
  ROWPOOL_TRY(done(stream ? 0 : -1, "list", path()));
  opened->descriptor_.release();

  std::vector<std::string> found;
  while (true) {
    errno = 0;
    const dirent* each =
        ::readdir(stream.get());  // NOLINT(concurrency-mt-unsafe): the stream is its own.
    if (each == nullptr) {
      ROWPOOL_TRY(done(errno != 0 ? -1 : 0, "list", path()));
      return found;
    }
    if (const std::string_view name = each->d_name;
        name != "." && name != ".." && name != "lost+found") {
      found.emplace_back(name);
    }
  }
}

status disk::create(const directory& folder, const std::string& name) {
  return folder.open_file(name, O_WRONLY | O_CREAT | O_EXCL).status();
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

status disk::rename(const directory& folder, const std::string& from, const std::string& to) {
  const fs::path path = folder.path() / to;
  return done(::renameat(folder.descriptor(), from.c_str(), folder.descriptor(), to.c_str()),
              "replace", path);
}

status disk::remove(const directory& folder, const std::string& name) {
  const fs::path path = folder.path() / name;
  return done(::unlinkat(folder.descriptor(), name.c_str(), 0), "remove", path);
}

status disk::sync_folder(const directory& folder) {
  return done(::fsync(folder.descriptor()), "sync", folder.path());
}

std::int64_t disk::free_bytes(const directory& folder) {
  // Some file systems have no limit, and say that they have no blocks.
  struct statvfs facts {};
  return ::fstatvfs(folder.descriptor(), &facts) == 0 && facts.f_blocks > 0
             ? static_cast<std::int64_t>(facts.f_bavail * facts.f_frsize)
             : int64_max / 4;
}

}  // namespace rowpool::detail
