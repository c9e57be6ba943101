#include <filesystem>

#include "tests/storage/published.hpp"

namespace rowpool::test {
namespace {

const cpu::executor applier;

TEST_CASE("a store's delta has what changed since any publication, and nothing else") {
  const std::string kind = GENERATE(from_range(with_rocksdb({"memory", "file"})));
  CAPTURE(kind);
  const scratch folder;
  store_pointer store = open_store(kind, folder / "store", published_schema()).value();
  const auto reopen = [&](bool read_only) {
    require_ok(store->is_read_only() ? status{} : store->commit());
    if (kind != "memory") {
      store.reset();
      store = open_store(kind, folder / "store", published_schema(), read_only).value();
    }
  };
  const io::publish_options small{.layout = row_layout{row_format::int8}};
  put_rows(*store, 0, raw_ids(0, 300), 1);
  put_rows(*store, 1, from_to(0, 300), 2);
  require_ok(publish_from(*store, folder / "model", small));

  put_rows(*store, 0, {-1, 12, 13, -1}, 3);
  reopen(false);
  require_ok(store->erase(0, longs{0, 13, 14}));
  require_ok(store->erase(1, longs{5}));
  reopen(true);
  require_ok(publish_from(*store, folder / "first", {.since = folder / "model"}));
  CHECK(ids_in(folder / "first", "hashed") == std::pair(longs{-1, 12}, longs{0, 13, 14}));
  CHECK(ids_in(folder / "first", "bounded") == std::pair(longs{5}, longs{}));

  reopen(false);
  const auto tiers = storage::make_tiered(applier, store, {}).value();
  require_ok(tiers.set_rows(0, raw_ids(300, 305), tens()));
  require_ok(tiers.evict(0, {.count_below = 0, .count_decay = 0.5F}).status());
  require_ok(tiers.commit());
  io::publish_options same = small;
  same.since = folder / "first";
  require_ok(publish_from(*store, folder / "second", same));
  CHECK(ids_in(folder / "second", "hashed").first.size() == 5);
  require_ok(publish_from(*store, folder / "both", {.since = folder / "model"}));
  require_ok(publish_from(*store, folder / "fresh", small));
  const floats expected = first_rows(live_model(folder / "fresh").plan());
  const live_plan stepwise = live_model(folder / "model");
  CHECK(first_rows(stepwise.plan()) != expected);
  require_ok(io::apply_delta(applier, stepwise, folder / "first"));
  require_ok(io::apply_delta(applier, stepwise, folder / "second"));
  CHECK(first_rows(stepwise.plan()) == expected);
  const live_plan at_once = live_model(folder / "model");
  require_ok(io::apply_delta(applier, at_once, folder / "both"));
  CHECK(first_rows(at_once.plan()) == expected);

  // A model with its deltas is the fresh one, to whatever follows.
  CHECK(tiers.evict(0, {.norm_below = 1e9F}).value() == 305);
  require_ok(
      tiers.snapshot().value().publish(applier, folder / "third", {.since = folder / "fresh"}));
  require_ok(io::apply_delta(applier, stepwise, folder / "third"));
  CHECK(stepwise.tables()[0].view().remap.entries.size() == 8);
}

TEST_CASE("rows of blocks keep their values through a reopened store, a model and a delta") {
  const row_layout layout = GENERATE(from_range(all_layouts()));
  const std::string kind = GENERATE(from_range(with_rocksdb({"file"})));
  if (block_width(layout.format) == 1 || layout.scales == scale_placement::separate) {
    return;
  }
  CAPTURE(kind, to_string(layout.format));
  const scratch folder;
  const storage::schema tables{{{.name = "items", .width = 512, .layout = layout, .hashed = true}}};
  const longs ids{7, -3, 1, 900};
  const table rows = encoded(dice(1).reals(std::ssize(ids) * 512), 512, layout);
  const auto store_and_publish = [&](std::int64_t first, const io::publish_options& how) {
    const auto store = open_store(kind, folder / "store", tables).value();
    require_ok(store->put({0,
                           std::span(ids).subspan(detail::to_size(first), 2),
                           {rows.view().row(first), rows.view().row(first + 2)}}));
    require_ok(publish_from(*store, folder / (first == 0 ? "model" : "delta"), how));
  };
  store_and_publish(0, {});
  store_and_publish(2, {.since = folder / "model"});
  const live_plan live = live_model(folder / "model");
  require_ok(io::apply_delta(applier, live, folder / "delta"));
  CHECK((pooled(applier, live.plan(), std::array{feature_bags{.indices = ids, .length = 1}}, 4) ==
         decoded(rows.view())));
}

struct delta_chain {
  delta_chain() {
    for (std::uint64_t number = 0; number < 3; ++number) {
      put_rows(*store, 0, raw_ids(0, 20 + 50 * static_cast<std::int64_t>(number)), number);
      put_rows(*store, 1, {7}, number);
      require_ok(publish_from(*store, path(number), {.since = number > 0 ? path(number - 1) : ""}));
    }
  }

