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

constexpr std::array<group_target, 13> group_targets = {{{"in-cache", 1.35},
                                                         {"one-hot", 1.35},
                                                         {"odd-widths", 1.5},
                                                         {"wide", 1.35},
                                                         {"small", 1.8},
                                                         {"large", 1.3},
                                                         {"sequence", 1.35},
                                                         {"hashed", 2, 1},
                                                         {"hashed-own", 0.6, 0},
                                                         {"blocks", 1.5, 1},
                                                         {"blocks-plain", 1, 1},
                                                         {"blocks-fp16", 1, 1},
                                                         {"scoring", 2, 1}}};
constexpr double floor_target = 0.95;

/// The floor loop is not the fastest way through every shape, so a side that beats it is the floor.
double share_of_floor(const race_case& found) {
  return std::min({found.floor_s.value_or(0), found.peer_s, found.rowpool_s}) / found.rowpool_s;
}

void print_case(const race_case& found) {
  fmt::print("{:<13}{:<26}{:12.1f}{:12.1f}{:>12}{:8.2f}{:>10}  {}\n", found.group, found.name,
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

/// Runs the cases that are wanted, and prints each as it ends.
class race_runner {
 public:
  race_runner(const std::string& only, bool tuned) : wanted_(only), tuned_(tuned) {}

  std::vector<race_case> run() {
    for_each(race_shapes, raced_formats, [&](traffic& load) { add(race_kernels(load, tuned_)); });
    for (const race_shape& shape : hashed_shapes) {
      if (wants("hashed", shape.name) || wants("hashed-own", shape.name)) {
        traffic load(shape, row_format::fp16, memory_);
        std::ranges::for_each(race_hashed(load, tuned_), [&](const race_case& each) { add(each); });
      }
    }
    for_each(token_shapes, std::array{row_format::q8_0, row_format::q4_0}, [&](traffic& load) {
      std::ranges::for_each(race_blocks(load, tuned_), [&](const race_case& each) { add(each); });
    });
    std::vector<row_format> blocks;
    for (const std::string_view name : detail::format_names) {
      if (const row_format format = parse_row_format(name).value(); block_width(format) > 1) {
        blocks.push_back(format);
      }
    }
    for_each(large_block_shapes, blocks, [&](traffic& load) {
      traffic halves(load.shape(), row_format::fp16, memory_.last(memory_.size() / 2));
      add(race_own_formats(load, halves, tuned_));
    });
    for_each(scoring_shapes, scored_formats, [&](traffic& load) { add(race_scores(load)); });
    return cases_;
  }

 private:
  [[nodiscard]] bool wants(std::string_view group, std::string_view name) const {
    return std::regex_search(fmt::format("{} {}", group, name), wanted_);
  }

  template <class Race>
  void for_each(std::span<const race_shape> shapes, std::span<const row_format> formats,
                const Race& race) {
    for (const race_shape& shape : shapes) {
      for (const row_format format : formats) {
        if (wants(shape.group, shape.name_in(format))) {
          traffic load(shape, format, memory_);
          race(load);
        }
      }
    }
  }

  void add(const race_case& found) { print_case(cases_.emplace_back(found)); }

  std::regex wanted_;
  bool tuned_;
  table storage_ =
      table::zeros((std::ranges::max(race_shapes, {}, &race_shape::bytes).bytes + 4 * mib) / 4, 1,
                   {})
          .value();
  std::span<std::byte> memory_{storage_.mutable_view().data,
                               static_cast<std::size_t>(4 * storage_.view().rows)};
  std::vector<race_case> cases_;
};

int run_races(int argc, char** argv) {
  std::string json_file;
  std::string only;
  bool tuned = false;
  flag_parser parser("Races lookups against FBGEMM's C++ kernels and other peers, on one thread.",
                     "./build.sh compare kernels");
  parser.add_file("--json", json_file, "Also write the cases here");
  parser.add_text("--only", "REGEX", only, "The cases whose 'group name' matches");
  parser.add_switch("--tune", tuned, "Tune each plan on a sample request first");
  if (!parser.parse(argc, argv)) {
    return passed;
  }
  check_case_file(json_file);
  race_runner runner(only, tuned);
  start_fbgemm();
  fmt::print("{:<39}{:>12}{:>12}{:>12}{:>8}{:>10}\n", "", "Rowpool us", "peer us", "floor us",
             "ratio", "of floor");
  const std::vector<race_case> cases = runner.run();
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
