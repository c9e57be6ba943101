#include <filesystem>

#include <rowpool/io.hpp>
#include <rowpool/io/publish.hpp>

#include "tests/storage/trainee.hpp"

namespace rowpool::test {
namespace {

const cpu::executor publisher;

io::model published_at(const std::string& path) { return io::open_model(publisher, path).value(); }

TEST_CASE("a published snapshot has its quantized rows under their ids, in every layout") {
  const scratch folder;
  const trainee trained(storage::make_memory_store(trainee::tables()).value());
  require_ok(trained.train_some(4));
  const storage::snapshot now = trained.tiers.snapshot().value();
  for (const row_layout& layout : any_width_layouts()) {
    require_ok(now.publish(publisher, folder / "model", {.layout = layout}));
    const io::model model = published_at(folder / "model");
    for (const int t : {0, 1}) {
      const table rows = now.weights(t).value().read().value();
      const table expected = quantize(rows.view(), layout).value();
      CHECK((contents_of(model.tables().data()[t].table) == contents_of(expected.view())));
    }
  }

  require_ok(now.publish(publisher, folder / "model"));
  const auto file = io::safetensors_file::open(folder / "model").value();
  CHECK(file.tensors().size() == 3);
  const io::model model = published_at(folder / "model");
  CHECK(model.features()[1].name == "virtual");
  const storage::stored_tensor open = now.weights(1).value();
  const std::array each{feature_bags{.indices = open.ids().first(3), .length = 1},
                        feature_bags{.indices = open.ids().last(3), .length = 1}};
  const storage::batch held = trained.tiers.prefetch(each).value();
  CHECK(pooled(publisher, model.plan(), each, 3) ==
        pooled(publisher, trained.tiers.forward(), held.wait().value(), 3));
}

TEST_CASE(
    "publishing takes features and a rule for unknown ids, and a refusal keeps the old model") {
  const scratch folder;
  const auto store = storage::make_memory_store({{{"items", std::nullopt, 4}}}).value();
  const auto tiers = storage::make_tiered(publisher, store, {}).value();
  require_ok(tiers.set_rows(0, longs{INT64_MAX, 8, 3, 100, 5}, tens()));
  const storage::snapshot now = tiers.snapshot().value();
  const longs ids{INT64_MAX, -4, 5, 6};
  const auto mean = [&] {
    return pooled(publisher, published_at(folder / "model").plan(), bags{ids, named(ints{0, 4})},
                  1);
  };
  io::publish_options how{.features = {{"seen", {0, pooling::mean}}}};
  require_ok(now.publish(publisher, folder / "model", how));
  CHECK(mean() == floats{20, 21, 22, 23});
  how.unknown = unknown_id::default_row;
  check_invalid(now.publish(publisher, folder / "model", how), {"default_id"});
  how.default_id = 9;
  check_invalid(now.publish(publisher, folder / "model", how), {"table 'items'", "default id 9"});
  CHECK(mean() == floats{20, 21, 22, 23});
  how.default_id = 8;
  require_ok(now.publish(publisher, folder / "model", how));
  CHECK(mean() == floats{15, 16, 17, 18});
  how.features[0].feature.table = 1;
  check_invalid(now.publish(publisher, folder / "model", how), {"feature 0", "table 1"});
}

TEST_CASE("a trainer is published in parts, with its features, and a bad row is named") {
  const scratch folder;
  constexpr std::int64_t rows = 40'000;
  constexpr std::int64_t width = 64;
  floats values = dice(2).reals(rows * width);
  const mutable_table_view large = view(values.data(), rows, width);
  const key_index index = key_index::of(longs{-1, 4}).value();
  const trainer model =
      make_trainer(
          publisher,
          {large, trained_table::frozen(tens().with_remap(index.remap(unknown_id::count)))},
          {{.table = 1}, {.transform = id_transform::hash}, {0, pooling::max}})
          .value();
  const std::vector<std::string> names{"large", "small"};
  const row_layout layout{row_format::int4, scale_placement::separate};
  require_ok(io::publish(publisher, folder / "model", model, names, {.layout = layout}));
  const io::model served = published_at(folder / "model");
  const table expected = quantize(large, layout).value();
  CHECK((contents_of(served.tables()[0].table) == contents_of(expected.view())));
  CHECK(served.tables()[1].table.remap.unknown == unknown_id::count);
  CHECK(served.find_feature("small").value() == 0);
  CHECK(served.features()[served.find_feature("large@1").value()].feature.transform ==
        id_transform::hash);

  values[(rows - 2) * width] = 1e5F;
  io::publish_options halves{.layout = row_layout{row_format::fp16}};
  check_error(io::publish(publisher, folder / "other", model, names, halves),
              errc::not_representable, {"table 'large'", "row 39998"});
  CHECK(!std::filesystem::exists(folder / "other"));
  halves.saturate = true;
  require_ok(io::publish(publisher, folder / "other", model, names, halves));
  check_invalid(io::publish(publisher, folder / "other", model, std::span(names).first(1)),
                {"1 names for 2 tables"});
  check_invalid(io::publish(publisher, folder / "other", make_trainer(publisher, {large}).value(),
                            std::span(names).first(1), {.unknown = unknown_id::fault}),
                {"no table has keys"});

  const trainee tiered(storage::make_memory_store(trainee::tables()).value());
  check_invalid(io::publish(publisher, folder / "other", tiered.tiers.model(), names),
                {"snapshot"});
}

TEST_CASE("tiered tables transform ids as their published model does") {
  const scratch folder;
  const feature hashed{
      .pooling = pooling::mean, .padding_index = 7, .transform = id_transform::hash};
  const auto tiers =
      storage::make_tiered(publisher, storage::make_memory_store({{{"items", 5, 4}}}).value(),
                           {hashed})
          .value();
  require_ok(tiers.set_rows(0, from_to(0, 5), tens()));
  require_ok(
      tiers.snapshot().value().publish(publisher, folder / "model", {.features = {{"f", hashed}}}));
  const longs ids{-1, 7, INT64_MIN};
  const ints offsets{0, 3};
  const storage::batch held = tiers.prefetch(bags{ids, offsets}).value();
  CHECK(pooled(publisher, tiers.forward(), held.wait().value(), 1) == floats{20, 21, 22, 23});
  CHECK(pooled(publisher, published_at(folder / "model").plan(), bags{ids, offsets}, 1) ==
        floats{20, 21, 22, 23});
  check_invalid(
      storage::make_tiered(
          publisher, storage::make_memory_store({{{"items", std::nullopt, 4}}}).value(), {hashed})
          .status(),
      {"feature 0", "any id"});
}

TEST_CASE("a checkpoint is refused by a table whose keys have other rows") {
  const scratch folder;
  floats values(2);
  const auto tables = [&](const key_index& index) {
    return std::vector<io::named_trained_table>{
        {"t", mutable_table_view(view(values.data(), 2, 1)).with_remap(index.remap())}};
  };
  const key_index saved = key_index::of(longs{-1, 3}).value();
  require_ok(io::save_checkpoint(folder / "step", tables(saved), sgd::name, {}));
  require_ok(io::load_checkpoint(folder / "step", tables(saved), sgd::name).status());
  const key_index other = key_index::of(longs{-2, 3}).value();
  check_invalid(io::load_checkpoint(folder / "step", tables(other), sgd::name).status(),
                {"id -1 in row 0"});
}

}  // namespace
}  // namespace rowpool::test