  [[nodiscard]] std::string path(std::uint64_t number) const {
    return folder / std::to_string(number);
  }

  scratch folder;
  store_pointer store = storage::make_memory_store(published_schema()).value();
};

TEST_CASE_METHOD(delta_chain,
                 "a missing, repeated, misordered, foreign or damaged delta changes nothing") {
  const live_plan live = live_model(path(0));
  const floats before = first_rows(live.plan());
  check_invalid(io::apply_delta(applier, live, path(2)), {path(2), "missing"});
  check_invalid(io::apply_delta(applier, live, delta_chain().path(1)), {"another model"});
  check_error(io::apply_delta(applier, live, path(0)), errc::bad_file, {"no delta"});
  check_error(io::open_model(applier, path(1)).status(), errc::bad_file, {"a delta and no model"});
  const std::string whole = read_file(path(1));
  std::int64_t accepted = 0;
  for (std::size_t place = 0; place < whole.size(); place += 7) {
    std::string damaged = whole;
    damaged[place] ^= 1;
    const std::string file =
        folder.write("damaged", place % 5 == 0 ? whole.substr(0, place) : damaged);
    // Opening a file that was written just now would wait for the clock to tick.
    std::filesystem::last_write_time(
        file, std::filesystem::last_write_time(file) - std::chrono::seconds(1));
    accepted += io::apply_delta(applier, live, file).code() != errc::bad_file ? 1 : 0;
  }
  CHECK(accepted == 0);
  CHECK(first_rows(live.plan()) == before);

  require_ok(io::apply_delta(applier, live, path(1)));
  check_invalid(io::apply_delta(applier, live, path(1)), {"applied already"});
  require_ok(io::apply_delta(applier, live, path(2)));
  check_invalid(io::apply_delta(applier, live, path(1)), {"out of order"});
}

TEST_CASE_METHOD(delta_chain, "deltas follow the model that is swapped in, unless it is mapped") {
  const live_plan live = live_model(path(0));
  require_ok(io::apply_delta(applier, live, path(1)));
  const std::vector<live_table> again = io::open_model(applier, path(0)).value().live_tables();
  require_ok(live.swap(applier, {{0, again[0]}}));
  check_invalid(io::apply_delta(applier, live, path(2)), {"its parent"});
  require_ok(live.swap(applier, {{1, again[1]}}));
  require_ok(io::apply_delta(applier, live, path(1)));
  const io::model mapped = io::open_model(applier, path(0), {.map = true}).value();
  check_invalid(io::apply_delta(applier, io::make_live_plan(applier, mapped).value(), path(1)),
                {"read-only"});
}

TEST_CASE_METHOD(delta_chain, "a model whose rows a delta has changed cannot be served again") {
  const io::model model = io::open_model(applier, path(0)).value();
  const live_plan live = io::make_live_plan(applier, model).value();
  require_ok(io::apply_delta(applier, live, path(1)));
  for (const int table : {0, 1}) {
    check_invalid(live.swap(applier, {{table, model.live_tables().data()[table]}}),
                  {"open the model again"});
    require_ok(live.swap(applier, {{table, live.tables().data()[table]}}));
  }
  check_invalid(io::make_live_plan(applier, model).status(), {"open the model again"});
  require_ok(io::apply_delta(applier, live, path(2)));
}

TEST_CASE_METHOD(delta_chain, "no plan reads a table by keys that another has changed") {
  const io::model model = io::open_model(applier, path(0)).value();
  const live_plan live = io::make_live_plan(applier, model).value();
  const floats before = first_rows(model.plan());
  {
    const live_plan second = io::make_live_plan(applier, model).value();
    check_invalid(io::apply_delta(applier, live, path(1)), {"another live plan"});
    CHECK(first_rows(second.plan()) == before);
    CHECK(first_rows(model.plan()) == before);
  }
  const live_plan moved_on = io::make_live_plan(applier, model).value();
  const std::vector<live_table> own = io::open_model(applier, path(0)).value().live_tables();
  require_ok(moved_on.swap(applier, {{0, own[0]}, {1, own[1]}}));
  require_ok(io::apply_delta(applier, live, path(1)));
  CHECK(first_rows(moved_on.plan()) == before);

  floats out(detail::to_size(model.plan().width()));
  check_invalid(pooled_lookup(applier, model.plan(), bags{named(longs{1}), named(longs{0, 1, 1})},
                              view(out.data(), 1, model.plan().width())),
                {"changed the keys"});
}

TEST_CASE_METHOD(delta_chain, "a delta does not replace the file that it follows") {
  std::filesystem::create_symlink(path(0), folder / "link");
  const std::string model = read_file(path(0));
  for (const std::string& same : {path(0), std::string(folder / "link")}) {
    check_invalid(publish_from(*store, same, {.since = path(0)}), {"another path"});
  }
  check_invalid(publish_from(*store, path(2), {.since = path(2)}), {"another path"});
  CHECK((read_file(path(0)) == model));
}

TEST_CASE("small values keep their precision in an NVFP4 model and its deltas") {
  const scratch folder;
  const auto store =
      storage::make_memory_store({{{.name = "items", .width = 64, .hashed = true}}}).value();
  io::publish_options how{.layout = row_layout{row_format::nvfp4}};
  const longs ids{7, -3};
  floats values(64, 0x3p-14F);
  values.resize(128, 0x3p-9F);
  const auto rows_in_model = GENERATE(0U, 1U);
  const std::array<std::size_t, 3> ends{0, rows_in_model, 2};
  for (const std::size_t file : {0U, 1U}) {
    const std::size_t first = ends.at(file);
    const std::size_t count = ends.at(file + 1) - first;
    require_ok(store->put({0, std::span(ids).subspan(first, count),
                           std::as_bytes(std::span(values).subspan(64 * first, 64 * count))}));
    require_ok(publish_from(*store, folder / std::to_string(file), how));
    how.since = folder / "0";
  }
  const live_plan live = live_model(folder / "0");
  require_ok(io::apply_delta(applier, live, folder / "1"));
  CHECK(pooled(applier, live.plan(), std::array{feature_bags{.indices = ids, .length = 1}}, 2) ==
        values);
}

TEST_CASE_METHOD(delta_chain, "a delta is not written for another model or other options") {
  const auto refusal = [&](io::publish_options how, const std::string& since) {
    how.since = since;
    return publish_from(*store, folder / "next", how);
  };
  check_invalid(refusal({}, delta_chain().path(1)), {"other tables"});
  check_invalid(refusal({.layout = row_layout{row_format::int8}}, path(2)),
                {"fp32", "cannot change"});
  check_invalid(refusal({.unknown = unknown_id::count}, path(2)), {"rule for unknown ids"});
  check_invalid(refusal({.features = {{"f", {}}}}, path(2)), {"other features"});
  require_ok(io::save_tables(folder / "tables", std::array{io::named_table{"t", tens()}}));
  check_invalid(refusal({}, folder / "tables"), {"not written by publishing"});
  check_invalid(storage::snapshot(store->snapshot().value(), storage::unseen_rows::zeros)
                    .publish(applier, folder / "next", {.since = path(2)}),
                {"other tables"});

  const io::publish_options how{
      .features = {{"f", {}}}, .unknown = unknown_id::default_row, .default_id = -1};
  require_ok(publish_from(*store, folder / "model", how));
  require_ok(store->erase(0, longs{-1}));
  check_invalid(refusal(how, folder / "model"), {"default id -1"});
  CHECK(!std::filesystem::exists(folder / "next"));
}

TEST_CASE("a model and a delta of format version 1 still apply") {
  const std::string kept = ROWPOOL_TESTS_DIR "/storage/published-v1/";
  const live_plan live = live_model(kept + "model.safetensors");
  CHECK(served(live.plan(), {-1, 7, 8}) == floats{0, 1, 2, 3, 10, 11, 12, 13, 0, 0, 0, 0});
  require_ok(io::apply_delta(applier, live, kept + "delta.safetensors"));
  CHECK(served(live.plan(), {-1, 7, 8}) == floats{30, 31, 32, 33, 0, 0, 0, 0, 40, 41, 42, 43});

  const scratch folder;
  std::filesystem::copy(kept + "store", folder / "store");
  const auto store = storage::reopen_file_store(folder / "store").value();
  require_ok(publish_from(*store, folder / "again", {.since = kept + "model.safetensors"}));
  CHECK(ids_in(folder / "again", "items") == std::pair(longs{-1, 8}, longs{7}));
}

}  // namespace
}  // namespace rowpool::test
