#include "src/cuda/kernel_choice.hpp"

#include <algorithm>
#include <cstdint>

#include "src/cuda/kernels.hpp"

namespace rowpool::detail::gpu {
namespace {

/// See staged_blocks.cuh. A block of an even size may have FP16 scales.
bool can_be_staged(const table_view& table) {
  const row_format format = table.layout.format;
  return !has_blocks(format) || (is_aligned(table.data, 16) && table.row_stride > 0 &&
                                 (table.row_stride % 2 == 0 || has_scales(format) ||
                                  code_bytes(format, block_width(format)) % 2 != 0));
}

}  // namespace

kernel_choice::kernel_choice(std::span<const device_feature> features, bool allows_lean) {
  if (features.empty()) {
    return;
  }
  const device_feature& first = features.front();
  layout_ = first.table.layout;
  values_ = first.values;
  bool sums = true;
  bool one_width = true;
  bool other_scales = false;
  int groups = 1;
  std::int64_t all_panels = 0;
  for (const device_feature& each : features) {
    const row_layout& layout = each.table.layout;
    allows_lean = allows_lean && each.in_whole_loads && each.table.remap.kind == remap_kind::none &&
                  each.transform == id_transform::none && each.scales != scale_access::bytes &&
                  layout.format == layout_.format && each.load_bytes == first.load_bytes &&
                  (each.table.rows | each.row_stride | each.scale_stride) >> 32 == 0 &&
                  can_be_staged(each.table);
    sums = sums && each.plain_sum;
    one_width = one_width && each.width == first.width;
    one_layout_ = one_layout_ && same_bytes(layout, layout_);
    other_scales =
        other_scales || (has_row_scales(layout.format) &&
                         (layout.scale_type != scale_type::fp16 || !has_biases(layout.format)));
    groups = std::max(groups, each.groups);
    columns_ |= each.column;
    const auto panels =
        static_cast<int>(ceil_div(each.width, std::int64_t{warp_lanes} * each.values));
    lean_.panels = std::max(lean_.panels, panels);
    all_panels += panels;
  }
  // The general kernel waits for each bag of a group in turn.
  general_.batch_rows = groups;
  // Every feature has blocks for the widest one's panels.
  if (!allows_lean || lean_.panels * std::ssize(features) > 4 * all_panels) {
    return;
  }
  lean_.batch_rows = groups * lean_rows_in_flight(layout_.format, first.load_bytes);
  if (sums) {
    weighted_ = lean_weighted_kernel(layout_.format, first.load_bytes);
    pool_ = other_scales ? weighted_ : lean_pool_kernel(layout_.format, first.load_bytes);
  }
  sequence_ = one_width ? lean_sequence_kernel(layout_.format, first.load_bytes) : nullptr;
}

const void* kernel_choice::lean_for(const lookup_job& job, bool has_weights) const {
  const lookup_output& out = job.out;
  const bool pooled = job.kind == lookup_kind::pooled;
  const bool copies = !has_scales(layout_.format) && !has_blocks(layout_.format) && one_layout_ &&
                      same_bytes(layout_, out.layout);
  const std::int64_t bytes = bits_per_value(out.layout.format) / 8;
  const int alignment =
      common_alignment(address_of(out.data), out.row_stride_bytes(), pooled ? columns_ * bytes : 0);
  if (!(takes_any_value(out.layout.format) || copies) ||
      alignment < std::min<std::int64_t>(16, values_ * bytes)) {
    return nullptr;
  }
  if (!pooled) {
    return sequence_;
  }
  // Only the device knows where the blocks of a variable batch lie.
  return job.vbe != nullptr ? nullptr : has_weights ? weighted_ : pool_;
}

chosen_kernel kernel_choice::for_job(const lookup_job& job, bool has_weights) const {
  if (const void* lean = lean_for(job, has_weights)) {
    return {lean, lean_};
  }
  return {job.kind == lookup_kind::pooled ? pool_kernel() : sequence_kernel(), general_};
}

}  // namespace rowpool::detail::gpu
