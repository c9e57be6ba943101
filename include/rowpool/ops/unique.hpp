#pragma once

#include <rowpool/ops/detail/call.hpp>
#include <rowpool/ops/detail/unique_passes.hpp>

namespace rowpool::ops {

/// Which features share their ids.
struct id_spaces {
  /// Id i of feature f has the key `hash_size_cumsum[f] + i`. Features that share a table share
  /// that base. A last entry is above all keys.
  index_span hash_size_cumsum{};
  /// From 0 to the number of features. Two entries in a row bound a group of features, whose keys
  /// must be below the next group's base.
  index_span hash_size_offsets{};
};

/// The outputs of `jagged_unique_indices`.
struct unique_indices {
  /// As many as the input has. A group's distinct ids are dealt evenly to its bags.
  mutable_index_span lengths{};
  mutable_index_span offsets{};
  mutable_index_span indices{};  ///< The distinct ids, in the order of their keys.
  mutable_index_span reverse{};  ///< Where each given id is in those, or -1 if it is in no bag.
};

/// The distinct ids of bags [features][samples]. Its size is their number.
template <executor Executor>
status jagged_unique_indices(const Executor& exec, const id_spaces& spaces, index_span offsets,
                             index_span indices, const unique_indices& out,
                             const options& given = {}) {
  using namespace detail::ops;
  using detail::operand;
  call<Executor> op(exec, given);
  op.read("hash_size_cumsum", spaces.hash_size_cumsum);
  op.read("hash_size_offsets", spaces.hash_size_offsets);
  op.read("offsets", offsets);
  op.read("indices", indices);
  op.require(!spaces.hash_size_cumsum.empty() && !offsets.empty(),
             "hash_size_cumsum or offsets is empty; expected at least one entry in each");
  const std::int64_t features = op.ok() ? spaces.hash_size_cumsum.size() - 1 : 0;
  const std::int64_t bags = op.ok() ? offsets.size() - 1 : 0;
  const keyed_features all{spaces.hash_size_cumsum, spaces.hash_size_offsets, offsets,
                           op.share("offsets, but for its last,", bags, features, "features"),
                           indices};
  if (!given.measure_only) {
    op.write("out.lengths", out.lengths);
    op.write("out.offsets", out.offsets);
    op.write("out.indices", out.indices);
    op.write("out.reverse", out.reverse);
    op.require_size("out.lengths", out.lengths, bags, "one for each bag");
    op.require_size("out.offsets", out.offsets, bags + 1, "as offsets has");
    op.require_size("out.reverse", out.reverse, indices.size(), "as indices has");
    op.require(out.indices.empty() || out.indices.element_bytes() >= indices.element_bytes(),
               "out.indices is narrower than indices");
    op.require(indices.size() <= std::min({largest_of(out.lengths), largest_of(out.offsets),
                                           largest_of(out.reverse)}),
               "there are ", indices.size(), " indices; the outputs need 64 bits");
  }
  const sort_keys sorting = op.take_sort(indices.size(), detail::int64_max);
  const for_sums distinct = op.take_sums(indices.size());
  op.check_offsets(operand::hash_size_cumsum, all.bases, detail::int64_max);
  op.check_offsets(operand::hash_size_offsets, all.groups, features);
  op.run(check_ends{{1}, operand::hash_size_offsets, all.groups, features, features});
  op.check_offsets(operand::offsets, offsets, indices.size());
  op.run(check_ends{{1}, operand::offsets, offsets, 0, indices.size()});
  op.run(list_id_keys{{indices.size(), 64}, all, sorting.room});
  op.run(sorting);
  op.run(count_distinct{distinct, sorting.room.sorted_keys});
  op.check_output(op.offsets_in(distinct), out.indices.size());
  op.run(write_distinct{
      {indices.size(), 32}, all, sorting.room, distinct.sums, out.indices, out.reverse});
  op.run(deal_distinct{{bags + 1, 64}, all, distinct.sums, out.lengths, out.offsets});
  return op.finish();
}

}  // namespace rowpool::ops
