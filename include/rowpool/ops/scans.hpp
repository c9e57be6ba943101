#pragma once

// Running sums, positions within segments, and sums of segments.

#include <rowpool/ops/detail/call.hpp>
#include <rowpool/ops/detail/scan_passes.hpp>

namespace rowpool {
namespace detail::ops {

/// `out` has `extra` entries more than `values`, and starts with `zeros` zeros.
template <class Executor>
status cumsum(const Executor& exec, index_span values, mutable_index_span out, int extra, int zeros,
              const rowpool::ops::options& given) {
  call<Executor> op(exec, given);
  op.read("values", values);
  op.write("out", out);
  op.require_size("out", out, op.ok() ? values.size() + extra : 0,
                  extra == 0 ? "as values has" : "one more than values has");
  const std::int64_t sums = op.ok() ? std::max<std::int64_t>(out.size() - zeros, 0) : 0;
  const for_sums room = backend<Executor>::is_device ? op.take_sums(sums) : for_sums{sums, nullptr};
  op.run(running_sums{room, values, out, zeros});
  op.run(fill_entries{{std::min<std::int64_t>(zeros, out.size())}, out, 0});
  return op.finish();
}

inline for_segments segments_in(std::int64_t segments, const mutable_index_span& out) {
  return {segments, out.size() * out.element_bytes(), out.element_bytes()};
}

}  // namespace detail::ops

namespace ops {

/// Lengths to offsets: {3, 0, 2} gives {0, 3, 3, 5}. In all cumulative sums, `out` may be wider or
/// narrower than `values`, and a sum that it cannot hold is `not_representable`.
template <executor Executor>
status complete_cumsum(const Executor& exec, index_span values, mutable_index_span out,
                       const options& given = {}) {
  return detail::ops::cumsum(exec, values, out, 1, 1, given);
}

/// {3, 0, 2} gives {3, 3, 5}.
template <executor Executor>
status inclusive_cumsum(const Executor& exec, index_span values, mutable_index_span out,
                        const options& given = {}) {
  return detail::ops::cumsum(exec, values, out, 0, 0, given);
}

/// {3, 0, 2} gives {0, 3, 3}.
template <executor Executor>
status exclusive_cumsum(const Executor& exec, index_span values, mutable_index_span out,
                        const options& given = {}) {
  return detail::ops::cumsum(exec, values, out, 0, 1, given);
}

/// The complete sum of each of the `rows` rows of a matrix.
template <executor Executor>
status batched_complete_cumsum(const Executor& exec, std::int64_t rows, index_span values,
                               mutable_index_span out, const options& given = {}) {
  detail::ops::call<Executor> op(exec, given);
  op.read("values", values);
  op.write("out", out);
  const std::int64_t columns = op.share("values", values.size(), rows, "rows");
  op.require_size("out", out, op.times(rows, columns + 1), "one more for each row than values has");
  op.run(detail::ops::row_sums{{rows, 8 * (columns + 1)}, values, columns, out});
  return op.finish();
}

/// Gives each entry of `out` its position in its segment: `starts` {0, 2, 2} and five entries give
/// {0, 1, 0, 1, 2}. The first segment must start at 0, and the last ends with `out`.
template <executor Executor>
status offsets_range(const Executor& exec, index_span starts, mutable_index_span out,
                     const options& given = {}) {
  using namespace detail::ops;
  call<Executor> op(exec, given);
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

/// The same from lengths. Its size is their sum.
template <executor Executor>
status lengths_range(const Executor& exec, index_span lengths, mutable_index_span out,
                     const options& given = {}) {
  using namespace detail::ops;
  call<Executor> op(exec, given);
  op.read("lengths", lengths);
  op.write("out", out);
  op.require(out.size() <= largest_of(out) || lengths.element_bytes() == 4, "out has ", out.size(),
             " entries, which need 64 bits");
  const index_span offsets = op.offsets_of(lengths, op.take_sums(lengths.size()));
  op.check_output(offsets, out.size());
  if (op.ok()) {
    op.run(number_segments{segments_in(lengths.size(), out), offsets, out});
  }
  return op.finish();
}

/// `out[i]` is the sum of `values` from `batch_size * offsets[i]` up to `batch_size * offsets[i +
/// 1]`. Integers wrap round.
template <executor Executor>
status segment_sum_csr(const Executor& exec, std::int64_t batch_size, index_span offsets,
                       const any_view& values, const any_mutable_view& out,
                       const options& given = {}) {
  using namespace detail::ops;
  call<Executor> op(exec, given);
  op.read("offsets", offsets);
  const rows_of_bytes from = op.read("values", values);
  const rows_of_bytes to = op.write("out", out);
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

}  // namespace ops
}  // namespace rowpool
