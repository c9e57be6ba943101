#pragma once

// What the kernels are launched with. Plain C++.

#include <cstddef>
#include <cstdint>

#include <rowpool/kernels/cuda/detail/device_feature.hpp>
#include <rowpool/lookup/detail/lookup_job.hpp>
#include <rowpool/tables/detail/convert_job.hpp>

namespace rowpool::detail::gpu {

/// One feature's part of a lookup.
struct alignas(16) feature_share {
  bag_source source;
  const std::int64_t* starts;  ///< Where each bag starts, if the request gives lengths.
  const output_block* blocks;  ///< One for each rank, in a pooled VBE lookup.
  /// The number of its bag 0 among all bags, or in a sequence the output row of its index 0.
  std::int64_t base;
  std::int64_t first;  ///< The positions of its bags, once `find_positions` has run.
  std::int64_t end;
  std::int64_t first_index;  ///< Its place among the indices of all features.

  /// Where bag `number` starts. One past the last bag, that is where the last ends.
  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t start(std::int64_t number) const {
    if (source.form == bag_form::offsets) {
      return source.start(number);
    }
    return source.form == bag_form::lengths ? starts[number] : number * source.length;
  }

  [[nodiscard]] ROWPOOL_HOST_DEVICE bag_range bag(std::int64_t number) const {
    return source.bag(number, source.form == bag_form::offsets ? 0 : start(number));
  }

  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t bag_at(std::int64_t position) const {
    return last_at_most(source.bags, position, [&](std::int64_t number) { return start(number); });
  }

  ROWPOOL_HOST_DEVICE void find_positions() {
    first = start(0);
    end = start(source.bags);
  }
};

/// A concatenated request with a fixed batch is read as it is. Any other is first listed in the
/// workspace, since its description is too long for a launch, or changes between replays.
struct device_request {
  bag_source all;  ///< All the offsets, with the batch as `bags`.
  const feature_share* listed;
  std::int32_t features;
  std::int32_t ranks;

  [[nodiscard]] ROWPOOL_HOST_DEVICE feature_share share(lookup_kind kind, int feature) const {
    if (listed != nullptr) {
      return listed[feature];
    }
    feature_share made{all, nullptr, nullptr, kind == lookup_kind::pooled ? feature * all.bags : 0,
                       0,   0,       0};
    made.source.form = bag_form::offsets;
    made.source.bounds = all.bounds.subspan(feature * all.bags, all.bags + 1);
    if (kind == lookup_kind::sequence) {
      made.find_positions();
    }
    return made;
  }

  /// The indices of the features before one, up to `features`, with `bag_work` more for each bag.
  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t work_before(int feature, int bag_work) const {
    if (listed == nullptr) {
      const std::int64_t bags = feature * all.bags;
      return (all.bounds.empty() ? 0 : clamp(all.bounds[bags], 0, all.indices.size())) +
             bag_work * bags;
    }
    const bool is_end = feature == features;
    const feature_share& own = listed[is_end ? feature - 1 : feature];
    return own.first_index + (is_end ? own.end : own.first) +
           bag_work * (own.base + (is_end ? own.source.bags : 0));
  }
};

struct device_output {
  std::byte* data;
  std::int64_t stride;  ///< In bytes, as is `row_bytes`.
  std::int64_t rows;
  std::int64_t row_bytes;  ///< A row of a sequence lookup's widest feature.
  std::int32_t element_bytes;
  row_layout layout;
};

/// Where faults go, from the caller's `lookup_options`.
struct fault_sink {
  fault_record* first;
  std::int64_t* counts;
  bounds_policy policy;
};

/// One piece of a long bag. What concerns the whole bag is kept in its first.
struct bag_piece {
  std::int64_t first_piece;  ///< Negative if the piece is not in use.
  std::int64_t bag;
  std::int64_t begin;
  std::int64_t size;
  std::byte* out;
  std::int32_t feature;
  std::uint32_t has_rows;
  unsigned long long finished;                    // The type that atomicAdd takes.
  double divisors[warp_lanes / min_group_lanes];  ///< A mean's divisor, for each chunk.
};

/// Long bags that the pooling kernel leaves to the next launch.
struct long_bag_queue {
  unsigned long long* claimed;  ///< Starts at 0, and may pass `capacity`.
  bag_piece* pieces;
  float* sums;  ///< `piece_floats` for each piece.
  std::int64_t capacity;
  std::int64_t piece_floats;
};

/// The floats that a piece of one of this feature's bags leaves.
inline std::int64_t piece_floats(const device_feature& feature) {
  return feature.groups * round_up(feature.width, 4);
}

/// The arguments of every lookup kernel.
struct device_lookup {
  const device_feature* features;
  device_request request;
  std::int32_t warps;     ///< That share the work, at least one for each feature.
  std::int32_t bag_work;  ///< See `launch_choices`.
  device_output out;
  fault_sink faults;
  long_bag_queue queue;

