#include "benchmarks/cli/machine.hpp"

#include <unistd.h>

#include "benchmarks/cli/errors.hpp"

namespace rowpool::bench {

machine::machine(const options& given) : pool_(given.threads), executor_(pool_) {
  if (given.device != "cpu") {
    throw error(
        errc::unsupported,
        fmt::format("--device {}: this build has no CUDA back end; it supports cpu", given.device));
  }
  backend_ = fmt::format("cpu-{}", cpu::to_string(executor_.instruction_set().value()));
}

void require_memory(double bytes, std::string_view what) {
  const double installed =
      static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  if (bytes > installed) {
    refuse("{} would take {:.1f} GB of memory; this machine has {:.1f}", what, bytes / 1e9,
           installed / 1e9);
  }
}

}  // namespace rowpool::bench
