#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <rowpool/ops/block_sharding.hpp>
#include <rowpool/ops/detail/check_passes.hpp>
#include <rowpool/ops/detail/elements.hpp>

namespace rowpool::ops::detail {

struct bucket {
  std::int64_t rank;
  std::int64_t id;
};

/// One feature's rule. Ids are unsigned at their own width, as in FBGEMM.
class bucket_rule {
 public:
  ROWPOOL_HOST_DEVICE bucket_rule(const block_sharding& all, std::int64_t feature)
      : ranks_(static_cast<std::uint64_t>(all.ranks)),
        blocks_(all.total_blocks.empty() ? ranks_
                                         : static_cast<std::uint64_t>(all.total_blocks[feature])),
        blocks_a_rank_(all.total_blocks.empty() ? 1 : blocks_ / ranks_),
        bounds_(all.bounds.empty() ? all.bounds
                                   : all.bounds.subspan(feature * (all.ranks + 1), all.ranks + 1)) {
    const auto block = static_cast<std::uint64_t>(all.block_sizes[feature]);
    has_blocks_ = block != 0;
    rows_a_rank_ = fits(block, blocks_a_rank_) ? block * blocks_a_rank_ : 0;
    last_in_blocks_ = fits(block, blocks_) ? block * blocks_ - 1 : largest;
  }

  template <class Id>
  ROWPOOL_HOST_DEVICE bucket operator()(Id given) const {
    const std::uint64_t id{static_cast<std::make_unsigned_t<Id>>(given)};
    if (!bounds_.empty()) {
      return uneven(id);
    }
    if (!has_blocks_ || id > last_in_blocks_) {
      return of(id % blocks_ / blocks_a_rank_, id / blocks_);
    }
    return rows_a_rank_ != 0 ? of(id / rows_a_rank_, id % rows_a_rank_) : of(0, id);
  }

 private:
  static constexpr std::uint64_t largest = ~std::uint64_t{0};

  /// Whether 64 bits hold the rows of fewer than 2^32 blocks. Most need no division.
  ROWPOOL_HOST_DEVICE static bool fits(std::uint64_t block, std::uint64_t count) {
    return block >> 32 == 0 || block <= largest / count;
  }

  ROWPOOL_HOST_DEVICE static bucket of(std::uint64_t rank, std::uint64_t id) {
    return {static_cast<std::int64_t>(rank), static_cast<std::int64_t>(id)};
  }

  [[nodiscard]] ROWPOOL_HOST_DEVICE bucket uneven(std::uint64_t id) const {
    const auto rows = static_cast<std::uint64_t>(bounds_[bounds_.size() - 1]);
    const std::uint64_t block = has_blocks_ ? 0 : id % blocks_;
    const std::uint64_t row =
        has_blocks_ ? id : rows / blocks_ * block + rows % blocks_ * block / blocks_;
    if (row >= rows) {
      return of(id % ranks_, id / ranks_);
    }
    const std::int64_t rank = last_at_most(bounds_.size() - 1, static_cast<std::int64_t>(row),
                                           [&](std::int64_t r) { return bounds_[r]; });
    return {rank, static_cast<std::int64_t>(
                      has_blocks_ ? id - static_cast<std::uint64_t>(bounds_[rank]) : id / blocks_)};
  }

  std::uint64_t ranks_;
  std::uint64_t blocks_;
  std::uint64_t blocks_a_rank_;
  index_span bounds_;
  bool has_blocks_;
  std::uint64_t rows_a_rank_;  ///< 0 if the first rank has more rows than there are ids.
  std::uint64_t last_in_blocks_;
};

/// Item f is feature f's entry of every array.
struct check_sharding : for_items {
  static constexpr std::int64_t most_blocks = 0x7FFF'FFFF;

  block_sharding of;
  std::int64_t bags;

  ROWPOOL_HOST_DEVICE bool operator()(std::int64_t f) const {
    return fault(f).kind != fault_kind::none;
  }
  [[nodiscard]] ROWPOOL_HOST_DEVICE fault_record fault(std::int64_t f) const {
    const std::int64_t blocks = of.total_blocks.empty() ? of.ranks : of.total_blocks[f];
    if (const std::int64_t nearest = clamp(blocks, of.ranks, most_blocks) / of.ranks * of.ranks;
        blocks != nearest) {
      return bad_entry(operand::total_blocks, f, blocks, nearest, nearest);
    }
    if (is_outside(of.block_sizes[f], 0, int64_max)) {
      return bad_entry(operand::block_sizes, f, of.block_sizes[f], 0, int64_max);
    }
    if (!of.batch_sizes.empty() && is_outside(of.batch_sizes[f], 0, bags)) {
      return bad_entry(operand::batch_sizes, f, of.batch_sizes[f], 0, bags);
    }
    for (std::int64_t r = 0, i = f * (of.ranks + 1); !of.bounds.empty() && r <= of.ranks;
         ++r, ++i) {
      const std::int64_t least = r > 0 ? of.bounds[i - 1] : 0;
      if (is_outside(of.bounds[i], least, r > 0 ? int64_max : 0)) {
        return bad_entry(operand::bounds, i, of.bounds[i], least, r > 0 ? int64_max : 0);
      }
    }
    return {};
  }
};

/// The last batch size is what the others leave of the bags.
struct check_batch_total : for_items {
  index_span batch_sizes;
  const std::int64_t* first_bags;
  std::int64_t bags;

