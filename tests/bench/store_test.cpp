// rowpool-bench with --store, on the device that these tests are compiled for.

#include <filesystem>
#include <map>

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

TEST_CASE_METHOD(shell, "a lookup in place gives the output of one in memory") {
  const std::string how =
      "--tables " ROWPOOL_TESTS_DIR "/golden/blocks.gguf --table q5_k --batch 4 --bag-size 3";
  const floats expected = output(how, {4, 512});
  for (const char* more :
       {"", " --buffered --cache-rows 64", " --no-io-uring --host-cache-rows 64"}) {
    CHECK(output(how + " --in-place" + more, {4, 512}) == expected);
  }
  CHECK(json("lookup --tables tens --in-place --batch 8")["in_place"] == true);
  check_fails("lookup --in-place", 2, {"--tables"});
  check_fails("lookup --tables tens --in-place --format int8", 2, {"--format"});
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

namespace fs = std::filesystem;

std::map<std::string, std::string> files_in(const std::string& folder) {
  std::map<std::string, std::string> files;
  for (const auto& each : fs::directory_iterator(folder)) {
    files[each.path().filename()] = each.is_directory() ? "" : read_file(each.path());
  }
  return files;
}

TEST_CASE_METHOD(shell, "train refuses a store that it did not make, and changes nothing in it") {
  if (GENERATE(true, false)) {
    fs::copy(ROWPOOL_TESTS_DIR "/storage/store-v1", folder / "store");
  } else {
    std::ignore = json("lookup --iterations 1 --store store " + small);
  }
  // A writer would remove this draft on opening.
  std::ignore = folder.write("store/MANIFEST.new", "draft");
  const auto before = files_in(folder / "store");
  check_fails("train --batch 2 --store store", 2, {"store: ", "did not make"});
  CHECK(files_in(folder / "store") == before);
}

TEST_CASE_METHOD(shell, "train knows its own store, until another program commits to it") {
  const std::string train = "train --batch 2 --iterations 1 --store store ";
  const std::string tables =
      GENERATE(as<std::string>(), small.substr(0, small.find("--batch")), "--tables tens");
  CHECK(json(train + tables)["step"] == 2);
  const std::string early_mark = read_file(folder / "store/ROWPOOL-BENCH");
  fs::rename(folder / "store", folder / "moved");
  fs::copy(folder / "moved", folder / "store");
  CHECK(json(train + tables)["step"] == 4);

  // With an earlier run's mark, the last commit is one that train does not know of.
  std::ignore = folder.write("store/ROWPOOL-BENCH", early_mark);
  const auto before = files_in(folder / "store");
  check_fails(train + tables, 2, {"another program"});
  CHECK(files_in(folder / "store") == before);

  // Without a mark, only generated tables show who made them.
  fs::remove(folder / "store/ROWPOOL-BENCH");
  if (tables == "--tables tens") {
    check_fails(train, 2, {"did not make"});
  } else {
    CHECK(json(train)["step"] == 6);
  }
}

TEST_CASE_METHOD(shell,
                 "tables that only have the names of generated ones are not taken for them") {
  std::ignore = json("train --rows 300 --features 2 --batch 1 --seed 2 --output named");
  std::ignore = json("train --tables named --batch 1 --iterations 1 --store store");
  fs::remove(folder / "store/ROWPOOL-BENCH");
  check_fails("train --batch 1 --store store", 2, {"did not make"});
}

TEST_CASE_METHOD(shell, "a store with no commit is filled only if this program began it") {
  const floats spoiled{1, nan};
  for (const auto& [name, rows] :
       {std::pair("nan", view(spoiled.data(), 2, 1)), {"one", view(spoiled.data(), 2, 1, 0)}}) {
    require_ok(io::save_tables(folder / name, std::vector<io::named_table>{{"w", rows}}));
  }
  const std::string lookup = "lookup --batch 1 --iterations 1 --format int8 --store ";
  check_fails(lookup + "store --tables nan", 2, {"row 1"});
  fs::copy(folder / "store", folder / "other");
  CHECK(json(lookup + "store --tables one")["filled"] == true);

  fs::remove(folder / "other/ROWPOOL-BENCH");
  const auto before = files_in(folder / "other");
  CHECK(json(lookup + "other")["filled"] == false);
  check_fails(lookup + "other --tables one", 2, {"leave out --tables"});
  check_fails("train --store other", 2, {"did not make"});
  CHECK(files_in(folder / "other") == before);
}

TEST_CASE_METHOD(shell, "no file or store is written inside a store") {
  fs::copy(ROWPOOL_TESTS_DIR "/storage/store-v1", folder / "store");
  fs::create_symlink("store/MANIFEST", folder / "link");
  const auto before = files_in(folder / "store");
  for (const char* where :
       {"--output store/MANIFEST", "--output link", "--trace store/00000000.rows",
        "--save-request store/new", "--store new --output new/"}) {
    check_fails(std::string("lookup --tables tens ") + where, 2, {"inside the store"});
  }
  check_fails("lookup --tables tens --store store/a/b", 2, {"holds a store"});
  CHECK(files_in(folder / "store") == before);
}

TEST_CASE_METHOD(shell, "a store that exists does not silently stand in for other tables") {
  const std::string log = " --line-bags --input " + folder.write("log", "3 1 3\n");
  const floats expected{70, 73, 76, 79};
  CHECK(output("--tables tens --format int2 --store store" + log, {1, 4}) == expected);
  CHECK(output("--store store" + log, {1, 4}) == expected);
  std::ignore = json("train --tables tens --batch 1 --output newer");
  check_fails("lookup --tables newer --store store", 2, {"'w' of newer", "leave out --tables"});
  check_fails("lookup --store store --scales back", 2, {"at the front", "at the back"});
  check_fails("lookup --store store --fit 1", 2, {"5 x 4", "100000 x 64"});
  check_fails("lookup --store store --seed 2" + log, 2, {"--seed has no effect"});
  std::ignore = json("train --tables tens --batch 1 --iterations 1 --store trained");
  check_fails("train --tables newer --store trained", 2, {"leave out --tables"});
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
