#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include <rowpool/ops.h>

#include <rowpool/ops.hpp>

#include "src/c/lookup.hpp"

namespace rp = rowpool;
using namespace rp::c;

struct rowpool_permutation {
  rp::ops::regrouping order;
};

namespace {

template <class... T>
constexpr std::array types_of{rp::ops::detail::type_of<T>()...};

constexpr auto element_types =
    types_of<float, rp::float16, rp::bfloat16, double, std::int8_t, std::int16_t, std::int32_t,
             std::int64_t, std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t>;
static_assert(element_types.size() == ROWPOOL_TYPE_UINT64 + 1);
static_assert(sizeof(rowpool_tensor::shape) == sizeof(rp::ops::any_view::shape));

/// Mutable, since C has one struct for inputs and outputs. Only an output is written.
rp::ops::any_mutable_view tensor_of(const rowpool_tensor* described, std::string_view name) {
  const rowpool_tensor& given = *require(described, name);
  if (given.rank < 0 || given.rank > rp::ops::max_rank) {
    refuse(name, " has rank ", given.rank, "; expected from 0 to ", rp::ops::max_rank);
  }
  if (!rp::detail::is_below(given.type, std::ssize(element_types))) {
    refuse(name, " has type ", given.type, "; expected an enumerator");
  }
  rp::ops::any_mutable_view made;
  made.data = static_cast<std::byte*>(const_cast<void*>(given.data));
  made.type = element_types.data()[given.type];
  made.rank = given.rank;
  const bool is_dense = std::count(given.strides, given.strides + given.rank, 0) == given.rank;
  // Unsigned, so that an impossible shape reaches the operator that refuses it.
  std::uint64_t stride = 1;
  for (int axis = given.rank; axis-- > 0;) {
    made.shape.data()[axis] = given.shape[axis];
    made.strides.data()[axis] = is_dense ? static_cast<std::int64_t>(stride) : given.strides[axis];
    stride *= static_cast<std::uint64_t>(given.shape[axis]);
  }
  return made;
}

rp::ops::mutable_index_span output_span_of(const rowpool_ints& given, std::string_view name) {
  const rp::index_span read = span_of(given, name);
  using rp::ops::detail::writable;
  return given.element_bytes == 8
             ? rp::ops::mutable_index_span(writable<std::int64_t>(read), given.size)
             : rp::ops::mutable_index_span(writable<std::int32_t>(read), given.size);
}

rp::ops::sparse_data input_data_of(const rowpool_sparse_data* in) {
  return {span_of(require(in, "in")->lengths, "in.lengths"), tensor_of(&in->values, "in.values"),
          tensor_of(&in->weights, "in.weights")};
}

rp::ops::mutable_sparse_data output_data_of(const rowpool_sparse_data* out) {
  return {output_span_of(require(out, "out")->lengths, "out.lengths"),
          tensor_of(&out->values, "out.values"), tensor_of(&out->weights, "out.weights")};
}

rp::ops::options op_options_of(const rowpool_op_args* args) {
  const rowpool_op_args given = checked_or_zeros(args, "args");
  return {bytes_of(given.workspace, given.workspace_bytes), record_of(given.first_fault),
          given.size, given.measure_only != 0};
}

rp::ops::batched_ads ads_of(const rowpool_batched_ads* batch) {
  const rowpool_batched_ads given = checked(batch, "batch");
  return {span_of(given.batch_offsets, "batch_offsets"), given.ads, given.features,
          given.broadcast != 0, given.max_batch};
}

rp::ops::jagged_offsets levels_of(const rowpool_jagged_offsets* offsets) {
  using rp::ops::side;
  const rowpool_jagged_offsets given = checked(offsets, "offsets");
  std::array<rp::index_span, rp::ops::jagged_offsets::max_levels> levels;
  if (given.level_count > levels.size()) {
    refuse("offsets has ", given.level_count, " levels; expected from 1 to ", levels.size());
  }
  for (std::size_t level = 0; level < given.level_count; ++level) {
    levels[level] = span_of(require(given.levels, "levels")[level], "a level");
  }
  return rp::ops::jagged_offsets(std::span<const rp::index_span>(levels.data(), given.level_count))
      .with({given.keep_end != 0 ? side::end : side::start,
             given.pad_start != 0 ? side::start : side::end});
}

rp::ops::concat_layout joining_of(const rowpool_concat_layout* layout) {
  const rowpool_concat_layout given = checked(layout, "layout");
  return {{span_of(given.left_offsets, "left_offsets"), given.left_length},
          {span_of(given.right_offsets, "right_offsets"), given.right_length},
          given.prefix};
}

}  // namespace

