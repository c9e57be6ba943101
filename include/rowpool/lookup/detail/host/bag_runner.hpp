#pragma once

// The general way through a feature's bags. It leaves the ordinary ones to a `group_runner`, clamps
// those that are bad, and takes long ones in chunks and wide ones that must be encoded in panels.

#include <algorithm>
#include <cstdint>
#include <cstring>

#include <rowpool/lookup/detail/host/feature_share.hpp>
#include <rowpool/lookup/detail/host/group_runner.hpp>

namespace rowpool::detail::host {

class bag_runner {
 public:
  bag_runner(const task_context& context, const feature_share& share, group_runner& groups)
      : context_(context), share_(share), feature_(share.feature), groups_(groups) {}

  /// Looks up the bags of `out`, given where the first starts. Returns where the last ends.
  std::int64_t run(output_block out, std::int64_t position) {
    const bag_source& source = share_.source;
    const bool copies = context_.copies_rows(feature_);
    const bool in_place = copies || context_.writes_floats();
    const bool in_panels = !in_place && feature_.table.width > panel_columns;
    const panel& whole = copies                ? feature_.copy
                         : context_.sequence() ? feature_.sequence
                                               : feature_.pooled;
    if (context_.sequence()) {
      zero_past_width(out);
    }
    while (out.bags > 0) {
      const bag_range first = source.bag(out.first_bag, position);
      const bag_group group{feature_, whole, out.first_bag, whole_result, in_place};
      bag_list bags = list(out, first.begin);
      std::int64_t done = 1;
      position = first.end;
      if (first.clamped) {
        context_.faults.add_bad_bag(feature_.number);
      }
      if (const std::int64_t length = first.size(); length > chunk_rows || in_panels) {
        run_in_pieces(out.first_bag, bags, first);
      } else if (first.clamped) {
        groups_.run_group(group, bags, {&length, 1});
      } else {
        done = groups_.run(group, bags, bursts(share_.fetching, share_.end - share_.begin));
        position = source.likely_end(out.first_bag, out.first_bag + done, first.begin);
      }
      out = {out.first_bag + done, out.bags - done,
             out.data + (done < out.bags ? done * out.stride : 0), out.stride};
    }
    return position;
  }

 private:
  /// The bags of `out`, which start at index `position`, as the request gives them.
  [[nodiscard]] bag_list list(const output_block& out, std::int64_t position) const {
    bag_list bags;
    take_bags(bags, share_.source, out.first_bag, out.bags, position);
    prefetch_until(bags, share_.fetching, position, share_.end);
    bags.out = out.data;
    bags.out_stride = out.stride;
    bags.rows = feature_.addressing;
    bags.is_mean = feature_.is_mean && !context_.sequence();
    bags.bypass_cache = context_.streams;
    return bags;
  }

  void run_in_pieces(std::int64_t number, bag_list& bags, const bag_range& bag) {
    const std::int64_t width = feature_.table.width;
    const float factor = bags.is_mean ? mean_factor_of(feature_, bags, bag.begin, bag.end) : 1;
    bags.factors = &factor;
    for (int sweep = context_.sweeps_twice(feature_) ? 0 : 1; sweep < 2; ++sweep) {
      for (std::int64_t column = 0; column < width; column += panel_width(width, column)) {
        const panel columns(context_.kernels(), feature_.table,
                            feature_.reduction_for(context_.sequence()), column,
                            panel_width(width, column));
        bags.begin = bag.begin;
        do {
          const std::int64_t count = std::min<std::int64_t>(bag.end - bags.begin, chunk_rows);
          const piece part{column, bags.begin - bag.begin, bags.begin + count == bag.end,
                           sweep == 0};
          groups_.run_group({feature_, columns, number, part, false}, bags, {&count, 1});
          bags.begin += count;
        } while (bags.begin < bag.end);
      }
    }
    bags.factors = nullptr;
  }

  void zero_past_width(const output_block& out) const {
    const row_layout& layout = context_.job.out.layout;
    const std::int64_t used = row_bytes(layout, feature_.table.width);
    const std::int64_t rest = row_bytes(layout, context_.plan.shape.widest) - used;
    for (std::int64_t bag = 0; rest > 0 && bag < out.bags; ++bag) {
      std::memset(out.data + bag * out.stride + used, 0, static_cast<std::size_t>(rest));
    }
  }

  const task_context& context_;
  const feature_share& share_;
  const prepared_feature& feature_;
  group_runner& groups_;
};

}  // namespace rowpool::detail::host
