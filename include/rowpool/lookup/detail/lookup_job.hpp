#pragma once

// A lookup as back ends receive it: which indices each feature reads, and where results go.

#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>

#include <rowpool/formats/table_view.hpp>
#include <rowpool/lookup/detail/bag_source.hpp>
#include <rowpool/lookup/detail/plan_state.hpp>
#include <rowpool/lookup/options.hpp>
#include <rowpool/lookup/request.hpp>
#include <rowpool/lookup/vbe_layout.hpp>

namespace rowpool::detail {

enum class lookup_kind : std::uint8_t { pooled, sequence };

/// Consecutive bags of one feature whose results are evenly spaced.
struct output_block {
  std::int64_t first_bag;
  std::int64_t bags;
  std::byte* data;
  std::int64_t stride;
};

ROWPOOL_HOST_DEVICE inline output_block vbe_block(const vbe_part& part, int feature,
                                                  std::int64_t rank, std::byte* out,
                                                  std::int64_t element_bytes) {
  const std::int64_t count = part.bags(feature, rank);
  const std::int64_t start = count > 0 ? part.output_offset(rank, feature) : 0;
  return {part.first_bag(feature, rank) - part.first_bag(feature), count,
          out + start * element_bytes, part.width(feature) * element_bytes};
}

/// The caller's output, with its element type erased.
struct lookup_output {
  std::byte* data = nullptr;
  std::int64_t rows = 0;     ///< 1 for a VBE buffer.
  std::int64_t columns = 0;  ///< Elements in a row.
  std::int64_t element_bytes = 0;
  std::int64_t row_stride = 0;  ///< In elements, as is the next.
  std::int64_t column_stride = 1;
  row_layout layout;  ///< Of each feature's result.

  [[nodiscard]] std::int64_t row_stride_bytes() const { return row_stride * element_bytes; }
};

/// Rows of `std::uint8_t` are row-wise INT8.
template <class T>
lookup_output output_of(const tensor_view<T, 2>& out) {
  row_layout layout = fused_layout(row_format::int8);
  if constexpr (float_type<T>) {
    layout = {format_of<T>};
  }
  return {reinterpret_cast<std::byte*>(out.data),
          out.shape[0],
          out.shape[1],
          sizeof(T),
          out.strides[0],
          out.strides[1],
          layout};
}

/// A VBE buffer is one row.
template <class T>
tensor_view<T, 2> as_one_row(const tensor_view<T, 1>& buffer) {
  return {buffer.data, {1, buffer.shape[0]}, {0, buffer.strides[0]}};
}

/// A gradient is checked, and found, just as the output that it belongs to. It is only read.
template <class T>
lookup_output as_output(const tensor_view<T, 2>& gradient) {
  return output_of(
      tensor_view<std::remove_const_t<T>, 2>{const_cast<std::remove_const_t<T>*>(gradient.data),
                                             {gradient.shape[0], gradient.shape[1]},
                                             {gradient.strides[0], gradient.strides[1]}});
}

struct lookup_job {
  lookup_kind kind;
  const plan_state* plan;
  const rowpool::request* request;
  const vbe_part* vbe;  ///< Null for a fixed batch.
  lookup_output out;
  lookup_options options;
  std::int64_t batch = 0;   ///< The bags of each feature, where all have as many.
  bool broadcasts = false;  ///< Whether any feature is broadcast.
  prefetch_style style = prefetch_style::standard;

  // NOLINTNEXTLINE(clang-analyzer-core.uninitialized.UndefReturn): check_job refuses a null plan.
  [[nodiscard]] const plan_shape& shape() const { return plan->shape; }

  /// Returns `use(own)`, of a feature of a per-feature request.
  template <class Use>
  [[nodiscard]] ROWPOOL_ALWAYS_INLINE auto with_feature(int feature, const Use& use) const {
    return request->with_feature(feature, use);
  }

