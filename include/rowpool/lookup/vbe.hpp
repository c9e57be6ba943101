#pragma once

// Variable batch size (VBE): each feature has its own number of samples from each rank.

#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <optional>
#include <span>

#include <rowpool/core/status.hpp>
#include <rowpool/core/tensor_view.hpp>
#include <rowpool/lookup/vbe_layout.hpp>

namespace rowpool {

/// One of the lookups that share an output buffer. All arrays are in host memory.
struct vbe_lookup {
  /// Output elements of one bag of each feature: the plan's `feature_widths()`.
  std::span<const std::int64_t> widths{};
  /// [features, ranks]: the samples that each feature has from each rank.
  tensor_view<const std::int64_t, 2> batch_sizes{};
  /// [ranks, features]: the element at which each block starts. Give it for all lookups or for
  /// none. Without it, blocks are packed in the order rank, lookup, feature.
  std::optional<tensor_view<const std::int64_t, 2>> output_offsets{};
};

/// The int64 words of storage that `make_vbe_layout` needs, for `features` in all lookups together.
constexpr std::int64_t vbe_storage_size(std::int64_t features, std::int64_t ranks,
                                        std::int64_t lookups = 1) {
  // The last term is room to sort the blocks.
  return detail::vbe_header_size(lookups) + features * detail::vbe_words{ranks}.size() +
         features * ranks;
}

/// Lays out one buffer for all `lookups`, or checks that the caller's blocks do not overlap.
///
/// Allocates nothing: the layout lives in `storage`, which needs `vbe_storage_size` words and must
/// outlive it. The other arguments are copied. An error leaves intact an earlier layout there that
/// has as many lookups, features and ranks.
ROWPOOL_COMPILED result<vbe_layout> make_vbe_layout(std::span<const vbe_lookup> lookups,
                                                    std::span<std::int64_t> storage);

/// Lays out one buffer for a list of lookups in braces.
inline result<vbe_layout> make_vbe_layout(std::initializer_list<vbe_lookup> lookups,
                                          std::span<std::int64_t> storage) {
  return make_vbe_layout(std::span(lookups.begin(), lookups.size()), storage);
}

}  // namespace rowpool

#if !defined(ROWPOOL_HAS_CPU)
#include <rowpool/lookup/detail/vbe.ipp>
#endif
