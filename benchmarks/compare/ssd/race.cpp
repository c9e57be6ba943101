// What `./build.sh compare ssd` runs.

#include "benchmarks/compare/ssd/race.hpp"

#include <array>
#include <cmath>
#include <regex>

#include "benchmarks/common/flag_parser.hpp"

namespace rowpool::bench {
namespace {

struct race {
  const char* groups;
  std::vector<race_case> (*run)(const race_rules&);
};

constexpr std::array races = {race{"read-fio read-rocksdb", race_reads},
                              race{"write-rocksdb write-fio", race_writes},
                              race{"cached", race_cached},
                              race{"in-place in-place-fio", race_in_place},
                              race{"read-during-commit", race_during_commits},
                              race{"open-verify", race_opening}};

constexpr std::array<std::pair<std::string_view, double>, 8> targets = {
    {{"read-fio", 0.95},
     {"read-rocksdb", 1.3},
     {"write-rocksdb", 3},
     {"write-fio", 0.9},
     {"cached", 0.7},
     {"in-place", 3},
     {"in-place-fio", 0.95},
     {"read-during-commit", 0.3}}};

void print(const race_case& found) {
  const auto rate = [&](double seconds) {
    return fmt::group_digits(std::llround(static_cast<double>(found.indices) / seconds));
  };
  const double ratio = found.ratio();
  fmt::print("{:<20}{:<34}{:>16}{:>14}{:8.2f}", found.group, found.name, rate(found.rowpool_s),
             rate(found.peer_s), ratio);
  for (const auto& [group, target] : targets) {
    if (group == found.group) {
      fmt::print("  target {} {}", target, ratio >= target ? "met" : "MISSED");
    }
  }
  fmt::print("\n");
  static_cast<void>(std::fflush(stdout));
}

int run(int argc, char** argv) {
  race_rules rules;
  std::string json_file;
  std::string only;
  std::string folder = rules.folder;
  flag_parser parser("Races the file store against fio and RocksDB.", "./build.sh compare ssd");
  parser.add_file("--json", json_file, "Also write the cases here");
  parser.add_text("--only", "REGEX", only, "The races with a group that matches");
  parser.add_folder("--folder", folder, "On the disk to measure, with 15 GB free [the build's]");
  parser.add_number<std::int64_t>("--rows", rules.rows, 1, 1 << 30, "Of 512 bytes [4000000]");
  if (!parser.parse(argc, argv)) {
    return passed;
  }
  rules.folder = folder;
  check_case_file(json_file);
  fmt::print("{:<54}{:>16}{:>14}{:>8}\n", "", "Rowpool rows/s", "peer rows/s", "ratio");
  std::vector<race_case> cases;
  for (const race& each : races) {
    if (!std::regex_search(each.groups, std::regex(only))) {
      continue;
    }
    for (const race_case& found : each.run(rules)) {
      print(found);
      cases.push_back(found);
    }
  }
  if (cases.empty()) {
    refuse("no group matches '{}'", only);
  }
  write_cases(json_file, cases);
  return passed;
}

}  // namespace
}  // namespace rowpool::bench

int main(int argc, char** argv) {
  return rowpool::bench::race_main("ssd", rowpool::bench::run, argc, argv);
}
