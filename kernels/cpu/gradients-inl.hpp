// The inner loops of a backward pass: where each row of a max takes the lead, and the sums of
// gradients. Both take a row front to back, against floats that stay in the L1 cache, so one kernel
// serves every width.

#if defined(ROWPOOL_KERNELS_CPU_GRADIENTS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ROWPOOL_KERNELS_CPU_GRADIENTS_INL
#undef ROWPOOL_KERNELS_CPU_GRADIENTS_INL
#else
#define ROWPOOL_KERNELS_CPU_GRADIENTS_INL
#endif

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include <hwy/highway.h>

#include <rowpool/train/detail/host/gradient_kernels.hpp>

#include "codecs-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace rowpool::detail::simd::HWY_NAMESPACE {

/// Covers the columns of a word from `bit` to `end`, fewer than two vectors, with ever narrower
/// ones.
template <std::size_t Lanes, class Step>
HWY_INLINE void finish_word(Step& step, std::size_t first, std::size_t bit, std::size_t end) {
  if ((end & Lanes) != 0) {
    step.template take<Lanes>(first + bit, bit);
    bit += Lanes;
  }
  if constexpr (Lanes > 1) {
    finish_word<Lanes / 2>(step, first, bit, end);
  }
}

/// Has `step` take each column once, a word of winners at a time. Nothing past the row is read.
template <class Step>
HWY_INLINE void along_row(Step step, std::size_t columns) {
  constexpr std::size_t full = HWY_LANES(float);
  constexpr std::size_t span = host::word_columns;
  std::size_t word = 0;
  for (; word < columns / span; ++word) {
    step.start(word);
    ROWPOOL_UNROLL
    for (std::size_t bit = 0; bit < span; bit += full) {
      step.template take<full>(word * span + bit, bit);
    }
    step.finish(word);
  }
  if (const std::size_t rest = columns % span; rest > 0) {
    step.start(word);
    std::size_t bit = 0;
    for (; bit + full <= rest; bit += full) {
      step.template take<full>(word * span + bit, bit);
    }
    finish_word<full / 2>(step, word * span, bit, rest);
    step.finish(word);
  }
}

template <row_format Format, std::size_t Lanes>
HWY_INLINE auto floats_at(const std::byte* row, std::size_t column) {
  typename lanes<Lanes>::vec values;
  codec<Format, Lanes>::decode(row + column * codec<Format, 1>::unit_bytes, {}, &values);
  return values;
}

/// `train::takes_lead`, for one row of a bag.
template <row_format Format>
struct lead_step {
  const std::byte* row;
  float coefficient;
  float* best;
  std::uint32_t* leads;
  std::uint32_t bits = 0;

  HWY_INLINE void start(std::size_t /*word*/) { bits = 0; }
  HWY_INLINE void finish(std::size_t word) const { leads[word] = bits; }

  template <std::size_t Lanes>
  HWY_INLINE void take(std::size_t column, std::size_t bit) {
    using ops = lanes<Lanes>;
    const typename ops::floats tag;
    const auto value = hn::Mul(floats_at<Format, Lanes>(row, column), ops::splat(coefficient));
    const auto so_far = ops::load_floats(best + column);
    const auto takes = hn::AndNot(hn::Le(value, so_far), hn::Eq(so_far, so_far));
    hn::StoreU(hn::IfThenElse(takes, value, so_far), tag, best + column);
    std::uint8_t packed[8] = {};
    hn::StoreMaskBits(tag, takes, packed);
    bits |= std::uint32_t{load<std::uint16_t>(packed)} << bit;
  }
};

template <row_format Format>
void find_leads(const host::contest& given, float* best) {
  // A copy, which the compiler knows that the stores cannot change.
  const host::contest bag = given;
  const auto columns = static_cast<std::size_t>(bag.columns);
  for (std::int32_t position = bag.begin; position < bag.end; ++position) {
    bag.prefetch_ahead(position, columns * codec<Format, 1>::unit_bytes);
    if (bag.has_row(position)) {
      along_row(
          lead_step<Format>{host::bytes_at(bag.row(position)),
                            bag.occurrences[position].coefficient, best, bag.leads_of(position)},
          columns);
    }
  }
}

/// Adds one term to its row's sums.
template <row_format Format>
struct sum_step {
  const std::byte* gradient;
  float coefficient;
  float limit;
  const std::uint32_t* winners;
  float* sums;
  std::uint32_t bits = 0;

  HWY_INLINE void start(std::size_t word) { bits = winners != nullptr ? winners[word] : ~0U; }
  HWY_INLINE void finish(std::size_t /*word*/) const {}

  template <std::size_t Lanes>
  HWY_INLINE void take(std::size_t column, std::size_t bit) const {
    using ops = lanes<Lanes>;
    const typename ops::floats tag;
    const hn::RebindToUnsigned<typename ops::floats> words;
    auto value = floats_at<Format, Lanes>(gradient, column);
    if (limit > 0) {
      // Not Min and Max, which treat NaN differently from one processor to the next.
      value = hn::IfThenElse(hn::Gt(hn::Abs(value), ops::splat(limit)),
                             hn::CopySignToAbs(ops::splat(limit), value), value);
    }
    const auto wins =
        hn::TestBit(hn::Set(words, bits), hn::LoadU(words, host::column_bits.data() + bit));
    value = hn::IfThenElseZero(hn::RebindMask(tag, wins), value);
    // Not fused, since some instruction sets cannot.
    const auto term = hn::Mul(value, ops::splat(coefficient));
    hn::StoreU(hn::Add(ops::load_floats(sums + column), term), tag, sums + column);
  }
};

template <row_format Format>
void add_terms(const host::gradient_terms& given, float* sums) {
  const host::gradient_terms terms = given;
  const std::int64_t bytes = code_bytes(Format, terms.width);
  const host::address* ahead = terms.gradients + host::rows_to_prefetch(bytes);
  // One loop over all terms, since the length of a loop over a row's own is hard to predict.
  for (std::int32_t i = 0, row = 0; i < terms.count; ++i) {
    host::prefetch_range(ahead[i], std::min(to_size(bytes), host::max_prefetch_bytes));
    along_row(sum_step<Format>{host::bytes_at(terms.gradients[i]), terms.coefficients[i],
                               terms.limit, terms.winners[i], sums + row * terms.width},
              to_size(terms.width));
    row += i + 1 == terms.ends[row] ? 1 : 0;
  }
}

template <row_format Format>
HWY_FLATTEN void narrow(const train::backward_call& call, const train::table_entry& table,
                        const std::int64_t* rows, std::int32_t count, float* copies) {
  host::portable_narrow<Format>(call, table, rows, count, copies);
}

template <row_format Format>
inline constexpr host::float_kernels float_kernels_of{find_leads<Format>, add_terms<Format>,
                                                      narrow<Format>};

constexpr host::gradient_kernels make_gradient_kernels(std::string_view name) {
  return {name, float_kernels_of<row_format::fp32>, float_kernels_of<row_format::fp16>,
          float_kernels_of<row_format::bf16>};
}

}  // namespace rowpool::detail::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
