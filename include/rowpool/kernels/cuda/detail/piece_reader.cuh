#pragma once

// The reader of any block format. A lane has one piece of a row, which it turns into sixteen bytes
// and their factors. From there on, it is a row of bytes with a scale and a bias like any other.
//
// Blocks are aligned to two bytes at best. This reader loads bytes straight from the table, and the
// lean kernels hand it pieces that they have copied to shared memory (staged_blocks.cuh).

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <rowpool/kernels/cuda/detail/device_feature.hpp>
#include <rowpool/kernels/cuda/detail/lanes.cuh>
#include <rowpool/lookup/detail/row_source.hpp>

namespace rowpool::detail::gpu {

/// Words that a lane codec decodes, and what their values are multiplied by and added to.
template <class Words>
struct scaled_words {
  Words words;
  row_factors factors;
};

/// The stored row whose codes start there. It is not below the table's rows if they are elsewhere.
ROWPOOL_DEVICE std::int64_t row_with_codes(const device_feature& feature, const std::byte* codes) {
  return feature.by_row_stride.divide(
      static_cast<std::int64_t>(address_of(codes) - address_of(feature.codes)));
}

/// Where a row's scales are. A patched row has separate ones behind its codes.
ROWPOOL_DEVICE const std::byte* scales_beside(const device_feature& feature, const std::byte* codes,
                                              std::int64_t bytes_of_codes) {
  if (feature.table.layout.scales != scale_placement::separate) {
    return codes + (feature.first_scale - feature.codes);
  }
  const std::int64_t row = row_with_codes(feature, codes);
  return is_below(row, feature.table.rows) ? feature.first_scale + row * feature.scale_stride
                                           : codes + bytes_of_codes;
}

/// A block in the table's own memory.
struct global_bytes {
  const std::byte* first;

  [[nodiscard]] ROWPOOL_DEVICE std::uint32_t byte(unsigned offset) const {
    return __ldg(reinterpret_cast<const std::uint8_t*>(first + offset));
  }
  [[nodiscard]] ROWPOOL_DEVICE std::uint32_t half(unsigned offset) const {
    return byte(offset) | byte(offset + 1) << 8;
  }

  /// `Count` words from `offset` on, each shifted right by `shift` bits.
  template <int Count>
  [[nodiscard]] ROWPOOL_DEVICE pack<std::uint32_t, Count> words(unsigned offset,
                                                                unsigned shift) const {
    pack<std::uint32_t, Count> loaded;
#pragma unroll
    for (int w = 0; w < Count; ++w) {
      loaded.at[w] = __byte_perm(half(offset + 4 * w), half(offset + 4 * w + 2), 0x5410) >> shift;
    }
    return loaded;
  }
};

template <row_format Format>
struct piece_reader {
  using traits = format_traits<Format>;
  static constexpr block_coding coding = traits::coding;

  static constexpr row_format format = Format;
  static constexpr bool bytewise = false;
  static constexpr int bytes = piece_values;  ///< As `column_bits` counts them.
  static constexpr int values = piece_values;
  static constexpr int words = 4;
  static constexpr bool is_scaled = true;
  /// Integers stay unsigned, and their zero goes into the bias.
  static constexpr bool has_bias = coding.meaning == code_meaning::integer;

  using byte_codec = typename format_traits<has_bias ? row_format::int8
                                            : coding.meaning == code_meaning::e4m3
                                                ? row_format::fp8_e4m3
                                                : row_format::int8_signed>::template lane<16>;

  /// It knows which piece its lane has.
  struct decoder : byte_codec {
    const device_feature& feature;
    unsigned column;
  };

  /// A row's codes, moved on by a byte for each column before the piece. Null is a row of zeros.
  using slice = const std::byte*;
  using piece = scaled_words<pack<std::uint32_t, words>>;

  ROWPOOL_DEVICE static decoder decoder_for(const device_feature& feature, int column) {
    return {byte_codec(fp8_format{}), feature, static_cast<unsigned>(column)};
  }

  ROWPOOL_DEVICE static slice load(const std::byte* from, int /*available*/) { return from; }

  ROWPOOL_DEVICE static void prefetch(slice from, const decoder& codec) {
    const row_piece<traits> own(codec.column / piece_values);
    asm volatile("prefetch.global.L1 [%0];" ::"l"(from - codec.column + own.block_offset() +
                                                  traits::place_of(own.within).low));
  }

  ROWPOOL_DEVICE static piece open(slice from, const row_factors& factors, const decoder& codec) {
    if (from == nullptr) {
      return {};
    }
    const unsigned column = prevent_hoisting(codec.column);
    const std::byte* codes = from - column;
    const row_piece<traits> own(column / piece_values);
    const global_bytes block{codes + own.block_offset()};
    if constexpr (traits::scales == scaling::beside_blocks) {
      const std::byte* scales =
          scales_beside(codec.feature, codes, code_bytes(Format, codec.feature.width));
      return unpack(block, global_bytes{scales + own.block}, factors.scale, codec);
    } else {
      return unpack(block, block, factors.scale, codec);
    }
  }

