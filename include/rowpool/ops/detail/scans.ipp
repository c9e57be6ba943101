#pragma once

#include <algorithm>
#include <cstdint>

#include <rowpool/ops/detail/call.hpp>
#include <rowpool/ops/detail/scan_passes.hpp>
#include <rowpool/ops/scans.hpp>  // NOLINT(misc-header-include-cycle)

namespace rowpool::ops {

namespace detail {

/// `out` has `extra` entries more than `values`, and starts with `zeros` zeros.
inline status cumsum(const any_executor& exec, index_span values, mutable_index_span out, int extra,
                     int zeros, const ops::options& given) {
  call op(exec, given);
  op.read("values", values);
  op.write("out", out);
  op.require_size("out", out, op.ok() ? values.size() + extra : 0,
                  extra == 0 ? "as values has" : "one more than values has");
  const std::int64_t sums = op.ok() ? std::max<std::int64_t>(out.size() - zeros, 0) : 0;
  op.run(running_sums{op.allocate_scan(sums), values, out, zeros});
  op.run(fill_entries{{std::min<std::int64_t>(zeros, out.size())}, out, 0});
  return op.finish();
}

}  // namespace detail

ROWPOOL_COMPILED status complete_cumsum(const any_executor& exec, index_span values,
                                        mutable_index_span out, const options& options) {
  return detail::cumsum(exec, values, out, 1, 1, options);
}

ROWPOOL_COMPILED status inclusive_cumsum(const any_executor& exec, index_span values,
                                         mutable_index_span out, const options& options) {
  return detail::cumsum(exec, values, out, 0, 0, options);
}

ROWPOOL_COMPILED status exclusive_cumsum(const any_executor& exec, index_span values,
                                         mutable_index_span out, const options& options) {
  return detail::cumsum(exec, values, out, 0, 1, options);
}

ROWPOOL_COMPILED status batched_complete_cumsum(const any_executor& exec, std::int64_t rows,
                                                index_span values, mutable_index_span out,
                                                const options& options) {
  detail::call op(exec, options);
  op.read("values", values);
  op.write("out", out);
  const std::int64_t columns = op.share("values", values.size(), rows, "rows");
  op.require_size("out", out, op.times(rows, columns + 1), "one more for each row than values has");
  op.run(detail::row_sums{{rows, 8 * (columns + 1)}, values, columns, out});
  return op.finish();
}

ROWPOOL_COMPILED status offsets_range(const any_executor& exec, index_span starts,
                                      mutable_index_span out, const options& options) {
  using namespace ops::detail;
  call op(exec, options);
  op.read("offsets", starts);
  op.write("out", out);
  op.require(out.size() <= largest_of(out), "out has ", out.size(), " entries, which need 64 bits");
  if (op.ok() && (!starts.empty() || !out.empty())) {
    op.check_offsets(detail::operand::offsets, starts, out.size());
    op.run(check_ends{{1}, detail::operand::offsets, starts, 0, out.size()});
    op.run(number_segments{segments_in(starts.size(), out), starts, out});
  }
  return op.finish();
}

ROWPOOL_COMPILED status lengths_range(const any_executor& exec, index_span lengths,
                                      mutable_index_span out, const options& options) {
  using namespace ops::detail;
  call op(exec, options);
  op.read("lengths", lengths);
  op.write("out", out);
  op.require(out.size() <= largest_of(out) || lengths.element_bytes() == 4, "out has ", out.size(),
             " entries, which need 64 bits");
  const index_span offsets = op.offsets_of(lengths, op.allocate_sums(lengths.size()));
  op.check_output(offsets, out.size());
  if (op.ok()) {
    op.run(number_segments{segments_in(lengths.size(), out), offsets, out});
  }
  return op.finish();
}

ROWPOOL_COMPILED status segment_sum_csr(const any_executor& exec, std::int64_t batch_size,
                                        index_span offsets, const any_view& values,
                                        const any_mutable_view& out, const options& options) {
  using namespace ops::detail;
  call op(exec, options);
  op.read("offsets", offsets);
  const byte_rows from = op.read("values", values);
  const byte_rows to = op.write("out", out);
  op.require(values.rank == 1, "values has ", values.rank, " axes; expected 1");
  op.require_like("out", out, "values", values, 1);
  op.require_arithmetic("values", values);
  op.require_size("offsets", offsets, to.rows + 1, "one more than out has");
  op.require(batch_size >= 0, "batch_size is ", batch_size, "; expected 0 or more");
  op.check_offsets(detail::operand::offsets, offsets,
                   batch_size > 0 ? from.rows / batch_size : detail::int64_max);
  op.run(sum_segments{{to.rows, 32 + from.total() / std::max<std::int64_t>(to.rows, 1)},
                      offsets,
                      batch_size,
                      values.type,
                      from.data,
                      to.data});
  return op.finish();
}

}  // namespace rowpool::ops
