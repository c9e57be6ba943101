#include "benchmarks/bench/runners/backend.hpp"

#include "benchmarks/bench/report/report.hpp"
#include "benchmarks/bench/runners/device_backend.hpp"
#include "src/harness/cpu_device.hpp"
#include "src/support/memory_limit.hpp"

namespace rowpool::bench {
namespace {

class cpu_backend final : public device_backend<cpu_device> {
 public:
  using device_backend::device_backend;

  [[nodiscard]] std::string name() const override {
    return fmt::format("cpu-{}", cpu::to_string(set_));
  }
  [[nodiscard]] std::string description() const override {
    return counted(threads(), "thread", "threads");
  }

  result<table> quantize(const table_view& from, const row_layout& layout, quantize_options how,
                         double& seconds) const override {
    result<table> made = table();
    seconds += seconds_of([&] { made = rowpool::quantize(executor(), from, layout, {}, how); });
    return made;
  }

 private:
  [[nodiscard]] cpu_device new_device() const override { return {executor()}; }

  cpu::isa set_ = executor().instruction_set().value();
};

}  // namespace

std::unique_ptr<backend> backend::open(const command_options& options) {
  return options.device == "cuda" ? open_cuda(options.threads)
                                  : std::make_unique<cpu_backend>(options.threads);
}

void require_memory(double bytes, std::string_view what, std::string_view advice) {
  if (const double limit = detail::memory_limit_bytes(); bytes > limit) {
    refuse("{} would take {} of memory; there are {}{}", what, detail::size_text(bytes),
           detail::size_text(limit), advice);
  }
}

}  // namespace rowpool::bench
