#include "src/dist/routed_feature.hpp"

#include <limits>
#include <numeric>

#include <rowpool/backend/executors.hpp>
#include <rowpool/lookup/detail/host/bag_packer.hpp>
#include <rowpool/ops/bucketize.hpp>
#include <rowpool/ops/workspace.hpp>
#include <rowpool/storage/detail/staged_request.hpp>

namespace rowpool::dist::detail {

status routed_feature::route(const topology& all, int number, const bag_source& source,
                             std::span<const std::int64_t> keys) {
  const std::int64_t first = source.start(0);
  lengths_.resize(to_size(source.bags));
  for (std::int64_t bag = 0, position = first; bag < source.bags; ++bag) {
    const bag_range range = source.bag(bag, position);
    if (constexpr auto most = std::numeric_limits<std::int32_t>::max(); range.size() > most) {
      return invalid("feature ", number, ", bag ", bag, " has ", range.size(),
                     " indices; a sharded lookup takes up to ", most, " in a bag");
    }
    at(lengths_, bag) = static_cast<std::int32_t>(range.size());
    position = range.end;
  }
  const bool sequence = all.whole.sequence;
  const bool weighted = source.weights != nullptr && !sequence;
  whole_ = {lengths_, keys, weighted ? source.weights + first : nullptr, nullptr};
  factors_.clear();
  absent_.clear();
  const feature& spec = at(all.whole.features, number);
  by_rows_ = all.divides_rows(spec.table);
  if (!by_rows_) {
    return {};
  }
  if (spec.pooling == pooling::mean && !sequence) {
    find_factors(spec);
  }
  drop_absent_ids(sequence);
  return bucketize(all, spec.table);
}

void routed_feature::find_factors(const feature& spec) {
  const bool by_weight = spec.weighting == weighting::normalize && whole_.weights != nullptr;
  std::int64_t i = 0;
  for (const std::int32_t length : lengths_) {
    double divisor = 0;
    for (const std::int64_t end = i + length; i < end; ++i) {
      if (at(whole_.ids, i) != storage::detail::padding_slot) {
        divisor += by_weight ? whole_.weights[i] : 1;
      }
    }
    factors_.push_back(mean_factor(divisor));
  }
}

void routed_feature::drop_absent_ids(bool sequence) {
  present_.lengths.clear();
  present_.ids.clear();
  present_.weights.clear();
  present_.positions.clear();
  std::int64_t i = 0;
  for (const std::int32_t length : lengths_) {
    const std::size_t before = present_.ids.size();
    for (const std::int64_t end = i + length; i < end; ++i) {
      const std::int64_t id = at(whole_.ids, i);
      if (sequence) {
        (id >= 0 ? present_.positions : absent_).push_back(i);
      } else if (id >= 0 && whole_.weights != nullptr) {
        present_.weights.push_back(whole_.weights[i]);
      }
      if (id >= 0) {
        present_.ids.push_back(id);
      }
    }
    present_.lengths.push_back(static_cast<std::int32_t>(present_.ids.size() - before));
  }
}

status routed_feature::bucketize(const topology& all, int table) {
  const std::int64_t parts = std::ssize(all.shards_of(table));
  const std::int64_t bags = std::ssize(lengths_);
  std::vector<std::int64_t> bounds;
  for (const int s : all.shards_of(table)) {
    bounds.push_back(at(all.shards, s).first_row);
  }
  bounds.push_back(at(all.whole.tables, table).rows);

  buckets_.lengths.resize(to_size(parts * bags));
  buckets_.ids.resize(present_.ids.size());
  buckets_.weights.resize(present_.weights.size());
  buckets_.positions.resize(present_.positions.size());
  rowpool::ops::sparse_data in{present_.lengths, present_.ids};
  rowpool::ops::mutable_sparse_data out{buckets_.lengths, buckets_.ids};
  // A sequence has no weights, so its positions travel in their place.
  if (!present_.positions.empty()) {
    in.weights = present_.positions;
    out.weights = buckets_.positions;
  } else if (!present_.weights.empty()) {
    in.weights = present_.weights;
    out.weights = buckets_.weights;
  }
  const cpu::executor exec;
  const result<std::int64_t> bytes = rowpool::ops::workspace_bytes(exec, parts * bags + 1);
  ROWPOOL_TRY(bytes.status());
  workspace_.resize(to_size(*bytes));
  // With bounds, any block size but 0 will do.
  const std::array<std::int64_t, 1> block_size{1};
  ROWPOOL_TRY(rowpool::ops::block_bucketize_sparse_features(
      exec, {.ranks = parts, .block_sizes = block_size, .bounds = bounds}, in, {out},
      {.workspace = workspace_}));
  bucket_starts_.assign(1, 0);
  for (auto first = buckets_.lengths.begin(); std::ssize(bucket_starts_) <= parts; first += bags) {
    bucket_starts_.push_back(std::accumulate(first, first + bags, bucket_starts_.back()));
  }
  return {};
}

routed_feature::share routed_feature::share_of(int part) const {
  if (!by_rows_) {
    return whole_;
  }
  const std::int64_t first = at(bucket_starts_, part);
  return {std::span(buckets_.lengths).subspan(to_size(part) * lengths_.size(), lengths_.size()),
          std::span(buckets_.ids)
              .subspan(to_size(first), to_size(at(bucket_starts_, part + 1) - first)),
          buckets_.weights.empty() ? nullptr : buckets_.weights.data() + first,
          buckets_.positions.empty() ? nullptr : buckets_.positions.data() + first};
}

}  // namespace rowpool::dist::detail
