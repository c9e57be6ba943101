#pragma once

// Block formats are decoded a *piece* at a time: 16 consecutive columns, which share their scales.
// A format only describes its pieces, with these parts:
//
//   coding        What its codes and scales are.
//   place_of      Where the codes of a block's piece lie.
//   scales_of     That piece's scales, read from the block, or from the byte beside it.
//   encode_block  If it is writable: a whole block, and any byte beside it. CUDA runs this too.
//
// From those, this file decodes single values, kernels/cpu/pieces-inl.hpp vectors, and
// <rowpool/kernels/cuda/detail/piece_reader.cuh> a lane's share.

#include <cstddef>
#include <cstdint>

#include <rowpool/core/float16.hpp>
#include <rowpool/formats/detail/codec_types.hpp>

namespace rowpool::detail {

inline constexpr int piece_values = 16;

/// How the codes of a piece lie in bytes.
enum class code_packing : std::uint8_t {
  bytes,   ///< Sixteen bytes.
  planes,  ///< The same four bits of sixteen bytes, and any higher bits in sixteen others.
  halves,  ///< Eight bytes: first their low four bits, and then their high ones.
  pairs,   ///< Eight bytes, each with two neighbours, the first in the low bits.
};

enum class code_meaning : std::uint8_t {
  integer,  ///< Signed if it is a byte, and otherwise less `zero`.
  level,    ///< One of 16 `levels`.
  e4m3,
};

/// What a scale's bits are. The levels of 4-bit floats are doubled to be integers, so their scales
/// are halved.
enum class scale_coding : std::uint8_t {
  fp16,
  e8m0,            ///< 255 is NaN.
  half_e8m0,       ///< 255 is NaN.
  half_gguf_e8m0,  ///< 255 is a number.
  half_e4m3,
  half_gguf_e4m3,  ///< It has no sign, and 0x7F is zero.
};

/// Sixteen signed bytes, in two words so that a device needs no memory for them.
struct code_levels {
  std::uint64_t low = 0;
  std::uint64_t high = 0;

  template <class... Level>
  static constexpr code_levels of(Level... each) {
    static_assert(sizeof...(each) == 16);
    code_levels made;
    int code = 0;
    (((code < 8 ? made.low : made.high) |= std::uint64_t{static_cast<std::uint8_t>(each)}
                                           << code % 8 * 8,
      ++code),
     ...);
    return made;
  }

  ROWPOOL_HOST_DEVICE constexpr int operator[](std::uint32_t code) const {
    return static_cast<std::int8_t>((code < 8 ? low : high) >> code % 8 * 8);
  }
};

struct block_coding {
  code_packing packing;
  code_meaning meaning;
  scale_coding scale;
  int zero = 0;
  code_levels levels{};
  bool has_steps = false;    ///< Whether each piece multiplies the block's scale by an integer.
  bool has_minimum = false;  ///< Whether it subtracts a multiple of a second scale.
};

/// Offsets are bytes from the start of the block.
struct piece_place {
  unsigned low;
  unsigned low_shift = 0;
  unsigned high = 0;
  unsigned high_shift = 0;
};

/// value = scale * steps * code - minimum * minimum_steps, with the scales still as bits.
struct piece_scales {
  std::uint32_t scale;
  int steps = 1;
  std::uint32_t minimum = 0;
  int minimum_steps = 0;
};

/// How `scales_of` reads memory of any alignment.
struct plain_bytes {
  const std::byte* first;

  [[nodiscard]] ROWPOOL_HOST_DEVICE std::uint32_t byte(unsigned offset) const {
    return static_cast<std::uint32_t>(first[offset]);
  }
  [[nodiscard]] ROWPOOL_HOST_DEVICE std::uint32_t half(unsigned offset) const {
    return load<std::uint16_t>(first + offset);
  }
};

template <scale_coding Coding>
ROWPOOL_HOST_DEVICE float decode_scale(std::uint32_t bits) {
  using enum scale_coding;
  if constexpr (Coding == fp16) {
    float16 half{};
    half.bits = static_cast<std::uint16_t>(bits);
    return static_cast<float>(half);
  } else if constexpr (Coding == half_e4m3) {
    return 0.5F * fp8_format{}.decode(bits);
  } else if constexpr (Coding == half_gguf_e4m3) {
    return bits == 0x7F ? 0 : 0.5F * fp8_format{}.magnitudes.decode(bits & 0x7FU);
  } else {
    constexpr std::uint32_t halving = Coding == e8m0 ? 0 : 1;
    // The least are subnormal.
    const std::uint32_t power =
        bits > halving ? (bits - halving) << 23 : 0x40'0000U >> halving << bits;
    return from_bits(Coding != half_gguf_e8m0 && bits == 255 ? float_quiet_nan : power);
  }
}

/// A row of a block format. `scales` matters only if those lie beside the blocks.
struct block_row {
  const std::byte* codes;
  const std::byte* scales;
};

/// Finds one of the pieces of a row.
template <class Traits>
struct row_piece {
  static constexpr unsigned block_pieces = Traits::block_values / piece_values;

