#pragma once

// GGUF's blocks of 32 integers, behind an FP16 scale. Q8_0 and Q4_0 encode to ggml's bytes.

#include <cstddef>
#include <cstdint>
#include <string_view>

#include <rowpool/formats/detail/format_traits.hpp>

namespace rowpool::detail {

template <row_format Format, int Bits>
struct scaled_block : block_sizes<Format, Bits, 32, 2 + 4 * Bits> {
  static constexpr bool writable = true;
  static constexpr float largest_scale = 65504;

  ROWPOOL_HOST_DEVICE static piece_place place_of(unsigned piece) {
    return Bits == 8 ? piece_place{2 + 16 * piece} : piece_place{2, 4 * piece};
  }

  template <class Bytes>
  ROWPOOL_HOST_DEVICE static piece_scales scales_of(const Bytes& block, unsigned /*piece*/) {
    return {block.half(0)};
  }
};

struct q8_0_traits : scaled_block<row_format::q8_0, 8> {
  static constexpr std::string_view name = "q8_0";
  static constexpr block_coding coding{code_packing::bytes, code_meaning::integer,
                                       scale_coding::fp16};

  ROWPOOL_HOST_DEVICE static value_limit limit(const row_layout& /*layout*/) {
    return value_limit::up_to(127 * largest_scale);
  }

  ROWPOOL_HOST_DEVICE static void encode_block(const float* values, float /*table_scale*/,
                                               std::byte* block, std::byte* /*beside*/) {
    const float scale = magnitude_of(peak_of<32>(values)) / 127;
    const float inverse = inverse_of(scale);
    store(block, float16(scale));
    ROWPOOL_ROLLED
    for (int i = 0; i < 32; ++i) {
      // Adding just under a half and truncating rounds ties away from zero, and nothing else up.
      const float steps = values[i] * inverse;
      const float half = from_bits((to_bits(steps) & float_sign) | 0x3EFF'FFFFU);
      block[2 + i] = static_cast<std::byte>(static_cast<int>(steps + half));
    }
  }
};

struct q4_0_traits : scaled_block<row_format::q4_0, 4> {
  static constexpr std::string_view name = "q4_0";
  static constexpr block_coding coding{code_packing::planes, code_meaning::integer,
                                       scale_coding::fp16, 8};

  ROWPOOL_HOST_DEVICE static value_limit limit(const row_layout& /*layout*/) {
    return value_limit::up_to(8 * largest_scale);
  }

  ROWPOOL_HOST_DEVICE static void encode_block(const float* values, float /*table_scale*/,
                                               std::byte* block, std::byte* /*beside*/) {
    const float peak = peak_of<32>(values);
    const float scale = (peak != 0 ? peak : values[0]) / -8;
    const float inverse = inverse_of(scale);
    store(block, float16(scale));
    pack_halves<32>(values, block + 2, [inverse](float value) {
      const auto code = static_cast<int>(value * inverse + 8.5F);
      return code < 15 ? code : 15;
    });
  }
};

struct iq4_nl_traits : scaled_block<row_format::iq4_nl, 4> {
  static constexpr std::string_view name = "iq4_nl";
  static constexpr block_coding coding{
      code_packing::planes, code_meaning::level, scale_coding::fp16, 0,
      code_levels::of(-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113)};

  ROWPOOL_HOST_DEVICE static value_limit limit(const row_layout& /*layout*/) {
    return value_limit::up_to(127 * largest_scale);
  }

  /// Tries the peak near either end of the levels, and keeps the scale that fits best.
  ROWPOOL_HOST_DEVICE static void encode_block(const float* values, float /*table_scale*/,
                                               std::byte* block, std::byte* /*beside*/) {
    const float peak = peak_of<32>(values);
    const float to_unit = inverse_of(peak);
    fit best{-1.0F / 127, 0};
    ROWPOOL_ROLLED
    for (int attempt = 0; attempt < 6; ++attempt) {
      const int level = (attempt % 2 == 0 ? -127 : 113) + 7 * (attempt / 2 - 1);
      const fit found = fit_with(values, to_unit, static_cast<float>(level));
      const bool is_better =
          found.explained > best.explained && magnitude_of(found.scale * peak) <= largest_scale;
      best = is_better ? found : best;
    }
    const float16 scale(best.scale * peak);
    const float inverse = inverse_of(static_cast<float>(scale));
    store(block, scale);
    pack_halves<32>(values, block + 2,
                    [inverse](float value) { return nearest(value * inverse).code; });
  }

 private:
  struct choice {
    int code;
    float level;
  };

  /// Both are in units of the peak.
  struct fit {
    float scale;
    float explained;  ///< The sum of squares, less the squared error.
  };

  /// Without a branch or a table, so that it vectorizes.
  template <int Code = 15>
  ROWPOOL_HOST_DEVICE ROWPOOL_ALWAYS_INLINE static choice nearest(float value) {
    constexpr auto level = static_cast<float>(coding.levels[Code]);
    if constexpr (Code == 0) {
      return {0, level};
    } else {
      constexpr auto below = static_cast<float>(coding.levels[Code - 1]);
      const choice lower = nearest<Code - 1>(value);
      const std::uint32_t reaches = value > (below + level) / 2 ? ~0U : 0U;
      return {lower.code + static_cast<int>(reaches & 1U),
              lower.level + from_bits(reaches & to_bits(level - below))};
    }
  }

  /// The least-squares scale for the codes that put the peak at `level`.
  ROWPOOL_HOST_DEVICE static fit fit_with(const float* values, float to_unit, float level) {
    // Integers, whose sums are the same in any order.
    constexpr float fraction = 1 << 16;
    int products = 0;
    int squares = 0;
    ROWPOOL_ROLLED
    for (int i = 0; i < 32; ++i) {
      const float value = values[i] * to_unit;
      const float chosen = nearest(value * level).level;
      products += static_cast<int>(chosen * value * fraction);
      squares += static_cast<int>(chosen * chosen);
    }
    const float product = static_cast<float>(products) / fraction;
    const float scale = product / static_cast<float>(squares);
    return {scale, scale * product};
  }
};

}  // namespace rowpool::detail
