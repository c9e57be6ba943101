#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <optional>
#include <span>
#include <type_traits>
#include <utility>

#include <rowpool/core/detail/internals.hpp>
#include <rowpool/core/index_span.hpp>

namespace rowpool {

namespace detail {
template <class Range>
concept lasting_floats =
    std::convertible_to<Range, std::span<const float>> && !owning_temporary<Range>;
}

/// Weights that a struct keeps. It is a span that refuses a temporary which owns its values.
class borrowed_weights : public std::span<const float> {
 public:
  constexpr borrowed_weights() = default;
  constexpr borrowed_weights(const float* first, std::size_t count) : span(first, count) {}
  template <std::contiguous_iterator Iterator>
  constexpr borrowed_weights(Iterator first, Iterator end) : span(first, end) {}

  // Inherited constructors would lose their implicit conversions under Clang 14.
  template <detail::lasting_floats Range>
  constexpr borrowed_weights(Range&& weights) : span(std::forward<Range>(weights)) {}

  template <detail::owning_temporary Range>
  borrowed_weights(Range&& would_dangle) = delete;
};

/// The bags of all features in one buffer, as FBGEMM takes them. Owns nothing.
struct bags {
  borrowed_indices indices{};
  /// Feature-major, one entry a bag and one more: bag i is `offsets[i]` up to `offsets[i + 1]`.
  /// Indices outside every bag are ignored.
  borrowed_indices offsets{};
  /// One per index, or none.
  borrowed_weights weights{};
};

/// The bags of one feature. Give exactly one of `offsets`, `lengths` and `length`. Owns nothing.
struct feature_bags {
  borrowed_indices indices{};
  borrowed_indices offsets{};            ///< One entry a bag and one more.
  borrowed_indices lengths{};            ///< One entry a bag.
  std::optional<std::int64_t> length{};  ///< The length of every bag.
  borrowed_weights weights{};            ///< One per index, or none.
  /// The feature has one bag for the whole batch, which is pooled once and written to each sample.
  /// Only a `pooled_lookup` of a fixed batch takes this, and a `prefetch` for one.
  bool broadcast = false;
};

namespace detail {

struct lookup_job;

/// Features that are kept in another type, such as the C ABI's, and converted as they are read.
struct foreign_features {
  const void* array;
  std::size_t count;
  feature_bags (*read)(const void* array, std::size_t feature);
};

}  // namespace detail

/// Either form of request: one `bags`, or a `feature_bags` for each feature of the plan.
/// Calls take this type so that they can be given either. It owns nothing, except that one from a
/// tiered `batch` keeps that batch held.
class request {
 public:
  request(const bags& all) : all_(all) {}

  template <class Range>
  requires std::convertible_to<const Range&, std::span<const feature_bags>> request(
      const Range& each)
      : features_{std::data(each), std::size(each), nullptr}, per_feature_(true) {}

  /// Whether the indices are the cache slots of a tiered `batch`, and not ids.
  [[nodiscard]] bool has_slots() const { return batch_ != nullptr; }

  /// Whether there is a `feature_bags` for each feature.
  [[nodiscard]] bool per_feature() const { return per_feature_; }

  /// The concatenated form.
  [[nodiscard]] const bags& all() const { return all_; }

  /// The features of the per-feature form.
  [[nodiscard]] std::size_t features() const { return features_.count; }
  /// The bags of one of those. Unchecked.
  [[nodiscard]] feature_bags feature(int number) const {
    return with_feature(number, [](const feature_bags& own) { return own; });
  }

 private:
  friend struct detail::internals;
  friend struct detail::lookup_job;

  /// Returns `use(feature(number))`, without the copy where it can.
  template <class Use>
  [[nodiscard]] ROWPOOL_ALWAYS_INLINE std::invoke_result_t<Use, feature_bags> with_feature(
      int number, const Use& use) const {
    const auto at = static_cast<std::size_t>(number);
    return features_.read != nullptr ? use(features_.read(features_.array, at))
                                     : use(static_cast<const feature_bags*>(features_.array)[at]);
  }

  explicit request(const detail::foreign_features& each) : features_(each), per_feature_(true) {}

  /// The indices of `slots` are cache slots that `batch` holds.
  request(request slots, std::shared_ptr<const void> batch) : request(std::move(slots)) {
    batch_ = std::move(batch);
  }
  bags all_;
  detail::foreign_features features_{};
  bool per_feature_ = false;
  std::shared_ptr<const void> batch_;
};

}  // namespace rowpool
