#pragma once

// The one place that knows how offsets, lengths or a fixed length divide indices into bags.

#include <cstdint>

#include <rowpool/faults.hpp>
#include <rowpool/index_span.hpp>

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

  /// Where bag `number` starts, for `number` up to `bags`. With lengths, this adds them all up.
  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t start(std::int64_t number) const {
    if (form == bag_form::offsets) {
      return bags == 0 ? 0 : clamp(bounds[number], 0, indices.size());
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

 private:
  ROWPOOL_HOST_DEVICE static std::int64_t clamp(std::int64_t value, std::int64_t low,
                                                std::int64_t high) {
    return value < low ? low : (value > high ? high : value);
  }
};

}  // namespace rowpool::detail
