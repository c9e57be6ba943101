#pragma once

// The cache's jobs on rows of bytes.

#include <cstddef>
#include <cstdint>
#include <cstring>

#include <rowpool/cache/detail/key_passes.hpp>
#include <rowpool/core/tensor_view.hpp>

namespace rowpool::detail::caching {

struct byte_rows {
  std::byte* data;
  std::int64_t rows;
  std::int64_t bytes;
  std::int64_t stride;

  [[nodiscard]] ROWPOOL_HOST_DEVICE std::byte* row(std::int64_t r) const {
    return data + r * stride;
  }
  [[nodiscard]] std::int64_t size() const { return bytes > 0 ? rows : 0; }
};

template <class T>
result<byte_rows> rows_of(std::string_view name, const tensor_view<T, 2>& given, access use) {
  constexpr std::int64_t element = sizeof(T);
  if (given.shape[0] < 0 || given.shape[1] < 0 || !product_fits(given.shape[1], element) ||
      !product_fits(magnitude(given.strides[0]), element) ||
      (given.strides[1] != 1 && given.shape[1] > 1)) {
    return invalid(name, " is ", given.shape[0], " x ", given.shape[1], " with a column stride of ",
                   given.strides[1], "; expected a row-major matrix");
  }
  const byte_rows made{
      reinterpret_cast<std::byte*>(const_cast<std::remove_const_t<T>*>(given.data)), given.shape[0],
      element * given.shape[1], element * given.strides[0]};
  ROWPOOL_TRY(check_stride(name, made.stride, made.bytes, made.rows, use));
  return made;
}

/// Copies between row i of `listed` and row `slots[i]` of `slotted`.
struct masked_copy_job {
  byte_rows slotted;
  byte_rows listed;
  index_span slots;
  prefix used;
  bool puts;
  std::int64_t piece_bytes = 0;

  void arrays(const auto& visit) const {
    visit(puts ? "to" : "from", slotted.data, slotted.size());
    visit(puts ? "from" : "to", listed.data, listed.size());
    visit_indices(visit, "slots", slots);
    visit_optional(visit, "count", used.count);
  }

  struct alignas(16) sixteen_bytes {
    std::uint64_t halves[2];
  };

  struct copy_piece {};
  ROWPOOL_HOST_DEVICE void pass(copy_piece /*tag*/, std::int64_t piece) const {
    const std::int64_t pieces = listed.bytes / piece_bytes;
    const std::int64_t i = piece / pieces;
    if (i >= used.size() || slots[i] < 0 || slots[i] >= slotted.rows) {
      return;
    }
    const std::int64_t start = (piece - i * pieces) * piece_bytes;
    std::byte* to = (puts ? slotted.row(slots[i]) : listed.row(i)) + start;
    const std::byte* from = (puts ? listed.row(i) : slotted.row(slots[i])) + start;
#if defined(__CUDA_ARCH__)
    if (piece_bytes == 16) {
      *reinterpret_cast<sixteen_bytes*>(to) = *reinterpret_cast<const sixteen_bytes*>(from);
    } else if (piece_bytes == 4) {
      *reinterpret_cast<std::uint32_t*>(to) = *reinterpret_cast<const std::uint32_t*>(from);
    } else {
      *to = *from;
    }
#else
    std::memcpy(to, from, static_cast<std::size_t>(piece_bytes));
#endif
  }

  /// The widest load that every row's alignment allows.
  [[nodiscard]] std::int64_t widest_load() const {
    const std::uintptr_t bits =
        reinterpret_cast<std::uintptr_t>(slotted.data) |
        reinterpret_cast<std::uintptr_t>(listed.data) |
        static_cast<std::uintptr_t>(slotted.stride | listed.stride | listed.bytes);
    return bits % 16 == 0 ? 16 : (bits % 4 == 0 ? 4 : 1);
  }

  template <class Machine>
  status run(const Machine& machine) const {
    ROWPOOL_TRY(machine.check_below("slots", slots, used, slotted.rows));
    if (listed.bytes == 0) {
      return {};
    }
    masked_copy_job cut = *this;
    cut.piece_bytes = Machine::is_device ? widest_load() : listed.bytes;
    return machine.each(cut, copy_piece(), used.capacity * (listed.bytes / cut.piece_bytes));
  }
};

struct address_job {
  byte_rows cached;
  byte_rows pad;
  index_span slots;
  index_span inverse;
  std::int64_t size;
  void** addresses;

  void arrays(const auto& visit) const {
    visit("rows", cached.data, cached.size());
    visit("pad", pad.data, pad.size());
    visit_indices(visit, "slots", slots);
    visit_indices(visit, "inverse", inverse);
    visit("addresses", addresses, size);
  }

  struct locate {};
  ROWPOOL_HOST_DEVICE void pass(locate /*tag*/, std::int64_t i) const {
    const std::int64_t entry = inverse.empty() ? i : inverse[i];
    const std::int64_t slot = entry >= 0 && entry < slots.size() ? slots[entry] : cache::none;
    if (slot < 0 || slot - cached.rows >= pad.rows) {
      addresses[i] = nullptr;
    } else {
      addresses[i] = slot < cached.rows ? cached.row(slot) : pad.row(slot - cached.rows);
    }
  }

  status run(const auto& machine) const {
    ROWPOOL_TRY(machine.check_below("inverse", inverse, {inverse.size()}, slots.size()));
    ROWPOOL_TRY(machine.check_below("slots", slots, {slots.size()}, cached.rows + pad.rows));
    return machine.each(*this, locate(), size);
  }
};

}  // namespace rowpool::detail::caching
