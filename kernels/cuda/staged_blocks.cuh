#pragma once

// How the lean kernels load block formats. A group copies each row's panel to shared memory in
// aligned words of 16 bytes, so that every sector is loaded once however the blocks lie in it. Each
// lane then picks its piece out.
//
// Words may reach into the neighbouring rows, but not outside a table that is aligned to 16 bytes.

#include <cstddef>
#include <cstdint>

#include <rowpool/kernels/cuda/detail/piece_reader.cuh>

namespace rowpool::detail::gpu {

/// A block in shared memory, by its address there. Its halves are aligned.
struct shared_bytes_at {
  unsigned first;

  [[nodiscard]] ROWPOOL_DEVICE std::uint32_t byte(unsigned offset) const {
    std::uint32_t loaded;
    asm volatile("ld.shared.u8 %0, [%1];" : "=r"(loaded) : "r"(first + offset));
    return loaded;
  }
  [[nodiscard]] ROWPOOL_DEVICE std::uint32_t half(unsigned offset) const {
    std::uint16_t loaded;
    asm volatile("ld.shared.u16 %0, [%1];" : "=h"(loaded) : "r"(first + offset));
    return loaded;
  }

  /// As `global_bytes::words`, but that the top bits of each come from the next.
  template <int Count>
  [[nodiscard]] ROWPOOL_DEVICE pack<std::uint32_t, Count> words(unsigned offset,
                                                                unsigned shift) const {
    const unsigned place = first + offset;
    std::uint32_t aligned[Count + 1];
    load_from<0>(place & ~3U, aligned);
    pack<std::uint32_t, Count> made;
#pragma unroll
    for (int w = 0; w < Count; ++w) {
      made.at[w] = __funnelshift_r(aligned[w], aligned[w + 1], 8 * place + shift);
    }
    return made;
  }

 private:
  template <int Word, int Count>
  ROWPOOL_DEVICE static void load_from(unsigned place, std::uint32_t (&to)[Count]) {
    if constexpr (Word < Count) {
      asm volatile("ld.shared.u32 %0, [%1+%2];" : "=r"(to[Word]) : "r"(place), "n"(4 * Word));
      load_from<Word + 1>(place, to);
    }
  }
};

/// The byte beside a block, already in a register.
struct held_byte {
  std::uint32_t value;

  [[nodiscard]] ROWPOOL_DEVICE std::uint32_t byte(unsigned /*offset*/) const { return value; }
};

template <class Reader, int Rows>
class staged_blocks {
  using traits = typename Reader::traits;
  /// Of shared memory, for each lane and row. Formats of bytes need more than a word.
  static constexpr unsigned lane_bytes = traits::bits == 8 ? 24 : 16;
  static constexpr unsigned row_bytes = warp_lanes * lane_bytes;

 public:
  struct alignas(16) memory {
    std::byte bytes[Rows * row_bytes];
  };

  struct slice {
    shared_bytes_at block;
    held_byte scale;
  };

  /// The group has `pieces` of each row from `first_piece` on, of which this lane has number `own`.
  ROWPOOL_DEVICE staged_blocks(memory& shared, const lane_group& group, unsigned first_piece,
                               int pieces, unsigned own)
      : place_(static_cast<unsigned>(__cvta_generic_to_shared(&shared)) + group.first * lane_bytes),
        word_(16 * group.lane),
        group_bytes_(16 * group.size),
        mask_(group.mask()),
        bytes_(static_cast<int>(row_piece<traits>(min(pieces, warp_lanes)).block_offset())),
        block_(static_cast<unsigned>(row_piece<traits>(own).block_offset())),
        first_piece_(first_piece),
        own_(own) {}

  /// `codes_of(r)` is where the panel of row r starts. The whole group calls it.
  template <class Codes>
  ROWPOOL_DEVICE void load(const device_feature& feature, const Codes& codes_of,
                           slice (&into)[Rows]) const {
    __syncwarp(mask_);
#pragma unroll
    for (int r = 0; r < Rows; ++r) {
      const std::byte* codes = codes_of(r);
      const auto before = static_cast<unsigned>(address_of(codes)) % 16;
      const auto* from =
          reinterpret_cast<const std::byte*>(address_of(codes) & ~std::uintptr_t{15}) + word_;
      const int left = bytes_ - static_cast<int>(word_) + static_cast<int>(before);
      copy(place_ + word_ + r * row_bytes, from, left, feature.cut_word);
      if constexpr (lane_bytes > 16) {
        copy(place_ + word_ + group_bytes_ + r * row_bytes, from + group_bytes_,
             left - static_cast<int>(group_bytes_), feature.cut_word);
      }
      into[r].block = {place_ + block_ + r * row_bytes + before};
      if constexpr (traits::scales == scaling::beside_blocks) {
        const std::int64_t row =
            row_with_codes(feature, codes - row_piece<traits>(first_piece_).block_offset());
        const std::byte* scale = feature.first_scale + row * feature.scale_stride +
                                 row_piece<traits>(first_piece_ + own_).block;
        into[r].scale = {is_below(row, feature.table.rows) ? global_bytes{scale}.byte(0) : 0};
      }
    }
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
    __syncwarp(mask_);
  }

  ROWPOOL_DEVICE static auto open(const slice& staged, const row_factors& factors,
                                  const typename Reader::decoder& codec) {
    if constexpr (traits::scales == scaling::beside_blocks) {
      return Reader::unpack(staged.block, staged.scale, factors.scale, codec);
    } else {
      return Reader::unpack(staged.block, staged.block, factors.scale, codec);
    }
  }

 private:
  /// Copies a word if the row has any bytes `left` for it. A shortened `cp.async` would do for the
  /// word that the table's end cuts, but compute-sanitizer takes that to read all 16 bytes.
  ROWPOOL_DEVICE static void copy(unsigned to, const std::byte* from, int left,
                                  const std::byte* cut_word) {
    auto* word = static_cast<std::byte*>(__cvta_shared_to_generic(to));
    if (from == cut_word) {
#pragma unroll 1
      for (int i = 0; i < left; ++i) {
        word[i] = from[i];
      }
      return;
    }
#if __CUDA_ARCH__ >= 800
    asm volatile(
        "{ .reg .pred any; setp.gt.s32 any, %2, 0; @any cp.async.cg.shared.global [%0], [%1], 16; "
        "}" ::"r"(to),
        "l"(__cvta_generic_to_global(from)), "r"(left)
        : "memory");
#else
    if (left > 0) {
      *reinterpret_cast<uint4*>(word) = __ldg(reinterpret_cast<const uint4*>(from));
    }
#endif
  }

  unsigned place_;  ///< Of the group's first row.
  unsigned word_;   ///< Where this lane's word starts in a row.
  unsigned group_bytes_;
  unsigned mask_;
  int bytes_;       ///< Of the panel.
  unsigned block_;  ///< Where this lane's block starts in it.
  unsigned first_piece_;
  unsigned own_;
};

}  // namespace rowpool::detail::gpu
