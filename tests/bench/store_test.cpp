// rowpool-bench with --store, on the device that these tests are compiled for.

#include <filesystem>

#include "tests/bench/shell.hpp"

namespace rowpool::test {
namespace {

const std::string small = "--features 2 --rows 300 --width 12 --batch 16 --bag-size 6 ";

TEST_CASE_METHOD(shell, "a lookup through a store gives the output of one in memory") {
  const std::string how = GENERATE("--format int4 --scales separate --weighted",
                                   "--format fp16 --pooling mean --zipf 1.05");
  const floats expected = output(small + how, {16, 24});
  CHECK(output(small + how + " --store store --cache-rows 1", {16, 24}) == expected);
  // The store has the tables now, and needs no flags for them.
  const auto again = json("lookup --batch 16 --iterations 3 --store store --cache-percent 100");
  CHECK(again["filled"] == false);
  CHECK(again["rows"] == 600);
  CHECK(again["misses"] <= 600);
  CHECK(again["rows_written"] == 0);
}

TEST_CASE_METHOD(shell, "captured requests and bad indices go through a store") {
  require_ok(io::save_request(
      folder / "request", {longs{1, 3, 4, 99}, ints{0, 2, 3, 4, 4}, {}, {0, 0}, {0, 2, 1, 1}, 2}));
  const std::string replay = "--tables tens --requests request --store store ";
  check_fails("lookup " + replay, 2, {"index 99", "5 rows"});
  CHECK(json("lookup " + replay + "--bounds skip")["fault_counts"] == longs{0, 1});
  CHECK(output(replay + "--bounds warn", {16}) ==
        floats{0, 1, 2, 3, 40, 42, 44, 46, 40, 41, 42, 43, 0, 0, 0, 0});
}

TEST_CASE_METHOD(shell, "training commits to a store, and goes on from there") {
  const std::string train = "train " + small + "--format bf16 --optimizer adam --lr 0.1 ";
  const auto rows_in = [&](const char* name) {
    const auto file = io::safetensors_file::open(folder / name).value();
    const std::span bytes = file.find("table1")->bytes;
    return std::vector(bytes.begin(), bytes.end());
  };
  CHECK(json(train + "--output plain")["passed"] == true);
  CHECK(json(train + "--output first --store store --cache-rows 32")["step"] == 1);
  CHECK(rows_in("first") == rows_in("plain"));
  CHECK(output("--tables first --batch 4", {4, 24}) == output("--store store --batch 4", {4, 24}));
  CHECK(json(train + "--store store --iterations 2")["step"] == 4);

  check_fails(train + "--store store --output nowhere/out", 3, {"cannot write", "nowhere"});
  check_fails(train + "--store store --output store/MANIFEST", 2, {"inside the store"});
  check_fails("train --store store --optimizer lamb", 2, {"adam", "lamb"});
  check_fails("train --store store --optimizer adagrad", 2, {"24 columns", "needs 12"});
  CHECK(json(train + "--store store --output second")["step"] == 5);
}

TEST_CASE_METHOD(shell, "a store that does not suit the flags is refused") {
  check_fails("train --format int8 --rows 9 --store store", 2, {"int8", "trained"});
  check_fails("lookup --rows 1000000000000 --width 1000 --store store", 3, {"GB", "free"});
  CHECK_FALSE(std::filesystem::exists(folder / "store"));
  check_fails("lookup --cache-rows 5", 2, {"--store"});
  check_fails("lookup --rows 9 --batch 1 --store .", 2, {"not"});
  CHECK(json("lookup --iterations 1 --store store " + small)["filled"] == true);
  check_fails("lookup --store store --width 13", 2, {"300 x 12", "300 x 13"});
  check_fails("lookup --store store --tables tens", 2, {"2 tables", "tens has 1"});
}

}  // namespace
}  // namespace rowpool::test
