#pragma once

// Runs a tile's groups through their kernels, and writes the results in the output's type.

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <functional>

#include <rowpool/lookup/detail/host/task_context.hpp>
#include <rowpool/lookup/detail/host/tile.hpp>
#include <rowpool/tables/detail/host/encode.hpp>

namespace rowpool::detail::host {

class tile_runner {
 public:
  explicit tile_runner(const task_context& context) : context_(context) {}

  void run(const tile& ready) {
    for (std::int32_t g = 0; g < ready.group_count; ++g) {
      const bag_group& group = ready.groups.data()[g];
      const prepared_feature& feature = *group.feature;
      const address* rows = ready.rows.data() + group.first_row;
      const address* scales =
          feature.separate_scales() ? ready.scales.data() + group.first_row : rows;
      const resolved_bags bags{rows, scales,     group.weights, group.ends, group.factors,
                               0,    group.bags, nullptr,       0};
      if (context_.copies_rows(feature)) {
        copy(group, bags);
      } else if (group.part.first_column == 0) {
        reduce(group, bags, context_.sequence() ? feature.sequence : feature.pooled);
      } else {
        reduce(group, bags,
               panel(context_.kernels(), feature.table, feature.reduction_for(context_.sequence()),
                     group.part.first_column));
      }
      if (context_.sequence() && group.part.first_column == 0) {
        zero_past_width(group);
      }
    }
  }

  /// Makes the results visible to other threads.
  void finish() const {
    if (context_.streams) {
      context_.kernels().fence();
    }
  }

 private:
  void reduce(const bag_group& group, resolved_bags bags, const panel& columns) {
    if (!group.part.first_chunk || !group.part.last_chunk) {
      reduce_chunk(group, bags, columns);
    } else if (writes_floats(group)) {
      bags.out = reinterpret_cast<float*>(group.out) + group.part.first_column;
      bags.out_stride = group.out_stride / std::int64_t{sizeof(float)};
      bags.bypass_cache = context_.streams;
      columns.run(bags);
    } else {
      reduce_and_encode(group, bags, columns);
    }
  }

  [[nodiscard]] bool writes_floats(const bag_group& group) const {
    return context_.job.out.layout.format == row_format::fp32 &&
           (address_of(group.out) | static_cast<address>(group.out_stride)) % sizeof(float) == 0;
  }

  void reduce_and_encode(const bag_group& group, resolved_bags bags, const panel& columns) {
    const std::int32_t batch = staging_floats / columns.width();
    bags.out = staging_.data();
    bags.out_stride = columns.width();
    for (std::int32_t first = 0; first < group.bags; first += batch) {
      bags.begin = first == 0 ? 0 : group.ends[first - 1];
      bags.ends = group.ends + first;
      bags.factors = group.factors + first;
      bags.count = std::min(batch, group.bags - first);
      columns.run(bags);
      encode(group, first, {staging_.data(), columns.width(), bags.count, columns.width()});
    }
  }

  /// One chunk of a long bag. Its factor applies to the total.
  void reduce_chunk(const bag_group& group, resolved_bags bags, const panel& columns) {
    float* total = total_.data();
    const std::int32_t width = columns.width();
    if (group.part.first_chunk) {
      std::fill_n(total, width, 0.0F);
      total_is_empty_ = true;
    }
    // A chunk whose rows were all pruned must not bring its zeros into a maximum.
    if (group.ends[0] > 0) {
      bags.factors = ones.data();
      bags.out = total_is_empty_ ? total : staging_.data();
      columns.run(bags);
      if (!total_is_empty_ && group.feature->pooling == pooling::max) {
        std::transform(total, total + width, staging_.data(), total, max_or_nan);
      } else if (!total_is_empty_) {
        std::transform(total, total + width, staging_.data(), total, std::plus{});
      }
      total_is_empty_ = false;
    }
    if (group.part.last_chunk) {
      const float factor = group.factors[0];
      std::transform(total, total + width, total, [factor](float sum) { return sum * factor; });
      encode(group, 0, {total, width, 1, width});
    }
  }

  void encode(const bag_group& group, std::int32_t first, const float_rows& results) {
    const kernel_set& kernels = context_.kernels();
    mutable_table_view to(group.out, group.bags, group.feature->table.width,
                          context_.job.out.layout);
    to.row_stride = group.out_stride;
    std::int64_t accepted = results.count;
    if (results.width == to.width) {
      accepted = encode_rows(kernels, results, to, first);
    } else if (group.part.measure_only) {
      wide_.measure(kernels, results, group.part.first_column);
    } else if (!wide_.encode(kernels, results, to, first, group.part.first_column)) {
      accepted = 0;
    }
    if (accepted < results.count) {
      context_.faults.add_refused_output(
          {group.feature->number, group.first_bag + first + accepted});
    }
  }

  void copy(const bag_group& group, resolved_bags bags) const {
    bags.bypass_cache = context_.streams;
    context_.kernels().copy(bags, static_cast<std::size_t>(group.feature->row_bytes),
                            group.feature->sequence.decoding().lookahead, group.out,
                            group.out_stride);
  }

  void zero_past_width(const bag_group& group) const {
    const row_layout& layout = context_.job.out.layout;
    const std::int64_t used = row_bytes(layout, group.feature->table.width);
    const std::int64_t rest = row_bytes(layout, context_.plan.shape.widest) - used;
    for (std::int32_t bag = 0; rest > 0 && bag < group.bags; ++bag) {
      std::memset(group.out + bag * group.out_stride + used, 0, static_cast<std::size_t>(rest));
    }
  }

  alignas(cache_line) std::array<float, staging_floats> staging_;
  alignas(cache_line) std::array<float, panel_columns> total_;
  const task_context& context_;
  wide_row_encoder wide_;
  bool total_is_empty_ = true;
};

}  // namespace rowpool::detail::host
