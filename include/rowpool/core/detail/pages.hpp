#pragma once

#include <cstddef>
#include <cstring>
#include <memory>
#include <new>
#include <utility>

#include <rowpool/core/status.hpp>

#if defined(__linux__)
#include <sys/mman.h>
#endif

namespace rowpool::detail {

/// Two cache lines, which processors fetch as a pair.
inline constexpr std::size_t table_alignment = 128;

/// Memory, with the means to free it. Any thread may drop it.
using shared_bytes = std::shared_ptr<std::byte>;

inline std::shared_ptr<const void> owner_of_both(std::shared_ptr<const void> one,
                                                 std::shared_ptr<const void> other) {
  return std::make_shared<std::pair<std::shared_ptr<const void>, std::shared_ptr<const void>>>(
      std::move(one), std::move(other));
}

/// Zeroed, or null if the system has too little.
inline shared_bytes allocate_from_heap(std::size_t bytes) {
  constexpr std::align_val_t alignment{table_alignment};
  auto* memory = static_cast<std::byte*>(::operator new(bytes, alignment, std::nothrow));
  if (memory == nullptr) {
    return nullptr;
  }
  std::memset(memory, 0, bytes);
  return {memory, [](std::byte* owned) { ::operator delete(owned, alignment); }};
}

#if defined(__linux__) && defined(MADV_HUGEPAGE)

/// Pages are backed when first written. Random rows miss the TLB far less often on huge ones.
inline shared_bytes allocate_pages(std::size_t bytes, bool huge) {
  constexpr std::size_t huge_page = std::size_t{2} << 20;
  // Otherwise much of a table of a few megabytes would be left on small pages.
  if (const std::size_t tail = bytes % huge_page; huge && tail >= huge_page / 4) {
    bytes += huge_page - tail;
  }
  if (bytes < huge_page) {
    return allocate_from_heap(bytes);
  }
  const std::size_t mapped = bytes + huge_page;
  void* mapping = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) {
    return nullptr;
  }
  void* start = mapping;
  std::size_t room = mapped;
  std::align(huge_page, bytes, start, room);
  // Only advice: where the system refuses it, small pages serve as well.
  madvise(start, bytes, huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
  return {static_cast<std::byte*>(start),
          [mapping, mapped](std::byte* /*start*/) { munmap(mapping, mapped); }};
}

#else

inline shared_bytes allocate_pages(std::size_t bytes, bool /*huge*/) {
  return allocate_from_heap(bytes);
}

#endif

inline result<shared_bytes> allocate_on_host(std::size_t bytes, bool huge) {
  shared_bytes memory = allocate_pages(bytes, huge);
  if (memory == nullptr) {
    return fail(errc::out_of_memory, "cannot allocate ", bytes, " bytes");
  }
  return memory;
}

}  // namespace rowpool::detail
