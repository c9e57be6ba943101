#include <rowpool/backend/executors.hpp>
#include <rowpool/io/model.hpp>
#include <rowpool/live.hpp>
#include <rowpool/ops/score.hpp>

#include "tests/support/exported.hpp"
#include "tests/support/mapping.hpp"
#include "tests/support/scratch.hpp"
#include "tests/support/tables.hpp"
#include "tests/support/test.hpp"

namespace rowpool::test {
namespace {

using named_tables = std::vector<io::named_table>;
using named_features = std::vector<io::named_feature>;

const cpu::executor opener;

/// The rows that a sequence lookup gives for each feature that is marked as a sequence, in turn.
template <class Executor>
floats sequences_of(const Executor& exec, const io::model& model,
                    const std::vector<feature_bags>& input) {
  std::int64_t indices = 0;
  for (const feature_bags& each : input) {
    indices += each.indices.size();
  }
  const std::int64_t stride = model.plan().sequence_width();
  floats all(static_cast<std::size_t>(indices * stride), nan);
  require_ok(sequence_lookup(exec, model.plan(), input, view(all.data(), indices, stride)));
  floats marked;
  auto row = all.begin();
  for (std::size_t f = 0; f < input.size(); ++f) {
    const io::named_feature& each = model.features()[f];
    const auto width = model.tables()[static_cast<std::size_t>(each.feature.table)].table.width;
    for (std::int64_t i = 0; i < input[f].indices.size(); ++i, row += stride) {
      marked.insert(marked.end(), row, row + (each.sequence ? width : 0));
    }
  }
  return marked;
}

TEST_CASE("an exported model gives its modules' outputs", "[exported]") {
  const exported recorded;
  const auto check = [&](const auto& on, const io::model_options& options) {
    const io::model model = io::open_model(on, recorded.model_path(), options).value();
    recorded.check_output(pooled(on, model.plan(), recorded.request(model), recorded.batch()));
    recorded.check_sequences(sequences_of(on, model, recorded.request(model)));
  };
  check(opener, {});
  check(opener, {.prefault = true});
  check(opener, {.map = true});
  check(opener, {.packing = {.row_alignment = 64}});
  check(portable::executor(), {.repack = true});
}

TEST_CASE("a model's errors name the feature and the table") {
  const scratch folder;
  const floats rows(6);
  const named_tables tables{{"users", view(rows.data(), 3, 2)}, {"items", view(rows.data(), 2, 2)}};
  require_ok(io::save_model(folder / "model", tables, named_features{{"clicks", {.table = 1}}}));
  const io::model model = io::open_model(opener, folder / "model").value();
  const live_plan live = io::make_live_plan(opener, model).value();
  const std::vector<int> ids{2};
  const std::vector<int> offsets{0, 1};
  floats out(2);
  const auto names_both = [](const status& found) {
    return found.message().starts_with("feature 0 ('clicks', of table 'items')");
  };
  for (const plan& each : {model.plan(), live.plan()}) {
    fault_record fault;
    const status found = pooled_lookup(opener, each, bags{ids, offsets}, view(out.data(), 1, 2),
                                       {.first_fault = &fault});
    CHECK(names_both(found));
    CHECK(each.explain(fault).message() == found.message());
    CHECK(names_both(pooled_lookup(opener, each, std::array{feature_bags{.indices = ids}},
                                   view(out.data(), 1, 2))));
    CHECK(names_both(
        ops::score(opener, each, view(rows.data(), 1, 2), {ids, offsets}, {out.data(), 1})));
  }
  const status refused =
      live.update(opener, {{.table = 1, .ids = ids, .rows = view(rows.data(), 1, 2)}});
  CHECK(refused.message().starts_with("table 1 ('items')"));
}

TEST_CASE("version 1 of the model format still opens, also as tables") {
  const std::string path = std::string(committed_export) + "/model-v1.safetensors";
  const io::model model = io::open_model(opener, path).value();
  const io::named_feature& padded = model.features()[model.find_feature("mean").value()];
  CHECK(padded.feature.pooling == pooling::mean);
  CHECK(padded.feature.padding_index == 2);
  const io::named_feature& shared = model.features()[model.find_feature("seen@b").value()];
  CHECK(shared.input == "seen");
  CHECK(model.find_table("floats.b").value() == static_cast<std::size_t>(shared.feature.table));

  const auto file = io::safetensors_file::open(path).value();
  CHECK(io::table_names(file).size() == model.tables().size());
  for (const io::named_table& each : model.tables()) {
    CHECK((contents_of(io::view_table(file, each.name).value()) == contents_of(each.table)));
  }
}

TEST_CASE("version 2 of the model format, with a transform and keys, is as it was written") {
  const std::string path = ROWPOOL_TESTS_DIR "/io/model-v2.safetensors";
  const longs ids{7, -1, 5, 3, INT64_MIN};
  const ints offsets{0, 2, 5};
  for (const bool map : {false, true}) {
    const io::model model = io::open_model(opener, path, {.map = map}).value();
    CHECK(pooled(opener, model.plan(), bags{ids, offsets}, 1) ==
          floats{30, 32, 34, 36, 70, 73, 76, 79});
  }
  const scratch folder;
  const key_index index = key_index::of(longs{0, 5, INT64_MIN, -1, 77}).value();
  require_ok(io::save_model(
      folder / "model",
      named_tables{{"rows", tens()},
                   {"keyed", tens().with_remap(index.remap(unknown_id::default_row, 4))}},
      named_features{{"hashed", {.transform = id_transform::hash}}, {"raw", {1}}}));
  CHECK((read_file(folder / "model") == read_file(path)));
}

TEST_CASE("a saved model comes back whole, mapped or copied, and its plan outlives it") {
  const scratch folder;
  const longs kept{-1, 4, 2};
  ints slots(8);
  require_ok(fill_remap_hash(slots, kept));
  const table codes = quantize(tens(), {row_format::int4, scale_placement::separate}).value();
  const named_tables tables{{"z", codes.view().with_remap(remap_by_array(kept))},
                            {"empty", tens().slice(0, 0)},
                            {"a", tens().with_remap(remap_by_hash(slots, 3))}};
  const named_features features{
      {"last", {2, pooling::mean, weighting::normalize, -1, 12}, "shared"},
      {"first", {0, pooling::max, weighting::ignore, 1, 0}, "shared"},
      {"next", {2}}};
  require_ok(io::save_model(folder / "m", tables, features));

  const bool map = GENERATE(false, true);
  plan run;
  {
    const io::model model = io::open_model(opener, folder / "m", {.map = map}).value();
    REQUIRE(model.tables().size() == 3);
    CHECK(model.find_table("a").value() == 2);
    CHECK(model.find_feature("next").value() == 2);
    CHECK(model.features()[0].input == "shared");
    CHECK(model.features()[2].input == "next");
    CHECK(model.features()[2].feature.column == 4);
    check_invalid(model.find_table("b").status(), {"no table 'b'", "'z', 'empty', 'a'"});
    check_invalid(model.find_feature("a").status(), {"no feature 'a'", "'last'"});
    run = model.plan();
  }
  if (!map) {
    std::filesystem::resize_file(folder / "m", 0);  // Which a mapping would not survive.
  }
  const plan original = make_plan(opener, {tables[0].table, tables[1].table, tables[2].table},
                                  {features[0].feature, features[1].feature, features[2].feature})
                            .value();
  const ints indices{1, -1, 2, 1, 2, 0, 1};
  const ints offsets{0, 3, 5, 7};
  const floats weights{1, 2, 3, 4, 5, 6, 7};
  const auto output_of = [&](const plan& each) {
    floats out(16);
    require_ok(
        pooled_lookup(opener, each, bags{indices, offsets, weights}, view(out.data(), 1, 16)));
    return out;
  };
  CHECK(output_of(run) == output_of(original));
}

TEST_CASE("a model takes updates, and a mapped one refuses them") {
  const scratch folder;
  const longs kept{4, -1, 2};
  require_ok(io::save_model(folder / "m",
                            named_tables{{"a", tens().with_remap(remap_by_array(kept))}},
                            named_features{{"f", {0, pooling::mean}}}));
  const bool map = GENERATE(false, true);
  const io::model model = io::open_model(opener, folder / "m", {.map = map}).value();
  const live_plan live = io::make_live_plan(opener, model).value();
  const ints id{2};
  const status updated = live.update(opener, {{0, id, tens().slice(1, 1)}});
  map ? check_invalid(updated, {"read-only", "mapped"}) : require_ok(updated);
  CHECK(pooled(opener, live.plan(), bags{named(ints{2, 2}), named(ints{0, 2})}, 1)[0] ==
        (map ? 20 : 10));
}

TEST_CASE("a live plan keeps its model alive, and a table that is swapped in keeps its own") {
  const scratch folder;
  require_ok(io::save_model(folder / "m", named_tables{{"a", tens()}}, named_features{{"f"}}));
  const io::model_options options{.map = GENERATE(false, true)};
  const auto open = [&] { return io::open_model(opener, folder / "m", options).value(); };
  const auto row_2 = [](const plan& run) {
    return pooled(opener, run, bags{named(ints{2}), named(ints{0, 1})}, 1);
  };
  const plan& first = io::make_live_plan(opener, open()).value().plan();
  CHECK(row_2(first) == floats{20, 21, 22, 23});

  const live_plan live = make_live_plan(opener, open().live_tables()).value();
  const std::weak_ptr<const void> old = live.tables()[0].owner();
  require_ok(live.swap(opener, {{0, open().live_tables()[0]}}));
  CHECK(!old.expired());
  require_ok(live.settle(opener));
  CHECK(old.expired());
  CHECK(row_2(live.plan()) == floats{20, 21, 22, 23});
}

TEST_CASE("options that a model could not follow are refused") {
  const std::string path = exported().model_path();
  const auto open = [&](const io::model_options& options) {
    return io::open_model(opener, path, options).status();
  };
  check_invalid(open({.repack = true, .map = true}), {"map", "repack"});
  check_invalid(open({.packing = {.row_alignment = 64}, .map = true}), {"map", "packing"});
  check_invalid(open({.packing = {.huge_pages = false}, .map = true}), {"map", "packing"});
}

TEST_CASE("a model of many tables opens, and each is found by its name") {
  const scratch folder;
  constexpr int count = 50'000;
  named_tables tables;
  named_features features;
  for (int t = 0; t < count; ++t) {
    tables.push_back({"table" + std::to_string(t), tens().slice(t % 5, 1)});
    features.push_back({"feature" + std::to_string(t), {t}});
  }
  require_ok(io::save_model(folder / "m", tables, features));
  const io::model model = io::open_model(opener, folder / "m").value();
  int right = 0;
  for (std::size_t t = 0; t < tables.size(); ++t) {
    right += model.find_table(tables[t].name).value() == t &&
                     model.find_feature(features[t].name).value() == t &&
                     contents_of(model.tables()[t].table) == contents_of(tables[t].table)
                 ? 1
                 : 0;
  }
  CHECK(right == count);
}

TEST_CASE("a model may have nothing in it") {
  const scratch folder;
  require_ok(io::save_model(folder / "m", {}, {}));
  const bool map = GENERATE(false, true);
  const io::model model = io::open_model(opener, folder / "m", {.lock = true, .map = map}).value();
  CHECK(model.plan().width() == 0);
  check_invalid(model.find_table("t").status(), {"the model has none"});
}

TEST_CASE("a model that could not be opened is not saved") {
  const scratch folder;
  const std::string path = folder.write("m", "old");
  const auto check_refused = [&](const named_tables& tables, const named_features& features,
                                 std::string_view words) {
    check_invalid(io::save_model(path, tables, features), {path, words});
    CHECK(read_file(path) == "old");
    CHECK(folder.files() == 1);
  };
  const named_tables one{{"t", tens()}};
  check_refused(one, {{"f", {1}}}, "reads table 1");
  check_refused(one, {{"f"}, {"f"}}, "two features have the name 'f'");
  check_refused(one, {{"f"}, {""}}, "feature 1 has no name");
  check_refused(one, {{"\xFF"}}, "UTF-8");
  check_refused(one, {{"f"}, {"g", {.column = 3}}}, "inside feature 0");
  check_refused({{"t", tens()}, {"t", tens()}}, {}, "two tables have the name 't'");
}

TEST_CASE("a damaged description of a model is refused by its cause") {
  const scratch folder;
  const std::vector<std::byte> bytes(16);
  const auto open = [&](const io::metadata& notes) {
    require_ok(io::save_tensors(folder / "m", std::vector<io::tensor>{{"t", "F32", {2, 2}, bytes}},
                                notes));
    return io::open_model(opener, folder / "m").status();
  };
  const std::string good =
      R"({"version":1,"tables":["t"],"features":[{"name":"f","input":"f","table":"t",)"
      R"("pooling":"sum","weighting":"scale","column":0,"padding_index":1,"later":0}]})";
  const auto check_refused = [&](std::string_view from, std::string_view to,
                                 std::string_view words) {
    std::string damaged = good;
    damaged.replace(damaged.find(from), from.size(), to);
    check_error(open({{"rowpool.model", damaged}}), errc::bad_file, {folder / "m", words});
  };
  require_ok(open({{"rowpool.model", good}}));
  check_refused("}]}", "", "not a JSON object");
  check_refused(":1", ":3", "model version is 3");
  check_refused(R"(["t"])", "[0]", "'tables'");
  check_refused(R"(["t"])", R"(["u"])", "no tensor 'u'");
  check_refused(R"(["t"])", R"(["t","t"])", "two tables");
  check_refused("features", "other", "'features'");
  check_refused("[{", "[7,{", "feature 0: its description has no 'name'");
  check_refused(R"("table":"t")", R"("table":"u")", "no table 'u'");
  check_refused("sum", "median", "'median' is no pooling");
  check_refused("scale", "normalize", "expected mean");
  check_refused(R"("column":0)", R"("column":-1)", "'column'");
  check_refused(R"("column":0)", R"("column":9223372036854775807)", "its column is");
  check_refused(R"(index":1)", R"(index":1.5)", "'padding_index'");
  check_refused(R"(index":1)", R"(index":9223372036854775808)", "'padding_index'");
  check_error(open({{"rowpool.model", good}, {"rowpool.version", "2"}}), errc::bad_file,
              {"format version is '2'"});
  check_error(open({}), errc::bad_file, {"it is no model"});
  check_error(io::open_model(opener, folder / "none").status(), errc::io_error, {folder / "none"});
  check_invalid(io::open_model(opener, exported().model_path(),
                               {.repack = true, .packing = {.row_alignment = 3}})
                    .status(),
                {"row_alignment is 3"});
}

#if defined(__linux__)

std::string save_zeros(const scratch& folder, std::int64_t table_kib) {
  const table zeros = table::zeros(table_kib, 256, {}).value();
  require_ok(
      io::save_model(folder / "m", named_tables{{"t", zeros.view()}}, named_features{{"f"}}));
  return folder / "m";
}

mapping mapping_of(const io::model& model) { return mapping(model.tables()[0].table.data); }

TEST_CASE("a model lets go of its file, and a mapped one reads no row unless it is prefaulted") {
  const scratch folder;
  constexpr std::int64_t table_kib = 16384;
  const std::string path = save_zeros(folder, table_kib);
  const mapping prefaulted =
      mapping_of(io::open_model(opener, path, {.prefault = true, .map = true}).value());
  CHECK(prefaulted.says(path));
  CHECK(prefaulted.resident_kib() >= table_kib);
  const mapping lazy = mapping_of(io::open_model(opener, path, {.map = true}).value());
  CHECK(lazy.says(path));
  CHECK(lazy.resident_kib() < table_kib / 2);

  const io::model copied = io::open_model(opener, path).value();
  CHECK(read_file("/proc/self/maps").find(path) == std::string::npos);
  CHECK(mapping_of(copied).says(" hg") == takes_huge_page_advice());
}

#endif

}  // namespace
}  // namespace rowpool::test
