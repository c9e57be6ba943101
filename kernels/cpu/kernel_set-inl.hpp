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
#include <utility>

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include <rowpool/tables/detail/host/portable_kernels.hpp>

#include "encode-inl.hpp"
#include "pool-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace rowpool::detail::simd::HWY_NAMESPACE {

inline constexpr std::size_t full_lanes = HWY_LANES(float);

/// Half of the target's vector registers; decoding needs the rest.
inline constexpr std::size_t accumulators = HWY_ARCH_ARM_A64 || full_lanes == 16 ? 16 : 8;

template <row_format Format>
inline constexpr std::size_t widest_span =
    full_lanes* accumulators / codec<Format, full_lanes>::vectors;

/// The block of `Span` lanes for each vector of a unit: several units, or one of narrow vectors.
template <row_format Format, std::size_t Span>
constexpr host::block_kernels block_of() {
  constexpr std::size_t lane_count = Span < full_lanes ? Span : full_lanes;
  using chosen = block<Format, lane_count, Span / lane_count, Span == widest_span<Format>>;
  using enum host::reduction;
  return {chosen::columns,
          {chosen::template reduce<sum>, chosen::template reduce<max>,
           chosen::template reduce<single>}};
}

template <row_format Format, std::size_t... Halvings>
constexpr auto halving_blocks(std::index_sequence<Halvings...> /*halvings*/) {
  return std::array{block_of<Format, (widest_span<Format> >> Halvings)>()...};
}

/// From the widest block down to two lanes, which a scale and a bias need.
template <row_format Format>
inline constexpr auto blocks =
    halving_blocks<Format>(std::make_index_sequence<std::countr_zero(widest_span<Format>)>{});

template <class Traits>
constexpr host::format_kernels kernels_of() {
  host::format_kernels made{blocks<Traits::format>, host::portable_reducers<Traits::compiled_as>,
                            nullptr};
  if constexpr (Traits::writable) {
    made.encode = encode_rows<Traits::format, full_lanes>;
  }
  return made;
}

template <class Index>
bool locate(const Index* indices, std::int32_t count, std::int64_t limit, std::int64_t padding,
            host::address base, std::int64_t stride, host::address* out) {
  return host::locate_rows(indices, count, limit, padding, base, stride, out);
}

constexpr host::kernel_set make_kernel_set(std::string_view name) {
  return {name,
          listed_formats::table([](auto traits) { return kernels_of<decltype(traits)>(); }),
          find_ranges<full_lanes>,
          copy_rows,
          hwy::FlushStream,
          locate<std::int32_t>,
          locate<std::int64_t>};
}

}  // namespace rowpool::detail::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
