#pragma once

// Between a variable batch, which has each distinct bag of a feature once, and the full batch.

#include <rowpool/ops/detail/block_call.hpp>
#include <rowpool/ops/detail/expand_passes.hpp>

namespace rowpool {
namespace ops {

/// Which bag of a variable batch each sample of the full batch has. Owns nothing.
struct vbe_expansion {
  vbe_part part{};  ///< Of the pooled lookup. A replayed graph sees new sizes in it.
  std::int64_t rank = 0;
  index_span
      indices{};  ///< [features][samples]: each sample's bag, among the feature's for that rank.
};

}  // namespace ops

namespace detail::ops {

template <class Executor>
class expand_call : public block_call<Executor> {
 public:
  expand_call(const Executor& exec, const rowpool::ops::options& given,
              const rowpool::ops::vbe_expansion& how, const any_view& pooled, const any_view& full,
              bool backward)
      : block_call<Executor>(exec, given), how_(how) {
    this->require(how.part.valid(), "the VBE part is a placeholder; expected layout.part(i)");
    this->require(how.rank >= 0 && how.rank < how.part.ranks(), "rank is ", how.rank,
                  "; the layout has ", how.part.ranks());
    this->check_reach("the VBE layout's storage", how.part.storage());
    this->read("indices", how.indices);
    flat = this->read("pooled", pooled, backward ? access::write : access::read);
    rows = this->matrix("the full batch", 0, full, backward ? access::read : access::write);
    this->require_apart(flat, rows);
    const std::int64_t features = this->ok() ? how.part.features() : 0;
    std::int64_t columns = 0;
    for (std::int64_t f = 0; f < features; ++f) {
      columns += how.part.width(f);
    }
    if (this->ok() && (pooled.rank != 1 || full.type != pooled.type || full.rank != 2 ||
                       full.shape[1] != columns)) {
      this->note(invalid("pooled is ", describe(pooled), " and the full batch is ", describe(full),
                         "; expected a vector, and a matrix of its type with ", columns,
                         " columns"));
    }
    this->require_size("indices", how.indices, this->times(features, rows.rows),
                       "one for each feature and sample");

    widths_ = this->take_sums(features);
    blocks = {features,
              rows.rows,
              this->template allocate<std::int64_t>(features),
              this->template allocate<std::int64_t>(features),
              widths_.sums,
              how.indices,
              pooled.type};
  }

  void check(const passes::scratch& keys) {
    this->run(sum_widths{widths_, how_.part});
    this->run(list_blocks{{blocks.features}, how_.part, how_.rank, blocks, flat.rows});
    this->run(check_bags{{how_.indices.size(), 16}, blocks, keys});
  }

  rows_of_bytes flat;
  rows_of_bytes rows;

  vbe_blocks blocks{};

 private:
  const rowpool::ops::vbe_expansion& how_;
  for_sums widths_{};
};

}  // namespace detail::ops

namespace ops {

/// From the buffer of a pooled VBE lookup to `out` [samples, the features' columns side by side].
template <executor Executor>
status expand_vbe_output(const Executor& exec, const vbe_expansion& how, const any_view& pooled,
                         const any_mutable_view& out, const options& given = {}) {
  detail::ops::expand_call<Executor> op(exec, given, how, pooled, out, false);
  op.check({});
  // Pieces are single elements, since a replayed graph may move the blocks to any.
  op.run(detail::ops::expand_rows{{op.rows.rows, op.rows.bytes, pooled.type.bytes},
                                  op.blocks,
                                  op.flat.data,
                                  op.rows.data,
                                  op.rows.stride});
  return op.finish();
}

/// Writes the blocks of this lookup and rank in `of_pooled`, and leaves the rest of that buffer
/// alone.
template <executor Executor>
status expand_vbe_output_backward(const Executor& exec, const vbe_expansion& how,
                                  const any_view& gradient, const any_mutable_view& of_pooled,
                                  const options& given = {}) {
  using namespace detail::ops;
  expand_call<Executor> op(exec, given, how, of_pooled, gradient, true);
  op.require_arithmetic("gradient", gradient);
  const sort_keys sorting = op.take_sort(how.indices.size(), op.flat.rows);
  const for_sums sizes = op.take_sums(op.blocks.features);
  op.check(sorting.room);
  op.run(sorting);
  op.run(sum_block_sizes{sizes, op.blocks});
  op.run(collapse_rows{{op.blocks.features, op.flat.total(), gradient.type.bytes},
                       op.blocks,
                       sizes.sums,
                       sorting.room,
                       op.rows.data,
                       op.rows.stride,
                       op.flat.data});
  return op.finish();
}

}  // namespace ops
}  // namespace rowpool
