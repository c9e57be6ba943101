#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include <rowpool/backend/faults.hpp>
#include <rowpool/core/detail/checks.hpp>
#include <rowpool/core/detail/enum_names.hpp>
#include <rowpool/core/status.hpp>
#include <rowpool/formats/table_view.hpp>
#include <rowpool/lookup/feature.hpp>

namespace rowpool::detail {

inline constexpr std::array<std::string_view, 3> pooling_names = {"sum", "mean", "max"};
inline constexpr std::array<std::string_view, 3> weighting_names = {"scale", "normalize", "ignore"};
inline constexpr std::array<std::string_view, 3> transform_names = {"none", "modulo", "hash"};

inline status check_feature(const feature& given, std::size_t tables) {
  if (given.table < 0 || static_cast<std::size_t>(given.table) >= tables) {
    return invalid("it reads table ", given.table, ", but there are ", tables, " tables");
  }
  if (!is_named(given.pooling, pooling_names) || !is_named(given.weighting, weighting_names)) {
    return invalid("it has pooling ", static_cast<int>(given.pooling), " and weighting ",
                   static_cast<int>(given.weighting), "; expected enumerators");
  }
  if (!is_named(given.transform, transform_names)) {
    return invalid("it has transform ", static_cast<int>(given.transform),
                   "; expected an enumerator");
  }
  if (given.weighting == weighting::normalize && given.pooling != pooling::mean) {
    return invalid("weighting::normalize with ", name_of(given.pooling, pooling_names),
                   " pooling; expected mean");
  }
  if (!given.position_weights.empty() &&
      (given.weighting != weighting::scale || given.pooling == pooling::max)) {
    return invalid("it has position weights with ", name_of(given.pooling, pooling_names),
                   " pooling and weighting::", name_of(given.weighting, weighting_names),
                   "; expected a sum or a mean, with weighting::scale");
  }
  ROWPOOL_TRY(check_array("position_weights", given.position_weights.data(),
                          std::ssize(given.position_weights), sizeof(float)));
  constexpr std::int64_t last_column = std::int64_t{1} << 48;
  if (given.column && (*given.column < 0 || *given.column > last_column)) {
    return invalid("its column is ", *given.column, "; expected from 0 to ", last_column);
  }
  return {};
}

/// For a table that takes any id, and so has no range to bring one into.
inline status check_no_transform(const feature& given) {
  return given.transform == id_transform::none
             ? status{}
             : invalid("it has the transform '", name_of(given.transform, transform_names),
                       "', but its table takes any id; expected none");
}

inline status check_can_read(const feature& given, const table_view& table) {
  return table.remap.kind == remap_kind::keys ? check_no_transform(given) : status{};
}

/// For a bag that has more ids than its feature has position weights, if it has any.
ROWPOOL_HOST_DEVICE inline fault_record position_fault(std::int64_t weights, int feature,
                                                       std::int64_t bag, std::int64_t begin,
                                                       std::int64_t size) {
  return weights > 0 && size > weights
             ? fault_record{fault_kind::bag_too_long, feature, bag, begin, size, weights}
             : fault_record{};
}

/// What a mean multiplies its sum by.
ROWPOOL_HOST_DEVICE inline float mean_factor(double divisor) {
  return divisor == 0 ? 0 : 1 / static_cast<float>(divisor);
}

}  // namespace rowpool::detail
