// Gathers the kernels of the current Highway target into a `kernel_set`. The target must have
// vectors of a fixed size, of at least four floats.

#if defined(ROWPOOL_KERNELS_CPU_KERNEL_SET_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ROWPOOL_KERNELS_CPU_KERNEL_SET_INL
#undef ROWPOOL_KERNELS_CPU_KERNEL_SET_INL
#else
#define ROWPOOL_KERNELS_CPU_KERNEL_SET_INL
#endif

#include <array>
#include <bit>
#include <cstddef>
#include <string_view>
#include <tuple>
#include <utility>

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include <rowpool/tables/detail/host/portable_kernels.hpp>

#include "dot-inl.hpp"
#include "encode-inl.hpp"
#include "pool-inl.hpp"
#include "pool_pieces-inl.hpp"
#include "strips-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace rowpool::detail::simd::HWY_NAMESPACE {

inline constexpr std::size_t full_lanes = HWY_LANES(float);

/// How many kernels a reduction gets. Each step is faster, and takes longer to compile.
enum class variety : std::uint8_t { few_widths, every_width, every_input };

/// The most for the formats that most models serve in, on the processors that most of them run on.
/// A sanitizer compiles several times more slowly, and one format shows it all of the loops.
constexpr variety variety_of_sums(row_format format) {
  using enum row_format;
#if defined(ROWPOOL_SANITIZED)
  const bool is_common = format == int4;
#else
  const bool is_common = format == fp32 || format == fp16 || format == int8 || format == int4;
#endif
  if (has_row_scales(format) && !has_biases(format)) {
    return variety::few_widths;
  }
  return is_common && HWY_TARGET != HWY_SSE4 ? variety::every_input : variety::every_width;
}

/// Bags of one have their own kernels only for the usual widths.
template <class Block, host::reduction Reduction>
inline constexpr bool takes_one_each = Reduction != host::reduction::max&& Block::columns > 4 &&
                                       (std::has_single_bit(Block::vectors) || Block::repeats);

/// The fewest kernels that serve a block.
template <class Block, host::reduction Reduction, class Index>
constexpr host::kernels_by_input general_kernels() {
  using general = reducer<Block, Reduction, Index, input_kind::any, true>;
  host::kernels_by_input made = host::for_any_input(general::run).by_index[0];
  if constexpr (takes_one_each<Block, Reduction>) {
    made.any_one_each = general::run_one_each;
    made.one_each.fill(made.any_one_each);
  }
  return made;
}

template <class Block, host::reduction Reduction, class Index>
constexpr host::kernels_by_input special_kernels() {
  using enum input_kind;
  host::kernels_by_input made{};
  if constexpr (Block::has_scales) {
    made =
        general_kernels<Block, Reduction, std::conditional_t<(Block::vectors <= 4), Index, void>>();
  }
  // Decoding many integers takes so long that prefetches hide behind it.
  using usual = reducer<Block, Reduction, Index, plain, true>;
  using in_cache =
      reducer<Block, Reduction, Index, plain, (Block::has_scales && Block::vectors > 8)>;
  made.plain = {in_cache::run, usual::run};
  made.weighted = {reducer<Block, Reduction, Index, weighted, Block::has_scales>::run,
                   reducer<Block, Reduction, Index, weighted, true>::run};
  if constexpr (takes_one_each<Block, Reduction>) {
    made.one_each = {in_cache::run_one_each, usual::run_one_each};
  }
  return made;
}

template <class Block, host::reduction Reduction, variety Variety>
constexpr host::block_kernel kernel_of() {
  host::block_kernel made{Block::columns, Block::fewest_columns, Block::repeats, {}};
  if constexpr (Variety == variety::every_input && Block::columns > 4) {
    made.by_index = {special_kernels<Block, Reduction, std::int32_t>(),
                     special_kernels<Block, Reduction, std::int64_t>()};
  } else {
    made.by_index.fill(general_kernels<Block, Reduction, void>());
  }
  return made;
}

/// The blocks that are compiled for a codec, in the order of `host::reducers::blocks`.
template <template <std::size_t> class Codec, host::reduction Reduction, variety Variety>
class block_list {
  static constexpr std::size_t unit_vectors = Codec<full_lanes>::vectors;
  /// Half of the target's vector registers. A row that is a little wider takes more, and one pass.
  static constexpr std::size_t accumulators = HWY_ARCH_ARM_A64 || full_lanes == 16 ? 16 : 8;

