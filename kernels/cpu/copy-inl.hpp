// A sequence lookup of rows that need no decoding. A large output whose rows are whole cache lines
// gets non-temporal stores; any other goes to the portable copy.

#if defined(ROWPOOL_KERNELS_CPU_COPY_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ROWPOOL_KERNELS_CPU_COPY_INL
#undef ROWPOOL_KERNELS_CPU_COPY_INL
#else
#define ROWPOOL_KERNELS_CPU_COPY_INL
#endif

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include <hwy/highway.h>

#include <rowpool/tables/detail/host/portable_kernels.hpp>

HWY_BEFORE_NAMESPACE();
namespace rowpool::detail::simd::HWY_NAMESPACE {

inline void copy_rows(const host::resolved_bags& from, std::size_t bytes, std::int32_t lookahead,
                      std::byte* to, std::int64_t to_stride) {
  const bool whole_lines = is_aligned(to, host::cache_line) &&
                           (bytes | static_cast<std::size_t>(to_stride)) % host::cache_line == 0;
  if (!from.bypass_cache || !whole_lines) {
    host::portable_copy(from, bytes, lookahead, to, to_stride);
    return;
  }
  const hwy::HWY_NAMESPACE::ScalableTag<std::uint8_t> tag;
  std::int32_t row = from.begin;
  for (std::int32_t bag = 0; bag < from.count; ++bag) {
    auto* out = reinterpret_cast<std::uint8_t*>(to + bag * to_stride);
    if (row == from.ends[bag]) {
      std::memset(out, 0, bytes);
      continue;
    }
    host::prefetch_lines(from.rows[row + lookahead], std::min(bytes, host::max_prefetch_bytes));
    const auto* source = reinterpret_cast<const std::uint8_t*>(host::bytes_at(from.rows[row++]));
    for (std::size_t offset = 0; offset < bytes; offset += Lanes(tag)) {
      Stream(LoadU(tag, source + offset), tag, out + offset);
    }
  }
}

}  // namespace rowpool::detail::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
