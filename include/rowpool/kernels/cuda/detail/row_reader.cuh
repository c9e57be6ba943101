#pragma once

// Loads one lane's slice of a row and decodes it with the format's `lane` codec.
//
// A `row_reader` is compiled for each format and each width of load, and a `piece_reader` for each
// block format. A `format_set` chooses among them at run time, once for a tile of rows, so that one
// kernel serves all tables.

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <rowpool/kernels/cuda/detail/device_feature.hpp>
#include <rowpool/kernels/cuda/detail/lanes.cuh>
#include <rowpool/kernels/cuda/detail/piece_reader.cuh>

namespace rowpool::detail::gpu {

/// Loads `Count` words with one instruction, through the read-only cache.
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

/// Loads up to four bytes at any alignment.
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

/// Loads `LoadBytes` of a row, or if that is 1 puts a word together from bytes, and decodes them.
template <row_format Format, int LoadBytes>
struct row_reader {
  static_assert(has_lane_codec<format_traits<Format>, LoadBytes>);
  using decoder = typename format_traits<Format>::template lane<LoadBytes>;

  static constexpr row_format format = Format;
  static constexpr bool bytewise = LoadBytes < 4;
  static constexpr int bytes = bytewise ? 4 : LoadBytes;
  static constexpr int values = bytes * 8 / bits_per_value(Format);
  static constexpr bool is_scaled = has_row_scales(Format);
  static constexpr bool has_bias = has_biases(Format);

  /// Rows are loaded in the type that they are unpacked from.
  using word_type = typename decoder::word;
  static constexpr int words = bytes / sizeof(word_type);
  using slice = pack<word_type, words>;

  /// `available` is the number of bytes that the row has from `from` on.
  ROWPOOL_DEVICE static slice load(const std::byte* from, int available) {
    if constexpr (bytewise) {
      const std::uint32_t gathered = load_bytewise(from, available);
      return {{detail::load<word_type>(&gathered)}};
    } else {
      return load_words<word_type, words>(from);
    }
  }

  /// For the lane whose load starts at a column.
  ROWPOOL_DEVICE static decoder decoder_for(const device_feature& feature, int /*column*/) {
    return decoder(feature.fp8);
  }

  ROWPOOL_DEVICE static scaled_words<slice> open(const slice& loaded, const row_factors& factors,
                                                 const decoder& /*codec*/) {
    return {loaded, factors};
  }
};

template <row_format Format, int LoadBytes>
using reader_of =
    std::conditional_t<has_blocks(Format), piece_reader<Format>, row_reader<Format, LoadBytes>>;

/// The values of what a reader has opened.
template <class Reader, class Words>
ROWPOOL_DEVICE pack<float, Reader::values> decode(const scaled_words<Words>& opened,
                                                  const typename Reader::decoder& codec) {
  pack<float, Reader::values> decoded;
#pragma unroll
  for (int w = 0; w < Reader::words; ++w) {
    codec.decode(opened.words.at[w], decoded.at + w * (Reader::values / Reader::words));
  }
  if constexpr (Reader::is_scaled) {
    const auto [scale, bias] = opened.factors;
#pragma unroll
    for (float& value : decoded.at) {
      // Code 0 of IQ4_NL is negative, and would make a row of zeros -0.
      constexpr bool adds = Reader::has_bias || Reader::format == row_format::iq4_nl;
      value = adds ? fmaf(scale, value, Reader::has_bias ? bias : 0) : scale * value;
    }
  }
  return decoded;
}

/// The row formats that a kernel is compiled for. One that is compiled as another adds no code.
template <row_format... Formats>
struct format_set {
  static constexpr bool is_lean = false;
  static constexpr bool may_have_scales = (has_row_scales(Formats) || ...);

  static constexpr bool has(row_format format) {
    return (listed_formats::runs_as<Formats>(format) || ...);
  }

  /// Calls `body` with the traits that encode `format`.
  template <class Body>
  ROWPOOL_DEVICE static void with_encoder(row_format format, const Body& body) {
    static_cast<void>((try_encoder<format_traits<Formats>>(format, body) || ...));
  }

  /// Calls `body` with the reader of a `reader_number`.
  template <class Body>
  ROWPOOL_DEVICE static void with_reader(int number, const Body& body) {
    static_cast<void>(
        ((try_reader<Formats, 16>(number, body) || try_reader<Formats, 8>(number, body) ||
          try_reader<Formats, 4>(number, body) || try_reader<Formats, 1>(number, body)) ||
         ...));
  }

