// rowpool-bench with models: publishing a store, and serving the result.

#include <rowpool/io/model.hpp>

#include "tests/bench/shell.hpp"

namespace rowpool::test {
namespace {

TEST_CASE_METHOD(shell, "a published store serves what its converted tables would") {
  CHECK(json("train --features 2 --rows 300 --width 12 --batch 16 --store store --output trained")
            ["step"] == 1);
  const auto published = json("publish --store store --output model --format int4");
  CHECK(published["rows"] == 600);
  CHECK(output("--model model --batch 4", {4, 24}) ==
        output("--tables trained --format int4 --batch 4", {4, 24}));

  check_fails("publish --store store", 2, {"--output"});
  check_fails("publish --store nowhere --output other", 2, {"nowhere", "no file store"});
  check_fails("publish --store store --output store/model", 2, {"inside the store"});
  check_fails("publish --store store --output other --saturate", 2, {"--saturate"});
  check_fails("lookup --model tens", 2, {"no model"});
  check_fails("lookup --model model --pooling max", 2, {"--pooling"});
  check_fails("lookup --model model --output model", 2, {"is an input"});
}

TEST_CASE_METHOD(shell, "a model with its deltas serves what a fresh publication does") {
  const std::string train =
      "train --features 2 --rows 300 --width 12 --batch 16 --store store --output trained --seed ";
  CHECK(json(train + "1")["step"] == 1);
  CHECK(json("publish --store store --output model --format int4")["rows"] == 600);
  CHECK(json(train + "2")["step"] == 2);
  CHECK(json("publish --store store --output first --since model")["rows"] < 600);
  CHECK(json(train + "3")["step"] == 3);
  CHECK(json("publish --store store --output second --since first --format int4")["erased"] == 0);
  CHECK(json("publish --store store --output fresh --format int4")["rows"] == 600);
  const floats expected = output("--model fresh --batch 40", {40, 24});
  CHECK(output("--model model --delta first --delta second --batch 40", {40, 24}) == expected);
  CHECK(output("--model model --delta first --batch 40", {40, 24}) != expected);

  check_fails("lookup --model model --delta second", 2, {"second", "missing"});
  check_fails("lookup --model model --delta first --delta first", 2, {"applied already"});
  check_fails("lookup --tables model --delta first", 2, {"--model"});
  check_fails("lookup --model model --delta first --output first", 2, {"is an input"});
  check_fails("publish --store store --output other --since model --format int8", 2, {"int4"});
  check_fails("publish --store store --output model --since model", 2, {"is an input"});
  REQUIRE(run("quantize --tables model --format int8 --output wider").code == 0);
  check_fails("lookup --model wider --delta first", 2, {"another model"});
}

TEST_CASE_METHOD(shell, "a model is served with its own features, keys and transforms") {
  const key_index index = key_index::of(longs{INT64_MIN, -1, 6, 7, 8}).value();
  require_ok(io::save_model(
      folder / "model",
      std::vector<io::named_table>{{"z", tens().with_remap(index.remap(unknown_id::fault))},
                                   {"a", tens()}},
      std::vector<io::named_feature>{{"f", {.table = 1, .transform = id_transform::hash}},
                                     {"g", {0, pooling::mean}},
                                     {"h", {0, pooling::max}}}));
  require_ok(io::save_request(folder / "request", {longs{-1, -1, 7, 6, 8}, ints{0, 1, 3, 5}}));
  CHECK(output("--model model --requests request", {1, 12}) ==
        floats{10, 11, 12, 13, 20, 21, 22, 23, 40, 41, 42, 43});
  // Generated ids are keys that the table has, or this would fail.
  CHECK(json("lookup --model model --batch 9 --iterations 3")["features"] == 3);

  require_ok(io::save_request(folder / "unknown", {longs{1, 5}, ints{0, 1, 2, 2}}));
  check_fails("lookup --model model --requests unknown", 2, {"feature 1 ('g', of table 'z')"});

  require_ok(io::save_request(folder / "other", {longs{1}, ints{0, 1, 1, 1}, {}, {0, 0, 1}}));
  check_fails("lookup --model model --requests other", 2, {"feature_table_map"});
}

}  // namespace
}  // namespace rowpool::test
