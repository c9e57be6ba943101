#pragma once

// Loads and decodes one lane's slice of a row. The results are those of `decode_value`.

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <rowpool/kernels/cuda/detail/device_feature.hpp>
#include <rowpool/kernels/cuda/detail/lanes.cuh>

namespace rowpool::detail::gpu {

/// An 8-bit float's bits, put in their places in an FP32 value, are too small by a power of two.
/// That holds for subnormals too, which cost a GPU nothing extra.
class fp8_decoder {
 public:
  ROWPOOL_DEVICE explicit fp8_decoder(const fp8_format& format)
      : shift_(24 - format.magnitudes.shift()),
        mask_(float_sign | 0x7FU << format.magnitudes.shift()),
        has_nan_(format.nan_code == 0x7F),
        factor_(from_bits(format.magnitudes.rebias() + (127U << 23))) {}

  ROWPOOL_DEVICE void decode(std::uint32_t four_codes, float* out) const {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const auto on_top = static_cast<std::int32_t>(four_codes << (24 - 8 * i));
      const float small = __uint_as_float(static_cast<std::uint32_t>(on_top >> shift_) & mask_);
      // Spelled out, so that a caller's -use_fast_math cannot flush a subnormal.
      asm("mul.rn.f32 %0, %1, %2;" : "=f"(out[i]) : "f"(small), "f"(factor_));
    }
    // Only a magnitude of all ones carries into the top bit of its byte.
    const std::uint32_t nans = ((four_codes & 0x7F7F'7F7FU) + 0x0101'0101U) & 0x8080'8080U;
    if (has_nan_ && nans != 0) [[unlikely]] {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        out[i] = (nans >> 8 * i & 0x80U) != 0 ? __uint_as_float(float_quiet_nan) : out[i];
      }
    }
  }

 private:
  int shift_;
  std::uint32_t mask_;
  bool has_nan_;
  float factor_;
};

/// One load, through the read-only cache.
template <class Word, int Count>
ROWPOOL_DEVICE pack<Word, Count> load_words(const std::byte* from) {
  constexpr bool floats = std::is_same_v<Word, float>;
  if constexpr (Count == 4) {
    const auto words =
        __ldg(reinterpret_cast<const std::conditional_t<floats, float4, uint4>*>(from));
    return {{words.x, words.y, words.z, words.w}};
  } else if constexpr (Count == 2) {
    using pair = std::conditional_t<floats, float2,
                                    std::conditional_t<sizeof(Word) == 8, ulonglong2, uint2>>;
    const auto words = __ldg(reinterpret_cast<const pair*>(from));
    return {{words.x, words.y}};
  } else {
    return {{__ldg(reinterpret_cast<const Word*>(from))}};
  }
}

/// Up to four bytes at any alignment.
ROWPOOL_DEVICE std::uint32_t load_bytewise(const std::byte* from, int available) {
  std::uint32_t word = 0;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    if (i < available) {
      word |= std::uint32_t{__ldg(reinterpret_cast<const std::uint8_t*>(from) + i)} << 8 * i;
    }
  }
  return word;
}

template <row_format Format, int LoadBytes>
struct row_reader {
  static constexpr row_format format = Format;
  static constexpr bool bytewise = LoadBytes < 4;
  static constexpr int bytes = bytewise ? 4 : LoadBytes;
  static constexpr int bits = bits_per_value(Format);
  static constexpr int values = bytes * 8 / bits;

  /// Rows are loaded in the type that they are unpacked from.
  using word_type =
      std::conditional_t<Format == row_format::fp32, float,
                         std::conditional_t<Format == row_format::fp16 && LoadBytes >= 8,
                                            unsigned long long, std::uint32_t>>;
  static constexpr int words = bytes / sizeof(word_type);
  using slice = pack<word_type, words>;

  /// `available` is what the row has from `from` on.
  ROWPOOL_DEVICE static slice load(const std::byte* from, int available) {
    if constexpr (bytewise) {
      const std::uint32_t gathered = load_bytewise(from, available);
      return {{detail::load<word_type>(&gathered)}};
    } else {
      return load_words<word_type, words>(from);
    }
  }

  /// The values, or for an integer format the codes.
  ROWPOOL_DEVICE static pack<float, values> decode(const slice& loaded, const fp8_decoder& fp8) {
    pack<float, values> decoded;
#pragma unroll
    for (int w = 0; w < words; ++w) {
      decode_word(loaded.at[w], fp8, decoded.at + w * (values / words));
    }
    return decoded;
  }

 private:
  ROWPOOL_DEVICE static void decode_word(word_type word, const fp8_decoder& fp8, float* out) {
    if constexpr (Format == row_format::fp32) {
      out[0] = word;
    } else if constexpr (sizeof(word_type) == 8) {
      float16 halves[4];
      asm("mov.b64 {%0, %1, %2, %3}, %4;"
          : "=h"(halves[0].bits), "=h"(halves[1].bits), "=h"(halves[2].bits), "=h"(halves[3].bits)
          : "l"(word));
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        out[i] = static_cast<float>(halves[i]);
      }
    } else if constexpr (Format == row_format::fp16) {
      const auto halves = detail::load<pack<float16, 2>>(&word);
      out[0] = static_cast<float>(halves.at[0]);
      out[1] = static_cast<float>(halves.at[1]);
    } else if constexpr (Format == row_format::bf16) {
      out[0] = __uint_as_float(word << 16);
      out[1] = __uint_as_float(word & 0xFFFF'0000U);
    } else if constexpr (has_scales(Format)) {
#pragma unroll
      for (int i = 0; i < 32 / bits; ++i) {
        out[i] = code_at(word, i * bits);
      }
    } else {
      fp8.decode(word, out);
    }
  }

