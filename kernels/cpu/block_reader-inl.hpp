// Where a block of columns lies in a row and in a result, and how it is fetched and stored.
//
// A block is some units of a codec, side by side. In a narrower row its last units move back to end
// at the last column, and in a wider row the last block does. A few columns are then done twice,
// with the same result. That needs no masks, and reads nothing outside the row.

#if defined(ROWPOOL_KERNELS_CPU_BLOCK_READER_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ROWPOOL_KERNELS_CPU_BLOCK_READER_INL
#undef ROWPOOL_KERNELS_CPU_BLOCK_READER_INL
#else
#define ROWPOOL_KERNELS_CPU_BLOCK_READER_INL
#endif

#include <hwy/highway.h>

#include <rowpool/tables/detail/host/kernel_set.hpp>

#include "codecs-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace rowpool::detail::simd::HWY_NAMESPACE {

/// `Unit` is a codec for vectors of `Lanes`.
template <class Unit, std::size_t Lanes, std::size_t Units, bool Repeats>
struct block {
  using ops = lanes<Lanes>;
  using unit = Unit;
  static constexpr bool has_scales = Unit::has_scales;
  static constexpr bool repeats = Repeats;
  static constexpr std::size_t units = Units;
  static constexpr std::size_t vectors = Units * Unit::vectors;
  static constexpr std::int32_t columns = Units * Unit::unit_columns;
  /// The last units, which move back in a narrower row.
  static constexpr std::size_t moving_units = Repeats || Units == 1             ? 0
                                              : Unit::vectors == 1 && Units > 8 ? 2
                                                                                : 1;
  static constexpr std::int32_t fewest_columns = moving_units > 0
                                                     ? (Units - moving_units) * Unit::unit_columns +
                                                           1
                                                     : columns;
};

/// As in `host::kernels_by_input`.
enum class input_kind : std::uint8_t { plain, weighted, any };

template <class Block, class Index, input_kind Input, bool Prefetches>
class block_reader {
  using ops = typename Block::ops;
  using unit = typename Block::unit;
  using vec = typename ops::vec;
  using address = host::address;
  static constexpr address vector_bytes = sizeof(float) * hn::MaxLanes(typename ops::floats{});
  static constexpr address out_per_byte = unit::vectors * vector_bytes / unit::unit_bytes;
  static constexpr address bytes = Block::units * unit::unit_bytes;
  static constexpr bool may_be_short = Block::moving_units > 0;
  static constexpr bool plain_rows = Input != input_kind::any;
  static constexpr address plain_header = Block::has_scales ? 4 : 0;

 public:
  static constexpr address out_bytes = bytes * out_per_byte;
  static constexpr bool is_plain = Input == input_kind::plain;

  HWY_INLINE block_reader(const host::bag_list& bags, const host::column_range& range)
      : rows(bags, range.code_offset),
        range_(range),
        weights_(bags.weights),
        scales_(bags.scales),
        last_(static_cast<address>(range.columns) * unit::unit_bytes / unit::unit_columns -
              (Block::repeats ? bytes : unit::unit_bytes)),
        to_scale_(range.scale_offset - range.code_offset) {}

  /// Returns false after the last block, having moved back to the first.
  HWY_INLINE bool next_block() {
    if constexpr (Block::repeats) {
      const address next = place_ == last_ ? 0 : std::min(place_ + bytes, last_);
      rows.base += next - place_;
      place_ = next;
    }
    return place_ != 0;
  }

  /// Whether no unit overlaps another.
  [[nodiscard]] HWY_INLINE bool is_full() const {
    return !may_be_short || last_ == bytes - unit::unit_bytes;
  }

  /// The processor's own prefetcher stops at the end of each page.
  HWY_INLINE void prefetch_request(std::int64_t position) const {
    constexpr address distance = 2048;
    host::prefetch(rows.index_address(position) + distance);
    if constexpr (Input == input_kind::weighted) {
      host::prefetch(host::address_of(weights_ + position) + distance);
    }
  }

  /// Each block prefetches up to its own last byte, which keeps memory evenly busy.
  HWY_INLINE void prefetch_ahead(std::int64_t position) const {
    if constexpr (!Prefetches) {
      return;
    }
    const address codes = rows.row_ahead(position);
    const address first =
        codes - (plain_rows || !Block::has_scales ? plain_header : range_.header_bytes);
    ROWPOOL_UNROLL
    for (address line = 0; line < bytes; line += host::cache_line) {
      host::prefetch(first + line);
    }
    host::prefetch(codes + place_of(Block::units - 1) + unit::unit_bytes - 1 +
                   (plain_rows || !Block::has_scales ? 0 : range_.trailer_bytes));
  }

