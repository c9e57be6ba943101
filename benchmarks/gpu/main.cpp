// The stages `time` and `sweep` of gpu-check. Appends a line of JSON for each case as it ends.
// Exits with 1 if a case fails, and 2 for bad flags.

#include <fstream>
#include <iomanip>
#include <iostream>

#include "benchmarks/gpu/cases.hpp"

namespace rowpool::gpu_cases {
namespace {

/// Returns what went wrong, if anything.
std::string attempt(const gpu_case& each, std::optional<rig>& on, const settings& given,
                    record& out) {
  try {
    each.run(on ? *on : on.emplace(given), out);
    return "";
  } catch (const std::exception& failure) {
    return failure.what();
  }
}

bool run_cases(const settings& given, std::span<const gpu_case> cases) {
  const std::string card = cuda::current_device().value().name;
  std::ofstream json;
  if (!given.json_file.empty()) {
    json.open(given.json_file, std::ios::app);
  }
  std::optional<rig> on;
  bool all_passed = true;
  for (const gpu_case& each : cases) {
    record out(given.hides_times);
    out.text("card", card);
    const std::string failure = attempt(each, on, given, out);
    out.text("status", failure.empty() ? "passed" : "failed");
    if (!failure.empty()) {
      out.text("error", failure);
      all_passed = false;
    }
    if (!given.json_file.empty() &&
        !(json << R"({"case": ")" << each.name << '"' << out.members() << "}\n"
               << std::flush)) {
      throw error(errc::io_error, "cannot write " + given.json_file);
    }
    std::cout << std::left << std::setw(36) << each.name
              << (failure.empty() ? "passed" + out.summary() : "FAILED: " + failure) << '\n'
              << std::flush;
    // A kernel's fault ruins the process, so the remaining cases need another.
    static_cast<void>(cudaGetLastError());
    if (cudaDeviceSynchronize() != cudaSuccess) {
      return false;
    }
  }
  return all_passed;
}

bool run_command(const settings& given) {
  if (given.command == "card") {
    std::cout << cuda::current_device().value().name << '\n';
    return true;
  }
  std::vector<gpu_case> cases = given.command == "time" ? timed_cases(given) : swept_cases(given);
  std::erase_if(cases, [&](const gpu_case& each) { return !matches(given.only, each.name); });
  cases.erase(cases.begin(), cases.begin() + std::min(given.skip, std::ssize(cases)));
  if (!given.lists) {
    return run_cases(given, cases);
  }
  for (const gpu_case& each : cases) {
    std::cout << each.name << '\n';
  }
  return true;
}

}  // namespace
}  // namespace rowpool::gpu_cases

int main(int argc, char** argv) {
  using namespace rowpool;
  try {
    const std::span words(argv, static_cast<std::size_t>(argc));
    return gpu_cases::run_command(gpu_cases::parse_settings(words)) ? 0 : 1;
  } catch (const error& failure) {
    std::cerr << "rowpool-gpu-cases: " << failure.what() << '\n';
    return failure.code() == errc::invalid_argument ? 2 : 1;
  }
}
