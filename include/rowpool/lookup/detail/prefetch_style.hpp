#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace rowpool::detail {

/// The ways to prefetch rows on the host, among which `tune` chooses. None changes a result.
enum class prefetch_style : std::uint8_t {
  standard,
  none,
  nearer,   ///< Half as far ahead, even where a table seems to be in the cache.
  further,  ///< Twice as far, likewise.
  steady,   ///< Never in bursts.
  bursts,
};

inline constexpr std::array<std::string_view, 6> prefetch_style_names = {
    "standard", "none", "nearer", "further", "steady", "bursts"};

}  // namespace rowpool::detail
