#pragma once

// One file of the log, and the entries in it. docs/store-format.md gives their bytes.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <new>
#include <optional>
#include <span>

#include <rowpool/storage/detail/checks.hpp>
#include <rowpool/storage/schema.hpp>

#include "src/support/disk/cached_file.hpp"

namespace rowpool::storage::detail {

inline constexpr std::int64_t header_bytes = 16;
inline constexpr std::int64_t entry_alignment = 8;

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

/// A record, or the erasure of one.
struct entry {
  int table;
  std::int64_t id;
  std::span<const std::byte> record;  ///< Empty for an erasure.

  [[nodiscard]] static std::int64_t bytes_for(std::int64_t record_bytes) {
    return header_bytes + rowpool::detail::round_up(record_bytes, entry_alignment);
  }
  [[nodiscard]] std::int64_t bytes() const { return bytes_for(std::ssize(record)); }
};

class segment {
 public:
  static std::string name_of(std::int64_t number);
  static std::optional<std::int64_t> number_in(std::string_view name);

  segment(std::shared_ptr<const directory> folder, std::int64_t number, std::uint64_t identity,
          bool direct);

  [[nodiscard]] const cached_file& contents() const { return file_; }
  [[nodiscard]] std::int64_t number() const { return number_; }

  /// Writes the `bytes()` of an entry that is to lie at `offset`.
  void encode(const entry& given, std::int64_t offset, std::byte* to) const;

  /// Checks that the bytes from `offset` are the record of `id`, and copies that.
  status extract(const std::byte* from, std::int64_t offset, std::int64_t id,
                 std::span<std::byte> record) const;

  struct placed {
    detail::entry entry;
    std::int64_t offset;
  };

  /// Checks the first `bytes`, and visits their entries in order, some at a time.
  status scan(const schema& tables, std::int64_t bytes,
              const std::function<status(std::span<const placed>)>& visit) const;

 private:
  [[nodiscard]] std::uint32_t seal(const std::byte* start, std::int64_t bytes,
                                   std::int64_t offset) const;
  [[nodiscard]] status damaged(std::int64_t offset) const;
  result<std::int64_t> parse(const schema& tables, std::span<const std::byte> window,
                             std::int64_t start, std::vector<placed>& found) const;

  cached_file file_;
  std::int64_t number_;
  std::uint64_t salt_;
};

/// The bytes of the largest entry of any table.
std::int64_t largest_entry(const schema& tables);

}  // namespace rowpool::storage::detail
