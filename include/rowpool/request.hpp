#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <span>

#include <rowpool/index_span.hpp>

namespace rowpool {

/// The bags of all features in one buffer, as FBGEMM takes them. Owns nothing.
struct bags {
  index_span indices{};
  /// Feature-major, one entry a bag and one more: bag i is `offsets[i]` up to `offsets[i + 1]`.
  /// Indices outside every bag are ignored.
  index_span offsets{};
  /// One per index, or none.
  std::span<const float> weights{};
};

/// The bags of one feature. Give exactly one of `offsets`, `lengths` and `length`. Owns nothing.
struct feature_bags {
  index_span indices{};
  index_span offsets{};                  ///< One entry a bag and one more.
  index_span lengths{};                  ///< One entry a bag.
  std::optional<std::int64_t> length{};  ///< The length of every bag.
  std::span<const float> weights{};      ///< One per index, or none.
};

namespace detail {

/// Features that are kept in another type, such as the C ABI's, and converted as they are read.
struct foreign_features {
  const void* array;
  std::size_t count;
  feature_bags (*read)(const void* array, std::size_t feature);
};

}  // namespace detail

/// Either form of request: one `bags`, or a `feature_bags` for each feature of the plan.
/// Calls take this type so that they can be given either. Owns nothing.
class request {
 public:
  request(const bags& all) : all_(all) {}

  template <class Range>
  requires std::convertible_to<const Range&, std::span<const feature_bags>> request(
      const Range& each)
      : features_{std::data(each), std::size(each), nullptr}, per_feature_(true) {}

  /// For the library; not part of the API.
  explicit request(const detail::foreign_features& each) : features_(each), per_feature_(true) {}

  [[nodiscard]] bool per_feature() const { return per_feature_; }

  /// The concatenated form.
  [[nodiscard]] const bags& all() const { return all_; }

  /// The per-feature form. Unchecked.
  [[nodiscard]] std::size_t features() const { return features_.count; }
  [[nodiscard]] feature_bags feature(int number) const {
    const auto at = static_cast<std::size_t>(number);
    return features_.read != nullptr ? features_.read(features_.array, at)
                                     : static_cast<const feature_bags*>(features_.array)[at];
  }

 private:
  bags all_;
  detail::foreign_features features_{};
  bool per_feature_ = false;
};

}  // namespace rowpool
