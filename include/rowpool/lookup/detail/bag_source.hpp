#pragma once

// The one place that knows how offsets, lengths or a fixed length divide indices into bags.

#include <algorithm>
#include <cstdint>

#include <rowpool/backend/detail/chunk_rows.hpp>
#include <rowpool/backend/detail/fault_rules.hpp>
#include <rowpool/core/detail/bits.hpp>
#include <rowpool/core/index_span.hpp>

namespace rowpool::detail {

/// A bag's positions among its feature's indices, always within them.
struct bag_range {
  std::int64_t begin;
  std::int64_t end;
  bool clamped;  ///< The request said otherwise, which is a fault.

  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t size() const { return end - begin; }
};

enum class bag_form : std::uint8_t { offsets, lengths, fixed };

/// One feature's share of a request, in either form.
struct bag_source {
  index_span indices;
  const float* weights = nullptr;
  bag_form form = bag_form::fixed;
  index_span bounds;        ///< Offsets or lengths, from the feature's first bag on.
  std::int64_t length = 0;  ///< Of every bag, in the fixed form.
  std::int64_t bags = 0;

  /// `position` is where the bag before ended, which only the form with offsets can do without.
  ///
  /// Each bag is clamped by itself, so that its rows do not depend on who reads the others.
  [[nodiscard]] ROWPOOL_HOST_DEVICE ROWPOOL_ALWAYS_INLINE bag_range
  bag(std::int64_t number, std::int64_t position) const {
    const std::int64_t limit = indices.size();
    if (form == bag_form::fixed) {
      return {position, position + length, false};
    }
    if (form == bag_form::lengths) {
      const std::int64_t given = bounds[number];
      const std::int64_t size = clamp(given, 0, limit - position);
      return {position, position + size, size != given};
    }
    const std::int64_t first = bounds[number];
    const std::int64_t last = bounds[number + 1];
    if (first >= 0 && first <= last && last <= limit) [[likely]] {
      return {first, last, false};
    }
    const std::int64_t begin = clamp(first, 0, limit);
    return {begin, clamp(last, begin, limit), true};
  }

  /// Describes a bag that `bag` clamped.
  [[nodiscard]] ROWPOOL_HOST_DEVICE fault_record fault(int feature, std::int64_t number,
                                                       std::int64_t position) const {
    if (form == bag_form::lengths) {
      return {fault_kind::bad_length, feature, number, position, bounds[number], indices.size()};
    }
    return {fault_kind::bad_offsets, feature,       number, bounds[number],
            bounds[number + 1],      indices.size()};
  }

  /// Why a sequence lookup cannot write a bag, if the feature's index 0 has output row `first_row`.
  [[nodiscard]] ROWPOOL_HOST_DEVICE fault_record sequence_fault(int feature, std::int64_t number,
                                                                const bag_range& range,
                                                                std::int64_t first_row,
                                                                std::int64_t out_rows) const {
    if (range.clamped) {
      return fault(feature, number, range.begin);
    }
    if (range.size() > 0 && first_row + range.end > out_rows) {
      return {fault_kind::output_too_small, feature, number, range.begin,
              first_row + range.end,        out_rows};
    }
    return {};
  }

  /// Where bag `number` starts, for `number` up to `bags`. With lengths, this adds them all up.
  [[nodiscard]] ROWPOOL_HOST_DEVICE ROWPOOL_ALWAYS_INLINE std::int64_t start(
      std::int64_t number) const {
    if (form == bag_form::offsets) {
      return bounds.empty() ? 0 : clamp(bounds[number], 0, indices.size());
    }
    if (form == bag_form::fixed) {
      return number * length;
    }
    std::int64_t position = 0;
    for (std::int64_t before = 0; before < number; ++before) {
      position = bag(before, position).end;
    }
    return position;
  }

  /// False if `position` is where a bad offset was clamped to.
  [[nodiscard]] bool starts_at(std::int64_t number, std::int64_t position) const {
    return form != bag_form::offsets || bounds[number] == position;
  }

  /// Where the bags from `first` up to `last` end if none is clamped, given where they begin. It is
  /// quick, and never past the indices.
  [[nodiscard]] ROWPOOL_ALWAYS_INLINE std::int64_t likely_end(std::int64_t first, std::int64_t last,
                                                              std::int64_t begin) const {
    if (form != bag_form::lengths) {
      return std::max(begin, start(last));
    }
    std::uint64_t total = 0;
    for (std::int64_t number = first; number < last; ++number) {
      total += static_cast<std::uint64_t>(bounds[number]);
    }
    return begin + clamp(static_cast<std::int64_t>(total), 0, indices.size() - begin);
  }
};

}  // namespace rowpool::detail
