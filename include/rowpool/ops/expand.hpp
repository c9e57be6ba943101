#pragma once

// Between a variable batch, which has each distinct bag of a feature once, and the full batch.

#include <cstdint>

#include <rowpool/backend/any_executor.hpp>
#include <rowpool/lookup/vbe_layout.hpp>
#include <rowpool/ops/views.hpp>

namespace rowpool::ops {

/// Which bag of a variable batch each sample of the full batch has. Owns nothing.
struct vbe_expansion {
  vbe_part part{};  ///< Of the pooled lookup. A replayed graph sees new sizes in it.
  std::int64_t rank = 0;
  index_span
      indices{};  ///< [features][samples]: each sample's bag, among the feature's for that rank.
};

/// Copies from the buffer of a pooled VBE lookup to `out` [samples, the features' columns side by
/// side].
ROWPOOL_COMPILED status expand_vbe_output(const any_executor& exec, const vbe_expansion& expansion,
                                          const any_view& pooled, const any_mutable_view& out,
                                          const options& options = {});

/// The backward of `expand_vbe_output`. Writes the blocks of this lookup and rank in `of_pooled`,
/// and leaves the rest of that buffer alone.
ROWPOOL_COMPILED status expand_vbe_output_backward(const any_executor& exec,
                                                   const vbe_expansion& expansion,
                                                   const any_view& gradient,
                                                   const any_mutable_view& of_pooled,
                                                   const options& options = {});

}  // namespace rowpool::ops

#if !defined(ROWPOOL_HAS_CPU)
#include <rowpool/ops/detail/expand.ipp>
#endif
