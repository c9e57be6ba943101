// Chooses an instruction set, and runs the jobs of all the program's files.

#include <algorithm>
#include <array>
#include <cctype>
#include <cstddef>
#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>

#include <rowpool/backend/detail/pass_list.hpp>
#include <rowpool/backend/detail/pass_shapes.hpp>
#include <rowpool/backend/executors.hpp>
#include <rowpool/ops/detail/score_job.hpp>
#include <rowpool/tables/detail/convert_job.hpp>
#include <rowpool/tables/detail/host/portable_kernels.hpp>
#include <rowpool/train/detail/jobs.hpp>

#include "src/cpu/optimizers.hpp"
#include "src/cpu/processor.hpp"
#include "src/cpu/simd_kernels.hpp"

namespace rowpool {
namespace {

using cpu::isa;

constexpr std::array<std::string_view, 5> isa_names = {"portable", "sse4", "neon", "avx2",
                                                       "avx512"};

const detail::host::kernel_set* kernels_for(isa set) {
  static const auto all = [] {
    const detail::host::processor runs_on = detail::this_processor();
    std::array<std::optional<detail::host::kernel_set>, isa_names.size()> found;
    for (std::size_t i = 0; i < found.size(); ++i) {
      if (const auto* kernels = i == 0 ? &detail::host::portable_kernels()
                                       : detail::simd::kernels_for(static_cast<isa>(i))) {
        found[i].emplace(*kernels).processor = runs_on;
      }
    }
    return found;
  }();
  const auto number = static_cast<std::size_t>(set);
  return number < all.size() && all[number] ? &*all[number] : nullptr;
}

result<isa> environment_cap() {
  const char* given = std::getenv("ROWPOOL_ISA");  // NOLINT(concurrency-mt-unsafe): read once.
  if (given == nullptr || *given == '\0') {
    return isa::avx512;
  }
  std::string name = given;
  std::ranges::transform(name, name.begin(),
                         [](unsigned char c) { return static_cast<char>(std::tolower(c)); });
  std::erase(name, '-');
  auto cap =
      detail::parse_name<isa>(name == "scalar" ? "portable" : name, "instruction set", isa_names);
  if (!cap) {
    return detail::about(cap.status(), "ROWPOOL_ISA");
  }
  return cap;
}

result<isa> best_allowed() {
  const result<isa> cap = environment_cap();
  ROWPOOL_TRY(cap.status());
  isa set = *cap;
  while (!cpu::is_supported(set)) {
    set = static_cast<isa>(static_cast<int>(set) - 1);
  }
  return set;
}

std::string supported_names() {
  std::string names;
  for (std::size_t i = 0; i < isa_names.size(); ++i) {
    if (cpu::is_supported(static_cast<isa>(i))) {
      names += detail::concat(names.empty() ? "" : ", ", isa_names[i]);
    }
  }
  return names;
}

result<isa> choose_set(std::optional<isa> held) {
  if (!held) {
    static const result<isa> best = best_allowed();
    return best;
  }
  if (!cpu::is_supported(*held)) {
    return detail::fail(errc::unsupported, "this processor or build cannot run ",
                        cpu::to_string(*held), "; it supports ", supported_names());
  }
  return *held;
}

status run_job(const cpu::executor& exec, const detail::job_ref& job) {
  return job.visit([&]<class Job>(Job& each) {
    if constexpr (std::is_same_v<Job, detail::train::backward_job>) {
      each.host_kernels = detail::simd::gradient_kernels_for;
      if (each.optimizer.built_in >= 0) {
        each.optimizer.kernels = detail::simd::built_in_kernels(each.optimizer.built_in);
      }
    }
    return run_on_host(exec, each);
  });
}

/// Before the constructors of the program's own static objects.
[[gnu::constructor(101)]] void register_library() {
  detail::linked_cpu_library = &detail::compiled_cpu_library;
}

}  // namespace

constinit const detail::cpu_library detail::compiled_cpu_library{choose_set, kernels_for, run_job};

std::string_view cpu::to_string(isa set) { return detail::name_of(set, isa_names); }

bool cpu::is_supported(isa set) { return kernels_for(set) != nullptr; }

}  // namespace rowpool