rowpool_status rowpool_op_workspace_bytes(const rowpool_executor* executor, int64_t entries,
                                          size_t* bytes) {
  return guarded([&] {
    give(require(bytes, "bytes"), rp::ops::workspace_bytes(executor_of(executor), entries).value());
  });
}

rowpool_status rowpool_complete_cumsum(const rowpool_executor* executor, rowpool_ints values,
                                       rowpool_ints out, const rowpool_op_args* args) {
  return guarded([&] {
    return rp::ops::complete_cumsum(executor_of(executor), span_of(values, "values"),
                                    output_span_of(out, "out"), op_options_of(args));
  });
}

rowpool_status rowpool_lengths_range(const rowpool_executor* executor, rowpool_ints lengths,
                                     rowpool_ints out, const rowpool_op_args* args) {
  return guarded([&] {
    return rp::ops::lengths_range(executor_of(executor), span_of(lengths, "lengths"),
                                  output_span_of(out, "out"), op_options_of(args));
  });
}

rowpool_status rowpool_hash_strings(const rowpool_executor* executor, const char* text,
                                    size_t text_bytes, rowpool_ints offsets, rowpool_ints out,
                                    const rowpool_op_args* args) {
  return guarded([&] {
    return rp::ops::hash_strings(executor_of(executor), {text, text_bytes},
                                 span_of(offsets, "offsets"), output_span_of(out, "out"),
                                 op_options_of(args));
  });
}

rowpool_status rowpool_permute_1d_sparse_data(const rowpool_executor* executor,
                                              rowpool_ints permute, const rowpool_sparse_data* in,
                                              const rowpool_sparse_data* out,
                                              const rowpool_op_args* args) {
  return guarded([&] {
    return rp::ops::permute_1d_sparse_data(executor_of(executor), span_of(permute, "permute"),
                                           input_data_of(in), output_data_of(out),
                                           op_options_of(args));
  });
}

rowpool_status rowpool_permute_2d_sparse_data(const rowpool_executor* executor,
                                              rowpool_ints permute, int64_t features,
                                              const rowpool_sparse_data* in,
                                              const rowpool_sparse_data* out,
                                              const rowpool_op_args* args) {
  return guarded([&] {
    return rp::ops::permute_2d_sparse_data(executor_of(executor), span_of(permute, "permute"),
                                           features, input_data_of(in), output_data_of(out),
                                           op_options_of(args));
  });
}

rowpool_status rowpool_keyed_jagged_index_select(const rowpool_executor* executor,
                                                 rowpool_ints indices, int64_t features,
                                                 const rowpool_sparse_data* in,
                                                 const rowpool_sparse_data* out,
                                                 const rowpool_op_args* args) {
  return guarded([&] {
    return rp::ops::keyed_jagged_index_select(executor_of(executor), span_of(indices, "indices"),
                                              features, input_data_of(in), output_data_of(out),
                                              op_options_of(args));
  });
}

rowpool_status rowpool_invert_permute(const rowpool_executor* executor, rowpool_ints permute,
                                      rowpool_ints out, const rowpool_op_args* args) {
  return guarded([&] {
    return rp::ops::invert_permute(executor_of(executor), span_of(permute, "permute"),
                                   output_span_of(out, "out"), op_options_of(args));
  });
}

rowpool_status rowpool_reorder_batched_ad_lengths(const rowpool_executor* executor,
                                                  const rowpool_batched_ads* batch,
                                                  rowpool_ints lengths, rowpool_ints out,
                                                  const rowpool_op_args* args) {
  return guarded([&] {
    return rp::ops::reorder_batched_ad_lengths(executor_of(executor), ads_of(batch),
                                               span_of(lengths, "lengths"),
                                               output_span_of(out, "out"), op_options_of(args));
  });
}

rowpool_status rowpool_reorder_batched_ad_indices(
    const rowpool_executor* executor, const rowpool_batched_ads* batch, rowpool_ints offsets,
    const rowpool_tensor* values, rowpool_ints out_offsets, const rowpool_tensor* out,
    const rowpool_op_args* args) {
  return guarded([&] {
    return rp::ops::reorder_batched_ad_indices(
        executor_of(executor), ads_of(batch), span_of(offsets, "offsets"),
        tensor_of(values, "values"), span_of(out_offsets, "out_offsets"), tensor_of(out, "out"),
        op_options_of(args));
  });
}

