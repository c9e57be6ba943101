#include "src/io/input_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdint>
#include <ctime>
#include <string>
#include <system_error>
#include <thread>

#include "src/support/files.hpp"

namespace rowpool::io::detail {

namespace {

namespace fs = std::filesystem;
using rowpool::detail::cannot;
using rowpool::detail::concat;

std::chrono::nanoseconds since_epoch(const timespec& time) {
  // The clamp is for a file whose stamp is centuries off.
  constexpr std::int64_t most = std::int64_t{1} << 33;
  return std::chrono::seconds(std::clamp<std::int64_t>(time.tv_sec, -most, most)) +
         std::chrono::nanoseconds(time.tv_nsec);
}

/// Files are stamped by a clock that ticks every few milliseconds. Until it has, another write
/// could leave the same stamp.
void wait_for_tick_after(const timespec& stamp) {
#if defined(CLOCK_REALTIME_COARSE)
  constexpr clockid_t clock = CLOCK_REALTIME_COARSE;
#else
  constexpr clockid_t clock = CLOCK_REALTIME;
#endif
  constexpr std::chrono::milliseconds longest_tick(20);
  for (timespec now{}; ::clock_gettime(clock, &now) == 0 &&
                       since_epoch(now) <= since_epoch(stamp) &&
                       since_epoch(stamp) < since_epoch(now) + longest_tick;) {
    std::this_thread::sleep_for(std::chrono::microseconds(500));
  }
}

std::size_t page_bytes() { return static_cast<std::size_t>(::sysconf(_SC_PAGESIZE)); }

/// POSIX lets its calls on memory refuse a range that starts inside a page.
std::span<const std::byte> from_page_start(std::span<const std::byte> bytes) {
  const std::size_t skipped = reinterpret_cast<std::uintptr_t>(bytes.data()) % page_bytes();
  return bytes.empty() ? bytes : std::span(bytes.data() - skipped, bytes.size() + skipped);
}

status cannot_lock(std::size_t bytes, int error_number) {
  rlimit limit{};
  const bool limited = ::getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
  return {errc::out_of_memory,
          concat("cannot lock ", bytes, " bytes in memory: ",
                 std::generic_category().message(error_number), "; RLIMIT_MEMLOCK (ulimit -l) ",
                 limited ? concat("lets this process lock ", limit.rlim_cur, " bytes in all")
                         : "sets no limit, so the system has too little free")};
}

}  // namespace

result<input_file> input_file::open(const fs::path& path) {
  input_file opened;
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  opened.file_ = rowpool::detail::open_path(path, O_RDONLY | O_NONBLOCK);
  if (opened.file_.number() < 0 || ::fstat(opened.file_.number(), &opened.facts_) != 0) {
    return cannot("open", path);
  }
  if (!S_ISREG(opened.facts_.st_mode)) {
    return cannot("read", path,
                  S_ISDIR(opened.facts_.st_mode) ? "it is a folder, not a regular file; expected a "
                                                   "file in it, such as a checkpoint's index"
                                                 : "it is not a regular file");
  }
  wait_for_tick_after(opened.facts_.st_mtim);
  return opened;
}

status input_file::read(std::int64_t offset, std::span<std::byte> to) const {
  const int file = file_.number();
  ssize_t count = 1;
  while (!to.empty() && count > 0) {
    count =
        rowpool::detail::uninterrupted([&] { return ::pread(file, to.data(), to.size(), offset); });
    offset += count;
    to = to.subspan(count > 0 ? static_cast<std::size_t>(count) : 0);
  }
  struct stat now {};
  if (count < 0 || ::fstat(file, &now) != 0) {
    return {errc::io_error, "cannot read it: " + std::generic_category().message(errno)};
  }
  // Not the time of the last change of any kind, which renaming another file over it moves too.
  return to.empty() && now.st_size == size() &&
                 since_epoch(now.st_mtim) == since_epoch(facts_.st_mtim)
             ? status{}
             : status(errc::bad_file,
                      "it was written to while it was being read; try again, and replace files by "
                      "renaming");
}

result<std::shared_ptr<const std::byte>> input_file::map() const {
  const auto bytes = static_cast<std::size_t>(size());
  void* start = ::mmap(nullptr, bytes, PROT_READ, MAP_SHARED, file_.number(), 0);
  if (start == MAP_FAILED) {
    const int number = errno;
    return status(number == ENOMEM ? errc::out_of_memory : errc::io_error,
                  "cannot map it: " + std::generic_category().message(number));
  }
  return std::shared_ptr<const std::byte>(
      static_cast<const std::byte*>(start),
      [start, bytes](const std::byte* /*first*/) { ::munmap(start, bytes); });
}

void prefault_pages(std::span<const std::byte> bytes) {
  const std::span<const std::byte> pages = from_page_start(bytes);
  // Only advice, which starts reads ahead of the loop.
  ::posix_madvise(const_cast<std::byte*>(pages.data()), pages.size(), POSIX_MADV_WILLNEED);
  const volatile std::byte* first = pages.data();
  for (std::size_t at = 0, step = page_bytes(); at < pages.size(); at += step) {
    [[maybe_unused]] const std::byte touched = first[at];
  }
}

result<std::shared_ptr<const void>> lock_pages(std::vector<std::span<const std::byte>> ranges) {
  std::erase_if(ranges, [](std::span<const std::byte> range) { return range.empty(); });
  std::size_t bytes = 0;
  for (std::span<const std::byte>& range : ranges) {
    bytes += range.size();
    range = from_page_start(range);
  }
  std::shared_ptr<const void> unlocker(nullptr, [ranges](const void* /*nothing*/) {
    for (const std::span<const std::byte> range : ranges) {
      ::munlock(range.data(), range.size());
    }
  });
  for (const std::span<const std::byte> range : ranges) {
    if (::mlock(range.data(), range.size()) != 0) {
      return cannot_lock(bytes, errno);
    }
  }
  return unlocker;
}

}  // namespace rowpool::io::detail