  /// A broadcast feature has one bag, whose result is the first of its `block`.
  [[nodiscard]] ROWPOOL_ALWAYS_INLINE std::int64_t bags(int feature,
                                                        const feature_bags& own) const {
    if (vbe != nullptr) {
      return vbe->bags(feature);
    }
    if (kind == lookup_kind::pooled) {
      return own.broadcast && batch > 0 ? 1 : batch;
    }
    // A sequence lookup has no batch in its output, so each feature says how many bags it has.
    if (own.broadcast) {
      return 1;
    }
    if (own.length) {
      return *own.length > 0 ? own.indices.size() / *own.length : 0;
    }
    return own.offsets.empty() ? own.lengths.size() : own.offsets.size() - 1;
  }

  [[nodiscard]] std::int64_t bags(int feature) const {
    if (request->per_feature()) {
      return with_feature(feature, [&](const feature_bags& own) { return bags(feature, own); });
    }
    return vbe != nullptr ? vbe->bags(feature) : batch;
  }

  /// Of a per-feature request.
  [[nodiscard]] ROWPOOL_ALWAYS_INLINE bag_source own_source(int feature, bool takes_weights) const {
    return with_feature(feature, [&](const feature_bags& own) ROWPOOL_INLINE_LAMBDA {
      const bag_form form = !own.offsets.empty()   ? bag_form::offsets
                            : !own.lengths.empty() ? bag_form::lengths
                                                   : bag_form::fixed;
      return bag_source{own.indices,
                        takes_weights && !own.weights.empty() ? own.weights.data() : nullptr,
                        form,
                        form == bag_form::offsets ? own.offsets : own.lengths,
                        own.length.value_or(0),
                        bags(feature, own)};
    });
  }

  [[nodiscard]] bag_source source(int feature) const {
    const bool takes_weights = kind == lookup_kind::pooled &&
                               shape().features.data()[feature].weighting != weighting::ignore;
    if (request->per_feature()) {
      return own_source(feature, takes_weights);
    }
    bag_source made;
    made.bags = bags(feature);
    if (const rowpool::bags& all = request->all(); !all.offsets.empty()) {
      made.indices = all.indices;
      made.weights = takes_weights && !all.weights.empty() ? all.weights.data() : nullptr;
      made.form = bag_form::offsets;
      made.bounds = all.offsets.subspan(vbe != nullptr ? vbe->first_bag(feature) : feature * batch,
                                        made.bags + 1);
    }
    return made;
  }

  /// A pooled feature's results lie in one block, or with VBE in one for each rank.
  [[nodiscard]] std::int64_t blocks() const { return vbe != nullptr ? vbe->ranks() : 1; }

  [[nodiscard]] output_block block(int feature, std::int64_t rank) const {
    if (vbe != nullptr) {
      return vbe_block(*vbe, feature, rank, out.data, out.element_bytes);
    }
    const std::int64_t column = has_scales(out.layout.format)
                                    ? shape().int8_columns.data()[feature]
                                    : shape().features.data()[feature].column.value_or(0);
    return {0, batch, out.data + column * out.element_bytes, out.row_stride_bytes()};
  }

  /// How far a sequence lookup's output moves on after a feature: row i belongs to the request's
  /// index i, with the spans of a per-feature request laid end to end.
  [[nodiscard]] std::int64_t sequence_rows(int feature) const {
    return request->per_feature() ? request->feature(feature).indices.size() : 0;
  }
};

/// Asks a device for the workspace of any lookup of a plan within some limits.
struct lookup_size_job {
  const plan_state& plan;
  request_limits limits;
  std::int64_t bytes = 0;
};

ROWPOOL_COMPILED status run_on_host(const cpu::executor& exec, const lookup_job& job);

inline status run_on_host(const cpu::executor& /*exec*/, const lookup_size_job& job) {
  return job.plan.check_device(host_device);
}

/// Checks a lookup's arguments, and runs it.
ROWPOOL_COMPILED status run_lookup(const device& on, lookup_kind kind, const plan& plan,
                                   const request& input, const vbe_part* part,
                                   const lookup_output& out, const lookup_options& options);

}  // namespace rowpool::detail
