// Hashed tables in memory, and the deltas of trainers.

#include <filesystem>
#include <map>

#include <rowpool/hashed.hpp>
#include <rowpool/io.hpp>

#include "tests/support/by_id.hpp"
#include "tests/support/scratch.hpp"

namespace rowpool::test {
namespace {

constexpr std::int64_t hashed_width = 8;
constexpr std::int64_t known_ids = tested_device::is_host ? 2000 : 200;

hashed_spec adagrad_spec(std::int64_t min_count = 1) {
  return {
      .width = hashed_width, .state_columns = hashed_width, .admission = {min_count}, .seed = 5};
}

admitted admit_all(const trainer& model, const longs& ids, std::int64_t length = 1) {
  device_arrays on;
  return admit(on.device.exec, model, for_each_feature(model.forward(), on.copy_of(ids), length))
      .value();
}

TEST_CASE("a hashed table admits an id at its min_count, and trains as numbered rows do") {
  device_arrays on;
  const auto& exec = on.device.exec;
  hashed_spec spec = adagrad_spec(3);
  spec.initial_range = 0;
  const hashed_table table = hashed_table::make(exec, spec).value();
  const std::int64_t padding = raw_id(7);
  const trainer model =
      make_trainer(exec, {table}, {{.pooling = pooling::mean, .padding_index = padding}}).value();
  const std::span<float> weights = on.allocate<float>(known_ids * hashed_width);
  const std::span<float> state = on.allocate<float>(known_ids * hashed_width);
  const trainer numbered = make_trainer(exec,
                                        {{view(weights.data(), known_ids, hashed_width),
                                          view(state.data(), known_ids, hashed_width)}},
                                        {{.pooling = pooling::mean, .padding_index = 7}})
                               .value();

  dice random(1);
  longs counts(known_ids);
  const auto admitted_so_far = [&] {
    return std::ranges::count_if(counts, [](std::int64_t count) { return count >= 3; });
  };
  int moves = 0;
  for (std::uint64_t step = 0; step < 12; ++step) {
    longs rows(known_ids / 4 * 2);
    std::ranges::generate(rows,
                          [&] { return random.between(0, random.between(0, known_ids - 1)); });
    longs ids;
    const std::int64_t before = admitted_so_far();
    for (const std::int64_t row : rows) {
      ids.push_back(raw_id(row));
      counts.data()[row] += row != 7 ? 1 : 0;
    }
    std::ranges::replace_if(
        rows, [&](std::int64_t row) { return counts.data()[row] < 3; }, 7);
    const admitted done = admit_all(model, ids, 2);
    moves += done.moved ? 1 : 0;
    CHECK(done.rows == admitted_so_far() - before);
    train_on(model, ids, step, 2);
    train_on(numbered, rows, step, 2);
    REQUIRE(served(model.forward(), ids, 2) == served(numbered.forward(), rows, 2));
  }
  CHECK(moves > 1);
  CHECK(table.size() == admitted_so_far());
  CHECK(8 * table.view().remap.entries.size() <= 24 * table.size());
}

TEST_CASE("an erased id is counted anew, and starts from its first row and no state") {
  device_arrays on;
  const hashed_table table = hashed_table::make(on.device.exec, adagrad_spec(2)).value();
  const trainer model = make_trainer(on.device.exec, {table}).value();
  const longs ids{-1, 5};
  CHECK(admit_all(model, {-1, 5, 5, -1, 9}).rows == 2);
  const floats first = served(model.forward(), ids);
  train_on(model, ids, 1);
  const floats trained = served(model.forward(), ids);
  CHECK(table.erase(on.device.exec, longs{5, -1, 9, 5}).value() == 2);
  CHECK(admit_all(model, ids).rows == 0);
  CHECK(served(model.forward(), ids) == floats(2 * hashed_width));
  CHECK(admit_all(model, {5, -1}).rows == 2);
  CHECK(served(model.forward(), ids) == first);
  train_on(model, ids, 1);
  CHECK(served(model.forward(), ids) == trained);
  CHECK(first != trained);
}

TEST_CASE("a sparse gradient keeps its rows while the tables before them grow") {
  const auto trained = [](bool grows) {
    device_arrays on;
    const auto& exec = on.device.exec;
    const auto fresh = [&] { return hashed_table::make(exec, adagrad_spec()).value(); };
    const trainer model = make_trainer(exec, {fresh(), fresh()}).value();
    const longs ids{-1, 5};
    admit_all(model, ids);
    const sparse_gradient sum{on.allocate<std::int64_t>(4),
                              view(on.allocate<float>(4 * hashed_width).data(), 4, hashed_width),
                              on.allocate<std::int64_t>(1).data()};
    require_ok(accumulate(
        exec, group_with(on, model, for_each_feature(model.forward(), on.copy_of(ids), 1), 2, 2, 1),
        sum));
    REQUIRE(on.read(std::span(sum.count, 1)) == longs{4});
    const floats before = served(model.forward(), ids);
    REQUIRE(admit_all(model, grows ? raw_ids(0, known_ids) : ids).moved == grows);
    const lookup_options options =
        on.options_for(bounds_policy::fatal, 0, grouping_bytes(exec, model, {4, 4}).value());
    const std::span step = on.copy_of(std::vector{training_step{.learning_rate = 0.5F}});
    require_ok(
        update(exec, group_gradient(exec, model, sum, options).value(), adagrad{}, step.data()));
    REQUIRE(on.read(step)[0].count == 1);
    floats after = served(model.forward(), ids);
    CHECK(after != before);
    return after;
  };
  CHECK(trained(true) == trained(false));
}

TEST_CASE("a delta by rows is refused once an update has given a row to another key") {
  const scratch folder;
  device_arrays on;
  const auto& exec = on.device.exec;
  const std::vector<std::string> names{"t"};
  const key_index keys = key_index::of(longs{7, 8}).value();
  const auto matrix = [&] { return view(on.allocate<float>(2).data(), 2, 1); };
  mutable_table_view rows(matrix());
  rows = rows.with_remap(keys.remap());
  rows.remap.entries = on.copy_of(tens().with_remap(keys.remap())).remap.entries;
  const trainer model = make_trainer(exec, {track_changes(exec, {rows, matrix()}).value()}).value();
  require_ok(io::publish(exec, folder / "model", model, names));
  train_on(model, {7}, 1);
  require_ok(io::publish(exec, folder / "delta", model, names, {.since = folder / "model"}));
  const live_plan live =
      io::make_live_plan(exec, io::open_model(exec, folder / "model").value()).value();
  const floats row{5};
  require_ok(live.update(exec, {{.ids = named(longs{9}),
                                 .rows = view(row.data(), 1, 1),
                                 .insert = true,
                                 .erased = named(longs{7})}}));
  check_invalid(io::apply_delta(exec, live, folder / "delta"), {"changed its keys"});
  CHECK(served(live.plan(), {9}) == row);
}

TEST_CASE("counts outside the window are forgotten") {
  device_arrays on;
  hashed_spec spec = adagrad_spec(2);
  spec.admission.window = 10;
  const trainer model =
      make_trainer(on.device.exec, {hashed_table::make(on.device.exec, spec).value()}).value();
  CHECK(admit_all(model, raw_ids(0, 25)).rows == 0);
  CHECK(admit_all(model, raw_ids(15, 25)).rows == 10);
  CHECK(admit_all(model, raw_ids(0, 5)).rows == 0);
}

TEST_CASE("all trainers follow a table that moves, and what was made before is refused") {
  device_arrays on;
  const auto& exec = on.device.exec;
  const hashed_table table = hashed_table::make(exec, adagrad_spec()).value();
  const trainer model = make_trainer(exec, {table}).value();
  const trainer other = make_trainer(exec, {table}).value();
  const plan& followed = other.forward();
  const plan copied = plan(other.forward());
  const longs ids = raw_ids(0, 100);
  const grouping early =
      group_with(on, model, for_each_feature(copied, on.copy_of(ids), 1), 100, 100, 0);
  CHECK(admit_all(model, ids).moved);
  CHECK(served(followed, ids) == served(model.forward(), ids));
  const auto stale_request = for_each_feature(copied, on.copy_of(ids), 1);
  const auto out = view(on.allocate<float>(100 * copied.width()).data(), 100, copied.width());
  check_invalid(pooled_lookup(exec, copied, stale_request, out, options_on(on, followed, 100)),
                {"moved", "forward()"});
  check_invalid(update(exec, early, adagrad{}, on.allocate<training_step>(1).data()),
                {"moved", "group again"});

  check_error(admit(exec, model, bags{named(raw_ids(100, 103)), named(ints{0, 2, 4})}).status(),
              errc::bad_offsets, {"bag 1"});
  CHECK(table.size() == 100);
  check_invalid(admit(exec, make_trainer(exec, {on.copy_of(tens())}).value(), bags{}).status(),
                {"no hashed_table"});
  check_invalid(hashed_table::make(exec, {.width = 4, .format = row_format::int8}).status(),
                {"int8"});
  check_invalid(hashed_table::make(exec, {.width = 4, .admission = {0}}).status(), {"min_count 0"});
}

/// A hashed table, a tracked one with a transform, and a frozen one.
struct three_tables {
  three_tables() {
    hashed_spec spec = adagrad_spec();
    spec.unknown = unknown_id::default_row;
    spec.default_id = 77;
    hashed = hashed_table::make(on.device.exec, spec).value();
    const trained_table plain(view(on.allocate<float>(known_ids * 4).data(), known_ids, 4),
                              view(on.allocate<float>(known_ids * 4).data(), known_ids, 4));
    model = make_trainer(on.device.exec,
                         {*hashed, track_changes(on.device.exec, plain).value(),
                          trained_table::frozen(on.copy_of(tens()))},
                         {{0},
                          {.table = 1, .transform = id_transform::hash},
                          {.table = 2, .transform = id_transform::modulo}})
                .value();
  }

