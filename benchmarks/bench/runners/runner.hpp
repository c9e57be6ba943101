#pragma once

// One lookup, made again and again on some device.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include <rowpool/io/requests.hpp>
#include <rowpool/rowpool.hpp>

#include "benchmarks/bench/inputs/workload.hpp"

namespace rowpool::bench {

class report;

inline request_limits limits_of(const io::stored_request& request) {
  const bags all = request.view();
  return {all.indices.size(), all.offsets.size(), request.ranks};
}

/// What stays the same from call to call.
struct lookup_setup {
  const options& given;
  const loaded_workload& load;
  const plan& on_host;
  const io::stored_request& first;  ///< All requests have its shape.
  std::vector<std::int64_t> shape;  ///< Of the output: a matrix, or for pooled VBE one dimension.

  [[nodiscard]] std::int64_t elements() const {
    return shape.size() == 1 ? shape[0] : shape[0] * shape[1];
  }

  [[nodiscard]] std::int64_t vbe_words() const {
    return first.ranks > 0 ? vbe_storage_size(std::ssize(on_host.features()), first.ranks) : 0;
  }

  /// None for a fixed batch.
  [[nodiscard]] std::optional<vbe_part> vbe_in(std::span<std::int64_t> storage) const {
    if (first.ranks == 0) {
      return std::nullopt;
    }
    const auto sizes = view(first.batch_sizes.data(), std::ssize(on_host.features()), first.ranks);
    return make_vbe_layout({{on_host.feature_widths(), sizes}}, storage).value().part();
  }

  /// The call that the flags ask for.
  template <class Executor>
  status call(const Executor& exec, const plan& run, const request& input,
              const std::optional<vbe_part>& vbe, std::byte* memory,
              const lookup_options& how) const {
    return in_output_type(memory, [&](auto* out) {
      if (vbe && given.pooling) {
        return pooled_lookup(exec, run, input, *vbe, view(out, shape[0]), how);
      }
      const auto matrix = view(out, shape[0], shape[1]);
      if (given.pooling) {
        return pooled_lookup(exec, run, input, matrix, how);
      }
      return vbe ? sequence_lookup(exec, run, input, *vbe, matrix, how)
                 : sequence_lookup(exec, run, input, matrix, how);
    });
  }

  template <class Body>
  auto in_output_type(std::byte* memory, const Body& body) const {
    return given.output_format == row_format::fp32   ? body(reinterpret_cast<float*>(memory))
           : given.output_format == row_format::fp16 ? body(reinterpret_cast<float16*>(memory))
                                                     : body(reinterpret_cast<bfloat16*>(memory));
  }
};

class timed_calls {
 public:
  timed_calls() = default;
  timed_calls(const timed_calls&) = delete;
  timed_calls& operator=(const timed_calls&) = delete;
  virtual ~timed_calls() = default;

  /// The seconds that the call took, with the workload's requests in turn. Copies to a device count
  /// only if rows come from a store.
  virtual result<double> run(std::size_t number) = 0;

  [[nodiscard]] virtual const plan& forward() const = 0;

  /// Of the last run.
  [[nodiscard]] virtual std::vector<std::int64_t> fault_counts() const = 0;

  /// After the last run.
  virtual void finish(report& /*out*/) {}
};

class runner : public timed_calls {
 public:
  /// Of the last run, in host memory, as a table of one column.
  [[nodiscard]] virtual table output() const = 0;

  /// For another thread, with the same plan.
  [[nodiscard]] virtual std::unique_ptr<runner> another() const = 0;
};

}  // namespace rowpool::bench