  HWY_INLINE void decode(address codes, std::size_t u, vec* values) const {
    unit::decode(host::bytes_at(codes + place_of(u)), range_.fp8, values);
  }

  [[nodiscard]] HWY_INLINE bool is_weighted() const {
    return Input == input_kind::weighted || (Input == input_kind::any && weights_ != nullptr);
  }

  [[nodiscard]] HWY_INLINE vec weight(std::int64_t position) const {
    return HWY_LIKELY(is_weighted()) ? ops::splat(weights_[position]) : ops::splat(1);
  }

  [[nodiscard]] HWY_INLINE bool has_fp16_scales() const {
    return plain_rows || range_.scale_type == scale_type::fp16;
  }

  [[nodiscard]] HWY_INLINE const std::byte* scale_at(std::int64_t position, address codes) const {
    if (plain_rows || HWY_LIKELY(scales_ == nullptr)) {
      return host::bytes_at(codes - place_ + to_scale());
    }
    return host::bytes_at(scales_[position] + range_.scale_offset);
  }

  /// An FP16 scale and bias travel as one float, which compilers broadcast straight from memory.
  [[nodiscard]] HWY_INLINE auto fp16_pair(const std::byte* scale) const {
    const hn::Repartition<float, typename ops::halves> pairs;
    if (plain_rows || HWY_LIKELY(scales_ == nullptr)) {
      return hn::Set(pairs, load<float>(scale));
    }
    return hn::Set(pairs, from_bits(load<std::uint16_t>(scale) |
                                    (std::uint32_t{load<std::uint16_t>(bias_of(scale))} << 16)));
  }

  /// The scale in even lanes and the bias in odd ones, so that one conversion serves both. With no
  /// bias, all lanes have the scale.
  [[nodiscard]] HWY_INLINE vec scale_and_bias(std::int64_t position, address codes) const {
    const std::byte* scale = scale_at(position, codes);
    if constexpr (!unit::has_bias) {
      return range_.scale_type == scale_type::fp16
                 ? ops::from_fp16(hn::Set(typename ops::halves{}, load<std::uint16_t>(scale)))
                 : ops::splat(load_scale(scale, range_.scale_type));
    }
    if (HWY_LIKELY(has_fp16_scales())) {
      return ops::from_fp16(hn::BitCast(typename ops::halves{}, fp16_pair(scale)));
    }
    return hn::OddEven(ops::splat(load<float>(bias_of(scale))), ops::splat(load<float>(scale)));
  }

  /// Stores the block's part of the result at `result_start`.
  HWY_INLINE void store(vec* result, address result_start, bool bypass_cache) const {
    if constexpr (unit::vectors > 1) {
      ROWPOOL_UNROLL
      for (std::size_t u = 0; u < Block::units; ++u) {
        unit::sort_columns(result + u * unit::vectors);
      }
    }
    std::byte* out = host::writable_at(result_start + place_ * out_per_byte);
    if (!may_be_short || (HWY_UNLIKELY(bypass_cache) && is_full())) {
      ops::template store_all<Block::vectors>(result, out, bypass_cache);
      return;
    }
    ROWPOOL_UNROLL
    for (std::size_t v = 0; v < Block::vectors; ++v) {
      ops::store(
          result[v], typename ops::floats{},
          out + place_of(v / unit::vectors) * out_per_byte + v % unit::vectors * vector_bytes);
    }
  }

  host::row_finder<Index> rows;  ///< Gives the block's first code.

 private:
  [[nodiscard]] HWY_INLINE address place_of(std::size_t u) const {
    const std::size_t after = Block::units - 1 - u;
    return after < Block::moving_units ? last_ - after * unit::unit_bytes : u * unit::unit_bytes;
  }

  /// Only a panel of a wide row starts past the first column.
  [[nodiscard]] HWY_INLINE address to_scale() const {
    return plain_rows && !Block::repeats ? -plain_header : to_scale_;
  }

  [[nodiscard]] HWY_INLINE const std::byte* bias_of(const std::byte* scale) const {
    return host::bytes_at(host::address_of(scale) + range_.bias_offset - range_.scale_offset);
  }

  const host::column_range range_;
  const float* weights_;
  const address* scales_;
  /// Bytes from the first column to the last block if blocks repeat, or else to the last unit.
  const address last_;
  const address to_scale_;  ///< From the first column.
  address place_ = 0;       ///< Bytes from the first column to this block.
};

}  // namespace rowpool::detail::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
