#include <rowpool/io.hpp>

#include "tests/storage/trainee.hpp"

namespace rowpool::test {
namespace {

TEST_CASE("a snapshot does not change while training goes on") {
  const scratch folder;
  const trainee model(
      storage::open_file_store(folder / "store", trainee::tables(), small_segments).value());
  require_ok(model.train_some(4));
  const storage::snapshot then = model.tiers.snapshot().value();
  const storage::stored_tensor weights = then.weights(0).value();
  const table copy = weights.read().value();
  for (int round = 0; round < 8; ++round) {
    require_ok(model.train_some(4));
    require_ok(model.tiers.commit());
  }
  CHECK(then.step().count == 4);
  CHECK(weights.equal(copy.view()).value());
  CHECK(!weights.equal(model.tiers.snapshot().value().weights(0).value()).value());

  const storage::snapshot elsewhere = storage::snapshot::open(then.descriptor().value()).value();
  CHECK(elsewhere.weights(0).value().equal(weights).value());
  CHECK(elsewhere.state(1).value().equal(then.state(1).value()).value());
  check_invalid(elsewhere.weights(0).value().set({}, {}), {"read-only"});
}

TEST_CASE("a stored tensor is read by rows or by ids, compared, and set") {
  const auto store = storage::make_memory_store(
                         {{{"bounded", 6, 4}, {"virtual", std::nullopt, 4, {row_format::fp16}, 1}}})
                         .value();
  const auto tiers =
      storage::make_tiered(cpu::executor(), store, {}, {.unseen = storage::unseen_rows::zeros})
          .value();
  require_ok(tiers.set_rows(0, from_to(0, 5), tens()));
  require_ok(tiers.set_rows(1, longs{390, 105, 200, 399, 100}, tens()));
  const storage::snapshot now = tiers.snapshot().value();
  const auto values = [](const result<table>& rows) { return decoded(rows.value().view()); };

  const storage::stored_tensor bounded = now.weights(0).value();
  CHECK(longs{bounded.rows(), bounded.width()} == longs{6, 4});
  CHECK(values(bounded.narrow(4, 2)) == floats{40, 41, 42, 43, 0, 0, 0, 0});
  CHECK(values(bounded.get(longs{2, 0})) == floats{20, 21, 22, 23, 0, 1, 2, 3});
  CHECK(values(bounded.narrow(6, 0)).empty());
  check_invalid(bounded.narrow(5, 2).status(), {"2 rows from row 5", "has 6"});
  check_error(bounded.get(longs{6}).status(), errc::index_out_of_range, {"id 6"});
  check_invalid(bounded.bucket_counts(1, 0, 6).status(), {"virtual"});
  check_invalid(now.state(0).status(), {"no optimizer state"});
  check_error(now.descriptor().status(), errc::unsupported, {"file store"});

  const storage::stored_tensor open = now.weights(1).value();
  CHECK(open.layout().format == row_format::fp16);
  CHECK(longs(open.ids().begin(), open.ids().end()) == longs{100, 105, 200, 390, 399});
  CHECK(values(open.narrow(1, 1)) == floats{10, 11, 12, 13});
  CHECK(open.bucket_counts(100, 1, 4).value() == longs{2, 1, 2, 0});
  check_error(open.bucket_counts(100, 1, 2).status(), errc::index_out_of_range,
              {"id 390", "bucket 3"});

  floats near = values(bounded.read());
  near[16] += 2e-4F;
  CHECK(!bounded.equal(view(near.data(), 6, 4)).value());
  CHECK(bounded.allclose(view(near.data(), 6, 4)).value());
  CHECK(!bounded.allclose(view(near.data(), 6, 4), {.relative = 1e-6F}).value());
  CHECK(!bounded.allclose(tens()).value());
  near[0] = infinity;
  CHECK(!bounded.allclose(view(near.data(), 6, 4), {1, 1}).value());

  const float state = 7;
  require_ok(open.set(longs{105}, tens().slice(4, 1)));
  require_ok(now.state(1).value().set(longs{105}, view(&state, 1, 1)));
  CHECK(values(open.get(longs{105})) == floats{10, 11, 12, 13});
  const storage::snapshot later = tiers.snapshot().value();
  CHECK(values(later.weights(1).value().get(longs{105})) == floats{40, 41, 42, 43});
  CHECK(values(later.state(1).value().get(longs{105})) == floats{7});
}

TEST_CASE("a snapshot is saved as a checkpoint") {
  const scratch folder;
  storage::schema tables = trainee::tables();
  // More than is written at once.
  tables.tables.push_back({"codes", 70'000, 120, {row_format::int4}});
  const trainee model(storage::make_memory_store(tables).value());
  require_ok(model.train_some(3));
  const storage::snapshot now = model.tiers.snapshot().value();
  require_ok(now.save(folder / "saved"));

  floats weights(trainee::ids * 24);
  floats state(weights.size());
  const io::named_trained_table into{
      "bounded", {view(weights.data(), trainee::ids, 24), view(state.data(), trainee::ids, 24)}};
  CHECK(io::load_checkpoint(folder / "saved", {&into, 1}, "adagrad").value().count == 3);
  CHECK(now.weights(0).value().equal(into.table.weights()).value());
  CHECK(now.state(0).value().equal(into.table.state()).value());

  const auto file = io::safetensors_file::open(folder / "saved").value();
  const storage::stored_tensor open = now.weights(1).value();
  check_invalid(io::view_table(file, "virtual").status(), {"virtual.ids"});
  CHECK(open.equal(io::view_stored_rows(file, "virtual").value()).value());
  CHECK(std::ranges::equal(file.find("virtual.ids")->bytes, std::as_bytes(open.ids())));
  CHECK(file.find("virtual.usage")->shape == longs{2 * open.rows()});
  CHECK(now.weights(2).value().equal(io::view_table(file, "codes").value()).value());

  const std::string before = read_file(folder / "saved");
  const storage::snapshot strict(storage::make_memory_store(tables).value()->snapshot().value(),
                                 storage::unseen_rows::error);
  check_error(strict.save(folder / "saved"), errc::index_out_of_range, {"id 0"});
  CHECK(read_file(folder / "saved").size() == before.size());
  CHECK(folder.files() == 1);
}

}  // namespace
}  // namespace rowpool::test