 private:
  template <class Traits, class Body>
  ROWPOOL_DEVICE static bool try_encoder(row_format format, const Body& body) {
    if constexpr (Traits::writable && Traits::compiled_as == Traits::format) {
      if (listed_formats::runs_as<Traits::format>(format)) {
        body(Traits{});
        return true;
      }
    }
    return false;
  }

  template <row_format Format, int LoadBytes, class Body>
  ROWPOOL_DEVICE static bool try_reader(int number, const Body& body) {
    if constexpr (format_traits<Format>::compiled_as == Format &&
                  LoadBytes <= widest_load(Format) && (LoadBytes == 16 || !has_blocks(Format))) {
      constexpr int own_number = reader_number(Format, LoadBytes);
      if (number == own_number) {
        body(reader_of<Format, LoadBytes>{});
        return true;
      }
    }
    return false;
  }
};

/// Stands in for a `format_set` in a lean kernel, whose features all have one reader, no remapping
/// and no patch, and if they are pooled a `plain_sum`.
template <class Reader>
struct one_reader {
  static constexpr bool is_lean = true;
  static constexpr bool may_have_scales = has_row_scales(Reader::format);

  template <class Body>
  ROWPOOL_DEVICE static void with_reader(int /*number*/, const Body& body) {
    body(Reader{});
  }
};

using all_formats = listed_formats::as<format_set>;

/// Locates `columns` of a feature from `first_column`, a multiple of 8, for groups of `lanes`.
ROWPOOL_DEVICE column_panel panel_of(const device_feature& feature, int lanes, int first_column,
                                     int columns) {
  return {std::int64_t{first_column >> 3} * feature.bits, (columns * feature.bits + 7) >> 3, lanes};
}

/// A row's scale and bias as they were loaded. They are decoded later, so that loads can overlap.
struct loaded_scales {
  std::uint32_t scale;
  std::uint32_t bias;

  /// A `Lean` kernel has neither unaligned scales nor patched rows.
  template <bool Lean>
  ROWPOOL_DEVICE static loaded_scales of(const device_feature& feature, std::int64_t row) {
    const table_view& table = feature.table;
    const std::byte* scale = feature.first_scale + row * feature.scale_stride;
    const bool halves = table.layout.scale_type != scale_type::fp32;
    if (feature.scales == scale_access::together) {
      if (halves) {
        return {__ldg(reinterpret_cast<const std::uint32_t*>(scale)), 0};
      }
      const uint2 both = __ldg(reinterpret_cast<const uint2*>(scale));
      return {both.x, both.y};
    }
    const auto read = [&](const std::byte* from) -> std::uint32_t {
      if (!Lean && feature.scales == scale_access::bytes) {
        return load_bytewise(from, halves ? 2 : 4);
      }
      return halves ? __ldg(reinterpret_cast<const std::uint16_t*>(from))
                    : __ldg(reinterpret_cast<const std::uint32_t*>(from));
    };
    const std::byte* bias = feature.first_bias + row * feature.scale_stride;
    if (!Lean && table.layout.scales == scale_placement::separate && !is_below(row, table.rows)) {
      // A patched row lies outside the table, and has its scale and bias behind its codes.
      scale =
          feature.codes + row * feature.row_stride + code_bytes(table.layout.format, table.width);
      bias = scale + bias_bytes(table.layout);
    }
    const std::uint32_t first = read(scale);
    const std::uint32_t second = read(bias);
    return {halves ? first | second << 16 : first, second};
  }

  /// Only a kernel that may meet `Brain` floats tests for them.
  template <bool Brain = true>
  [[nodiscard]] ROWPOOL_DEVICE row_factors times(const device_feature& feature,
                                                 float weight) const {
    const scale_type type = feature.table.layout.scale_type;
    if (type == scale_type::fp32) {
      return {weight * __uint_as_float(scale), weight * __uint_as_float(bias)};
    }
    if (Brain && type == scale_type::bf16) {
      return {weight * __uint_as_float(scale << 16), 0};
    }
    float both[2];
    fp16_traits::lane<4>(fp8_format{}).decode(scale, both);
    return {weight * both[0], weight * both[1]};
  }
};

/// A stored row's factors, with no weight. Those of a pruned one make it zeros.
ROWPOOL_DEVICE row_factors factors_of_row(const device_feature& feature, std::int64_t row) {
  if (row == pruned) {
    return {};
  }
  return feature.scales != scale_access::none
             ? loaded_scales::of<false>(feature, row).times(feature, 1)
             : row_factors{1, 0};
}

}  // namespace rowpool::detail::gpu