  /// Converting an integer runs at a quarter of the rate or less. So the code becomes the lowest
  /// byte of 2^23, whose last place is worth 1, and that is taken off again.
  ROWPOOL_DEVICE static float code_at(std::uint32_t word, int bit) {
    constexpr float power = 0x1p23F;
    const std::uint32_t one_a_byte = (word >> bit % 8) & (top_code(Format) * 0x0101'0101U);
    return __uint_as_float(__byte_perm(one_a_byte, __float_as_uint(power), 0x7650 + bit / 8)) -
           power;
  }
};

/// The row formats that a kernel is compiled for.
template <row_format... Formats>
struct format_set {
  static constexpr bool has(row_format format) {
    return ((reader_number(Formats, 1) == reader_number(format, 1)) || ...);
  }

  /// Calls `body` with the format, as a `std::integral_constant`.
  template <class Body>
  ROWPOOL_DEVICE static void with_format(row_format format, const Body& body) {
    constexpr bool has_fp8 = ((Formats == row_format::fp8) || ...);
    const row_format shared = has_fp8 && format == row_format::fp8_e4m3 ? row_format::fp8 : format;
    static_cast<void>((
        (shared == Formats && (body(std::integral_constant<row_format, Formats>{}), true)) || ...));
  }

  /// Calls `body` with the `row_reader` of a `reader_number`.
  template <class Body>
  ROWPOOL_DEVICE static void with_reader(int number, const Body& body) {
    static_cast<void>(
        ((try_reader<Formats, 16>(number, body) || try_reader<Formats, 8>(number, body) ||
          try_reader<Formats, 4>(number, body) || try_reader<Formats, 1>(number, body)) ||
         ...));
  }

 private:
  template <row_format Format, int LoadBytes, class Body>
  ROWPOOL_DEVICE static bool try_reader(int number, const Body& body) {
    if constexpr (LoadBytes <= widest_load(Format)) {
      if (number == reader_number(Format, LoadBytes)) {
        body(row_reader<Format, LoadBytes>{});
        return true;
      }
    }
    return false;
  }
};

using all_formats =
    format_set<row_format::fp32, row_format::fp16, row_format::bf16, row_format::fp8,
               row_format::int8, row_format::int4, row_format::int2>;

/// Some of a feature's columns, from a multiple of 8 on, for groups of `lanes`.
ROWPOOL_DEVICE column_panel panel_of(const device_feature& feature, int lanes, int first_column,
                                     int columns) {
  return {std::int64_t{first_column >> 3} * feature.bits, (columns * feature.bits + 7) >> 3, lanes};
}

/// A row's scale and bias as they were loaded. They are decoded later, so that loads can overlap.
struct loaded_scales {
  std::uint32_t scale;
  std::uint32_t bias;

  ROWPOOL_DEVICE static loaded_scales of(const device_feature& feature, std::int64_t row) {
    const table_view& table = feature.table;
    const std::byte* scale = table.scale(row);
    const bool halves = table.layout.scale_type == scale_type::fp16;
    if (feature.scales == scale_access::together) {
      if (halves) {
        return {__ldg(reinterpret_cast<const std::uint32_t*>(scale)), 0};
      }
      const uint2 both = __ldg(reinterpret_cast<const uint2*>(scale));
      return {both.x, both.y};
    }
    const auto read = [&](const std::byte* from) -> std::uint32_t {
      if (feature.scales == scale_access::bytes) {
        return load_bytewise(from, halves ? 2 : 4);
      }
      return halves ? __ldg(reinterpret_cast<const std::uint16_t*>(from))
                    : __ldg(reinterpret_cast<const std::uint32_t*>(from));
    };
    const std::byte* bias = table.bias(row);
    if (table.layout.scales == scale_placement::separate && !is_below(row, table.rows)) {
      // A stand-in.
      scale = table.row(row) + code_bytes(table.layout.format, table.width);
      bias = scale + (halves ? 2 : 4);
    }
    const std::uint32_t first = read(scale);
    const std::uint32_t second = read(bias);
    return {halves ? first | second << 16 : first, second};
  }

  [[nodiscard]] ROWPOOL_DEVICE row_factors times(const device_feature& feature,
                                                 float weight) const {
    if (feature.table.layout.scale_type == scale_type::fp32) {
      return {weight * __uint_as_float(scale), weight * __uint_as_float(bias)};
    }
    const auto both = row_reader<row_format::fp16, 4>::decode({{scale}}, fp8_decoder({}));
    return {weight * both.at[0], weight * both.at[1]};
  }
};

}  // namespace rowpool::detail::gpu
