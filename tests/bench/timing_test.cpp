// How rowpool-bench repeats and reports its calls, on the device that these tests are compiled for.

#include <map>

#include "tests/bench/shell.hpp"

namespace rowpool::test {
namespace {

const char* const few_rows = " --features 2 --rows 40 --width 8 --batch 6 --bag-size 3 ";

std::map<std::string, int> calls_in(const std::string& trace) {
  std::map<std::string, int> counts;
  const auto parsed = nlohmann::json::parse(read_file(trace));
  for (const auto& event : parsed["traceEvents"]) {
    CHECK((event["ph"] == "X" && event["dur"] >= 0));
    ++counts[event["name"].get<std::string>() + std::to_string(event["tid"].get<int>())];
  }
  return counts;
}

double bytes_of(const nlohmann::json& result) {
  return std::round(1e9 * result["gb_per_s"].get<double>() * result["p50_s"].get<double>());
}

TEST_CASE_METHOD(
    shell, "a run reports its latency, its speed by FBGEMM's formula, its floor and its kernel") {
  const auto lookup = json(std::string("lookup --iterations 3") + few_rows);
  CHECK(lookup["p50_s"] <= lookup["p99_s"]);
  CHECK(std::round(lookup["rows_per_s"].get<double>() * lookup["p50_s"].get<double>()) == 36);
  CHECK(bytes_of(lookup) == 6 * 16 * (3 * 4 + 4));
  CHECK(lookup["share_of_floor"] ==
        lookup["floor_s"].get<double>() / lookup["p50_s"].get<double>());
  check_mentions(lookup["kernels"][0].get<std::string>(), {"kernel"});
  CHECK(bytes_of(json(std::string("train --iterations 1") + few_rows)) == 3 * bytes_of(lookup));
  CHECK(bytes_of(json(std::string("train --iterations 1 --backward-only") + few_rows)) ==
        2 * bytes_of(lookup));
}

TEST_CASE_METHOD(shell, "callers share a plan, and each has a lane in the trace") {
  CHECK(json(std::string("lookup --callers 2 --iterations 3 --warm-up 1 --trace t") +
             few_rows)["callers"] == 2);
  auto calls = calls_in(folder / "t");
  CHECK(ints{calls["lookup0"], calls["lookup1"], calls["warm-up1"]} == ints{3, 3, 1});
  check_fails("lookup --callers 2 --flush-mb 1", 2, {"--callers is 2"});
}

TEST_CASE_METHOD(shell, "--tune reports its choice, and is refused where there is none") {
  if (device_name == "cuda") {
    check_fails("lookup --tune", 2, {"--tune", "no effect"});
    return;
  }
  for (const std::string pooling : {"sum", "none"}) {
    check_mentions(json("lookup --tune --iterations 1 --pooling " + pooling + few_rows).dump(),
                   {"(tuned: "});
  }
  check_fails("lookup --tune --device cuda", 2, {"--tune", "no effect"});
  check_fails("lookup --tune --store memory", 2, {"--tune", "--store"});
}

TEST_CASE_METHOD(shell, "FBGEMM's two configs drive a command, and flags override them") {
  const std::string configs =
      " --config " ROWPOOL_TESTS_DIR
      "/workload/configs/fbgemm-reported.json --bench-config " ROWPOOL_TESTS_DIR
      "/workload/configs/benchmark.json";
  const auto found = json("lookup" + configs);
  CHECK(longs{found["bags"], found["indices"], found["rows"], found["iterations"]} ==
        longs{160, 900, 900, 7});
  auto calls = calls_in(folder / "t_fwd.json");
  CHECK(ints{calls["lookup0"], calls["warm-up0"], calls["flush0"] - calls["floor0"]} ==
        ints{7, 2, 7});
  CHECK(json("train --batch 4 --iterations 1" + configs)["indices"] == 44);
  CHECK(calls_in(folder / "t_fwd_bwd.json")["step0"] == 1);
  CHECK(json("quantize --iterations 1" + configs)["source_bytes"] == 4 * (400 * 128 + 500 * 64));
}

TEST_CASE_METHOD(shell, "vbe gives the same bits in each way") {
  const auto found = json(
      "vbe --rows 40 --width 8,4,12 --batch 2,9,4 --ranks 2 --bag-sigma 9 --weighted --iterations "
      "1");
  CHECK(found["bags"] == 15);
  std::vector<std::string> names;
  for (const auto& each : found["cases"]) {
    names.push_back(each["name"]);
    CHECK(each["p50_s"] > 0);
  }
  CHECK(names == std::vector<std::string>{"forward", "backward", "plain", "merged", "full batch",
                                          "expanded"});
  CHECK(
      json(
          "vbe --rows 9 --batch 1,5 --ranks 2 --format int4 --pooling mean --iterations 1")["cases"]
          .size() == 3);
  CHECK(
      json("vbe --tables tens --batch 3,1,4,1,5 --ranks 2 --lookups 4 --iterations 1")["passed"] ==
      true);
  CHECK(json("vbe --tables tens --iterations 1 --line-bags --input " +
             folder.write("log", "1 3\n2\n"))["cases"]
            .size() == 6);
}

TEST_CASE_METHOD(shell, "prefetching changes no stored result") {
  for (const std::string mode : {"on", "off"}) {
    CHECK(json(detail::concat("train --iterations 3 --cache-rows 32", few_rows, "--store ", mode,
                              " --prefetch ", mode))["prefetch"] == (mode == "on"));
  }
  CHECK(output("--batch 9 --store on", {9, 16}) == output("--batch 9 --store off", {9, 16}));
}

}  // namespace
}  // namespace rowpool::test
