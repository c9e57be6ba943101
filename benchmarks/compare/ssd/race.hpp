#pragma once

// The parts of `./build.sh compare ssd`. Failures throw `error`.

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include <rowpool/storage/row_store.hpp>

#include "benchmarks/common/race_cases.hpp"

namespace rowpool::bench {

struct race_rules {
  std::filesystem::path folder = ".";
  std::int64_t rows = 4'000'000;
  std::int64_t batch = 8192;

  [[nodiscard]] storage::schema schema() const { return {{{"table", rows, 128}}}; }
};

std::vector<race_case> race_writes(const race_rules& rules);
std::vector<race_case> race_reads(const race_rules& rules);
std::vector<race_case> race_in_place(const race_rules& rules);
std::vector<race_case> race_during_commits(const race_rules& rules);
/// Also prints the times and the memory of one store.
std::vector<race_case> race_opening(const race_rules& rules);
std::vector<race_case> race_cached(const race_rules& rules);

}  // namespace rowpool::bench
