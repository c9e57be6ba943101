#include "src/c/vbe.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace rp = rowpool;
using rp::c::guarded;
using rp::c::require;

namespace {

rp::status assign(rowpool_vbe_layout& layout, const std::int64_t* batch_sizes,
                  const std::int64_t* output_offsets) {
  const auto sizes = rp::view(batch_sizes, layout.features, layout.ranks);
  const auto offsets = rp::view(output_offsets, layout.ranks, layout.features);
  std::int64_t first = 0;
  for (rp::vbe_lookup& lookup : layout.lookups) {
    const std::int64_t count = std::ssize(lookup.widths);
    lookup.batch_sizes = sizes.slice(0, first, count);
    lookup.output_offsets =
        output_offsets != nullptr ? std::optional(offsets.slice(1, first, count)) : std::nullopt;
    first += count;
  }
  const auto made = rp::make_vbe_layout(
      layout.lookups, {layout.storage.get(), static_cast<std::size_t>(layout.words)});
  ROWPOOL_TRY(made.status());
  layout.current = *made;
  return {};
}

}  // namespace

rowpool_status rowpool_vbe_layout_create(const rowpool_plan* const* plans, size_t count,
                                         int64_t ranks, int32_t output_format,
                                         rowpool_vbe_layout** layout) {
  return guarded([&]() -> rp::status {
    ROWPOOL_TRY(require(plans, "plans"));
    ROWPOOL_TRY(require(layout, "layout"));
    ROWPOOL_TRY(rp::detail::check_ranks(ranks));
    auto made = std::make_unique<rowpool_vbe_layout>();
    made->ranks = ranks;
    for (const rowpool_plan* each : std::span(plans, count)) {
      ROWPOOL_TRY(require(each, "one of the plans"));
      const rp::plan& plan = made->plans.emplace_back(each->plan);
      made->lookups.push_back(
          {output_format == ROWPOOL_INT8 ? plan.int8_feature_widths() : plan.feature_widths()});
      made->features += std::ssize(plan.features());
    }
    const bool for_device = std::ranges::any_of(made->plans, [](const rp::plan& each) {
      return rp::detail::internals::state_of(each)->device != rp::detail::host_device;
    });
    made->words = rp::vbe_storage_size(made->features, ranks, std::ssize(made->lookups));
    const auto storage = rp::c::allocate_words(made->words, for_device);
    ROWPOOL_TRY(storage.status());
    made->storage = *storage;
    const std::vector<std::int64_t> empty_batch(static_cast<std::size_t>(made->features * ranks));
    ROWPOOL_TRY(assign(*made, empty_batch.data(), nullptr));
    *layout = made.release();
    return {};
  });
}

void rowpool_vbe_layout_destroy(rowpool_vbe_layout* layout) { delete layout; }

rowpool_status rowpool_vbe_layout_assign(rowpool_vbe_layout* layout, const int64_t* batch_sizes,
                                         const int64_t* output_offsets) {
  return guarded([&]() -> rp::status {
    ROWPOOL_TRY(require(layout, "layout"));
    ROWPOOL_TRY(require(batch_sizes, "batch_sizes"));
    return assign(*layout, batch_sizes, output_offsets);
  });
}

int64_t rowpool_vbe_layout_output_size(const rowpool_vbe_layout* layout) {
  return layout != nullptr ? layout->current->output_size() : 0;
}
