#pragma once

// docs/files.md describes how requests are stored.

#include <cstdint>
#include <filesystem>
#include <variant>
#include <vector>

#include <rowpool/io/safetensors.hpp>
#include <rowpool/lookup/request.hpp>

namespace rowpool::io {

/// Indices or offsets, in the type that they were captured in.
using index_vector = std::variant<std::vector<std::int32_t>, std::vector<std::int64_t>>;

/// A request that owns its arrays.
struct stored_request {
  index_vector indices{};
  index_vector offsets{};
  std::vector<float> weights{};                   ///< One per index, or none.
  std::vector<std::int64_t> feature_table_map{};  ///< The table of each feature, or none.
  std::vector<std::int64_t> batch_sizes{};        ///< [features, ranks] for VBE, or none.
  std::int64_t ranks = 0;                         ///< 0 for a fixed batch.
  std::vector<float> grad_output{};  ///< The gradient of the output, flattened, or none.

  /// Views the arrays for a lookup. The view is valid while this request lives unchanged.
  [[nodiscard]] bags view() const& {
    const auto span_of = [](const auto& values) { return index_span(values); };
    return {std::visit(span_of, indices), std::visit(span_of, offsets), weights};
  }
  [[nodiscard]] bags view() const&& = delete;
};

/// Reads a request. Fails with `io_error` if the file cannot be read, and with `bad_file` if its
/// tensors do not fit each other. The values of indices and offsets are left for a lookup to check.
ROWPOOL_API result<stored_request> load_request(const std::filesystem::path& path);

/// Writes a request atomically: after an error, `path` holds what it held before.
ROWPOOL_API status save_request(const std::filesystem::path& path, const stored_request& request);

}  // namespace rowpool::io
