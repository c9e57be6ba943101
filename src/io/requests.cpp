#include <rowpool/io/detail/request_checks.hpp>
#include <rowpool/io/requests.hpp>

#include "src/io/file_reader.hpp"
#include "src/io/format.hpp"
#include "src/io/memory.hpp"

namespace rowpool::io {
namespace {

using namespace detail;

template <class T>
status read_values(const file_reader& reader, const tensor& stored, std::vector<T>& values) {
  values.resize(stored.bytes.size() / sizeof(T));
  return reader.read(stored.bytes.data(), std::as_writable_bytes(std::span(values)));
}

status read_integers(const file_reader& reader, std::string_view name, std::size_t dimensions,
                     index_vector& values) {
  const tensor* stored = reader.file().find(name);
  if (stored == nullptr) {
    return malformed("it has no tensor '", name, "', which a request needs");
  }
  if ((stored->dtype != "I32" && stored->dtype != "I64") || stored->shape.size() != dimensions) {
    return malformed("tensor '", name, "' is ", describe(*stored), "; expected ", dimensions,
                     "-D I32 or I64");
  }
  return stored->dtype == "I32" ? read_values(reader, *stored, values.emplace<0>())
                                : read_values(reader, *stored, values.emplace<1>());
}

status read_optional(const file_reader& reader, std::string_view name, std::size_t dimensions,
                     std::vector<std::int64_t>& values) {
  if (reader.file().find(name) != nullptr) {
    index_vector stored;
    ROWPOOL_TRY(read_integers(reader, name, dimensions, stored));
    std::visit([&](const auto& any) { values.assign(any.begin(), any.end()); }, stored);
  }
  return {};
}

/// Why the arrays do not fit each other, if they do not.
std::optional<std::string> inconsistency(const stored_request& request,
                                         std::int64_t unmapped_features = 0) {
  const bags all = request.view();
  const std::int64_t bag_count = std::max<std::int64_t>(all.offsets.size() - 1, 0);
  const std::int64_t mapped =
      request.feature_table_map.empty() ? unmapped_features : std::ssize(request.feature_table_map);
  if (!request.weights.empty() && std::ssize(request.weights) != all.indices.size()) {
    return concat("it has ", request.weights.size(), " weights for ", all.indices.size(),
                  " indices");
  }
  if (request.ranks == 0 && request.batch_sizes.empty()) {
    if (mapped > 0 && bag_count % mapped != 0) {
      return concat("its offsets describe ", bag_count, " bags; expected a multiple of the ",
                    mapped, " features");
    }
    return std::nullopt;
  }
  const std::int64_t sizes = std::ssize(request.batch_sizes);
  if (request.ranks < 1 || sizes % request.ranks != 0 ||
      (mapped > 0 && sizes / request.ranks != mapped)) {
    return concat("its ", sizes, " batch_sizes are not one for each feature and each of ",
                  request.ranks, " ranks");
  }
  std::int64_t total = 0;
  for (const std::int64_t size : request.batch_sizes) {
    if (size < 0 || size > bag_count) {
      return concat("batch_sizes holds ", size, "; expected from 0 to the ", bag_count,
                    " bags that its offsets describe");
    }
    total += size;
  }
  if (total != bag_count) {
    return concat("its batch_sizes add up to ", total, " bags, but its offsets describe ",
                  bag_count);
  }
  return std::nullopt;
}

status read_request(const file_reader& reader, stored_request& request) {
  const tensor_file& file = reader.file();
  ROWPOOL_TRY(check_version(file));
  ROWPOOL_TRY(read_integers(reader, "indices", 1, request.indices));
  ROWPOOL_TRY(read_integers(reader, "offsets", 1, request.offsets));
  if (const tensor* weights = file.find("weights")) {
    if (weights->dtype != "F32" || weights->shape != std::vector{request.view().indices.size()}) {
      return malformed("tensor 'weights' is ", describe(*weights), "; expected F32 [",
                       request.view().indices.size(), "], one for each index");
    }
    ROWPOOL_TRY(read_values(reader, *weights, request.weights));
  }
  if (const tensor* gradient = file.find("grad_output")) {
    if (gradient->dtype != "F32") {
      return malformed("tensor 'grad_output' is ", describe(*gradient), "; expected F32");
    }
    ROWPOOL_TRY(read_values(reader, *gradient, request.grad_output));
  }
  ROWPOOL_TRY(read_optional(reader, "feature_table_map", 1, request.feature_table_map));
  ROWPOOL_TRY(read_optional(reader, "batch_sizes", 2, request.batch_sizes));
  if (const tensor* sizes = file.find("batch_sizes")) {
    request.ranks = sizes->shape[1];
    if (request.batch_sizes.empty()) {
      return malformed("tensor 'batch_sizes' is ", describe(*sizes),
                       "; expected at least one feature and one rank");
    }
  }
  const auto problem = inconsistency(request);
  return problem ? malformed(*problem) : status{};
}

template <class T>
tensor tensor_of(std::string name, const std::vector<T>& values) {
  const char* dtype = std::is_same_v<T, float> ? "F32" : (sizeof(T) == 4 ? "I32" : "I64");
  return {std::move(name), dtype, {std::ssize(values)}, std::as_bytes(std::span(values))};
}

}  // namespace

status detail::check_request(const stored_request& request, std::int64_t tables) {
  if (tables == 0) {
    return invalid("there are no tables; expected at least one");
  }
  for (const std::int64_t table : request.feature_table_map) {
    if (table < 0 || table >= tables) {
      return invalid("feature_table_map holds ", table, "; expected from 0 to ", tables - 1);
    }
  }
  const auto problem = inconsistency(request, tables);
  return problem ? invalid("the request is inconsistent: ", *problem) : status{};
}

result<stored_request> load_request(const std::filesystem::path& path) {
  return catch_out_of_memory(path.native(), [&]() -> result<stored_request> {
    const auto reader = file_reader::open(path);
    ROWPOOL_TRY(reader.status());
    stored_request request;
    ROWPOOL_TRY(about(read_request(*reader, request), path.string()));
    return request;
  });
}

status save_request(const std::filesystem::path& path, const stored_request& request) {
  if (const auto problem = inconsistency(request)) {
    return invalid(path.string(), ": the request is inconsistent: ", *problem);
  }
  std::vector<tensor> tensors = {
      std::visit([](const auto& values) { return tensor_of("indices", values); }, request.indices),
      std::visit([](const auto& values) { return tensor_of("offsets", values); }, request.offsets)};
  if (!request.weights.empty()) {
    tensors.push_back(tensor_of("weights", request.weights));
  }
  if (!request.grad_output.empty()) {
    tensors.push_back(tensor_of("grad_output", request.grad_output));
  }
  if (!request.feature_table_map.empty()) {
    tensors.push_back(tensor_of("feature_table_map", request.feature_table_map));
  }
  if (!request.batch_sizes.empty()) {
    tensors.push_back(tensor_of("batch_sizes", request.batch_sizes));
    tensors.back().shape = {std::ssize(request.batch_sizes) / request.ranks, request.ranks};
  }
  return save_tensors(path, tensors, {{std::string(version_key), std::string(format_version)}});
}

}  // namespace rowpool::io
