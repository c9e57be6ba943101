/* The operators that feed and collect a lookup, in Rowpool's C ABI. Each mirrors the C++ call of
 * the same name. None allocates. An output of integers is a rowpool_ints whose data is writable. */

#ifndef ROWPOOL_OPS_H
#define ROWPOOL_OPS_H

#include <rowpool/rowpool.h>

/* NOLINTBEGIN(modernize-*): this is C. */
#ifdef __cplusplus
extern "C" {
#endif

/* The types of a tensor's elements. */
enum {
  ROWPOOL_TYPE_FP32,
  ROWPOOL_TYPE_FP16,
  ROWPOOL_TYPE_BF16,
  ROWPOOL_TYPE_FP64,
  ROWPOOL_TYPE_INT8,
  ROWPOOL_TYPE_INT16,
  ROWPOOL_TYPE_INT32,
  ROWPOOL_TYPE_INT64,
  ROWPOOL_TYPE_UINT8,
  ROWPOOL_TYPE_UINT16,
  ROWPOOL_TYPE_UINT32,
  ROWPOOL_TYPE_UINT64
};

/* A view of numbers in any shape. One of rank 0 is an argument that is left out. The struct's size
 * is fixed. */
typedef struct rowpool_tensor {
  const void* data; /* Writable, for an output. */
  int32_t type;
  int32_t rank; /* Up to 7. */
  int64_t shape[7];
  int64_t strides[7]; /* In elements; all 0 for a dense row-major tensor. */
} rowpool_tensor;

/* Segments of rows, one after another. The struct's size is fixed. */
typedef struct rowpool_sparse_data {
  rowpool_ints lengths;
  rowpool_tensor values;  /* A vector or a matrix. */
  rowpool_tensor weights; /* May be left out. */
} rowpool_sparse_data;

/* What any operator may take. A null pointer gives none of it. */
typedef struct rowpool_op_args {
  size_t struct_size;
  void* workspace;
  size_t workspace_bytes;
  rowpool_fault* first_fault; /* On CUDA, an operator that checks data requires it. */
  int64_t* size;              /* Receives the rows of an output whose size depends on the data. */
  int64_t measure_only;       /* Stops once `size` is written. */
} rowpool_op_args;

/* Writes to `*bytes` the workspace size for any operator whose arrays of lengths, offsets and
 * indices have up to `entries` each. */
ROWPOOL_C_API rowpool_status rowpool_op_workspace_bytes(const rowpool_executor* executor,
                                                        int64_t entries, size_t* bytes);

/* ---- Before a lookup ---- */

/* Turns lengths into offsets: 3, 0, 2 gives 0, 3, 3, 5. */
ROWPOOL_C_API rowpool_status rowpool_complete_cumsum(const rowpool_executor* executor,
                                                     rowpool_ints values, rowpool_ints out,
                                                     const rowpool_op_args* args);

/* Gives each entry of `out` its position in its segment: the lengths 2, 0, 3 give 0, 1, 0, 1, 2. */
ROWPOOL_C_API rowpool_status rowpool_lengths_range(const rowpool_executor* executor,
                                                   rowpool_ints lengths, rowpool_ints out,
                                                   const rowpool_op_args* args);

/* Turns strings into 64-bit ids. String i is the bytes of `text` from offsets[i] up to offsets[i +
 * 1]. */
ROWPOOL_C_API rowpool_status rowpool_hash_strings(const rowpool_executor* executor,
                                                  const char* text, size_t text_bytes,
                                                  rowpool_ints offsets, rowpool_ints out,
                                                  const rowpool_op_args* args);

/* Output segment i is input segment permute[i]. Segments may be repeated or left out. */
ROWPOOL_C_API rowpool_status rowpool_permute_1d_sparse_data(const rowpool_executor* executor,
                                                            rowpool_ints permute,
                                                            const rowpool_sparse_data* in,
                                                            const rowpool_sparse_data* out,
                                                            const rowpool_op_args* args);

/* Lengths are [features, samples], and output feature i is input feature permute[i]. */
ROWPOOL_C_API rowpool_status rowpool_permute_2d_sparse_data(const rowpool_executor* executor,
                                                            rowpool_ints permute, int64_t features,
                                                            const rowpool_sparse_data* in,
                                                            const rowpool_sparse_data* out,
                                                            const rowpool_op_args* args);

/* Lengths are [features, samples], and every feature gives the samples `indices`. */
ROWPOOL_C_API rowpool_status rowpool_keyed_jagged_index_select(
    const rowpool_executor* executor, rowpool_ints indices, int64_t features,
    const rowpool_sparse_data* in, const rowpool_sparse_data* out, const rowpool_op_args* args);

/* Writes i to out[permute[i]]. It refuses what is not a permutation. */
ROWPOOL_C_API rowpool_status rowpool_invert_permute(const rowpool_executor* executor,
                                                    rowpool_ints permute, rowpool_ints out,
                                                    const rowpool_op_args* args);

/* Ranking requests that are to be merged: from [request, feature, ad] to [feature, request, ad]. */
typedef struct rowpool_batched_ads {
  size_t struct_size;
  rowpool_ints batch_offsets; /* The ads before each request, and then `ads`. */
  int64_t ads;
  int64_t features;
  int64_t broadcast; /* Whether each request has one bag of a feature for all its ads. */
  int64_t max_batch; /* If not 0, each feature of the output is padded to so many bags. */
} rowpool_batched_ads;

/* Moves the bags' lengths. `out` has one for each feature and ad. */
ROWPOOL_C_API rowpool_status rowpool_reorder_batched_ad_lengths(const rowpool_executor* executor,
                                                                const rowpool_batched_ads* batch,
                                                                rowpool_ints lengths,
                                                                rowpool_ints out,
                                                                const rowpool_op_args* args);

/* Moves the bags' ids, weights or rows. `out_offsets` is the complete sum of the moved lengths. */
ROWPOOL_C_API rowpool_status rowpool_reorder_batched_ad_indices(
    const rowpool_executor* executor, const rowpool_batched_ads* batch, rowpool_ints offsets,
    const rowpool_tensor* values, rowpool_ints out_offsets, const rowpool_tensor* out,
    const rowpool_op_args* args);

/* How the rows of each feature's table are divided among ranks, and what else bucketizing is to
 * write. C++'s block_sharding and bucketized say more. All arrays but `block_sizes` may be empty.
 */
typedef struct rowpool_bucketize_args {
  size_t struct_size;
  int64_t ranks;
  rowpool_ints block_sizes;
  rowpool_ints total_blocks;
  rowpool_ints bounds;
  rowpool_ints batch_sizes;
  int64_t keep_ids;
  rowpool_ints keep_ids_by_feature;
  rowpool_ints out_positions;           /* Of each output id, in the bag that it came from. */
  rowpool_ints out_unbucketize_permute; /* Where each input id went. */
  rowpool_ints out_ranks;               /* Of each input id. */
} rowpool_bucketize_args;

/* Sends each id of bags [features, samples] to the rank that has its row. The lengths of `out` are
 * [ranks, bags]. */
ROWPOOL_C_API rowpool_status rowpool_block_bucketize_sparse_features(
    const rowpool_executor* executor, const rowpool_bucketize_args* sharding,
    const rowpool_sparse_data* in, const rowpool_sparse_data* out, const rowpool_op_args* args);

/* ---- After a lookup ---- */

/* The offsets of a jagged tensor, and how its segments meet a dense one. */
typedef struct rowpool_jagged_offsets {
  size_t struct_size;
  const rowpool_ints* levels; /* One to five, outermost first. */
  size_t level_count;
  int32_t keep_end;  /* Whether a segment that is too long keeps its end, and not its start. */
  int32_t pad_start; /* Whether one that is too short is padded at its start, and not its end. */
} rowpool_jagged_offsets;

/* Copies jagged values to a dense `out`, whose other places get `padding`. */
ROWPOOL_C_API rowpool_status rowpool_jagged_to_padded_dense(const rowpool_executor* executor,
                                                            const rowpool_tensor* values,
                                                            const rowpool_jagged_offsets* offsets,
                                                            const rowpool_tensor* out,
                                                            double padding,
                                                            const rowpool_op_args* args);

/* Copies a dense tensor to jagged values. */
ROWPOOL_C_API rowpool_status rowpool_dense_to_jagged(const rowpool_executor* executor,
                                                     const rowpool_tensor* dense,
                                                     const rowpool_jagged_offsets* offsets,
                                                     const rowpool_tensor* out,
                                                     const rowpool_op_args* args);

/* How two jagged tensors are joined. A sample has the right's first `prefix` rows, then the left's,
 * then the rest of the right's. */
typedef struct rowpool_concat_layout {
  size_t struct_size;
  rowpool_ints left_offsets;
  int64_t left_length; /* Of every sample, if there are no offsets. */
  rowpool_ints right_offsets;
  int64_t right_length; /* Likewise. */
  int64_t prefix;
} rowpool_concat_layout;

/* Joins two jagged tensors sample by sample. `out_offsets` may be empty. */
ROWPOOL_C_API rowpool_status rowpool_jagged_concat(
    const rowpool_executor* executor, const rowpool_tensor* left, const rowpool_tensor* right,
    const rowpool_concat_layout* layout, const rowpool_tensor* out, rowpool_ints out_offsets,
    const rowpool_op_args* args);

/* Undoes rowpool_jagged_concat. */
ROWPOOL_C_API rowpool_status rowpool_jagged_split(const rowpool_executor* executor,
                                                  const rowpool_tensor* joined,
                                                  const rowpool_concat_layout* layout,
                                                  const rowpool_tensor* left,
                                                  const rowpool_tensor* right,
                                                  const rowpool_op_args* args);

/* Copies one rank's part of a pooled VBE lookup to `out`, which has a row for each sample.
 * `indices` is [features, samples], and gives each sample's bag. */
ROWPOOL_C_API rowpool_status rowpool_expand_vbe_output(
    const rowpool_executor* executor, const rowpool_vbe_layout* layout, int64_t vbe_lookup,
    int64_t rank, rowpool_ints indices, const rowpool_tensor* pooled, const rowpool_tensor* out,
    const rowpool_op_args* args);

/* An order of blocks of columns. It belongs to no device, and threads may share it. */
typedef struct rowpool_permutation rowpool_permutation;

/* Creates an order in which block i of the output is block permute[i] of an input with blocks of
 * these `widths`. Both arrays are in host memory. */
ROWPOOL_C_API rowpool_status rowpool_permutation_create(rowpool_ints widths, rowpool_ints permute,
                                                        rowpool_permutation** permutation);

/* Destroys a permutation. */
ROWPOOL_C_API void rowpool_permutation_destroy(rowpool_permutation* permutation);

/* Reorders the blocks of columns of a pooled output. */
ROWPOOL_C_API rowpool_status rowpool_permute_pooled_embs(const rowpool_executor* executor,
                                                         const rowpool_permutation* permutation,
                                                         const rowpool_tensor* input,
                                                         const rowpool_tensor* out);

#ifdef __cplusplus
}
#endif

/* NOLINTEND(modernize-*) */
#endif
