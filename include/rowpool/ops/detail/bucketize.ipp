#pragma once

#include <cstdint>
#include <string_view>
#include <utility>

#include <rowpool/ops/bucketize.hpp>  // NOLINT(misc-header-include-cycle)
#include <rowpool/ops/detail/bucketize_passes.hpp>
#include <rowpool/ops/detail/scan_passes.hpp>
#include <rowpool/ops/detail/sparse_call.hpp>

namespace rowpool::ops {

ROWPOOL_COMPILED status block_bucketize_sparse_features(const any_executor& exec,
                                                        const block_sharding& sharding,
                                                        const sparse_data& in,
                                                        const bucketized& out,
                                                        const options& options) {
  using namespace ops::detail;
  sparse_call op(exec, options);
  op.require(sharding.ranks >= 1 && sharding.ranks <= check_sharding::most_blocks, "ranks is ",
             sharding.ranks, "; expected from 1 to ", check_sharding::most_blocks);
  op.read("lengths", in.lengths);
  op.read("block_sizes", sharding.block_sizes);
  const std::int64_t bags = in.lengths.size();
  const std::int64_t features = sharding.block_sizes.size();
  const auto read_optional = [&](std::string_view name, index_span values, std::int64_t each) {
    op.read(name, values);
    op.require_size(name, values, values.empty() ? 0 : op.times(features, each),
                    "to match block_sizes");
  };
  read_optional("total_blocks", sharding.total_blocks, 1);
  read_optional("bounds", sharding.bounds, op.ok() ? sharding.ranks + 1 : 0);
  read_optional("batch_sizes", sharding.batch_sizes, 1);
  read_optional("keep_ids_by_feature", sharding.keep_ids_by_feature, 1);
  const bool variable = !sharding.batch_sizes.empty();
  const std::int64_t batch = variable ? 0 : op.share("lengths", bags, features, "features");
  const std::int64_t buckets = op.times(sharding.ranks, bags);
  const sparse_arrays arrays = op.admit(in, out.data, buckets, "one for each rank and bag");
  op.require(in.values.rank == 1 && in.values.type.kind <= number_kind::unsigned_integer &&
                 in.values.type.bytes >= 4,
             "values is no vector of 32-bit or 64-bit ids");
  for (const auto& [name, extra] : {std::pair("out.positions", out.positions),
                                    {"out.unbucketize_permute", out.unbucketize_permute},
                                    {"out.ranks", out.ranks}}) {
    op.write(name, extra);
    op.require_size(name, extra,
                    extra.empty() || options.measure_only ? extra.size() : arrays.out_rows,
                    "as out.values has");
    op.require(extra.size() <= largest_of(extra), name, " has ", extra.size(),
               " entries, which need 64 bits");
  }
  const for_sums first_bags = variable ? op.allocate_sums(features) : for_sums{};
  const for_sums starts = op.allocate_sums(bags);
  const for_sums places = op.allocate_sums(buckets);

  op.run(check_sharding{{features}, sharding, bags});
  if (variable) {
    op.run(sum_lengths{first_bags, sharding.batch_sizes});
    op.run(check_batch_total{{1}, sharding.batch_sizes, first_bags.sums, bags});
  }
  const index_span offsets = op.offsets_of(in.lengths, starts);
  op.check_input(detail::operand::values, offsets, arrays.in_rows);
  op.check_output(offsets, arrays.out_rows);
  if (!op.ok() || options.measure_only) {
    return op.finish();
  }
  const index_span ids =
      in.values.type.bytes == 8
          ? index_span(reinterpret_cast<const std::int64_t*>(in.values.data), arrays.in_rows)
          : index_span(reinterpret_cast<const std::int32_t*>(in.values.data), arrays.in_rows);
  const bags_to_shard all{sharding, first_bags.sums, batch, bags, starts.sums, ids};
  const for_items each_bag{bags, 64 * (1 + arrays.in_rows / (bags + 1))};
  // A GPU would pay a launch for what the host does fastest in one sweep.
  const bool on_host = op.device().is_host();
  op.run(fill_entries{{on_host ? buckets : 0}, out.data.lengths, 0});
  op.run(count_buckets{each_bag, all, out.data.lengths, !on_host});
  op.run(sum_lengths{places, out.data.lengths});
  op.run(fill_buckets{each_bag, all, places.sums, arrays.values.to, arrays.weights,
                      arrays.weights.grain(), out.positions, out.unbucketize_permute, out.ranks});
  return op.finish();
}

}  // namespace rowpool::ops
