// Shows, while compiling, that a row format with a part missing is refused.

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include <rowpool/formats/row_format.hpp>

#include "tests/support/test.hpp"

namespace rowpool::test::format_parts {

using detail::fp8_format;
using detail::row_scaling;

// The parts of a format with blocks of 32 bytes and a two-byte scale.
struct enumerator {
  static constexpr auto format = row_format{0};
};
struct compiled {
  static constexpr auto compiled_as = row_format{0};
};
struct named {
  static constexpr std::string_view name = "blocks";
};
struct code_bits {
  static constexpr int bits = 8;
};
struct block_width {
  static constexpr int block_values = 32;
};
template <int Bytes>
struct block_size {
  static constexpr int block_bytes = Bytes;
};
template <bool Has>
struct row_scales {
  static constexpr auto scales = Has ? detail::scaling::row_and_bias : detail::scaling::none;
};
struct finite_only {
  static constexpr bool keeps_non_finite = false;
};
template <bool Writable>
struct writing {
  static constexpr bool writable = Writable;
};
struct limited {
  static detail::value_limit limit(const row_layout&);
};
struct decoder {
  static float decode(const std::byte*, std::int64_t, const fp8_format&);
};
struct encoder {
  static void encode(const float*, std::int64_t, std::int64_t, const row_scaling&,
                     const fp8_format&, std::byte*);
};
struct scaler {
  static row_scaling scaling_of(const detail::value_range&, scale_type);
};

template <class Part>
struct left_out {};

template <class... Parts>
struct made_of : Parts... {};

template <class Missing, class... Parts>
using without =
    made_of<std::conditional_t<std::is_same_v<Missing, Parts>, left_out<Parts>, Parts>...>;

template <class... Parts>
constexpr bool is_format_that_needs_each = detail::row_format_traits<made_of<Parts...>> &&
                                           (!detail::row_format_traits<without<Parts, Parts...>> &&
                                            ...);

using common =
    made_of<enumerator, compiled, named, code_bits, block_width, finite_only, limited, decoder>;
using read_only = made_of<common, block_size<34>, row_scales<false>, writing<false>>;
using writable = made_of<common, block_size<34>, row_scales<false>, writing<true>, encoder>;

static_assert(is_format_that_needs_each<enumerator, compiled, named, code_bits, block_width,
                                        block_size<34>, row_scales<true>, finite_only,
                                        writing<true>, limited, decoder, encoder, scaler>);
static_assert(
    is_format_that_needs_each<common, block_size<34>, row_scales<false>, writing<true>, encoder>);
static_assert(is_format_that_needs_each<common, block_size<34>, row_scales<true>, writing<false>>);
static_assert(
    !detail::row_format_traits<made_of<common, block_size<31>, row_scales<false>, writing<false>>>,
    "a block must have room for its codes");

// The parts that only a format with block scales has.
struct block_scales {
  static constexpr auto scales = detail::scaling::in_blocks;
};
struct coded {
  static constexpr detail::block_coding coding{};
};
struct placed {
  static detail::piece_place place_of(unsigned);
};
struct scale_reader {
  static detail::piece_scales scales_of(const detail::plain_bytes&, unsigned);
};
struct block_encoder {
  static void encode_block(const float*, float, std::byte*, std::byte*);
};

using blocks =
    made_of<common, block_size<34>, block_scales, writing<false>, coded, placed, scale_reader>;

static_assert(is_format_that_needs_each<common, block_size<34>, block_scales, writing<true>, coded,
                                        placed, scale_reader, block_encoder>);

TEST_CASE("a list of formats gives sizes that include the scales of blocks") {
  STATIC_REQUIRE(detail::format_list<blocks>::code_bytes(row_format{0}, 96) == 102);
  STATIC_REQUIRE(detail::format_list<read_only>::block_values(row_format{0}) == 32);
  STATIC_REQUIRE(detail::format_list<read_only>::is_read_only(row_format{0}));
  STATIC_REQUIRE(!detail::format_list<writable>::is_read_only(row_format{0}));
}

static_assert(!detail::format_list<detail::fp16_traits, detail::fp32_traits>::in_order());

// The codec of a CUDA lane.
struct with_lane {
  template <int LoadBytes>
  struct lane {
    using word = std::uint32_t;
    explicit lane(const fp8_format&);
    void decode(word, float*) const;
  };
};
struct lane_without_decode {
  template <int LoadBytes>
  struct lane {
    using word = std::uint32_t;
    explicit lane(const fp8_format&);
  };
};

static_assert(detail::has_lane_codec<with_lane, 4>);
static_assert(!detail::has_lane_codec<lane_without_decode, 4>);
static_assert(!detail::has_lane_codec<writable, 4>);

// The codec of a vector, for which one float stands in.
struct two_vectors {
  using vec = float;
  static constexpr std::size_t vectors = 2;
};
struct vector_decoder {
  static void decode(const std::byte*, const fp8_format&, float*);
};
struct sorter {
  static void sort_columns(float*);
};
struct vector_encoder {
  static void encode(const float*, const row_scaling&, const fp8_format&, std::byte*);
};

template <class Traits, class... Parts>
constexpr bool is_codec_that_needs_each =
    detail::vector_codec_of<made_of<Parts...>, Traits> &&
    (!detail::vector_codec_of<without<Parts, Parts...>, Traits> && ...);

static_assert(
    is_codec_that_needs_each<writable, two_vectors, vector_decoder, sorter, vector_encoder>);
static_assert(is_codec_that_needs_each<read_only, two_vectors, vector_decoder, sorter>);

// No enumerator is missing from the list. GCC and Clang spell out a value that has a name.
template <row_format Format>
constexpr bool is_enumerator() {
  return std::string_view(__PRETTY_FUNCTION__).find("row_format::") != std::string_view::npos;
}

static_assert(is_enumerator<static_cast<row_format>(detail::format_names.size() - 1)>());
static_assert(!is_enumerator<static_cast<row_format>(detail::format_names.size())>(),
              "add the new row format to formats/traits/list.hpp");

}  // namespace rowpool::test::format_parts