  static constexpr bool is_listed(std::size_t units, bool repeats) {
    const std::size_t vectors = units * unit_vectors;
    if (Variety == variety::few_widths) {
      return repeats ? units > 1 && vectors <= 8 && std::has_single_bit(units) : units <= 2;
    }
    // Each block that repeats has integer sums, so wide rows round alike in whole and in panels.
    return repeats ? units % 2 == 0 && (vectors == 6 || vectors == 8 || vectors == accumulators)
                   : vectors <= 8 || (vectors % 2 == 0 && vectors <= (accumulators == 8 ? 14 : 16));
  }

  template <std::size_t Lanes, std::size_t Units, bool Repeats>
  static constexpr auto one_or_none() {
    if constexpr (is_listed(Units, Repeats)) {
      return std::tuple(
          kernel_of<block<Codec<Lanes>, Lanes, Units, Repeats>, Reduction, Variety>());
    } else {
      return std::tuple();
    }
  }

  /// From two lanes up, which a scale and a bias need.
  template <std::size_t Lanes = 2>
  static constexpr auto narrow() {
    if constexpr (Lanes < full_lanes) {
      return std::tuple_cat(one_or_none<Lanes, 1, false>(), one_or_none<Lanes, 2, false>(),
                            narrow<2 * Lanes>());
    } else {
      return std::tuple();
    }
  }

  template <std::size_t... Before>
  static constexpr auto list(std::index_sequence<Before...> /*units*/) {
    return std::apply([](auto... each) { return std::array{each...}; },
                      std::tuple_cat(narrow(), one_or_none<full_lanes, Before + 1, false>()...,
                                     one_or_none<full_lanes, Before + 1, true>()...));
  }

 public:
  static constexpr auto kernels = list(std::make_index_sequence<16 / unit_vectors>{});
};

template <class Traits>
struct kernels_of {
  template <std::size_t Lanes>
  using unit = codec<Traits::format, Lanes>;

  static constexpr host::format_kernels make() {
    using enum host::reduction;
    using enum variety;
    host::format_kernels made = host::portable_kernels_of<Traits>();
    auto& [sums, maxima, singles] = made.reduce;
    sums.blocks = block_list<unit, sum, variety_of_sums(Traits::format)>::kernels;
    maxima.blocks = block_list<unit, max, few_widths>::kernels;
    singles.blocks = block_list<unit, single, few_widths>::kernels;
    if constexpr (!has_row_scales(Traits::format)) {
      using full = unit<full_lanes>;
      sums.strips = strip_summer<block<full, full_lanes, 8 / full::vectors, true>>::run;
    }
    if constexpr (Traits::writable) {
      made.encode = encode_rows<Traits::format, full_lanes>;
    }
    made.dot = dot_products<Traits, full_lanes>::run;
    return made;
  }
};

/// A block format has one kernel for each reduction, which takes any whole number of blocks.
template <block_format Traits>
struct kernels_of<Traits> {
  template <host::reduction Reduction, class Reducer = piece_reducer<Traits, full_lanes, Reduction>>
  static constexpr std::array<host::block_kernel, 1> only = {
      {{Reducer::span_columns, piece_values, true, host::for_any_input(Reducer::run).by_index}}};

  static constexpr host::format_kernels make() {
    using enum host::reduction;
    host::format_kernels made = host::portable_kernels_of<Traits>();
    auto& [sums, maxima, singles] = made.reduce;
    sums.blocks = only<sum>;
    maxima.blocks = only<max>;
    singles.blocks = only<single>;
    if constexpr (Traits::writable) {
      made.encode = encode_blocks<Traits::format>;
    }
    made.dot = dot_products<Traits, full_lanes>::run;
    return made;
  }
};

constexpr host::kernel_set make_kernel_set(std::string_view name) {
  return {name,
          listed_formats::table([](auto traits) { return kernels_of<decltype(traits)>::make(); }),
          find_ranges<full_lanes>,
          {block_list<byte_codec, host::reduction::single, variety::few_widths>::kernels,
           host::for_any_input(host::portable_copy)},
          hwy::FlushStream};
}

}  // namespace rowpool::detail::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