  /// `scales` is the block again, or the byte beside it.
  template <class Block, class Scales>
  ROWPOOL_DEVICE static piece unpack(const Block& block, const Scales& scales, float weight,
                                     const decoder& codec) {
    // Where a piece's parts lie would take too many registers to keep from row to row.
    constexpr bool has_many_parts =
        traits::bits == 5 || traits::bits == 6 || std::is_same_v<Block, global_bytes>;
    const unsigned column = has_many_parts ? prevent_hoisting(codec.column) : codec.column;
    const unsigned within = row_piece<traits>(column / piece_values).within;
    const piece_scales found = traits::scales_of(scales, within);
    constexpr block_coding own = coding;
    row_factors factors{decode_scale<own.scale>(found.scale), 0};
    if constexpr (own.has_steps) {
      factors.scale *= static_cast<float>(found.steps);
    }
    if constexpr (has_table_scale(Format)) {
      factors.scale *= codec.feature.table.layout.table_scale;
    }
    factors.scale *= weight;
    if constexpr (own.has_minimum) {
      factors.bias = decode_scale<own.scale>(found.minimum) *
                     static_cast<float>(-found.minimum_steps) * weight;
    } else if constexpr (has_bias) {
      factors.bias = factors.scale * (own.packing == code_packing::bytes ? -128 : -own.zero);
    }
    return {codes_of(block, traits::place_of(within)), factors};
  }

 private:
  static constexpr std::uint32_t each_byte = 0x0101'0101U;

  template <class Block>
  ROWPOOL_DEVICE static pack<std::uint32_t, words> codes_of(const Block& block,
                                                            const piece_place& place) {
    constexpr block_coding own = coding;
    pack<std::uint32_t, words> made;
    if constexpr (own.packing == code_packing::bytes) {
      made = block.template words<4>(place.low, 0);
#pragma unroll
      for (std::uint32_t& word : made.at) {
        word ^= has_bias ? 0x80 * each_byte : 0;
      }
    } else if constexpr (has_bias) {
      made = block.template words<4>(place.low, place.low_shift);
      constexpr std::uint32_t high_bits = ((1U << traits::bits) - 16) * each_byte;
      const auto high =
          high_bits != 0 ? block.template words<4>(place.high, place.high_shift) : made;
#pragma unroll
      for (int w = 0; w < words; ++w) {
        made.at[w] = (made.at[w] & 15 * each_byte) | (high.at[w] << 4 & high_bits);
      }
    } else if constexpr (own.packing == code_packing::planes) {
      const auto loaded = block.template words<4>(place.low, place.low_shift);
#pragma unroll
      for (int w = 0; w < words; w += 2) {
        const uint2 mixed =
            levels_of((loaded.at[w] & 15 * each_byte) | (loaded.at[w + 1] << 4 & 0xF0 * each_byte));
        made.at[w] = __byte_perm(mixed.x, mixed.y, 0x6420);
        made.at[w + 1] = __byte_perm(mixed.x, mixed.y, 0x7531);
      }
    } else {
      const auto loaded = block.template words<2>(place.low, 0);
#pragma unroll
      for (int w = 0; w < 2; ++w) {
        const uint2 mixed = levels_of(loaded.at[w]);
        if constexpr (own.packing == code_packing::pairs) {
          made.at[2 * w] = mixed.x;
          made.at[2 * w + 1] = mixed.y;
        } else {
          made.at[w] = __byte_perm(mixed.x, mixed.y, 0x6420);
          made.at[w + 2] = __byte_perm(mixed.x, mixed.y, 0x7531);
        }
      }
    }
    return made;
  }

  /// The levels of eight codes, from the lowest bits up. A permutation chooses among eight bytes,
  /// so it takes one for each half of the levels, and a third to choose between those.
  ROWPOOL_DEVICE static uint2 levels_of(std::uint32_t codes) {
    const std::uint32_t places = codes & 0x7777'7777U;
    const std::uint32_t halves = (codes >> 1 & 0x4444'4444U) | 0x3210'3210U;
    return {four_levels(places, halves), four_levels(places >> 16, halves >> 16)};
  }

  ROWPOOL_DEVICE static std::uint32_t four_levels(std::uint32_t places, std::uint32_t halves) {
    constexpr code_levels all = coding.levels;
    return permute(permute(all.low & 0xFFFF'FFFFU, all.low >> 32, places),
                   permute(all.high & 0xFFFF'FFFFU, all.high >> 32, places), halves);
  }

  /// The intrinsic would mask its selector again.
  ROWPOOL_DEVICE static std::uint32_t permute(std::uint32_t low, std::uint32_t high,
                                              std::uint32_t selector) {
    std::uint32_t chosen;
    asm("prmt.b32 %0, %1, %2, %3;" : "=r"(chosen) : "r"(low), "r"(high), "r"(selector));
    return chosen;
  }
};

}  // namespace rowpool::detail::gpu
