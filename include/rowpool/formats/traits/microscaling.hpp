#pragma once

// Blocks of 4-bit and 8-bit floats that share a scale of one byte: MXFP4, NVFP4 and MXFP8. GGUF
// keeps each scale in its block, and OCP's layout beside the blocks.

#include <cstddef>
#include <cstdint>
#include <string_view>

#include <rowpool/formats/detail/format_traits.hpp>

namespace rowpool::detail {

/// Twice the values of E2M1.
inline constexpr code_levels e2m1_levels =
    code_levels::of(0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12);

/// The nearest of those levels, with ties toward zero. It is never -0.
ROWPOOL_HOST_DEVICE inline int e2m1_code(float value, float scale) {
  const float size = magnitude_of(value);
  const auto passes = [&](float middle) { return size > middle * scale ? 1 : 0; };
  const int code = passes(0.5F) + passes(1.5F) + passes(2.5F) + passes(3.5F) + passes(5) +
                   passes(7) + passes(10);
  return scale == 0 || code == 0 ? 0 : code + (value < 0 ? 8 : 0);
}

/// The E8M0 scale that gives a block's largest value the exponent `top`.
ROWPOOL_HOST_DEVICE inline std::uint32_t shared_exponent(const float* values, std::uint32_t top) {
  const std::uint32_t exponent = to_bits(magnitude_of(peak_of<32>(values))) >> 23;
  return exponent > top ? exponent - top : 0;
}

struct mxfp4_traits : block_sizes<row_format::mxfp4, 4, 32, 17> {
  static constexpr std::string_view name = "mxfp4";
  static constexpr bool writable = true;
  static constexpr block_coding coding{code_packing::planes, code_meaning::level,
                                       scale_coding::half_gguf_e8m0, 0, e2m1_levels};

  ROWPOOL_HOST_DEVICE static value_limit limit(const row_layout& /*layout*/) {
    return value_limit::none();
  }

  ROWPOOL_HOST_DEVICE static piece_place place_of(unsigned piece) { return {1, 4 * piece}; }

  template <class Bytes>
  ROWPOOL_HOST_DEVICE static piece_scales scales_of(const Bytes& block, unsigned /*piece*/) {
    return {block.byte(0)};
  }

  ROWPOOL_HOST_DEVICE static void encode_block(const float* values, float /*table_scale*/,
                                               std::byte* block, std::byte* /*beside*/) {
    const std::uint32_t exponent = shared_exponent(values, 2);
    const float scale = decode_scale<coding.scale>(exponent);
    block[0] = static_cast<std::byte>(exponent);
    pack_halves<32>(values, block + 1, [scale](float value) { return e2m1_code(value, scale); });
  }
};

struct nvfp4_traits : block_sizes<row_format::nvfp4, 4, 64, 36> {
  static constexpr std::string_view name = "nvfp4";
  static constexpr bool writable = true;
  static constexpr block_coding coding{code_packing::halves, code_meaning::level,
                                       scale_coding::half_gguf_e4m3, 0, e2m1_levels};

  ROWPOOL_HOST_DEVICE static value_limit limit(const row_layout& layout) {
    return value_limit::up_to(6 * 448 * layout.table_scale);
  }

  ROWPOOL_HOST_DEVICE static piece_place place_of(unsigned piece) { return {4 + 8 * piece}; }

  template <class Bytes>
  ROWPOOL_HOST_DEVICE static piece_scales scales_of(const Bytes& block, unsigned piece) {
    return {block.byte(piece)};
  }

  ROWPOOL_HOST_DEVICE static void encode_block(const float* values, float table_scale,
                                               std::byte* block, std::byte* /*beside*/) {
    ROWPOOL_ROLLED
    for (unsigned piece = 0; piece < 4; ++piece, values += piece_values) {
      const std::uint32_t bits =
          scale_bits(magnitude_of(peak_of<piece_values>(values)) / 6 / table_scale);
      const float scale = decode_scale<coding.scale>(bits) * table_scale;
      block[piece] = static_cast<std::byte>(bits);
      pack_halves<piece_values>(values, block + place_of(piece).low,
                                [scale](float value) { return e2m1_code(value, scale); });
    }
  }

 private:
  /// Rounds as ggml does: ties up, never from a subnormal to a normal, and from 256 on to 448.
  ROWPOOL_HOST_DEVICE static std::uint32_t scale_bits(float scale) {
    if (scale < 0x1p-6F) {
      return static_cast<std::uint32_t>(clamp(scale * 512 + 0.5F, 0, 7));
    }
    const std::uint32_t code =
        (to_bits(scale) - fp8_format{}.magnitudes.rebias() + (1U << 19)) >> 20;
    return code < 0x78 ? code : 0x7E;
  }
};

/// Codes that follow each other, with a byte beside each block.
template <row_format Format, int Bits, int Values>
struct ocp_block : block_sizes<Format, Bits, Values, Values * Bits / 8, scaling::beside_blocks> {
  ROWPOOL_HOST_DEVICE static value_limit limit(const row_layout& /*layout*/) {
    return value_limit::none();
  }

  ROWPOOL_HOST_DEVICE static piece_place place_of(unsigned piece) { return {2 * Bits * piece}; }

  template <class Bytes>
  ROWPOOL_HOST_DEVICE static piece_scales scales_of(const Bytes& beside, unsigned /*piece*/) {
    return {beside.byte(0)};
  }
};

struct mxfp8_traits : ocp_block<row_format::mxfp8, 8, 32> {
  static constexpr std::string_view name = "mxfp8";
  static constexpr bool writable = true;
  static constexpr block_coding coding{code_packing::bytes, code_meaning::e4m3, scale_coding::e8m0};

  ROWPOOL_HOST_DEVICE static void encode_block(const float* values, float /*table_scale*/,
                                               std::byte* block, std::byte* beside) {
    const std::uint32_t exponent = shared_exponent(values, 8);
    const float inverse = from_bits((254 - exponent) << 23);
    *beside = static_cast<std::byte>(exponent);
    ROWPOOL_ROLLED
    for (int i = 0; i < 32; ++i) {
      block[i] = static_cast<std::byte>(fp8_format{}.encode(values[i] * inverse));
    }
  }
};

struct mxfp4_ocp_traits : ocp_block<row_format::mxfp4_ocp, 4, 32> {
  static constexpr std::string_view name = "mxfp4_ocp";
  static constexpr bool writable = false;
  static constexpr block_coding coding{code_packing::pairs, code_meaning::level,
                                       scale_coding::half_e8m0, 0, e2m1_levels};
};

struct nvfp4_ocp_traits : ocp_block<row_format::nvfp4_ocp, 4, 16> {
  static constexpr std::string_view name = "nvfp4_ocp";
  static constexpr bool writable = false;
  static constexpr block_coding coding{code_packing::pairs, code_meaning::level,
                                       scale_coding::half_e4m3, 0, e2m1_levels};
};

}  // namespace rowpool::detail
