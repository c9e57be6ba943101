#pragma once

#include <cstdint>

#include <rowpool/ops/detail/block_call.hpp>
#include <rowpool/ops/detail/expand_passes.hpp>
#include <rowpool/ops/expand.hpp>  // NOLINT(misc-header-include-cycle)

namespace rowpool::ops {

namespace detail {

class expand_call : public block_call {
 public:
  expand_call(const any_executor& exec, const ops::options& given, const vbe_expansion& expansion,
              const any_view& pooled, const any_view& full, bool backward)
      : block_call(exec, given), expansion_(expansion) {
    require(expansion.part.valid(), "the VBE part is a placeholder; expected layout.part(i)");
    require(expansion.rank >= 0 && expansion.rank < expansion.part.ranks(), "rank is ",
            expansion.rank, "; the layout has ", expansion.part.ranks());
    check_reach("the VBE layout's storage", expansion.part.storage());
    read("indices", expansion.indices);
    flat = read("pooled", pooled, backward ? access::write : access::read);
    rows = matrix("the full batch", 0, full, backward ? access::read : access::write);
    require_apart(flat, rows);
    const std::int64_t features = ok() ? expansion.part.features() : 0;
    std::int64_t columns = 0;
    for (std::int64_t f = 0; f < features; ++f) {
      columns += expansion.part.width(f);
    }
    if (ok() && (pooled.rank != 1 || full.type != pooled.type || full.rank != 2 ||
                 full.shape[1] != columns)) {
      note(invalid("pooled is ", describe(pooled), " and the full batch is ", describe(full),
                   "; expected a vector, and a matrix of its type with ", columns, " columns"));
    }
    require_size("indices", expansion.indices, times(features, rows.rows),
                 "one for each feature and sample");

    widths_ = allocate_sums(features);
    blocks = {features,
              rows.rows,
              allocate<std::int64_t>(features),
              allocate<std::int64_t>(features),
              widths_.sums,
              expansion.indices,
              pooled.type};
  }

  void check(const sort_arrays& keys) {
    run(sum_widths{widths_, expansion_.part});
    run(list_blocks{{blocks.features}, expansion_.part, expansion_.rank, blocks, flat.rows});
    run(check_bags{{expansion_.indices.size(), 16}, blocks, keys});
  }

  byte_rows flat;
  byte_rows rows;

  vbe_blocks blocks{};

 private:
  const vbe_expansion& expansion_;
  for_sums widths_{};
};

}  // namespace detail

ROWPOOL_COMPILED status expand_vbe_output(const any_executor& exec, const vbe_expansion& expansion,
                                          const any_view& pooled, const any_mutable_view& out,
                                          const options& options) {
  detail::expand_call op(exec, options, expansion, pooled, out, false);
  op.check({});
  // Pieces are single elements, since a replayed graph may move the blocks to any.
  op.run(detail::expand_rows{{op.rows.rows, op.rows.bytes, pooled.type.bytes},
                             op.blocks,
                             op.flat.data,
                             op.rows.data,
                             op.rows.stride});
  return op.finish();
}

ROWPOOL_COMPILED status expand_vbe_output_backward(const any_executor& exec,
                                                   const vbe_expansion& expansion,
                                                   const any_view& gradient,
                                                   const any_mutable_view& of_pooled,
                                                   const options& options) {
  using namespace ops::detail;
  expand_call op(exec, options, expansion, of_pooled, gradient, true);
  op.require_arithmetic("gradient", gradient);
  const sort_keys sorting = op.allocate_sort(expansion.indices.size(), op.flat.rows);
  const for_sums sizes = op.allocate_sums(op.blocks.features);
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

}  // namespace rowpool::ops
