#pragma once

// The bag reduction of the pooled lookup, for fusing into a kernel of your own. It needs nvcc, and
// no library.
//
// The host calls `prepare` and passes the `source` to your kernel. There each warp constructs a
// `warp_bag` on its own `storage`, and calls `pool` for one bag at a time. The grid is yours.

#include <rowpool/formats/detail/table_checks.hpp>
#include <rowpool/kernels/cuda/detail/reduce.cuh>
#include <rowpool/lookup/detail/feature_rules.hpp>

namespace rowpool::cuda {

/// Pools a bag with one warp, to the bits that `pooled_lookup` gives. Only the row formats that
/// are listed are compiled in.
template <row_format... Formats>
class warp_bag {
  using formats = detail::gpu::format_set<detail::format_traits<Formats>::compiled_as...>;

 public:
  /// Shared memory, one for each warp: about 3 KB.
  using storage = detail::gpu::warp_tile;

  /// A table and how to pool it. Trivially copyable: pass it to your kernel by value.
  class source {
   public:
    /// The columns of a pooled bag.
    [[nodiscard]] ROWPOOL_HOST_DEVICE int width() const { return prepared_.width; }

   private:
    friend warp_bag;
    detail::gpu::device_feature prepared_;
  };

  /// Checks a table and describes how to pool it, on the host. The table must be within the
  /// device's reach, and outlive the kernels that use the result. `description.table` and
  /// `description.column` are not used. Returns `errc::invalid_argument` for a bad table or
  /// feature, and `errc::unsupported` for a format that is not among `Formats`.
  static result<source> prepare(const table_view& table, feature description = {}) {
    description.table = 0;
    ROWPOOL_TRY(detail::about(detail::check_table(table), "the table"));
    ROWPOOL_TRY(detail::about(detail::check_feature(description, 1), "the feature"));
    ROWPOOL_TRY(detail::about(detail::check_can_read(description, table), "the feature"));
    if (!formats::has(table.layout.format)) {
      return detail::fail(errc::unsupported, "the table is ", to_string(table.layout.format),
                          "; add that to the formats of this warp_bag");
    }
    source made;
    made.prepared_ = detail::gpu::prepare_feature(table, description);
    return made;
  }

  /// Works in `shared`, which no other warp may use meanwhile.
  __device__ explicit warp_bag(storage& shared) : tile_(shared) {}

  /// All 32 lanes call this with the same arguments. For each column of the result, lane
  /// `column % 32` calls `consume(column, value)`. `weights` has one entry an index, or is null.
  ///
  /// Returns false if an index named no row. It then read row 0 under `warn` and `ignore`, and
  /// nothing under any other policy.
  template <class Consume>
  ROWPOOL_DEVICE bool pool(const source& from, index_span indices, const float* weights,
                           Consume&& consume, bounds_policy bounds = bounds_policy::skip) const {
    namespace gpu = detail::gpu;
    detail::bag_source bag;
    bag.indices = indices;
    bag.weights = from.prepared_.weighted ? weights : nullptr;
    if (gpu::warp_lane() == 0) {
      tile_.has_fault = 0;
      tile_.bag = {0, indices.size()};
    }
    __syncwarp();
    gpu::consume_bag<formats, gpu::loop_size::plain>({tile_, from.prepared_, bag, bounds}, consume);
    const bool clean = tile_.has_fault == 0;
    __syncwarp();
    return clean;
  }

 private:
  storage& tile_;
};

}  // namespace rowpool::cuda
