#pragma once

// File descriptors, the errors of system calls, and files that are replaced atomically.

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <string_view>
#include <system_error>
#include <utility>

#include <rowpool/core/status.hpp>

namespace rowpool::detail {

namespace fs = std::filesystem;

/// An `io_error` that reads "PATH: cannot ACTION it: REASON".
inline status cannot(std::string_view action, const fs::path& path, std::string_view reason) {
  return fail(errc::io_error, path.string(), ": cannot ", action, " it: ", reason);
}

inline status cannot(std::string_view action, const fs::path& path, int error_number = errno) {
  return cannot(action, path, std::generic_category().message(error_number));
}

/// Repeats a system call for as long as a signal interrupts it.
template <class Call>
auto uninterrupted(const Call& call) {
  auto outcome = call();
  while (outcome < 0 && errno == EINTR) {
    outcome = call();
  }
  return outcome;
}

/// Owns a file descriptor. A negative number stands for none.
class file_descriptor {
 public:
  explicit file_descriptor(int number = -1) : number_(number) {}
  file_descriptor(file_descriptor&& other) noexcept : number_(other.release()) {}
  file_descriptor& operator=(file_descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~file_descriptor() {
    if (number_ >= 0) {
      ::close(number_);
    }
  }

  [[nodiscard]] int number() const { return number_; }

  /// Leaves the closing to someone else.
  int release() { return std::exchange(number_, -1); }

 private:
  int number_;
};

/// If it fails, the number is negative and `errno` says why.
inline file_descriptor open_path(const fs::path& path, int flags) {
  return file_descriptor(uninterrupted([&] { return ::open(path.c_str(), flags | O_CLOEXEC); }));
}

/// Makes the names in a folder survive a crash.
inline status sync_folder(const fs::path& path) {
  const file_descriptor folder = open_path(path, O_RDONLY | O_DIRECTORY);
  // EINVAL is the answer of a file system whose folders have nothing to sync.
  return folder.number() >= 0 && (::fsync(folder.number()) == 0 || errno == EINVAL)
             ? status{}
             : cannot("sync", path);
}

/// `replace_file` writes under this and the start of the file's own name, and then renames.
inline constexpr std::string_view draft_prefix = ".rowpool-";

/// Creates a file beside `target`, so that renaming it is atomic.
inline std::FILE* create_draft(const fs::path& target, fs::path& draft) {
  static std::atomic<unsigned> drafts{0};
  std::FILE* stream = nullptr;
  do {
    draft = target.parent_path() / concat(draft_prefix, target.filename().string().substr(0, 64),
                                          "-", ::getpid(), "-", drafts++, ".tmp");
    stream = std::fopen(draft.c_str(), "wbxe");
  } while (stream == nullptr && errno == EEXIST);
  return stream;
}

/// Has `write` fill a new file, which replaces `path` once it is whole and on disk. `write` returns
/// false if the stream refused something.
inline status replace_file(const fs::path& path, const std::function<bool(std::FILE*)>& write) {
  struct stat old {};
  const bool exists = ::stat(path.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) {
    return cannot("replace", path, "it is not a regular file");
  }
  // Through a symbolic link, the file is replaced and the link kept.
  std::error_code problem;
  const fs::path target = exists ? fs::canonical(path, problem) : fs::absolute(path, problem);
  if (problem) {
    return cannot("create", path, problem.message());
  }
  fs::path draft;
  std::FILE* stream = create_draft(target, draft);
  if (stream == nullptr) {
    return cannot("create", path);
  }
  if (exists) {
    ::fchmod(::fileno(stream), old.st_mode & 0777);
  }
  const bool written = write(stream) && std::fflush(stream) == 0 && ::fsync(::fileno(stream)) == 0;
  const int write_error = errno;
  if (std::fclose(stream) != 0 || !written || std::rename(draft.c_str(), target.c_str()) != 0) {
    status failure = cannot("write", path, written ? errno : write_error);
    ::unlink(draft.c_str());
    return failure;
  }
  return about(sync_folder(target.parent_path()), path.string(),
               " is written, but may not survive a crash");
}

/// Makes a folder and any missing ones above it, so that they survive a crash.
inline status make_folders(const fs::path& path) {
  std::error_code problem;
  fs::path level;
  for (const fs::path& name : fs::absolute(path, problem)) {
    level /= name;
    if (!fs::exists(level, problem) && fs::create_directory(level, problem)) {
      if (status synced = sync_folder(level.parent_path()); !synced) {
        // Otherwise the next call would take it for one that lasts.
        fs::remove(level, problem);
        return synced;
      }
    }
    if (problem) {
      break;
    }
  }
  return problem ? cannot("create", path, problem.message()) : status{};
}

}  // namespace rowpool::detail
