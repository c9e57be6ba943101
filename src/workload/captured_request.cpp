#include "src/workload/captured_request.hpp"

#include <algorithm>
#include <utility>

namespace rowpool::workload::detail {
namespace {

using rowpool::detail::bag_source;

std::span<const std::byte> bytes_of(const index_span& values) {
  return {static_cast<const std::byte*>(values.data()),
          static_cast<std::size_t>(values.size() * values.element_bytes())};
}

/// A copy of an array of the type that `like` has.
index_span typed_like(const index_span& like, std::span<const std::byte> copy) {
  const std::int64_t size = std::ssize(copy) / like.element_bytes();
  return like.element_bytes() == 8
             ? index_span(reinterpret_cast<const std::int64_t*>(copy.data()), size)
             : index_span(reinterpret_cast<const std::int32_t*>(copy.data()), size);
}

io::index_vector in_type(std::vector<std::int64_t> values, bool wide) {
  if (wide) {
    return values;
  }
  std::vector<std::int32_t> narrow(values.size());
  std::ranges::transform(values, narrow.begin(),
                         [](std::int64_t each) { return static_cast<std::int32_t>(each); });
  return narrow;
}

}  // namespace

captured_request::captured_request(const rowpool::detail::lookup_job& job)
    : on_host_(job.plan->device == rowpool::detail::host_device) {
  for (const table_view& each : job.shape().tables) {
    tables_.push_back({each.ids(), each.width});
  }
  blank_.ranks = job.vbe != nullptr ? job.vbe->ranks() : 0;
  const bool apart = job.request->per_feature();
  std::int64_t bags_before = 0;
  for (int f = 0; f < job.shape().feature_count(); ++f) {
    const bag_source source = job.source(f);
    if (apart || f == 0) {
      const index_span bounds = apart ? source.bounds : job.request->all().offsets;
      arrays_.insert(arrays_.end(), {bytes_of(source.indices), bytes_of(bounds), {}});
    }
    if (source.weights != nullptr) {
      arrays_.back() =
          std::as_bytes(std::span(source.weights, static_cast<std::size_t>(source.indices.size())));
      weighted_ = true;
    }
    features_.push_back({source, arrays_.size() - 3, apart ? 0 : bags_before});
    bags_before += source.bags;
    could_have_ids_ = could_have_ids_ || (source.bags > 0 && !source.indices.empty());
    blank_.feature_table_map.push_back(job.shape().features.data()[f].table);
    for (std::int64_t rank = 0; job.vbe != nullptr && rank < blank_.ranks; ++rank) {
      blank_.batch_sizes.push_back(job.vbe->bags(f, rank));
    }
  }
  // A sequence lookup needs no layout for batches that differ.
  const auto differs = [&](const feature_source& each) {
    return each.source.bags != features_[0].source.bags;
  };
  if (job.vbe == nullptr && std::ranges::any_of(features_, differs)) {
    blank_.ranks = 1;
    for (const feature_source& each : features_) {
      blank_.batch_sizes.push_back(each.source.bags);
    }
  }
}

std::int64_t captured_request::bytes() const {
  std::int64_t total = 0;
  for (const std::span<const std::byte> each : arrays_) {
    total += std::ssize(each);
  }
  return total;
}

io::stored_request captured_request::rebuild(array_list copies) const {
  io::stored_request request = blank_;
  std::vector<std::int64_t> indices;
  std::vector<std::int64_t> offsets = {0};
  bool wide_indices = false;
  bool wide_offsets = false;
  for (const auto& [original, first_array, skipped_bounds] : features_) {
    bag_source copy = original;
    copy.indices = typed_like(original.indices, copies[first_array]);
    copy.bounds = typed_like(original.bounds, copies[first_array + 1])
                      .subspan(skipped_bounds, original.bounds.size());
    const auto* weights = reinterpret_cast<const float*>(copies[first_array + 2].data());
    wide_indices = wide_indices || copy.indices.element_bytes() == 8;
    wide_offsets = wide_offsets || copy.bounds.element_bytes() == 8;
    rowpool::detail::bag_range range{};
    for (std::int64_t bag = 0; bag < copy.bags; ++bag) {
      range = copy.bag(bag, range.end);
      for (std::int64_t i = range.begin; i < range.end; ++i) {
        indices.push_back(copy.indices[i]);
        if (weighted_) {
          request.weights.push_back(original.weights != nullptr ? weights[i] : 1);
        }
      }
      offsets.push_back(std::ssize(indices));
    }
  }
  request.offsets =
      in_type(std::move(offsets), wide_offsets || !std::in_range<std::int32_t>(indices.size()));
  request.indices = in_type(std::move(indices), wide_indices);
  return request;
}

}  // namespace rowpool::workload::detail
