#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include <rowpool/tables/detail/key_map.hpp>
#include <rowpool/train/admission.hpp>

namespace rowpool::detail {

inline status check_admission(const admission& rule) {
  constexpr std::int64_t most = std::int64_t{1} << 30;
  return rule.min_count >= 1 && rule.min_count <= most && rule.window >= 1 && rule.window <= most
             ? status{}
             : invalid("admission has min_count ", rule.min_count, " and window ", rule.window,
                       "; expected both from 1 to ", most);
}

/// Counts the ids that have no row, in two generations. When the young one is full, the old one is
/// dropped.
class admission_filter {
 public:
  explicit admission_filter(const admission& rule) : rule_(rule) {}

  /// Counts each occurrence, and returns the distinct ids that have now had enough. Those start
  /// from 0 if they are ever counted again.
  result<std::vector<std::int64_t>> count(std::span<const std::int64_t> ids) {
    std::vector<std::int64_t> admitted;
    key_map is_admitted;
    for (const std::int64_t id : ids) {
      if (is_admitted.find(id) >= 0) {
        continue;
      }
      std::int64_t seen = young_.find(id);
      if (seen < 0) {
        seen = std::max<std::int64_t>(old_.find(id), 0);
        if (young_.size() == rule_.window) {
          old_ = std::exchange(young_, {});
        }
      }
      if (++seen == rule_.min_count) {
        ROWPOOL_TRY(is_admitted.assign(id, 0));
        admitted.push_back(id);
      }
      ROWPOOL_TRY(rule_.min_count > 1 ? young_.assign(id, seen % rule_.min_count) : status{});
    }
    return admitted;
  }

 private:
  admission rule_;
  key_map young_;
  key_map old_;
};

}  // namespace rowpool::detail
