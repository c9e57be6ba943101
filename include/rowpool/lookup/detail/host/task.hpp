#pragma once

// One task of a lookup. A feature's first rows are prefetched some features before its turn. So the
// misses of many small features overlap, with each other and with the work on those before.

#include <algorithm>
#include <cstdint>

#include <rowpool/lookup/detail/host/bag_runner.hpp>
#include <rowpool/lookup/detail/host/direct_runner.hpp>
#include <rowpool/lookup/detail/host/partition.hpp>

namespace rowpool::detail::host {

class lookup_task {
 public:
  lookup_task(const task_context& context, cut from, cut to)
      : context_(context), from_(from), to_(to), groups_(context) {}

  void run() {
    const lookup_job& job = context_.job;
    for (int step = 0; context_.sequence() && step < std::min(from_.step, end()); ++step) {
      first_out_row_ += job.sequence_rows(step);
    }
    with_direct_runner(context_, groups_, [this](auto direct) { run_features(direct); });
    if (context_.streams) {
      context_.kernels().fence();
    }
  }

 private:
  [[nodiscard]] int end() const {
    return std::min(to_.step + (to_.item > 0 ? 1 : 0), context_.plan.shape.feature_count());
  }

  template <class DirectRunner>
  ROWPOOL_NEVER_INLINE void run_features(DirectRunner& direct) {
    const int last = end();
    // A feature that this task shares with another is not direct.
    const int first_whole = from_.step + (from_.item > 0 ? 1 : 0);
    const int last_whole = to_.step;
    const auto is_whole = [=](int step) { return step >= first_whole && step < last_whole; };
    const int lead = features_ahead(context_.job.batch);
    const int last_remapped = context_.plan.has_remaps ? last : 0;
    int fetched = context_.plan.is_cached ? last : from_.step;
    for (int step = from_.step; step < last; ++step) {
      for (; fetched < last && fetched <= step + lead; ++fetched) {
        if (fetched + lead < last_remapped) [[unlikely]] {
          direct.prefetch_remap(fetched + lead);
        }
        if (!is_whole(fetched) || !direct.prefetch_head(fetched)) [[unlikely]] {
          prefetch_head(fetched);
        }
      }
      std::int64_t done = 0;
      if (!is_whole(step) || !direct.run(step, done)) [[unlikely]] {
        run_blocks(step, done);
      }
    }
  }

  [[nodiscard]] feature_share share_at(int step) const {
    const prepared_feature& feature = context_.feature_at(step);
    std::int64_t first = step == from_.step ? from_.item : 0;
    std::int64_t last = step == to_.step ? to_.item : int64_max;
    bag_source source = context_.job.source(feature.number);
    if (context_.sequence()) {
      // Each index becomes a bag of its own, whose number is its position.
      const std::int64_t begin = source.start(0);
      const std::int64_t count = source.start(source.bags) - begin;
      first += begin;
      last = begin + std::min(last, count);
      source = {source.indices, nullptr, bag_form::fixed, {}, 1, begin + count};
    }
    return {feature, source, first, last, context_.job.style};
  }

  ROWPOOL_NEVER_INLINE void prefetch_head(int step) const {
    const feature_share share = share_at(step);
    prefetch_rows(share.feature, share.source.indices, share.begin,
                  std::min(share.end, share.begin + share.fetching.ahead),
                  to_size(share.fetching.head_bytes));
  }

  /// Runs a feature, but for its first bags that are `done`.
  ROWPOOL_NEVER_INLINE void run_blocks(int step, std::int64_t done) {
    const lookup_job& job = context_.job;
    const feature_share share = share_at(step);
    const std::int64_t first = share.first_bag + done;
    std::int64_t position = share.source.likely_end(share.first_bag, first, share.begin);
    const std::int64_t blocks = first == share.last_bag ? 0
                                : context_.sequence()   ? 1
                                                        : job.blocks();
    for (std::int64_t rank = 0; rank < blocks; ++rank) {
      const std::int64_t stride = job.out.row_stride_bytes();
      const output_block block =
          context_.sequence()
              ? output_block{0, share.last_bag, job.out.data + first_out_row_ * stride, stride}
              : job.block(share.feature.number, rank);
      const std::int64_t begin = std::max(first, block.first_bag);
      const std::int64_t end = std::min(share.last_bag, block.first_bag + block.bags);
      if (begin < end) {
        std::byte* out = block.data + (begin - block.first_bag) * block.stride;
        position = bag_runner(context_, share, groups_)
                       .run({begin, end - begin, out, block.stride}, position);
      }
    }
    first_out_row_ += context_.sequence() ? job.sequence_rows(share.feature.number) : 0;
  }

  const task_context& context_;
  cut from_;
  cut to_;
  std::int64_t first_out_row_ = 0;  ///< In a sequence lookup, that of the next feature's index 0.
  group_runner groups_;
};

}  // namespace rowpool::detail::host