  /// Where a pooled bag goes.
  [[nodiscard]] ROWPOOL_HOST_DEVICE std::byte* result_of(const feature_share& share,
                                                         const device_feature& feature,
                                                         std::int64_t bag) const {
    const output_block* blocks = share.blocks;
    if (blocks == nullptr) {
      return out.data + bag * out.stride +
             (out.element_bytes == 1 ? feature.int8_column : feature.column * out.element_bytes);
    }
    const output_block& block = blocks[last_at_most(
        request.ranks, bag, [&](std::int64_t rank) { return blocks[rank].first_bag; })];
    return block.data + (bag - block.first_bag) * block.stride;
  }
};

enum class packed_type : std::uint8_t { int32, uint32, int64 };

inline packed_type packed_type_of(const index_span& values) {
  return values.element_bytes() == 8 ? packed_type::int64
         : values.is_uint32()        ? packed_type::uint32
                                     : packed_type::int32;
}

/// One feature of a per-feature request, small enough for hundreds to be a launch's arguments.
struct packed_feature {
  const void* indices;
  const float* weights;
  union {
    const void* bounds;
    std::int64_t length;
  };
  std::int64_t index_count;
  std::int64_t bags;         ///< With VBE, the most that the buffers have room for.
  std::int64_t place;        ///< Among the indices of all features.
  std::int64_t first_start;  ///< Its place among the starts of all features that give lengths.
  bag_form form;
  packed_type index_type;
  packed_type bounds_type;
};

/// The arguments of `list_features`.
struct device_listing {
  lookup_kind kind;
  bool per_feature;
  std::int64_t batch;  ///< If it is fixed.
  bag_source all;  ///< A concatenated request, with the most bags that its offsets have room for.
  vbe_part vbe;    ///< A placeholder for a fixed batch.
  const device_feature* features;
  std::byte* out;
  std::int64_t out_elements;
  std::int64_t element_bytes;
  feature_share* shares;
  output_block* blocks;
  std::int64_t* starts;
  fault_record* first_fault;
};

/// A live plan's two versions, each with a count of the lookups that read it.
struct device_versions {
  struct state {
    std::uint32_t current;
    std::uint32_t readers[2];
  };

  state* shared;
  const device_feature* features;  ///< [2][count]
  std::int32_t count;
};

/// The version that one lookup reads. It lies in that lookup's workspace.
struct pinned_version {
  std::uint32_t* number;
  device_feature* features;  ///< A copy, since a graph has fixed where its kernels look for them.
};

/// The arguments of `convert_rows`.
struct device_conversion {
  device_feature from;
  mutable_table_view to;
  std::int32_t run;
  bool check_only;
  bool skip_after_fault;  ///< Whether to do nothing if the record already holds a fault.
  fault_record* first_fault;
  clip_rule clipping;
};

inline constexpr int listing_threads = 512;

template <int Capacity>
struct packed_features {
  packed_feature at[Capacity];
};

/// The packed features that fit in a launch's arguments: 4 KB anywhere, and 32 KB from Volta and
/// CUDA 12.1 on. A launch copies all of them, so there is a size between.
inline constexpr int few_features = 60;
inline constexpr int more_features = 160;
inline constexpr int many_features = 500;

}  // namespace rowpool::detail::gpu
