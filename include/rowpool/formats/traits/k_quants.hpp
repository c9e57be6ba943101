#pragma once

// GGUF's K-quants: blocks of 256, whose parts multiply the block's FP16 scale by a small integer.

#include <cstdint>
#include <string_view>

#include <rowpool/formats/detail/format_traits.hpp>

namespace rowpool::detail {

template <row_format Format, int Bits, int Bytes>
struct k_block : block_sizes<Format, Bits, 256, Bytes> {
  static constexpr bool writable = false;

  ROWPOOL_HOST_DEVICE static value_limit limit(const row_layout& /*layout*/) {
    return value_limit::none();
  }
};

/// Two scales, 12 bytes of steps, any fifth bits, and the low bits. Each 32 columns have steps of
/// six bits for the scale and for the minimum.
template <row_format Format, int Bits>
struct k_minimum_traits : k_block<Format, Bits, 16 + 32 * Bits> {
  static constexpr std::string_view name = Bits == 4 ? "q4_k" : "q5_k";
  static constexpr block_coding coding{.packing = code_packing::planes,
                                       .meaning = code_meaning::integer,
                                       .scale = scale_coding::fp16,
                                       .has_steps = true,
                                       .has_minimum = true};

  ROWPOOL_HOST_DEVICE static piece_place place_of(unsigned piece) {
    const unsigned part = piece / 2;
    const unsigned first = piece % 2 * 16;
    return {(Bits == 4 ? 16 : 48) + part / 2 * 32 + first, part % 2 * 4, 16 + first, part};
  }

  /// The first four parts have a byte for each number. The others have their top two bits in those
  /// bytes, and share a third for the rest.
  template <class Bytes>
  ROWPOOL_HOST_DEVICE static piece_scales scales_of(const Bytes& block, unsigned piece) {
    const unsigned column = piece / 2 % 4;
    const std::uint32_t of_scale = block.byte(4 + column);
    const std::uint32_t of_minimum = block.byte(8 + column);
    if (piece < 8) {
      return {block.half(0), static_cast<int>(of_scale & 63U), block.half(2),
              static_cast<int>(of_minimum & 63U)};
    }
    const std::uint32_t shared = block.byte(12 + column);
    return {block.half(0), static_cast<int>(of_scale >> 6 << 4 | (shared & 15U)), block.half(2),
            static_cast<int>(of_minimum >> 6 << 4 | shared >> 4)};
  }
};

/// The low bits, the top two, a signed step for each piece, and the scale.
struct q6_k_traits : k_block<row_format::q6_k, 6, 210> {
  static constexpr std::string_view name = "q6_k";
  static constexpr block_coding coding{.packing = code_packing::planes,
                                       .meaning = code_meaning::integer,
                                       .scale = scale_coding::fp16,
                                       .zero = 32,
                                       .has_steps = true};

  ROWPOOL_HOST_DEVICE static piece_place place_of(unsigned piece) {
    const unsigned half = piece / 8;
    return {64 * half + piece % 4 * 16, piece / 4 % 2 * 4, 128 + 32 * half + piece % 2 * 16,
            piece / 2 % 4 * 2};
  }

  template <class Bytes>
  ROWPOOL_HOST_DEVICE static piece_scales scales_of(const Bytes& block, unsigned piece) {
    return {block.half(208), static_cast<std::int8_t>(block.byte(192 + piece))};
  }
};

}  // namespace rowpool::detail
