#pragma once

// Runs a panel's kernels, and writes their results in the output's type.

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>

#include <rowpool/lookup/detail/host/task_context.hpp>
#include <rowpool/tables/detail/host/encode.hpp>

namespace rowpool::detail::host {

/// Which piece of its bags' results a group makes.
struct piece {
  std::int64_t first_column;
  std::int64_t first_position;  ///< In the bag.
  bool last_chunk;
  bool measure_only;  ///< The first sweep over a wide row that is to be quantized.
};

inline constexpr piece whole_result{0, 0, true, false};

/// Consecutive bags of one feature, and some of their columns.
struct bag_group {
  const prepared_feature& feature;
  const panel& columns;
  std::int64_t first_bag;  ///< Within the feature; in a sequence lookup, an index's position.
  piece part;
  bool in_place;  ///< Whether the kernel's own results are the output.
};

class result_writer {
 public:
  explicit result_writer(const task_context& context) : context_(context) {}

  /// Returns how many bags it did, as a `reduce_kernel` does.
  std::int64_t run(const bag_group& group, const bag_list& bags) {
    if (group.part.first_position > 0 || !group.part.last_chunk) {
      return reduce_chunk(group, bags);
    }
    return group.in_place ? group.columns.try_run(bags) : reduce_and_encode(group, bags);
  }

 private:
  static bag_list into(float* buffer, std::int64_t width, bag_list bags) {
    bags.out = reinterpret_cast<std::byte*>(buffer);
    bags.out_stride = width * std::int64_t{sizeof(float)};
    bags.bypass_cache = false;
    return bags;
  }

  std::int64_t reduce_and_encode(const bag_group& group, const bag_list& all) {
    const std::int64_t width = group.columns.width();
    const std::int64_t count = all.ends.size();
    const std::int64_t batch = count * width <= staging_floats ? count : staging_floats / width;
    bag_list some = into(staging_.data(), width, all);
    for (std::int64_t first = 0;; first += batch) {
      some.ends = some.ends.subspan(0, std::min(batch, count - first));
      const std::int64_t done = group.columns.try_run(some);
      if (done > 0) {
        encode(group, all, first, {staging_.data(), width, done, width});
      }
      if (done < batch || first + done == count) {
        return first + done;
      }
      skip_bags(some, done, position_after(some, done));
      some.out = reinterpret_cast<std::byte*>(staging_.data());
    }
  }

  /// One chunk of a long bag. Its factor applies to the total.
  std::int64_t reduce_chunk(const bag_group& group, const bag_list& bag) {
    float* total = total_.data();
    const std::int64_t width = group.columns.width();
    if (group.part.first_position == 0) {
      std::fill_n(total, width, 0.0F);
      total_is_empty_ = true;
    }
    // A chunk whose rows were all pruned must not bring its zeros into a maximum.
    if (bag.ends[0] > bag.begin) {
      bag_list chunk = into(total_is_empty_ ? total : staging_.data(), width, bag);
      chunk.is_mean = false;
      if (group.columns.try_run(chunk) == 0) {
        // The kernel may have written some of the columns.
        std::fill_n(total, total_is_empty_ ? width : 0, 0.0F);
        return 0;
      }
      if (!total_is_empty_ && group.feature.pooling == pooling::max) {
        std::transform(total, total + width, staging_.data(), total, max_or_nan);
      } else if (!total_is_empty_) {
        std::transform(total, total + width, staging_.data(), total, std::plus{});
      }
      total_is_empty_ = false;
    }
    if (group.part.last_chunk) {
      const float factor = bag.factors != nullptr ? bag.factors[0] : 1;
      std::transform(total, total + width, total, [factor](float sum) { return sum * factor; });
      encode(group, bag, 0, {total, width, 1, width});
    }
    return 1;
  }

  void encode(const bag_group& group, const bag_list& bags, std::int64_t first,
              const float_rows& results) {
    const kernel_set& kernels = context_.kernels();
    mutable_table_view to(bags.out, bags.ends.size(), group.feature.table.width,
                          context_.job.out.layout);
    to.row_stride = bags.out_stride;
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
          {group.feature.number, group.first_bag + first + accepted});
    }
  }

  alignas(cache_line) std::array<float, staging_floats> staging_;
  alignas(cache_line) std::array<float, panel_columns> total_;
  const task_context& context_;
  wide_row_encoder wide_;
  bool total_is_empty_ = true;
};

}  // namespace rowpool::detail::host
