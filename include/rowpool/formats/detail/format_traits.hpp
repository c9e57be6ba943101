#pragma once

// What a row format must define, and what is derived from a list of formats.
//
// A format is one traits type in formats/traits/, whose parts have no defaults:
//
//   format, name      Its enumerator, and that enumerator's name.
//   compiled_as       The format whose portable and CUDA kernels serve it; usually `format`.
//   bits              The bits of one value's code.
//   block_values,     The fewest values that start on a byte and decode without their neighbours,
//   block_bytes       and their bytes, with any scales that belong to the block.
//   scales            How its values are scaled: a `scaling`.
//   keeps_non_finite  Whether encoding keeps infinity and NaN, and so needs no range first.
//   writable          If not, the format has no part that encodes.
//   limit             The range of its values.
//
// A format with scales for its blocks then describes them, as block_pieces.hpp says. Any other has:
//
//   decode            One column's value or code, from the start of a row's codes.
//   encode            Columns `first`, which starts a block, to `width`; spare bits become zero.
//                     CUDA lanes encode with this too.
//   scaling_of        With row scales: the scale and bias for a row's range.
//   lane<LoadBytes>   For nvcc: unpacks one `word` of a CUDA lane's load into floats. It may also
//                     have a quicker `add` of an unweighted word, to sums that must then be
//                     multiplied by their `unit`. That changes no bit of the result.
//
// Its file ends with the type's `vector_codec`, for Highway. A Highway function has to be defined
// again for each instruction set, so it cannot be a member: kernels/cpu/codecs-inl.hpp includes the
// file once more for each, with ROWPOOL_VECTOR_CODECS defined. No other program sees that part.

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <tuple>

#include <rowpool/formats/detail/block_pieces.hpp>
#include <rowpool/formats/detail/codec_types.hpp>
#include <rowpool/formats/row_layout.hpp>

namespace rowpool::detail {

// Clang 14 needs each `typename` below, and its clang-format cannot lay out concepts.
// NOLINTBEGIN(readability-redundant-typename)
// clang-format off

/// `Traits` has codecs for single values.
template <class Traits>
concept has_value_codecs =
    requires(const std::byte* codes, const fp8_format& fp8) {
      { Traits::decode(codes, 0, fp8) } -> std::same_as<float>;
    } &&
    (!Traits::writable ||
     requires(const float* values, row_scaling scaling, fp8_format fp8, std::byte* codes) {
       Traits::encode(values, 0, 0, scaling, fp8, codes);
     }) &&
    (!Traits::writable || Traits::scales == scaling::none ||
     requires(const value_range& range, scale_type type) {
       { Traits::scaling_of(range, type) } -> std::same_as<row_scaling>;
     });

/// `Traits` says where the pieces of a block lie, and what their codes mean.
template <class Traits>
concept describes_blocks =
    requires(const plain_bytes& block) {
      block_coding{Traits::coding};
      requires Traits::block_values % piece_values == 0;
      { Traits::place_of(0U) } -> std::same_as<piece_place>;
      { Traits::scales_of(block, 0U) } -> std::same_as<piece_scales>;
    } &&
    (!Traits::writable || requires(const float* values, std::byte* to) {
       Traits::encode_block(values, 1.0F, to, to);
     });

template <class Traits>
concept block_format = Traits::scales == scaling::in_blocks || Traits::scales == scaling::beside_blocks;

template <class Traits>
concept row_format_traits =
    requires(const row_layout& layout) {
      row_format{Traits::format};
      row_format{Traits::compiled_as};
      std::string_view{Traits::name};
      scaling{Traits::scales};
      bool{Traits::keeps_non_finite};
      bool{Traits::writable};
      requires Traits::block_values * Traits::bits % 8 == 0;
      requires Traits::block_values * Traits::bits <= 8 * Traits::block_bytes;
      { Traits::limit(layout) } -> std::same_as<value_limit>;
    } &&
    ((block_format<Traits> && describes_blocks<Traits>) ||
     (!block_format<Traits> && has_value_codecs<Traits>));

/// `Traits` can decode a CUDA lane's load of `LoadBytes`.
template <class Traits, int LoadBytes>
concept has_lane_codec =
    requires(const typename Traits::template lane<LoadBytes>& codec,
             typename Traits::template lane<LoadBytes>::word word, float* values) {
      requires std::constructible_from<typename Traits::template lane<LoadBytes>, fp8_format>;
      codec.decode(word, values);
    };

/// `Codec` does on Highway vectors what `Traits` does on values. It works in units: one load's
/// worth of bytes, which decodes to `vectors` vectors. If those are several, `sort_columns` puts
/// their lanes in column order.
template <class Codec, class Traits>
concept vector_codec_of =
    requires(const std::byte* unit, const fp8_format& fp8, typename Codec::vec* values) {
      Codec::decode(unit, fp8, values);
    } &&
    (Codec::vectors == 1 ||
     requires(typename Codec::vec* values) { Codec::sort_columns(values); }) &&
    (!Traits::writable ||
     requires(const float* columns, row_scaling scaling, fp8_format fp8, std::byte* unit) {
       Codec::encode(columns, scaling, fp8, unit);
     });

// clang-format on
// NOLINTEND(readability-redundant-typename)

/// Formats in the order of their enumerators, and their properties by `row_format` at run time.
template <row_format_traits... Traits>
struct format_list {
  static_assert(
      ((!Traits::keeps_non_finite || Traits::format <= row_format::bf16) && ...),
      "such a format is trained and is a lookup's output, which only FP32, FP16 and BF16 can be");

