#pragma once

// Makes ever new requests from one sample. The sample itself would be in the cache after one call,
// and no prefetch at all would then look best.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include <rowpool/lookup/detail/lookup_job.hpp>
#include <rowpool/lookup/detail/row_source.hpp>

namespace rowpool::detail {

class tuning_traffic {
 public:
  /// Takes the first samples of a checked job, up to a size that keeps each call short.
  tuning_traffic(const lookup_job& sample, bool sequence) {
    const plan_shape& shape = sample.shape();
    std::int64_t bytes = 0;
    std::vector<bag_source> sources;
    std::int64_t most_bags = 0;
    for (int f = 0; f < shape.feature_count(); ++f) {
      const feature& given = shape.features.data()[f];
      const table_view& table = shape.tables.data()[given.table];
      const request& input = *sample.request;
      const std::span<const float> weights =
          input.per_feature() ? input.feature(f).weights : input.all().weights;
      features_.push_back(
          {table, id_rules::of(given), !weights.empty(),
           128 + (sequence ? 4 * shape.widest : row_bytes(table.layout, table.width))});
      sources.push_back(sample.source(f));
      most_bags = std::max(most_bags, sources.back().bags);
    }
    for (; samples_ < most_bags && bytes < most_bytes; ++samples_) {
      // Gaps between the features' columns are not written, but need room.
      bytes += 4 * shape.width;
      for (std::size_t f = 0; f < features_.size(); ++f) {
        bytes += features_[f].add_bag(sources[f], samples_, most_bytes / shape.feature_count());
      }
    }
    for (own_bags& each : features_) {
      each.find_cold_ids();
      indices_ += std::ssize(each.indices);
      views_.push_back({.indices = each.indices, .offsets = each.offsets, .weights = each.weights});
    }
  }

  [[nodiscard]] std::int64_t samples() const { return samples_; }
  [[nodiscard]] std::int64_t indices() const { return indices_; }

  /// Ids that the sample repeats are hot, and stay. The others are drawn again.
  [[nodiscard]] request next() {
    for (own_bags& each : features_) {
      for (const std::size_t place : each.cold) {
        each.indices[place] =
            static_cast<std::int64_t>(mix(++draws_) % static_cast<std::uint64_t>(each.table.ids()));
      }
    }
    return views_;
  }

 private:
  static constexpr std::int64_t most_bytes = 16 << 20;

  struct own_bags {
    /// Returns about how many bytes the bag moves, which is little more than `most`.
    std::int64_t add_bag(const bag_source& source, std::int64_t number, std::int64_t most) {
      const bag_range bag = number < source.bags ? source.bag(number, position) : bag_range{};
      const std::int64_t count = std::min(bag.size(), most / index_bytes + 1);
      for (std::int64_t i = bag.begin; i < bag.begin + count; ++i) {
        indices.push_back(source.indices[i]);
      }
      offsets.push_back(std::ssize(indices));
      weights.resize(is_weighted ? indices.size() : 0, 1);
      position = bag.end;
      return count * index_bytes;
    }

    /// Most ids that a hash map lacks are pruned, so with one, none is drawn again.
    void find_cold_ids() {
      std::vector<std::int64_t> sorted = indices;
      std::ranges::sort(sorted);
      const bool is_sparse =
          table.remap.kind == remap_kind::hash || table.remap.kind == remap_kind::keys;
      for (std::size_t i = 0; i < indices.size() && !is_sparse; ++i) {
        if (!rules.is_padding(indices[i]) &&
            is_below(rules.id_among(table.ids(), indices[i]), table.ids()) &&
            std::ranges::equal_range(sorted, indices[i]).size() == 1) {
          cold.push_back(i);
        }
      }
    }

    table_view table;
    id_rules rules;
    bool is_weighted;
    std::int64_t index_bytes;   ///< What one costs.
    std::int64_t position = 0;  ///< In the sample, where the last bag ended.
    std::vector<std::int64_t> indices{};
    std::vector<std::int64_t> offsets{0};
    std::vector<float> weights{};
    std::vector<std::size_t> cold{};
  };

  std::vector<own_bags> features_;
  std::vector<feature_bags> views_;
  std::int64_t samples_ = 0;
  std::int64_t indices_ = 0;
  std::uint64_t draws_ = 0;
};

}  // namespace rowpool::detail
