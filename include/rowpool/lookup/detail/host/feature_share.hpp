#pragma once

// From a request's bags to those that a kernel reads.

#include <algorithm>
#include <cstdint>

#include <rowpool/lookup/detail/host/task_context.hpp>

namespace rowpool::detail::host {

/// The bags of one feature that one task looks up.
struct feature_share {
  /// `last` may be past the feature's bags.
  feature_share(const prepared_feature& own, const bag_source& given, std::int64_t first,
                std::int64_t last, prefetch_style style)
      : feature(own),
        source(given),
        first_bag(std::min(first, given.bags)),
        last_bag(std::min(last, given.bags)),
        begin(source.start(first_bag)),
        end(source.likely_end(first_bag, last_bag, begin)),
        fetching(own.fetching.of(style, end - begin)) {}

  const prepared_feature& feature;
  bag_source source;
  std::int64_t first_bag;
  std::int64_t last_bag;  ///< One past it.
  std::int64_t begin;     ///< Where the first bag starts among the indices.
  std::int64_t end;  ///< Where the last ends, if none is clamped. Only prefetching relies on it.
  row_fetching fetching;
};

/// Has `bags` take a source's bags from `first` on, which start at `begin`.
ROWPOOL_ALWAYS_INLINE void take_bags(bag_list& bags, const bag_source& source, std::int64_t first,
                                     std::int64_t count, std::int64_t begin) {
  const bool offsets = source.form == bag_form::offsets;
  const bool fixed = source.form == bag_form::fixed;
  bags.indices = source.indices;
  bags.weights = source.weights;
  bags.begin = begin;
  bags.form = offsets ? end_form::positions : fixed ? end_form::one_length : end_form::lengths;
  bags.ends = source.bounds.subspan(fixed ? 0 : first + (offsets ? 1 : 0), count);
  bags.length = source.length;
}

/// Has `bags` prefetch for the indices from `begin` up to `end`, of which the first few are on
/// their way.
ROWPOOL_ALWAYS_INLINE void prefetch_until(bag_list& bags, const row_fetching& fetching,
                                          std::int64_t begin, std::int64_t end) {
  bags.ahead = end - begin > fetching.ahead ? fetching.ahead : 0;
  bags.prefetch_end = bags.ahead > 0 ? end - bags.ahead : 0;
}

inline bool bursts(const row_fetching& fetching, std::int64_t rows) {
  return fetching.bursts && rows >= group_rows;
}

}  // namespace rowpool::detail::host
