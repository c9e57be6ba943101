// Each family of kernels under Google Benchmark, with its flags and two more.

#include <charconv>
#include <cstdio>
#include <string_view>

#include "benchmarks/kernels/fixture.hpp"

namespace rowpool::bench {
namespace {

struct session {
  bool small = false;
  int threads = 1;
  bool failed = false;
};

session& current() {
  static session only;
  return only;
}

void print_help() {
  benchmark::PrintDefaultHelp();
  std::puts(
      "          [--threads=<count, or 0 for all cores>]\n"
      "          [--small]  one call of each on tiny arrays, to see that it works\n\n"
      "Example: rowpool-kernels --benchmark_filter=pooled/int4 --threads=2");
}

bool read_flag(std::string_view flag) {
  constexpr std::string_view threads = "--threads=";
  if (flag.starts_with(threads)) {
    const char* end = flag.data() + flag.size();
    const std::from_chars_result read =
        std::from_chars(flag.data() + threads.size(), end, current().threads);
    return read.ec == std::errc{} && read.ptr == end && current().threads >= 0 &&
           current().threads <= 4096;
  }
  current().small = flag == "--small";
  return current().small;
}

chosen_device open_device() {
#if defined(ROWPOOL_BENCH_CUDA)
  return {};
#else
  static cpu::thread_pool pool(current().threads);
  return {cpu::executor(pool)};
#endif
}

}  // namespace

void add(const std::string& name, std::function<void(fixture&)> body) {
  // NOLINTBEGIN(clang-analyzer-cplusplus.NewDeleteLeaks): the library keeps it.
  auto* added =
      benchmark::RegisterBenchmark(name.c_str(), [body = std::move(body)](benchmark::State& state) {
        try {
          fixture on(state, current().small, open_device());
          body(on);
        } catch (const std::exception& failure) {
          current().failed = true;
          state.SkipWithError(failure.what());
        }
      });
  // NOLINTEND(clang-analyzer-cplusplus.NewDeleteLeaks)
  added->UseManualTime()->Unit(benchmark::kMicrosecond);
  if (current().small) {
    added->Iterations(1);
  }
}

}  // namespace rowpool::bench

int main(int argc, char** argv) {
  using namespace rowpool::bench;
  benchmark::Initialize(&argc, argv, print_help);
  for (int i = 1; i < argc; ++i) {
    if (!read_flag(argv[i])) {
      static_cast<void>(
          std::fprintf(stderr, "%s is not a flag, or has a bad value (see --help)\n", argv[i]));
      return 2;
    }
  }
#if defined(ROWPOOL_BENCH_CUDA)
  if (const auto found = rowpool::cuda::current_device(); !found.ok()) {
    static_cast<void>(std::fprintf(stderr, "%s\n", std::string(found.status().message()).c_str()));
    return 77;
  }
#endif
  add_lookups();
  add_training();
  add_operators();
  add_caches();
  add_workloads();
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
  return current().failed ? 1 : 0;
}
