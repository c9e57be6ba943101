#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <span>

#include <rowpool/storage/detail/checks.hpp>

#include "src/support/disk/disk.hpp"

namespace rowpool::storage::detail {

/// Memory that direct I/O accepts. It starts unspecified.
class blocks {
 public:
  explicit blocks(std::int64_t bytes)
      : size_(round_up(bytes, block_bytes)),
        data_(static_cast<std::byte*>(::operator new(to_size(size_), alignment))) {}

  [[nodiscard]] std::int64_t size() const { return size_; }
  [[nodiscard]] std::byte* at(std::int64_t offset) const { return data_.get() + offset; }
  [[nodiscard]] std::span<std::byte> span(std::int64_t offset, std::int64_t bytes) const {
    return {at(offset), to_size(bytes)};
  }

 private:
  static constexpr std::align_val_t alignment{block_bytes};

  struct release {
    void operator()(std::byte* data) const { ::operator delete(data, alignment); }
  };

  std::int64_t size_;
  std::unique_ptr<std::byte, release> data_;
};

}  // namespace rowpool::storage::detail
