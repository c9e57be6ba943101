// Models that are served from their own files.

#include <rowpool/io.hpp>

#include "tests/storage/records.hpp"

namespace rowpool::test {
namespace {

/// Through tiered tables with no cache.
floats read_in_place(const std::shared_ptr<storage::row_store>& store, int table,
                     const longs& ids) {
  const cpu::executor exec;
  const auto tiers = storage::make_tiered(exec, store, {{table}}, {.cache_rows = 0}).value();
  const storage::batch held =
      tiers.prefetch(std::array{feature_bags{.indices = ids, .length = 1}}).value();
  return pooled(exec, tiers.forward(), held.wait().value(), std::ssize(ids));
}

floats read_in_memory(const table_view& rows, const longs& ids) {
  const cpu::executor exec;
  return pooled(exec, make_plan(exec, {rows}).value(),
                std::array{feature_bags{.indices = ids, .length = 1}}, std::ssize(ids));
}

TEST_CASE(
    "rows in place have the bits of loaded ones, in every layout and by every way of reading") {
  const scratch folder;
  dice random(1);
  std::vector<table> tables;
  std::vector<io::named_table> named;
  for (const row_layout& layout : all_layouts()) {
    const std::int64_t width = width_for(layout, random.pick({1, 7, 130, 5000}));
    named.push_back({std::to_string(100 + tables.size()), {}});
    named.back().table =
        tables.emplace_back(encoded(random.reals(40 * width), width, layout)).view();
  }
  require_ok(io::save_tables(folder / "model", named));
  const longs ids{39, 0, 17, 18, 39, 3};
  for (const auto& [direct, io_uring] : {std::pair(true, true), {true, false}, {false, false}}) {
    const auto store = storage::open_in_place(folder / "model", {{}, direct, io_uring}).value();
    REQUIRE(store->schema().tables.size() == tables.size());
    for (int t = 0; t < std::ssize(tables); ++t) {
      CAPTURE(t, direct, io_uring);
      CHECK((read_in_place(store, t, ids) == read_in_memory(tables.data()[t].view(), ids)));
    }
    const octets twice = get(*store, 0, {5, 5});
    CHECK(std::equal(twice.begin(), twice.begin() + std::ssize(twice) / 2,
                     twice.begin() + std::ssize(twice) / 2));
    require_ok(store->verify());
  }
}

TEST_CASE("GGUF, and shards with one scale in another file, are read in place") {
  const std::string gguf = ROWPOOL_TESTS_DIR "/golden/blocks.gguf";
  CHECK(storage::open_in_place(gguf).value()->schema().tables.size() == 20);
  const table loaded = io::load_table(gguf, "q6_k").value();
  const longs last{loaded.view().rows - 1, 0};
  CHECK((read_in_place(storage::open_in_place(gguf, {{"q4_k", "q6_k"}}).value(), 1, last) ==
         read_in_memory(loaded.view(), last)));
  check_error(storage::open_in_place(gguf, {{"other"}}).status(), errc::bad_file, {"Q5_1"});

  const scratch folder;
  const std::array<std::int8_t, 3> values{1, -2, 3};
  const float scale = 0.5F;
  const auto bytes = std::as_bytes(std::span(values));
  require_ok(io::save_tensors(
      folder / "a", std::vector<io::tensor>{{"e.shard_0.weight", "I8", {2, 1}, bytes.first(2)},
                                            {"e.shard_1.weight", "I8", {0, 1}, {}}}));
  require_ok(io::save_tensors(
      folder / "b", std::vector<io::tensor>{
                        {"e.shard_2.weight", "I8", {1, 1}, bytes.last(1)},
                        {"e.weight_scale", "F32", {1}, std::as_bytes(std::span(&scale, 1))}}));
  const std::string index = folder.write(
      "index.json",
      R"({"weight_map": {"e.shard_0.weight": "a", "e.shard_1.weight": "a", "e.shard_2.weight": "b", "e.weight_scale": "b"}})");
  CHECK(read_in_place(storage::open_in_place(index).value(), 0, {2, 0, 1}) ==
        floats{1.5F, 0.5F, -1});

  // Passing over the table would give its number to the next.
  require_ok(io::save_tensors(
      folder / "a",
      std::vector<io::tensor>{{"e.weight", "I8", {3, 1}, bytes},
                              {"head", "F32", {1, 1}, std::as_bytes(std::span(&scale, 1))}}));
  std::filesystem::resize_file(folder / "b", 20);
  check_error(
      storage::open_in_place(
          folder.write("index.json",
                       R"({"weight_map": {"e.weight": "a", "head": "a", "e.weight_scale": "b"}})"))
          .status(),
      errc::bad_file, {"e.weight_scale"});
}

TEST_CASE("a model in place survives being replaced, and reports being overwritten") {
  const scratch folder;
  const auto save = [&](const char* name, const table_view& rows) {
    require_ok(io::save_tables(folder / name, std::vector<io::named_table>{{"w", rows}}));
    return folder / name;
  };
  const auto replaced = storage::open_in_place(save("first", tens())).value();
  save("first", tens().slice(1, 1));
  CHECK(read_in_place(replaced, 0, {4}) == floats{40, 41, 42, 43});
  check_invalid(replaced->erase(0, longs{1}), {"read-only"});
  check_error(replaced->refresh().status(), errc::unsupported, {"another commit"});

  const auto overwritten = storage::open_in_place(save("second", tens())).value();
  std::ignore = folder.write("second", GENERATE(std::string(), std::string(5000, 'x')));
  octets record(16);
  check_error(overwritten->get({0, longs{1}, record}), errc::bad_file, {folder / "second"});

  const ints kept{4, -1};
  check_invalid(
      storage::open_in_place(save("pruned", tens().with_remap(remap_by_array(kept)))).status(),
      {"'w'", "remapped"});
}

}  // namespace
}  // namespace rowpool::test
