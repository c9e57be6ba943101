#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "src/c/lookup.hpp"

namespace rp = rowpool;
using namespace rp::c;

namespace {

void assign(rowpool_vbe_layout& layout, const std::int64_t* batch_sizes,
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
  auto* storage = reinterpret_cast<std::int64_t*>(layout.storage.get());
  layout.current = rp::make_vbe_layout(layout.lookups, {storage, layout.words}).value();
}

}  // namespace

rowpool_status rowpool_vbe_layout_create(const rowpool_plan* const* plans, size_t count,
                                         int64_t ranks, int32_t output_format,
                                         rowpool_vbe_layout** layout) {
  return guarded([&] {
    require(plans, "plans");
    require(layout, "layout");
    rp::detail::check_ranks(ranks).throw_if_error();
    auto made = std::make_unique<rowpool_vbe_layout>();
    made->ranks = ranks;
    for (const rowpool_plan* each : std::span(plans, count)) {
      const rp::plan& plan = made->plans.emplace_back(require(each, "one of the plans")->plan);
      made->lookups.push_back(
          {output_format == ROWPOOL_INT8 ? plan.int8_feature_widths() : plan.feature_widths()});
      made->features += std::ssize(plan.features());
    }
    const bool for_device = std::ranges::any_of(made->plans, [](const rp::plan& each) {
      return rp::detail::internals::state_of(each)->device != rp::detail::host_device;
    });
    const auto gpu = for_device ? make_cuda_device(nullptr).value() : nullptr;
    const rp::detail::device& reader = gpu ? *gpu : executor_of(nullptr);
    made->words =
        rp::detail::to_size(rp::vbe_storage_size(made->features, ranks, std::ssize(made->lookups)));
    made->storage =
        reader.allocate(made->words * sizeof(std::int64_t), rp::detail::allocation::staging)
            .value();
    const std::vector<std::int64_t> empty_batch(static_cast<std::size_t>(made->features * ranks));
    assign(*made, empty_batch.data(), nullptr);
    *layout = made.release();
  });
}

void rowpool_vbe_layout_destroy(rowpool_vbe_layout* layout) { delete layout; }

rowpool_status rowpool_vbe_layout_assign(rowpool_vbe_layout* layout, const int64_t* batch_sizes,
                                         const int64_t* output_offsets) {
  return guarded([&] {
    require(layout, "layout");
    assign(*layout, require(batch_sizes, "batch_sizes"), output_offsets);
  });
}

int64_t rowpool_vbe_layout_output_size(const rowpool_vbe_layout* layout) {
  return layout != nullptr ? layout->current->output_size() : 0;
}
