#include <rowpool/io.hpp>

#include "tests/support/scratch.hpp"
#include "tests/train/rig.hpp"

namespace rowpool::test {
namespace {

struct run {
  explicit run(rig& given, std::int64_t width = 2, state_layout state = adam::state)
      : on(given),
        tables{
            {"halves", on.table(2, 40, floats(80, 1), state, row_format::fp16)},
            {"frozen", on.table(1, 2, {0, 15}, {}, row_format::int4)},
            {"floats", on.table(2, width, floats(static_cast<std::size_t>(2 * width), 1), state)}},
        model(make_trainer(on.exec, {tables[0].table, tables[1].table, tables[2].table}).value()) {}

  void train(int steps) {
    for (; steps > 0; --steps) {
      const auto seed = static_cast<std::uint64_t>(step->count);
      require_ok(on.train(
          model, bags{on.put(longs{step->count % 2, 0, 1}), on.put(ints{0, 1, 2, 3})},
          on.matrix(1, 44, dice(seed).reals(44)), adam{}, step, on.options(model, {3, 3})));
    }
  }

  rig& on;
  std::vector<io::named_trained_table> tables;
  trainer model;
  training_step* step = on.put_one(training_step{0, 0.25F});
};

TEST_CASE("a resumed run has the bits of an unbroken one") {
  ON_EACH_RIG(on);
  const scratch folder;
  run unbroken(on);
  unbroken.train(3);
  require_ok(io::save_checkpoint(folder / "saved", unbroken.tables, adam::name, *unbroken.step));
  unbroken.train(3);

  run resumed(on);
  *resumed.step = io::load_checkpoint(folder / "saved", resumed.tables, adam::name).value();
  resumed.train(3);
  CHECK(resumed.step->count == 6);
  CHECK((snapshot(resumed.model) == snapshot(unbroken.model)));
  CHECK(io::table_names(io::safetensors_file::open(folder / "saved").value()) ==
        std::vector<std::string>{"floats", "frozen", "halves"});
}

TEST_CASE("a checkpoint that does not fit is refused, and loads nothing") {
  ON_EACH_RIG(on);
  const scratch folder;
  run source(on);
  source.train(2);
  require_ok(io::save_checkpoint(folder / "saved", source.tables, adam::name, *source.step));
  const auto refusal = [&](const run& into, const std::string& file,
                           std::string_view optimizer = adam::name) {
    const auto before = snapshot(into.model);
    status outcome = io::load_checkpoint(file, into.tables, optimizer).status();
    CHECK((snapshot(into.model) == before));
    return outcome;
  };
  check_invalid(refusal(run(on), folder / "saved", lamb::name),
                {"saved", "trained with adam", "expected lamb"});
  check_invalid(refusal(run(on, 3), folder / "saved"), {"'floats' is 2 x 2 fp32", "2 x 3"});
  check_invalid(refusal(run(on, 2, {}), folder / "saved"), {"'halves' has state"});
  check_error(refusal(run(on, 2, lars::state), folder / "saved"), errc::bad_file,
              {"halves.state", "[160]", "[80]"});
  check_error(refusal(run(on), ROWPOOL_TESTS_DIR "/io/tables-v1.safetensors"), errc::bad_file,
              {"no checkpoint"});
  const std::string bytes = read_file(folder / "saved");
  check_error(refusal(run(on), folder.write("cut", bytes.substr(0, bytes.size() - 1))),
              errc::bad_file, {"truncated"});
}

TEST_CASE("a checkpoint loads only into a table whose ids read the same rows") {
  ON_EACH_RIG(on);
  const scratch folder;
  const auto tables_with = [&](const floats& values, const row_remap& remap) {
    const mutable_table_view rows = on.matrix(2, 1, values);
    return std::vector<io::named_trained_table>{{"w", trained_table(rows.with_remap(remap))}};
  };
  const auto load = [&](const char* file, const row_remap& remap) {
    const auto into = tables_with({0, 0}, remap);
    status outcome = io::load_checkpoint(folder / file, into, sgd::name).status();
    CHECK(decoded(into[0].table.weights().with_remap({})) ==
          (outcome ? floats{1, 2} : floats{0, 0}));
    return outcome;
  };
  const auto array = [&](const auto& rows) { return remap_by_array(on.put(rows)); };
  const auto hash = [&](const ints& rows) {
    longs slots(16);
    require_ok(fill_remap_hash(slots, rows));
    return remap_by_hash(on.put(slots), 3);
  };
  const ints kept{1, -1, 0};
  require_ok(io::save_checkpoint(folder / "plain", tables_with({1, 2}, {}), sgd::name, {}));
  check_invalid(load("plain", array(kept)), {"table 'w'", "saved with no remapping"});
  for (const row_remap& saved : {array(kept), hash(kept)}) {
    require_ok(io::save_checkpoint(folder / "pruned", tables_with({1, 2}, saved), sgd::name, {}));
    require_ok(load("pruned", array(longs{1, -1, 0})));
    require_ok(load("pruned", hash(kept)));
    check_invalid(load("pruned", {}), {"a remapping of 3 ids", "no remapping"});
    check_invalid(load("pruned", array(ints{0, -1, 1})), {"saved with id", "in row"});
    check_invalid(load("pruned", hash({1, 0, 0})), {"id 1 in row -1", "has row 0"});
  }
}

TEST_CASE("the slots of a cache are neither saved nor loaded as rows") {
  ON_EACH_RIG(on);
  const scratch folder;
  std::vector<io::named_trained_table> tables{{"w", on.table(2, 1, {1, 2})}};
  require_ok(io::save_checkpoint(folder / "rows", tables, sgd::name, {}));
  detail::internals::state_of(tables[0].table).slot_ids = on.put(longs{1, 0}).data();
  check_invalid(io::save_checkpoint(folder / "slots", tables, sgd::name, {}), {"slots"});
  check_invalid(io::load_checkpoint(folder / "rows", tables, sgd::name).status(), {"slots"});
}

TEST_CASE("a checkpoint of version 1 opens") {
  ON_EACH_RIG(on);
  const std::vector<io::named_trained_table> tables{
      {"w", on.table(2, 2, floats(4), rowwise_adagrad::state)}};
  const training_step step = io::load_checkpoint(ROWPOOL_TESTS_DIR "/io/checkpoint-v1.safetensors",
                                                 tables, "rowwise-adagrad")
                                 .value();
  CHECK(step.count == 7);
  CHECK(step.learning_rate == 0.5F);
  CHECK(decoded(tables[0].table.weights()) == floats{1, 2, 3, 4});
  CHECK(copy_of(tables[0].table.state()) == floats{5, 6});
}

}  // namespace
}  // namespace rowpool::test
