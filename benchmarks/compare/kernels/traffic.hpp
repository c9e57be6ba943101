#pragma once

// The tables and requests of one case, which all contestants share.

#include <cstdint>
#include <span>
#include <vector>

#include <rowpool/lookup/request.hpp>
#include <rowpool/tables/table.hpp>

#include "benchmarks/common/race_cases.hpp"
#include "benchmarks/compare/kernels/shapes.hpp"
#include "src/harness/random.hpp"

namespace rowpool::bench {

struct race_request {
  std::vector<std::int32_t> indices;
  std::vector<std::int32_t> offsets;
  std::vector<float> weights;
  std::vector<std::int64_t> keys{};  ///< Of `indices`, in a hashed shape.

  [[nodiscard]] bags view() const { return {indices, offsets, weights}; }
  [[nodiscard]] bags by_key() const { return {keys, offsets, weights}; }
};

/// Where one table's results go.
struct race_results {
  std::int64_t first_index;
  std::int64_t indices;
  std::int64_t count;
  std::byte* data;
};

class traffic {
 public:
  /// Fills `memory`, which has `shape.bytes` and a page for each table.
  traffic(const race_shape& shape, row_format format, std::span<std::byte> memory);

  [[nodiscard]] const race_shape& shape() const { return shape_; }
  [[nodiscard]] const std::vector<table_view>& tables() const { return tables_; }
  [[nodiscard]] std::int64_t mean_indices() const {
    return shape_.tables * shape_.batch * (shape_.shortest + shape_.longest) / 2;
  }

  /// FBGEMM's unpooled INT4 kernel only copies rows, so that is what all sides do. Any other output
  /// is FP32.
  [[nodiscard]] const row_layout& out_layout() const { return out_layout_; }
  [[nodiscard]] std::int64_t out_stride() const { return row_bytes(out_layout_, out_width_); }
  [[nodiscard]] table make_output() const;
  [[nodiscard]] race_results results(const race_request& request, std::size_t number,
                                     std::byte* out) const {
    const std::int32_t* offsets =
        request.offsets.data() + static_cast<std::int64_t>(number) * shape_.batch;
    const std::int64_t indices = offsets[shape_.batch] - offsets[0];
    if (shape_.is_sequence()) {
      return {offsets[0], indices, indices, out + offsets[0] * out_stride()};
    }
    return {offsets[0], indices, shape_.batch,
            out + columns_[number] * std::int64_t{sizeof(float)}};
  }

  /// One for each bag, if they are scored.
  [[nodiscard]] tensor_view<const float, 2> queries() const {
    return view(queries_.data(), shape_.batch, tables_[0].width);
  }

  /// A request that no call has seen.
  race_request draw();

 private:
  race_shape shape_;
  std::vector<table_view> tables_;
  std::vector<std::int64_t> columns_;
  std::vector<id_sampler> samplers_;
  std::vector<float> queries_;
  row_layout out_layout_;
  std::int64_t out_width_ = 0;
  random_stream random_{1, 0};
};

}  // namespace rowpool::bench
