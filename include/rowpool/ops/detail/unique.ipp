#pragma once

#include <algorithm>
#include <cstdint>

#include <rowpool/ops/detail/call.hpp>
#include <rowpool/ops/detail/unique_passes.hpp>
#include <rowpool/ops/unique.hpp>  // NOLINT(misc-header-include-cycle)

namespace rowpool::ops {

ROWPOOL_COMPILED status jagged_unique_indices(const any_executor& exec, const id_spaces& spaces,
                                              index_span offsets, index_span indices,
                                              const unique_indices& out, const options& options) {
  using namespace ops::detail;
  using detail::operand;
  call op(exec, options);
  op.read("hash_size_cumsum", spaces.hash_size_cumsum);
  op.read("hash_size_offsets", spaces.hash_size_offsets);
  op.read("offsets", offsets);
  op.read("indices", indices);
  op.require(!spaces.hash_size_offsets.empty(),
             "hash_size_offsets is empty; expected one entry more than there are segments");
  op.require(!spaces.hash_size_cumsum.empty() && !offsets.empty(),
             "hash_size_cumsum or offsets is empty; expected at least one entry in each");
  const std::int64_t features = op.ok() ? spaces.hash_size_cumsum.size() - 1 : 0;
  const std::int64_t bags = op.ok() ? offsets.size() - 1 : 0;
  const keyed_features all{spaces.hash_size_cumsum, spaces.hash_size_offsets, offsets,
                           op.share("offsets, but for its last,", bags, features, "features"),
                           indices};
  if (!options.measure_only) {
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
  const sort_keys sorting = op.allocate_sort(indices.size(), detail::int64_max);
  const for_sums distinct = op.allocate_sums(indices.size());
  op.check_offsets(operand::hash_size_cumsum, all.bases, detail::int64_max);
  op.check_offsets(operand::hash_size_offsets, all.groups, features);
  op.run(check_ends{{1}, operand::hash_size_offsets, all.groups, features, features});
  op.check_offsets(operand::offsets, offsets, indices.size());
  op.run(check_ends{{1}, operand::offsets, offsets, 0, indices.size()});
  op.run(list_id_keys{{indices.size(), 64}, all, sorting.room});
  op.run(sorting);
  op.run(count_runs{distinct, sorting.room.sorted_keys});
  op.check_output(call::offsets_in(distinct), out.indices.size());
  op.run(write_distinct{
      {indices.size(), 32}, all, sorting.room, distinct.sums, out.indices, out.reverse});
  op.run(deal_distinct{{bags + 1, 64}, all, distinct.sums, out.lengths, out.offsets});
  return op.finish();
}

}  // namespace rowpool::ops
