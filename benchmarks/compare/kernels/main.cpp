// What `./build.sh compare kernels` runs.

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <regex>

#include "benchmarks/common/flag_parser.hpp"
#include "benchmarks/compare/kernels/race.hpp"

namespace rowpool::bench {
namespace {

struct group_target {
  std::string_view group;
  double mean;  ///< Geometric. Where memory puts it out of reach, `floor_target` of the floor does
                ///< instead.
  double each_case = 0.97;
};

constexpr std::array<group_target, 9> group_targets = {{{"in-cache", 1.35},
                                                        {"one-hot", 1.35},
                                                        {"odd-widths", 1.5},
                                                        {"wide", 1.35},
                                                        {"small", 1.8},
                                                        {"large", 1.3},
                                                        {"sequence", 1.35},
                                                        {"hashed", 2, 1},
                                                        {"hashed-own", 0.6, 0}}};
constexpr double floor_target = 0.95;

/// The floor loop is not the fastest way through every shape, so a side that beats it is the floor.
double share_of_floor(const race_case& found) {
  return std::min({found.floor_s.value_or(0), found.peer_s, found.rowpool_s}) / found.rowpool_s;
}

void print_case(const race_case& found) {
  fmt::print("{:<12}{:<24}{:12.1f}{:12.1f}{:>12}{:8.2f}{:>10}  {}\n", found.group, found.name,
             1e6 * found.rowpool_s, 1e6 * found.peer_s,
             found.floor_s ? fmt::format("{:.1f}", 1e6 * *found.floor_s) : "", found.ratio(),
             found.floor_s ? fmt::format("{:.0f}%", 100 * share_of_floor(found)) : "",
             found.settings);
  static_cast<void>(std::fflush(stdout));
}

void print_group(const group_target& target, std::vector<race_case> cases) {
  std::erase_if(cases, [&](const race_case& each) { return each.group != target.group; });
  if (cases.empty()) {
    return;
  }
  double ratio = 1;
  double share = 1;
  for (const race_case& each : cases) {
    ratio *= std::pow(each.ratio(), 1 / static_cast<double>(cases.size()));
    share *= std::pow(share_of_floor(each), 1 / static_cast<double>(cases.size()));
  }
  const race_case& slowest = *std::ranges::min_element(cases, {}, &race_case::ratio);
  const char* near_floor = share >= floor_target ? "out of reach, but near the floor" : "MISSED";
  fmt::print(
      "{}: {:.2f}x{} (target {}x {}); lowest {:.2f}x, {}{}\n", target.group, ratio,
      slowest.floor_s ? fmt::format(", {:.0f}% of the floor", 100 * share) : "", target.mean,
      ratio >= target.mean ? "met" : near_floor, slowest.ratio(), slowest.name,
      slowest.ratio() >= target.each_case ? "" : fmt::format(", UNDER {}x", target.each_case));
}

int run_races(int argc, char** argv) {
  std::string json_file;
  std::string only;
  bool tuned = false;
  flag_parser parser("Races lookups against FBGEMM's C++ kernels, on one thread.",
                     "./build.sh compare kernels");
  parser.add_file("--json", json_file, "Also write the cases here");
  parser.add_text("--only", "REGEX", only, "The cases whose 'group name' matches");
  parser.add_switch("--tune", tuned, "Tune each plan on a sample request first");
  if (!parser.parse(argc, argv)) {
    return passed;
  }
  check_case_file(json_file);
  const std::regex wanted(only);
  start_fbgemm();
  const std::int64_t bytes = std::ranges::max(race_shapes, {}, &race_shape::bytes).bytes + 2 * mib;
  table memory = table::zeros(bytes / 4, 1, {}).value();
  fmt::print("{:<36}{:>12}{:>12}{:>12}{:>8}{:>10}\n", "", "Rowpool us", "FBGEMM us", "floor us",
             "ratio", "of floor");
  std::vector<race_case> cases;
  for (const race_shape& shape : race_shapes) {
    for (const row_format format : raced_formats) {
      const std::string name = fmt::format("{}-{}", to_string(format), shape.name);
      if (std::regex_search(fmt::format("{} {}", shape.group, name), wanted)) {
        traffic load(shape, format, {memory.mutable_view().data, static_cast<std::size_t>(bytes)});
        cases.push_back(race_kernels(load, tuned));
        cases.back().name = name;
        print_case(cases.back());
      }
    }
  }
  for (const race_shape& shape : hashed_shapes) {
    if (std::regex_search(fmt::format("hashed {}", shape.name), wanted) ||
        std::regex_search(fmt::format("hashed-own {}", shape.name), wanted)) {
      traffic load(shape, row_format::fp16,
                   {memory.mutable_view().data, static_cast<std::size_t>(bytes)});
      for (const race_case& each : race_hashed(load, tuned)) {
        print_case(cases.emplace_back(each));
      }
    }
  }
  if (cases.empty()) {
    refuse("no case matches '{}'", only);
  }
  fmt::print("\n");
  for (const group_target& each : group_targets) {
    print_group(each, cases);
  }
  write_cases(json_file, cases);
  return passed;
}

}  // namespace
}  // namespace rowpool::bench

int main(int argc, char** argv) {
  return rowpool::bench::race_main("kernels", rowpool::bench::run_races, argc, argv);
}
