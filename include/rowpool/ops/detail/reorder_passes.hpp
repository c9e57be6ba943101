#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <rowpool/ops/detail/check_passes.hpp>
#include <rowpool/ops/detail/elements.hpp>

namespace rowpool::ops::detail {

/// The output as runs of bags: for each feature, those of each request and then its padding.
struct ad_runs {
  index_span batch_offsets;
  std::int64_t features;
  std::int64_t bags_a_feature;
  bool broadcast;

  struct run {
    std::int64_t out_bag;
    std::int64_t ads;
    std::int64_t in_bag;
    std::int64_t in_bags;  ///< 0 for padding.
  };

  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t size() const {
    return features * batch_offsets.size();
  }

  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t out_bag(std::int64_t i) const {
    return i / batch_offsets.size() * bags_a_feature + batch_offsets[i % batch_offsets.size()];
  }

  ROWPOOL_HOST_DEVICE run operator[](std::int64_t i) const {
    return of(i / batch_offsets.size(), i % batch_offsets.size());
  }

  [[nodiscard]] ROWPOOL_HOST_DEVICE run of(std::int64_t feature, std::int64_t request) const {
    const std::int64_t before = batch_offsets[request];
    const std::int64_t first = feature * bags_a_feature + before;
    if (request + 1 == batch_offsets.size()) {
      return {first, bags_a_feature - before, 0, 0};
    }
    const std::int64_t ads = batch_offsets[request + 1] - before;
    return broadcast ? run{first, ads, request * features + feature, 1}
                     : run{first, ads, before * features + feature * ads, ads};
  }
};

/// Fills a run with copies of its source, or with zeros. Without offsets, a bag is one row.
struct copy_runs : for_segments {
  ad_runs runs;
  index_span in_offsets;
  index_span out_offsets;
  std::int64_t row_bytes;
  const std::byte* from;
  std::byte* to;

  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t byte_of(const index_span& offsets,
                                                         std::int64_t bag) const {
    return (offsets.empty() ? bag : offsets[bag]) * row_bytes;
  }
  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t start(std::int64_t i) const {
    return byte_of(out_offsets, runs.out_bag(i));
  }

  ROWPOOL_HOST_DEVICE void piece(std::int64_t i, std::int64_t first, std::int64_t count) const {
    write(runs[i], first, count);
  }

  /// Runs are short, so it spares each its divisions.
  void pieces(std::int64_t first, std::int64_t count) const {
    const std::int64_t i =
        last_at_most(segments, first, [&](std::int64_t each) { return start(each); });
    const std::int64_t last = first + count;
    for (std::int64_t feature = i / runs.batch_offsets.size(),
                      request = i % runs.batch_offsets.size();
         first < last; ++feature, request = 0) {
      for (; request < runs.batch_offsets.size() && first < last; ++request) {
        const ad_runs::run own = runs.of(feature, request);
        if (const std::int64_t end = std::min(byte_of(out_offsets, own.out_bag + own.ads), last);
            end > first) {
          write(own, first - byte_of(out_offsets, own.out_bag), end - first);
          first = end;
        }
      }
    }
  }

  ROWPOOL_HOST_DEVICE void write(const ad_runs::run& own, std::int64_t first,
                                 std::int64_t bytes) const {
    std::byte* out = to + byte_of(out_offsets, own.out_bag) + first;
    const std::int64_t begin = byte_of(in_offsets, own.in_bag);
    const std::int64_t period = byte_of(in_offsets, own.in_bag + own.in_bags) - begin;
    if (period == 0) {
      fill_piece(out, bytes);
    } else if (first + bytes <= period) {
      copy_piece(out, from + begin + first, bytes);
    } else {
      repeat_piece(out, bytes, from + begin, period, first > 0 ? first % period : 0);
    }
  }
};

/// Each output run has as many rows as its source gives.
struct check_runs : for_items {
  ad_runs runs;
  index_span in_offsets;
  index_span out_offsets;

  ROWPOOL_HOST_DEVICE bool operator()(std::int64_t i) const {
    return fault(i).kind != fault_kind::none;
  }
  [[nodiscard]] ROWPOOL_HOST_DEVICE fault_record fault(std::int64_t i) const {
    const ad_runs::run own = runs[i];
    const auto rows =
        static_cast<std::uint64_t>(in_offsets[own.in_bag + own.in_bags] - in_offsets[own.in_bag]);
    const std::int64_t end = wrapping_sum(
        out_offsets[own.out_bag],
        static_cast<std::int64_t>(rows * static_cast<std::uint64_t>(runs.broadcast ? own.ads : 1)));
    const std::int64_t position = own.out_bag + own.ads;
    return out_offsets[position] == end
               ? fault_record{}
               : bad_entry(operand::out_offsets, position, out_offsets[position], end, end);
  }
};

}  // namespace rowpool::ops::detail