rowpool_status rowpool_block_bucketize_sparse_features(const rowpool_executor* executor,
                                                       const rowpool_bucketize_args* sharding,
                                                       const rowpool_sparse_data* in,
                                                       const rowpool_sparse_data* out,
                                                       const rowpool_op_args* args) {
  return guarded([&] {
    const rowpool_bucketize_args given = checked(sharding, "sharding");
    const rp::ops::block_sharding blocks{given.ranks,
                                         span_of(given.block_sizes, "block_sizes"),
                                         span_of(given.total_blocks, "total_blocks"),
                                         span_of(given.bounds, "bounds"),
                                         span_of(given.batch_sizes, "batch_sizes"),
                                         given.keep_ids != 0,
                                         span_of(given.keep_ids_by_feature, "keep_ids_by_feature")};
    const rp::ops::bucketized outputs{
        output_data_of(out), output_span_of(given.out_positions, "out_positions"),
        output_span_of(given.out_unbucketize_permute, "out_unbucketize_permute"),
        output_span_of(given.out_ranks, "out_ranks")};
    return rp::ops::block_bucketize_sparse_features(
        executor_of(executor), blocks, input_data_of(in), outputs, op_options_of(args));
  });
}

rowpool_status rowpool_jagged_to_padded_dense(const rowpool_executor* executor,
                                              const rowpool_tensor* values,
                                              const rowpool_jagged_offsets* offsets,
                                              const rowpool_tensor* out, double padding,
                                              const rowpool_op_args* args) {
  return guarded([&] {
    return rp::ops::jagged_to_padded_dense(executor_of(executor), tensor_of(values, "values"),
                                           levels_of(offsets), tensor_of(out, "out"),
                                           op_options_of(args), padding);
  });
}

rowpool_status rowpool_dense_to_jagged(const rowpool_executor* executor,
                                       const rowpool_tensor* dense,
                                       const rowpool_jagged_offsets* offsets,
                                       const rowpool_tensor* out, const rowpool_op_args* args) {
  return guarded([&] {
    return rp::ops::dense_to_jagged(executor_of(executor), tensor_of(dense, "dense"),
                                    levels_of(offsets), tensor_of(out, "out"), op_options_of(args));
  });
}

rowpool_status rowpool_jagged_concat(const rowpool_executor* executor, const rowpool_tensor* left,
                                     const rowpool_tensor* right,
                                     const rowpool_concat_layout* layout, const rowpool_tensor* out,
                                     rowpool_ints out_offsets, const rowpool_op_args* args) {
  return guarded([&] {
    return rp::ops::jagged_concat(executor_of(executor), tensor_of(left, "left"),
                                  tensor_of(right, "right"), joining_of(layout),
                                  tensor_of(out, "out"), output_span_of(out_offsets, "out_offsets"),
                                  op_options_of(args));
  });
}

rowpool_status rowpool_jagged_split(const rowpool_executor* executor, const rowpool_tensor* joined,
                                    const rowpool_concat_layout* layout, const rowpool_tensor* left,
                                    const rowpool_tensor* right, const rowpool_op_args* args) {
  return guarded([&] {
    return rp::ops::jagged_split(executor_of(executor), tensor_of(joined, "joined"),
                                 joining_of(layout), tensor_of(left, "left"),
                                 tensor_of(right, "right"), op_options_of(args));
  });
}

rowpool_status rowpool_expand_vbe_output(const rowpool_executor* executor,
                                         const rowpool_vbe_layout* layout, int64_t vbe_lookup,
                                         int64_t rank, rowpool_ints indices,
                                         const rowpool_tensor* pooled, const rowpool_tensor* out,
                                         const rowpool_op_args* args) {
  return guarded([&] {
    const rp::ops::vbe_expansion expansion{require(layout, "layout")->current->part(vbe_lookup),
                                           rank, span_of(indices, "indices")};
    return rp::ops::expand_vbe_output(executor_of(executor), expansion, tensor_of(pooled, "pooled"),
                                      tensor_of(out, "out"), op_options_of(args));
  });
}

rowpool_status rowpool_permutation_create(rowpool_ints widths, rowpool_ints permute,
                                          rowpool_permutation** permutation) {
  return guarded([&] {
    require(permutation, "permutation");
    *permutation = new rowpool_permutation{
        rp::ops::make_permutation(span_of(widths, "widths"), span_of(permute, "permute")).value()};
  });
}

void rowpool_permutation_destroy(rowpool_permutation* permutation) { delete permutation; }

rowpool_status rowpool_permute_pooled_embs(const rowpool_executor* executor,
                                           const rowpool_permutation* permutation,
                                           const rowpool_tensor* input, const rowpool_tensor* out) {
  return guarded([&] {
    return rp::ops::permute_pooled_embs(executor_of(executor),
                                        require(permutation, "permutation")->order,
                                        tensor_of(input, "input"), tensor_of(out, "out"));
  });
}
