#pragma once

// What the commands run on.

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <rowpool/backend/executors.hpp>

#include "benchmarks/bench/flags/options.hpp"
#include "benchmarks/bench/runners/training_runner.hpp"
#include "benchmarks/bench/runners/vbe_runner.hpp"
#include "src/harness/timing.hpp"

namespace rowpool::bench {

/// A device that the commands can time. Failures throw `error`.
class backend {
 public:
  explicit backend(int threads) : pool_(threads), executor_(pool_) {}
  backend(const backend&) = delete;
  backend& operator=(const backend&) = delete;
  virtual ~backend() = default;

  /// Opens the back end that --device names.
  static std::unique_ptr<backend> open(const command_options& options);

  /// A host executor for preparing inputs and checking results, whatever the device.
  [[nodiscard]] const cpu::executor& executor() const { return executor_; }
  [[nodiscard]] int threads() const { return pool_.concurrency(); }

  /// The name is such as "cpu-avx2" or "cuda-sm90". The description is such as "2 threads", or the
  /// name of the GPU.
  [[nodiscard]] virtual std::string name() const = 0;
  [[nodiscard]] virtual std::string description() const = 0;

  /// `setup` must outlive the result.
  [[nodiscard]] virtual std::unique_ptr<runner> prepare(const lookup_setup& setup) const = 0;
  [[nodiscard]] virtual std::unique_ptr<training_runner> prepare(
      const training_setup& setup) const = 0;

  [[nodiscard]] virtual std::unique_ptr<vbe_runner> prepare(const vbe_setup& setup) const = 0;

  /// A call that copies so many bytes within the device's memory, and returns its seconds.
  [[nodiscard]] virtual std::function<double()> copier(std::int64_t bytes) const = 0;

  /// Converts a table in host memory into another there. Adds the time that the device took to
  /// `seconds`.
  virtual result<table> quantize(const table_view& from, const row_layout& layout,
                                 quantize_options how, double& seconds) const = 0;

 private:
  cpu::thread_pool pool_;
  cpu::executor executor_;
};

/// Throws `error` if this build or this machine has no CUDA.
std::unique_ptr<backend> open_cuda(int threads);

/// Throws `error` if `bytes` exceed this machine's memory, rather than let the system kill the run.
void require_memory(double bytes, std::string_view what, std::string_view advice = "");

}  // namespace rowpool::bench
