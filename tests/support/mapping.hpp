#pragma once

#include <sys/mman.h>

#include <cstdint>
#include <sstream>
#include <string>
#include <string_view>

#include "tests/support/scratch.hpp"

namespace rowpool::test {

/// What Linux says of the mapping that holds some memory. Elsewhere, nothing.
class mapping {
 public:
  explicit mapping(const void* memory) {
    const auto address = reinterpret_cast<std::uintptr_t>(memory);
    std::istringstream lines(read_file("/proc/self/smaps"));
    bool inside = false;
    for (std::string line; std::getline(lines, line);) {
      if (const std::size_t dash = line.find('-'); dash < line.find(' ')) {
        inside = std::stoull(line, nullptr, 16) <= address &&
                 address < std::stoull(line.substr(dash + 1), nullptr, 16);
      }
      text_ += inside ? line + "\n" : "";
    }
  }

  [[nodiscard]] bool says(std::string_view words) const {
    return text_.find(words) != std::string::npos;
  }
  [[nodiscard]] std::int64_t resident_kib() const {
    return std::stoll(text_.substr(text_.find("Rss:") + 4));
  }

 private:
  std::string text_;
};

/// Not so where the kernel has no huge pages, nor under QEMU, which drops the advice.
inline bool takes_huge_page_advice() {
  bool taken = false;
#if defined(MADV_HUGEPAGE)
  constexpr std::size_t bytes = 4 << 20;
  void* memory = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  taken = ::madvise(memory, bytes, MADV_HUGEPAGE) == 0 && mapping(memory).says(" hg");
  ::munmap(memory, bytes);
#endif
  return taken;
}

}  // namespace rowpool::test
