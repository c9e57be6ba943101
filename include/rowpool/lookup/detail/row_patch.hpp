#pragma once

// While some rows of a live table are rewritten, lookups read stand-ins for them elsewhere.

#include <cstdint>

#include <rowpool/core/detail/slot_filter.hpp>
#include <rowpool/formats/table_view.hpp>
#include <rowpool/lookup/detail/row_source.hpp>

namespace rowpool::detail {

/// A hash map from a row's offset in its table to its stand-in. That is a row number far outside
/// the table, whose address is found as any row's is. A separate scale and bias follow its codes.
struct row_patch {
  static constexpr std::int64_t vacant = -1;

  struct entry {
    std::int64_t offset;
    std::int64_t stand_in;
  };

  const entry* entries = nullptr;  ///< Null for no patch. Some are always vacant.
  std::uint32_t mask = 0;          ///< Their number, less one.

  [[nodiscard]] ROWPOOL_HOST_DEVICE static std::uint32_t hash_of(std::int64_t offset) {
    return static_cast<std::uint32_t>(static_cast<std::uint64_t>(offset) * 0x9E37'79B9'7F4A'7C15U >>
                                      32);
  }
  [[nodiscard]] ROWPOOL_HOST_DEVICE std::uint32_t home_of(std::int64_t offset) const {
    return hash_of(offset) & mask;
  }

  /// It follows the entries.
  [[nodiscard]] slot_filter<> filter() const {
    return {reinterpret_cast<const std::byte*>(entries + mask + 1), mask};
  }

  /// The entry that has the offset, or else the vacant one that would.
  [[nodiscard]] ROWPOOL_HOST_DEVICE const entry& find(std::int64_t offset) const {
    std::uint32_t slot = home_of(offset);
    ROWPOOL_ROLLED
    while (entries[slot & mask].offset != offset && entries[slot & mask].offset != vacant) {
      ++slot;
    }
    return entries[slot & mask];
  }
};

/// As a number, since a stand-in is in another allocation than its table.
template <class Byte>
ROWPOOL_HOST_DEVICE std::uintptr_t stand_in_address(const basic_table_view<Byte>& table,
                                                    std::int64_t stand_in) {
  return reinterpret_cast<std::uintptr_t>(table.data) +
         static_cast<std::uintptr_t>(stand_in * table.row_stride);
}

}  // namespace rowpool::detail
