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
class machine {
 public:
  explicit machine(int threads) : pool_(threads), executor_(pool_) {}
  machine(const machine&) = delete;
  machine& operator=(const machine&) = delete;
  virtual ~machine() = default;

  /// The one that the flags ask for.
  static std::unique_ptr<machine> open(const options& given);

  /// For preparing and checking, whatever the device.
  [[nodiscard]] const cpu::executor& executor() const { return executor_; }
  [[nodiscard]] int threads() const { return pool_.concurrency(); }

  /// Such as "cpu-avx2" or "cuda-sm90"; and such as "2 threads", or the name of the GPU.
  [[nodiscard]] virtual std::string backend() const = 0;
  [[nodiscard]] virtual std::string device() const = 0;

  /// `setup` must outlive the result.
  [[nodiscard]] virtual std::unique_ptr<runner> prepare(const lookup_setup& setup) const = 0;
  [[nodiscard]] virtual std::unique_ptr<training_runner> prepare(
      const training_setup& setup) const = 0;

  [[nodiscard]] virtual std::unique_ptr<vbe_runner> prepare(const vbe_setup& setup) const = 0;

  /// A call that copies so many bytes within the device's memory, and returns its seconds.
  [[nodiscard]] virtual std::function<double()> copier(std::int64_t bytes) const = 0;

  /// From host memory to host memory. Adds the time that the device took to `seconds`.
  virtual result<table> quantize(const table_view& from, const row_layout& layout, bool saturate,
                                 double& seconds) const = 0;

 private:
  cpu::thread_pool pool_;
  cpu::executor executor_;
};

/// Throws `error` if this build or this machine has no CUDA.
std::unique_ptr<machine> open_cuda(int threads);

/// Throws `error` if `bytes` exceed this machine's memory, rather than let the system kill the run.
void require_memory(double bytes, std::string_view what, std::string_view advice = "");

}  // namespace rowpool::bench