  ROWPOOL_HOST_DEVICE bool operator()(std::int64_t /*only*/) const {
    return first_bags[batch_sizes.size()] != bags;
  }
  [[nodiscard]] ROWPOOL_HOST_DEVICE fault_record fault(std::int64_t /*only*/) const {
    const std::int64_t f =
        last_at_most(batch_sizes.size(), bags, [&](std::int64_t i) { return first_bags[i]; });
    return bad_entry(operand::batch_sizes, f, batch_sizes[f], bags - first_bags[f],
                     bags - first_bags[f]);
  }
};

struct bags_to_shard {
  block_sharding sharding;
  const std::int64_t* first_bags;  ///< Of each feature; null for a fixed `batch`.
  std::int64_t batch;
  std::int64_t bags;
  const std::int64_t* offsets;
  index_span ids;

  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t feature_of(std::int64_t bag) const {
    return first_bags == nullptr ? bag / batch
                                 : last_at_most(sharding.block_sizes.size(), bag,
                                                [&](std::int64_t f) { return first_bags[f]; });
  }
};

/// One thread has all of a bag, so its ids keep their order.
struct count_buckets : for_items {
  static constexpr bool joins = true;

  bags_to_shard in;
  mutable_index_span lengths;
  bool clears;  ///< If not, they are zeros at first.

  ROWPOOL_HOST_DEVICE void operator()(std::int64_t bag) const {
    for (std::int64_t rank = 0; clears && rank < in.sharding.ranks; ++rank) {
      lengths.set(rank * in.bags + bag, 0);
    }
    const bucket_rule rule(in.sharding, in.feature_of(bag));
    with_values(in.ids, [&](const auto* ids) {
      for (std::int64_t i = in.offsets[bag], end = in.offsets[bag + 1]; i < end; ++i) {
        const std::int64_t place = rule(ids[i]).rank * in.bags + bag;
        lengths.set(place, lengths[place] + 1);
      }
    });
  }
};

struct fill_buckets : for_items {
  bags_to_shard in;
  std::int64_t* next;  ///< For each rank and bag.
  std::byte* ids;
  moved_rows weights;
  std::int64_t weight_grain;
  mutable_index_span positions;
  mutable_index_span unbucketize;
  mutable_index_span ranks;

  ROWPOOL_HOST_DEVICE void operator()(std::int64_t bag) const {
    const std::int64_t feature = in.feature_of(bag);
    const bucket_rule rule(in.sharding, feature);
    const index_span keeps = in.sharding.keep_ids_by_feature;
    const bool keep = keeps.empty() ? in.sharding.keep_ids : keeps[feature] != 0;
    with_values(in.ids, [&]<class Id>(const Id* from) {
      for (std::int64_t first = in.offsets[bag], end = in.offsets[bag + 1], i = first; i < end;
           ++i) {
        const bucket found = rule(from[i]);
        const std::int64_t place = next[found.rank * in.bags + bag]++;
        reinterpret_cast<Id*>(ids)[place] = keep ? from[i] : static_cast<Id>(found.id);
        move_weights(i, place);
        if (!positions.empty()) {
          positions.set(place, i - first);
        }
        if (!unbucketize.empty()) {
          unbucketize.set(i, place);
        }
        if (!ranks.empty()) {
          ranks.set(i, found.rank);
        }
      }
    });
  }

  ROWPOOL_HOST_DEVICE void move_weights(std::int64_t from, std::int64_t to) const {
    if (weights.bytes == 4 && weight_grain == 4) {
      copy_piece(weights.to + 4 * to, weights.from + 4 * from, 4);
      return;
    }
    for (std::int64_t done = 0; done < weights.bytes; done += weight_grain) {
      copy_piece(weights.to + to * weights.bytes + done, weights.from + from * weights.bytes + done,
                 weight_grain);
    }
  }
};

}  // namespace rowpool::ops::detail
