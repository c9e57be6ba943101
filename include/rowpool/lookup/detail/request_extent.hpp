#pragma once

// What the host can tell of a request without reading it.

#include <algorithm>
#include <cstdint>

#include <rowpool/lookup/detail/lookup_job.hpp>

namespace rowpool::detail {

struct request_extent {
  std::int64_t indices = 0;
  std::int64_t bags = 0;
  std::int64_t most_bags = 0;    ///< That a replayed graph with other VBE sizes could find.
  std::int64_t longest_bag = 0;  ///< That there could be.
  bool has_weights = false;
};

/// The most bags that a feature's own buffers describe.
inline std::int64_t room_of(const bag_source& source) {
  if (source.form != bag_form::fixed) {
    return source.bounds.size() - (source.form == bag_form::offsets ? 1 : 0);
  }
  return source.length > 0 ? source.indices.size() / source.length : source.bags;
}

inline request_extent extent_of(const lookup_job& job) {
  const int features = job.shape().feature_count();
  if (!job.request->per_feature()) {
    const bags& all = job.request->all();
    return {all.indices.size(), job.vbe != nullptr ? job.vbe->bags() : features * job.batch,
            std::max<std::int64_t>(all.offsets.size() - 1, 0), all.indices.size(),
            !all.weights.empty()};
  }
  request_extent extent;
  for (int f = 0; f < features; ++f) {
    const bag_source source = job.source(f);
    extent.indices += source.indices.size();
    extent.bags += source.bags;
    extent.has_weights = extent.has_weights || source.weights != nullptr;
    extent.most_bags += job.vbe != nullptr ? room_of(source) : source.bags;
    extent.longest_bag = std::max(
        extent.longest_bag, source.form == bag_form::fixed ? source.length : source.indices.size());
  }
  return extent;
}

}  // namespace rowpool::detail