  void step(const longs& ids, std::uint64_t seed = 0) const {
    admit_all(model, ids);
    train_on(model, ids, seed);
  }

  status publish(const std::string& path, const io::publish_options& how) const {
    return io::publish(on.device.exec, path, model, names, how);
  }

  [[nodiscard]] std::vector<io::named_trained_table> named() const {
    return {{names[0], *hashed}, {names[1], model.tables()[1]}, {names[2], model.tables()[2]}};
  }

  device_arrays on;
  std::vector<std::string> names{"hashed", "plain", "frozen"};
  std::optional<hashed_table> hashed;
  trainer model;
};

TEST_CASE("a trainer's model and deltas give the bits of a fresh publication, across a restart") {
  const scratch folder;
  const row_layout layout = GENERATE(row_layout{row_format::fp16},
                                     row_layout{row_format::int4, scale_placement::separate});
  auto trained = std::make_unique<three_tables>();
  device_arrays on;
  const auto& exec = on.device.exec;
  dice random(4);
  trained->step(raw_ids(0, 50));
  require_ok(trained->publish(folder / "last", {.layout = layout}));
  const live_plan live =
      io::make_live_plan(exec, io::open_model(exec, folder / "last").value()).value();
  const longs all = raw_ids(0, known_ids);
  for (std::uint64_t round = 0; round < 4; ++round) {
    trained->step(draw_raw_ids(random, known_ids / 4, known_ids), round);
    CHECK(trained->hashed->erase(exec, draw_raw_ids(random, 20, 100)).value() > 0);
    if (round % 2 == 1) {
      const floats before = served(trained->model.forward(), all);
      require_ok(io::save_checkpoint(folder / "step", trained->named(), adagrad::name, {}));
      trained = std::make_unique<three_tables>();
      trained->step(raw_ids(known_ids - 9, known_ids));
      require_ok(io::load_checkpoint(folder / "step", trained->named(), adagrad::name).status());
      CHECK(served(trained->model.forward(), all) == before);
    }
    trained->step(draw_raw_ids(random, 9, known_ids));
    require_ok(trained->publish(folder / "next", {.since = folder / "last"}));
    std::filesystem::rename(folder / "next", folder / "last");
    require_ok(io::apply_delta(exec, live, folder / "last"));
    require_ok(trained->publish(folder / "fresh", {.layout = layout}));
    REQUIRE(served(live.plan(), all) ==
            served(io::open_model(exec, folder / "fresh").value().plan(), all));
  }

  trained->step({raw_id(1), raw_id(2), raw_id(1)});
  require_ok(trained->publish(folder / "small", {.since = folder / "last"}));
  CHECK(io::load_stored_rows(folder / "small", "hashed").value().ids == longs{-2, 0});
  CHECK(io::load_stored_rows(folder / "small", "plain").value().ids.size() == 2);
  CHECK(io::load_stored_rows(folder / "small", "frozen").value().ids.empty());

  require_ok(io::load_checkpoint(folder / "step", trained->named(), adagrad::name).status());
  for (int i = 0; i < 3; ++i) {
    trained->step(all);
    check_invalid(trained->publish(folder / "next", {.since = folder / "small"}),
                  {"changes that these have not had"});
  }
}

TEST_CASE("a table tracks dense and sparse gradients too, and one that does not has no deltas") {
  const scratch folder;
  device_arrays on;
  const auto& exec = on.device.exec;
  const std::vector<std::string> names{"t"};
  const mutable_table_view rows = view(on.allocate<float>(9000).data(), 9000, 1);
  const trainer model = make_trainer(exec, {track_changes(exec, rows).value()}).value();
  require_ok(io::publish(exec, folder / "last", model, names));
  const lookup_options options =
      on.options_for(bounds_policy::fatal, 0, grouping_bytes(exec, model, {4, 4}).value());
  const auto changed_by = [&](const auto& gradient) {
    require_ok(update(exec, group_gradient(exec, model, gradient, options).value(), sgd{},
                      on.copy_of(std::vector{training_step{}}).data()));
    require_ok(io::publish(exec, folder / "next", model, names, {.since = folder / "last"}));
    std::filesystem::rename(folder / "next", folder / "last");
    return io::load_stored_rows(folder / "last", "t").value().ids;
  };
  CHECK(changed_by(sparse_gradient{on.copy_of(longs{8999, 64, 8999, 3}),
                                   view(on.allocate<float>(4).data(), 4, 1),
                                   on.copy_of(longs{3}).data()}) == longs{64, 8999});
  CHECK(changed_by(dense_gradient{on.allocate<float>(9000)}) == from_to(0, 9000));

  const trainer untracked = make_trainer(exec, {rows}).value();
  check_invalid(io::publish(exec, folder / "next", untracked, names, {.since = folder / "last"}),
                {"not tracked", "track_changes"});
}

}  // namespace
}  // namespace rowpool::test
