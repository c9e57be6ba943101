#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <rowpool/ops/detail/call.hpp>
#include <rowpool/ops/detail/reorder_passes.hpp>
#include <rowpool/ops/reorder.hpp>  // NOLINT(misc-header-include-cycle)

namespace rowpool::ops {

namespace detail {

class reorder_call : public call {
 public:
  reorder_call(const any_executor& exec, const ops::options& given, const batched_ads& batch)
      : call(exec, given),
        runs{batch.batch_offsets, batch.features, std::max(batch.ads, batch.max_batch),
             batch.broadcast},
        ads_(batch.ads) {
    read("batch_offsets", batch.batch_offsets);
    require(!batch.batch_offsets.empty(),
            "batch_offsets is empty; expected one entry more than there are requests");
    require(batch.ads >= 0 && batch.features >= 0 &&
                (batch.max_batch == 0 || batch.max_batch >= batch.ads),
            "there are ", batch.features, " features and ", batch.ads, " ads, and max_batch is ",
            batch.max_batch, "; expected 0 or more, and room for the ads");
    times(batch.features, batch.batch_offsets.size());
    in_bags =
        times(batch.features, batch.broadcast && ok() ? batch.batch_offsets.size() - 1 : batch.ads);
    out_bags = times(batch.features, runs.bags_a_feature);
  }

  void check_batch() {
    check_offsets(operand::batch_offsets, runs.batch_offsets, ads_);
    run(check_ends{{1}, operand::batch_offsets, runs.batch_offsets, ads_, ads_});
  }

  ad_runs runs;
  std::int64_t in_bags = 0;
  std::int64_t out_bags = 0;

 private:
  std::int64_t ads_;
};

}  // namespace detail

ROWPOOL_COMPILED status reorder_batched_ad_lengths(const any_executor& exec,
                                                   const batched_ads& batch, index_span lengths,
                                                   mutable_index_span out, const options& options) {
  using namespace ops::detail;
  reorder_call op(exec, options, batch);
  op.read("lengths", lengths);
  op.write("out", out);
  op.require_size("lengths", lengths, op.in_bags, "one for each bag");
  op.require_size("out", out, op.out_bags, "one for each feature and ad");
  op.require(lengths.empty() || out.empty() || lengths.element_bytes() == out.element_bytes(),
             "lengths and out differ in width; expected one type");
  op.check_batch();
  op.run(check_range{
      {lengths.size(), check_cost}, detail::operand::lengths, lengths, largest_of(lengths)});
  if (const std::int64_t bytes = out.element_bytes(); op.ok()) {
    op.run(copy_runs{{op.runs.size(), out.size() * bytes, bytes},
                     op.runs,
                     {},
                     {},
                     bytes,
                     static_cast<const std::byte*>(lengths.data()),
                     writable<std::byte>(out)});
  }
  return op.finish();
}

ROWPOOL_COMPILED status reorder_batched_ad_indices(const any_executor& exec,
                                                   const batched_ads& batch, index_span offsets,
                                                   const any_view& values, index_span out_offsets,
                                                   const any_mutable_view& out,
                                                   const options& options) {
  using namespace ops::detail;
  using detail::operand;
  reorder_call op(exec, options, batch);
  op.read("offsets", offsets);
  op.read("out_offsets", out_offsets);
  const byte_rows from = op.read("values", values);
  const byte_rows to = op.write("out", out);
  op.require_like("out", out, "values", values, 1);
  op.require_size("offsets", offsets, op.in_bags + 1, "one more than there are bags");
  op.require_size("out_offsets", out_offsets, op.out_bags + 1,
                  "one for each feature and ad, and one more");
  op.check_batch();
  op.check_offsets(operand::offsets, offsets, from.rows);
  op.check_offsets(operand::out_offsets, out_offsets, detail::int64_max);
  op.run(check_ends{{1}, operand::out_offsets, out_offsets, 0, detail::int64_max});
  const std::int64_t runs = op.ok() ? op.runs.size() : 0;
  op.run(check_runs{{runs, 64}, op.runs, offsets, out_offsets});
  op.check_output(out_offsets, to.rows);
  op.run(copy_runs{{runs, to.total(), grain_of(from.data, to.data, to.bytes)},
                   op.runs,
                   offsets,
                   out_offsets,
                   to.bytes,
                   from.data,
                   to.data});
  return op.finish();
}

}  // namespace rowpool::ops
