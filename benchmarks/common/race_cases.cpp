#include "benchmarks/common/race_cases.hpp"

#include <cstdio>
#include <fstream>

#include <nlohmann/json.hpp>

#include "src/logs/errors.hpp"

#include "benchmarks/common/flag_parser.hpp"

namespace rowpool::bench {

void check_case_file(const std::string& file) {
  if (!file.empty() && !std::ofstream(file, std::ios::app)) {
    refuse("cannot write {}", file);
  }
}

void write_cases(const std::string& file, std::span<const race_case> cases) {
  nlohmann::ordered_json listed;
  for (const race_case& each : cases) {
    nlohmann::ordered_json& entry =
        listed["cases"].emplace_back(nlohmann::ordered_json{{"name", each.name},
                                                            {"group", each.group},
                                                            {"rowpool_s", each.rowpool_s},
                                                            {"peer_s", each.peer_s},
                                                            {"indices", each.indices}});
    if (each.floor_s) {
      entry["floor_s"] = *each.floor_s;
    }
    if (!each.settings.empty()) {
      entry["settings"] = each.settings;
    }
  }
  if (!file.empty() && !(std::ofstream(file) << listed.dump(1) << std::flush)) {
    refuse("cannot write {}", file);
  }
}

int race_main(const char* suite, int (*race)(int, char**), int argc, char** argv) {
  try {
    return race(argc, argv);
  } catch (const std::exception& failure) {
    static_cast<void>(std::fprintf(stderr, "compare %s: %s\n", suite, failure.what()));
    return system_failed;
  }
}

}  // namespace rowpool::bench