  template <row_format Format>
  using at = std::tuple_element_t<static_cast<std::size_t>(Format), std::tuple<Traits...>>;

  /// `Set<row_format::fp32, ...>`, with every format.
  template <template <row_format...> class Set>
  using as = Set<Traits::format...>;

  /// An array of `entry(Traits{})` for each format.
  template <class Entry>
  static constexpr auto table(const Entry& entry) {
    return std::array{entry(Traits{})...};
  }

  static constexpr std::array<std::string_view, sizeof...(Traits)> names() {
    return {Traits::name...};
  }

  static constexpr bool in_order() {
    std::size_t position = 0;
    return ((static_cast<std::size_t>(Traits::format) == position++) && ...);
  }

  /// Whether the kernels that are compiled for `Compiled` serve `format`.
  template <row_format Compiled>
  ROWPOOL_HOST_DEVICE static constexpr bool runs_as(row_format format) {
    return ((Traits::compiled_as == Compiled && format == Traits::format) || ...);
  }

  /// Returns `body(Traits{})` for the traits that `format` is compiled as, or `otherwise` if it is
  /// no enumerator.
  ROWPOOL_ANY_CALLER
  template <class Result, class Body>
  ROWPOOL_HOST_DEVICE ROWPOOL_ALWAYS_INLINE static constexpr Result visit(row_format format,
                                                                          Result otherwise,
                                                                          const Body& body) {
    static_cast<void>(
        ((runs_as<Traits::format>(format) && (otherwise = body(Traits{}), true)) || ...));
    return otherwise;
  }

  ROWPOOL_HOST_DEVICE static constexpr int bits(row_format format) {
    return property<8, Traits::bits...>(format);
  }

  ROWPOOL_HOST_DEVICE static constexpr int block_values(row_format format) {
    return property<1, Traits::block_values...>(format);
  }

  /// The bytes of the codes of `width` values, and of the scales inside their blocks.
  ROWPOOL_HOST_DEVICE static constexpr std::int64_t code_bytes(row_format format,
                                                               std::int64_t width) {
    return is_scaled<scaling::in_blocks>(format)
               ? (blocks_in<Traits, scaling::in_blocks, Traits::block_bytes>(format, width) + ...)
               : (width * bits(format) + 7) >> 3;
  }

  /// The bytes of the scales that the blocks of `width` values have beside them.
  ROWPOOL_HOST_DEVICE static constexpr std::int64_t scales_beside(row_format format,
                                                                  std::int64_t width) {
    return (blocks_in<Traits, scaling::beside_blocks, 1>(format, width) + ...);
  }

  /// Whether the format's `scales` is one of `Kinds`.
  template <scaling... Kinds>
  ROWPOOL_HOST_DEVICE static constexpr bool is_scaled(row_format format) {
    constexpr std::uint32_t members = (those_with<Kinds>() | ...);
    const auto number = static_cast<unsigned>(format);
    return number < 32 && (members >> number & 1U) != 0;
  }

  ROWPOOL_HOST_DEVICE static constexpr bool keeps_non_finite(row_format format) {
    return ((Traits::keeps_non_finite && format == Traits::format) || ...);
  }

  ROWPOOL_HOST_DEVICE static constexpr bool is_read_only(row_format format) {
    return ((!Traits::writable && format == Traits::format) || ...);
  }

 private:
  /// The format's entry of `Values`. Those equal to `Usual` cost no comparison.
  template <int Usual, int... Values>
  ROWPOOL_HOST_DEVICE static constexpr int property(row_format format) {
    int found = Usual;
    static_cast<void>(
        ((Values != Usual && format == Traits::format && (found = Values, true)) || ...));
    return found;
  }

  template <scaling Kind>
  ROWPOOL_HOST_DEVICE static constexpr std::uint32_t those_with() {
    return ((Traits::scales == Kind ? 1U << static_cast<int>(Traits::format) : 0U) | ...);
  }

  /// `Bytes` for each block, if the format is `One` and of that `Kind`.
  template <class One, scaling Kind, int Bytes>
  ROWPOOL_HOST_DEVICE static constexpr std::int64_t blocks_in(row_format format,
                                                              std::int64_t width) {
    return One::scales == Kind && format == One::format
               ? static_cast<std::int64_t>(static_cast<std::uint64_t>(width) / One::block_values *
                                           Bytes)
               : 0;
  }
};

}  // namespace rowpool::detail