  unsigned block;
  unsigned within;

  ROWPOOL_HOST_DEVICE explicit row_piece(unsigned number)
      : block(number / block_pieces), within(number % block_pieces) {}

  /// From the start of the row's codes.
  [[nodiscard]] ROWPOOL_HOST_DEVICE std::size_t block_offset() const {
    return std::size_t{block} * Traits::block_bytes;
  }

  [[nodiscard]] ROWPOOL_HOST_DEVICE piece_scales scales_in(const block_row& row) const {
    return Traits::scales_of(
        plain_bytes{Traits::scales == scaling::beside_blocks ? row.scales + block
                                                             : row.codes + block_offset()},
        within);
  }
};

/// Decodes the values of one piece.
template <class Traits>
class piece_decoder {
 public:
  ROWPOOL_HOST_DEVICE piece_decoder(const block_row& row, unsigned number, float table_scale) {
    const row_piece<Traits> piece(number);
    const piece_scales found = piece.scales_in(row);
    block_ = {row.codes + piece.block_offset()};
    place_ = Traits::place_of(piece.within);
    constexpr scale_coding coding = Traits::coding.scale;
    scale_ = decode_scale<coding>(found.scale) * static_cast<float>(found.steps) * table_scale;
    if constexpr (Traits::coding.has_minimum) {
      minimum_ = decode_scale<coding>(found.minimum) * static_cast<float>(found.minimum_steps);
    }
  }

  ROWPOOL_HOST_DEVICE float operator[](unsigned i) const {
    constexpr block_coding coding = Traits::coding;
    const std::uint32_t code = code_at(i);
    if constexpr (coding.meaning == code_meaning::e4m3) {
      return scale_ * fp8_format{}.decode(code);
    } else if constexpr (coding.meaning == code_meaning::level) {
      return scale_ * static_cast<float>(coding.levels[code]);
    } else if constexpr (coding.packing == code_packing::bytes) {
      return scale_ * static_cast<float>(static_cast<std::int8_t>(code));
    } else {
      return scale_ * static_cast<float>(static_cast<int>(code) - coding.zero) - minimum_;
    }
  }

 private:
  [[nodiscard]] ROWPOOL_HOST_DEVICE std::uint32_t code_at(unsigned i) const {
    constexpr code_packing packing = Traits::coding.packing;
    if constexpr (packing == code_packing::bytes) {
      return block_.byte(place_.low + i);
    } else if constexpr (packing == code_packing::halves) {
      return block_.byte(place_.low + i % 8) >> i / 8 * 4 & 15U;
    } else if constexpr (packing == code_packing::pairs) {
      return block_.byte(place_.low + i / 2) >> i % 2 * 4 & 15U;
    } else {
      std::uint32_t code = block_.byte(place_.low + i) >> place_.low_shift & 15U;
      if constexpr (Traits::bits > 4) {
        code |= (block_.byte(place_.high + i) >> place_.high_shift << 4) % (1U << Traits::bits);
      }
      return code;
    }
  }

  plain_bytes block_{};
  piece_place place_{};
  float scale_;
  float minimum_ = 0;
};

/// The sizes of a block format, and what all of them share.
template <row_format Format, int Bits, int Values, int Bytes, scaling Scales = scaling::in_blocks>
struct block_sizes {
  static constexpr row_format format = Format;
  static constexpr row_format compiled_as = Format;
  static constexpr int bits = Bits;
  static constexpr int block_values = Values;
  static constexpr int block_bytes = Bytes;
  static constexpr scaling scales = Scales;
  static constexpr bool keeps_non_finite = false;
};

/// The first of some values that has the largest magnitude.
template <int Count>
ROWPOOL_HOST_DEVICE float peak_of(const float* values) {
  std::uint32_t peak = 0;
  ROWPOOL_ROLLED
  for (int i = 0; i < Count; ++i) {
    const std::uint32_t next = to_bits(values[i]);
    peak = (next & ~float_sign) > (peak & ~float_sign) ? next : peak;
  }
  return from_bits(peak);
}

ROWPOOL_HOST_DEVICE inline float magnitude_of(float value) {
  return from_bits(to_bits(value) & ~float_sign);
}

/// Zero for a scale so small that FP16 stores it as zero anyway.
ROWPOOL_HOST_DEVICE inline float inverse_of(float scale) {
  return magnitude_of(scale) > 0x1p-127F ? 1 / scale : 0;
}

/// Writes 4-bit codes as GGUF does: the first half low, and the second high.
template <int Count, class Code>
ROWPOOL_HOST_DEVICE void pack_halves(const float* values, std::byte* to, const Code& code_of) {
  ROWPOOL_ROLLED
  for (int i = 0; i < Count / 2; ++i) {
    to[i] = static_cast<std::byte>(code_of(values[i]) | code_of(values[i + Count / 2]) << 4);
  }
}

}  // namespace rowpool::detail
