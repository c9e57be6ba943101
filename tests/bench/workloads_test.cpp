// Each kind of workload in rowpool-bench, on the device that these tests are compiled for.

#include <rowpool/io/model.hpp>

#include "tests/bench/shell.hpp"

namespace rowpool::test {
namespace {

TEST_CASE_METHOD(shell, "generated lookups pass their check in every format and pooling mode") {
  const std::string format =
      GENERATE("fp32", "fp16", "bf16", "fp8", "fp8_e4m3", "int8", "int4", "int2");
  for (const char* mode : {"sum --weighted --zipf 1.05", "mean --output-type fp16",
                           "max --output-type bf16", "none --threads 2"}) {
    const auto result = json(
        "lookup --features 3 --rows 50 --width 19 --batch 4 --bag-size 5 --iterations 2 --format " +
        format + " --pooling " + mode);
    CHECK(longs{result["features"], result["bags"], result["indices"]} == longs{3, 12, 60});
    CHECK(result["ns_per_row"] > 0);
    CHECK(result["gb_per_s"] > 0);
    CHECK(result["passed"] == true);
  }
  CHECK(json("lookup --rows 5 --batch 0")["bags"] == 0);
}

TEST_CASE_METHOD(shell, "a log is looked up in a file's tables") {
  const std::string log = "--tables tens --input " +
                          folder.write("log", "user,item,weight\r\n7,1,2\r\n8,,1\r\n7,3,1\r\n");
  CHECK(output(log + " --columns item --group-by user --weights weight", {2, 4}) ==
        floats{50, 53, 56, 59, 0, 0, 0, 0});
  CHECK(output(log + " --columns 2 --pooling none --format int2", {2, 4}) ==
        floats{10, 11, 12, 13, 30, 31, 32, 33});
  check_fails("lookup " + log + " --columns 1", 2, {"log", "index 7", "5 rows"});
  CHECK(json("lookup " + log + " --columns 1,2 --bounds skip")["fault_counts"] == longs{3, 0});
}

TEST_CASE_METHOD(shell, "a captured request is replayed, with variable batches too") {
  io::stored_request request{longs{1, 3, 4, 0, 99}, ints{0, 2, 3, 4, 4}, {}, {0, 0}};
  require_ok(io::save_request(folder / "request", request));
  CHECK(output("--tables tens --requests request --pooling mean", {2, 8}) ==
        floats{20, 21, 22, 23, 0, 1, 2, 3, 40, 41, 42, 43, 0, 0, 0, 0});
  CHECK(json("lookup --requests request")["rows"] == 5);

  request.batch_sizes = {0, 2, 1, 1};
  request.ranks = 2;
  require_ok(io::save_request(folder / "request", request));
  CHECK(output("--tables tens --requests request --pooling max", {16}) ==
        floats{0, 1, 2, 3, 30, 31, 32, 33, 40, 41, 42, 43, 0, 0, 0, 0});

  request.feature_table_map = {0, 1};
  require_ok(io::save_request(folder / "request", request));
  check_fails("lookup --tables tens --requests request", 2, {"feature 1 table 1"});
}

TEST_CASE_METHOD(shell, "a seed fixes the tables and the request, which can be saved") {
  const std::string tables = " --rows 30 --width 3 --seed 5";
  const floats first = output("--features 2 --batch 2 --save-request request" + tables, {2, 6});
  CHECK(output("--requests request" + tables, {2, 6}) == first);
  CHECK(output("--requests request --rows 30 --width 3", {2, 6}) != first);
}

TEST_CASE_METHOD(shell, "quantize writes tables that lookup and info read") {
  CHECK(
      json("quantize --tables tens --format int2 --scales back --output small")["encoded_bytes"] ==
      25);
  CHECK(json("info --tables small")["tables"][0] == "w: 5 x 4 int2");
  CHECK(output("--tables small --line-bags --input " + folder.write("log", "1 3\n"), {1, 4}) ==
        floats{40, 42, 44, 46});
  CHECK(json("quantize --rows 100")["max_error"] < 0.005);

  const floats spoiled{1, nan};
  require_ok(io::save_tables(folder / "nan",
                             std::vector<io::named_table>{{"w", view(spoiled.data(), 2, 1)}}));
  const std::string before = read_file(folder / "small");
  check_fails("quantize --tables nan --output small", 2, {"nan: table 'w'", "row 1"});
  CHECK(read_file(folder / "small") == before);
}

TEST_CASE_METHOD(shell, "commands take block formats, a search, and published models") {
  const std::string gguf = " --tables " ROWPOOL_TESTS_DIR "/golden/blocks.gguf";
  CHECK(json("info" + gguf)["tables"].size() == 20);
  CHECK(json("lookup --batch 8" + gguf)["passed"] == true);
  CHECK(json("quantize --table q6_k --format mxfp8 --output small" + gguf)["passed"] == true);
  CHECK(json("info --tables small")["tables"][0].get<std::string>().ends_with("mxfp8"));
  for (const std::string format : {"q4_0", "nvfp4_ocp", "q5_k", "fp8_scaled"}) {
    CHECK(json("lookup --rows 50 --batch 8 --width 256 --format " + format)["passed"] == true);
  }
  check_fails("lookup --width 48 --format q8_0", 2, {"48", "32"});
  check_fails("quantize --width 256 --format q4_k", 3, {"q4_k"});
  CHECK(json("quantize --rows 100 --format int2 --search")["passed"] == true);
  check_fails("quantize --rows 100 --format int8 --search", 2, {"search"});
  const std::string index = folder.write("index.json", R"({"weight_map": {"w": "tens"}})");
  CHECK(json("info --tables " + index)["tables"][0] == "w: 5 x 4 fp32");
}

/// Writes "tens" again, with more tensors and metadata.
void extend_tens(const scratch& folder, const std::string& name, std::vector<io::tensor> tensors,
                 io::metadata notes = {}) {
  const auto file = io::safetensors_file::open(folder / "tens").value();
  tensors.push_back(*file.find("w"));
  notes.insert(file.metadata().begin(), file.metadata().end());
  require_ok(io::save_tensors(folder / name, tensors, notes));
}

/// The bytes of a file's tensor, or "none".
std::string tensor_in(const std::string& path, const std::string& name) {
  const auto file = io::safetensors_file::open(path).value();
  const io::tensor* found = file.find(name);
  return found == nullptr
             ? "none"
             : std::string(reinterpret_cast<const char*>(found->bytes.data()), found->bytes.size());
}

TEST_CASE_METHOD(shell, "info lists a file's tables, and marks its other matrices") {
  const auto bytes = std::as_bytes(std::span("0123456789abcde"));
  extend_tens(
      folder, "mixed",
      {{"a", "F64", {1, 2}, bytes}, {"b", "U8", {4, 4}, bytes}, {"c", "I64", {2, 1}, bytes}});
  const auto found = json("info --tables mixed");
  CHECK(found["tables"] == std::vector{"w: 5 x 4 fp32"});
  CHECK(found["other_matrices"] == std::vector{"a: 1 x 2 F64", "b: 4 x 4 U8", "c: 2 x 1 I64"});
  check_mentions(run("info --tables mixed").out, {"not a table a: 1 x 2 F64"});
  check_fails("info --tables mixed --table a", 2, {"F64"});
}

TEST_CASE_METHOD(shell, "quantize and train write the same model") {
  const ints kept{4, -1, 1};
  const std::vector<io::named_table> tables{{"plain", tens()},
                                            {"pruned", tens().with_remap(remap_by_array(kept))}};
  const std::vector<io::named_feature> features{
      {"b", {.table = 1, .pooling = pooling::max}},
      {"a", {.pooling = pooling::mean, .padding_index = 2}}};
  require_ok(io::save_model(folder / "model", tables, features));
  const auto [command, format] = GENERATE(values<std::pair<std::string, row_format>>(
      {{"quantize --format int2 --scales separate", row_format::int2},
       {"quantize --format fp16 --table pruned", row_format::fp16},
       {"train --lr 0 --batch 2 --format bf16", row_format::bf16},
       {"train --lr 0 --batch 2 --table plain --store store", row_format::fp32}}));
  CHECK(json(command + " --tables model --output first")["passed"] == true);
  CHECK(json("quantize --tables first --format fp32 --output second")["passed"] == true);
  for (const char* name : {"first", "second"}) {
    const cpu::executor exec;
    const io::model model = io::open_model(exec, folder / name).value();
    CHECK(model.features()[0].name == "b");
    CHECK(model.tables()[1].table.layout.format == (name[0] == 'f' ? format : row_format::fp32));
    const ints ids{0, 2, 1, 2, 3};
    const ints offsets{0, 2, 5};
    CHECK(pooled(exec, model.plan(), bags{ids, offsets}, 1) ==
          floats{40, 41, 42, 43, 20, 21, 22, 23});
  }
  CHECK(tensor_in(folder / "second", "pruned.scales") == "none");
  for (const auto& left : std::filesystem::directory_iterator(folder / "")) {
    CHECK(left.path().extension() != ".tmp");
  }
}

TEST_CASE_METHOD(shell, "a virtual table's snapshot is read by its ids, and written with them") {
  const longs ids{1, 2, 3, 70, std::numeric_limits<std::int64_t>::max()};
  const floats state{1, 2, 3, 4, 5};
  extend_tens(folder, "snapshot",
              {{"w.ids", "I64", {5}, std::as_bytes(std::span(ids))},
               {"w.state", "F32", {5}, std::as_bytes(std::span(state))},
               {"bias", "F32", {5}, std::as_bytes(std::span(state))}},
              {{"rowpool.optimizer", "rowwise-adagrad"}});
  CHECK(json("info --tables snapshot")["tables"][0] == "w: 5 x 4 fp32, with ids");
  std::ignore = json("quantize --tables snapshot --format int2 --scales separate --output small");
  std::ignore = json("quantize --tables snapshot --format fp16 --table w --output picked");
  std::ignore = json("train --tables snapshot --lr 0 --batch 2 --output trained");
  const std::string log =
      " --line-bags --input " + folder.write("log", "1 -1\n70 9223372036854775807\n");
  for (const std::string name : {"snapshot", "small", "picked", "trained"}) {
    CHECK(output(detail::concat("--save-request saved --tables ", name, log), {2, 4}) ==
          floats{0, 1, 2, 3, 70, 72, 74, 76});
    const auto is_kept = [&](const char* tensor) {
      return tensor_in(folder / name, tensor) == tensor_in(folder / "snapshot", tensor);
    };
    CHECK(is_kept("w.ids"));
    CHECK(is_kept("w.state") == (name != "trained"));
    CHECK(is_kept("bias") == (name != "picked"));
  }
  CHECK(output("--tables snapshot --requests saved", {2, 4}) == floats{0, 1, 2, 3, 70, 72, 74, 76});
  const floats drawn = output("--tables snapshot --batch 3 --save-request saved", {3, 4});
  CHECK(output("--tables snapshot --requests saved", {3, 4}) == drawn);

  const std::string absent =
      "--tables snapshot --line-bags --input " + folder.write("log", "2 4\n");
  check_fails("lookup " + absent, 2, {"table 'w'", "no row for id 4"});
  CHECK(json("lookup --bounds skip " + absent)["faults"] == 1);
  check_fails("lookup --tables snapshot --store store", 2, {"table 'w'", "ids"});
  extend_tens(folder, "short", {{"w.ids", "I64", {1}, std::as_bytes(std::span(ids).first(1))}});
  check_fails("lookup --tables short", 2, {"w.ids", "5 rows"});
}

TEST_CASE_METHOD(shell, "generated training steps pass their check with every optimizer") {
  const std::string shape =
      "train --features 2 --rows 40 --width 19 --batch 30 --iterations 2 --optimizer ";
  std::size_t turn = 0;
  const std::array modes{" --weighted --zipf 1.5", " --pooling mean --format fp16",
                         " --pooling max --output-type bf16",
                         " --pooling none --format bf16 --max-gradient 0.5"};
  for (const std::string_view optimizer : detail::built_in_optimizers::names) {
    const auto result = json(shape + std::string(optimizer) + modes[turn++ % modes.size()]);
    CHECK(result["passed"] == true);
    CHECK(result["indices"] == 1200);
  }
  check_fails("train --rows 9 --format int4", 2, {"int4", "expected fp32, fp16 or bf16"});
  check_fails("train --rows 9 --optimizer adam --beta1 1", 2, {"beta1"});
}

TEST_CASE_METHOD(shell, "a step that would divide 0 by 0 passes its check") {
  // Rows that win no column of a max have a gradient of 0.
  for (const char* optimizer : {"adagrad", "rowwise-adagrad", "adam", "partial-rowwise-lamb"}) {
    CHECK(json(detail::concat("train --features 1 --rows 40 --width 2 --batch 2 --iterations 1 "
                              "--pooling max --eps 0 --optimizer ",
                              optimizer))["passed"] == true);
  }
}

TEST_CASE_METHOD(shell, "train writes the tables after one step of a captured gradient") {
  io::stored_request request{
      ints{1, 3, 1}, ints{0, 2, 3}, {}, {}, {1, 1}, 2, {1, 2, 3, 4, 10, 10, 10, 10}};
  require_ok(io::save_request(folder / "request", request));
  const std::string command = "train --tables tens --requests request --lr 0.5 --output trained";
  CHECK(json(command)["iterations"] == 1);
  const auto file = io::safetensors_file::open(folder / "trained").value();
  CHECK(decoded(io::view_table(file, "w").value()) ==
        floats{0, 1, 2, 3, 4.5, 5, 5.5, 6, 20, 21, 22, 23, 29.5, 30, 30.5, 31, 40, 41, 42, 43});

  const std::string before = read_file(folder / "trained");
  request.indices = ints{1, 3, 5};
  require_ok(io::save_request(folder / "request", request));
  check_fails(command, 2, {"request", "index 5"});
  request.grad_output.pop_back();
  require_ok(io::save_request(folder / "request", request));
  check_fails(command, 2, {"grad_output has 7", "expected 8"});
  CHECK(read_file(folder / "trained") == before);
}

TEST_CASE_METHOD(shell, "the report names the device that ran") {
  const std::string backend = json("lookup --rows 9 --batch 2 --iterations 1")["backend"];
  CHECK(backend.starts_with(device_name));
}

TEST_CASE_METHOD(shell, "quantize clips only when asked to") {
  const floats values{1, 792, 1e5F};
  require_ok(io::save_tables(folder / "large",
                             std::vector<io::named_table>{{"w", view(values.data(), 3, 1)}}));
  check_fails("quantize --tables large --format fp8", 2, {"row 1", "saturate"});
  check_fails("quantize --tables large --format fp16", 2, {"row 2", "saturate"});
  check_fails("quantize --tables large --saturate", 2, {"--saturate has no effect"});
  CHECK(json("quantize --tables large --format fp8 --saturate --iterations 1")["passed"] == true);
  CHECK(json("quantize --tables large --format fp16 --saturate --iterations 1")["passed"] == true);
}

}  // namespace
}  // namespace rowpool::test
