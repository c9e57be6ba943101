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

inline std::int64_t longest_bag_of(std::span<const io::stored_request> requests) {
  std::int64_t longest = 0;
  for (const io::stored_request& request : requests) {
    const bags all = request.view();
    for (std::int64_t bag = 0; bag + 1 < all.offsets.size(); ++bag) {
      const auto offset = [&](std::int64_t i) {
        return detail::clamp(all.offsets[i], 0, all.indices.size());
      };
      longest = std::max(longest, offset(bag + 1) - offset(bag));
    }
  }
  return longest;
}

/// What stays the same from call to call.
struct lookup_setup {
  const command_options& options;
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
  status call(const Executor& exec, const plan& plan, const request& input,
              const std::optional<vbe_part>& vbe, std::byte* memory,
              const lookup_options& call_options) const {
    return in_output_type(memory, [&](auto* out) {
      if (vbe && options.pooling) {
        return pooled_lookup(exec, plan, input, *vbe, view(out, shape[0]), call_options);
      }
      const auto matrix = view(out, shape[0], shape[1]);
      if (options.pooling) {
        return pooled_lookup(exec, plan, input, matrix, call_options);
      }
      return vbe ? sequence_lookup(exec, plan, input, *vbe, matrix, call_options)
                 : sequence_lookup(exec, plan, input, matrix, call_options);
    });
  }

  template <class Body>
  auto in_output_type(std::byte* memory, const Body& body) const {
    return options.output_format == row_format::fp32   ? body(reinterpret_cast<float*>(memory))
           : options.output_format == row_format::fp16 ? body(reinterpret_cast<float16*>(memory))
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

  /// The last run's count of faults for each feature.
  [[nodiscard]] virtual std::vector<std::int64_t> fault_counts() const = 0;

  /// Adds to the report, after the last run.
  virtual void finish(report& /*out*/) {}
};

class runner : public timed_calls {
 public:
  /// The last run's output, in host memory, as a table of one column.
  [[nodiscard]] virtual table output() const = 0;

  /// A runner for another thread, which shares the plan.
  [[nodiscard]] virtual std::unique_ptr<runner> another() const = 0;
};

}  // namespace rowpool::bench
