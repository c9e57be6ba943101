// rowpool-bench, run as a user runs it.

#include <sys/wait.h>

#include <cstdlib>

#include <nlohmann/json.hpp>

#include <rowpool/io.hpp>

#include "tests/support/scratch.hpp"
#include "tests/support/tables.hpp"
#include "tests/support/test.hpp"

namespace rowpool::test {
namespace {

struct ending {
  int code;
  std::string out;
  std::string err;
};

class shell {
 public:
  shell() {
    require_ok(io::save_tables(folder / "tens", std::vector<io::named_table>{{"w", tens()}}));
  }

  [[nodiscard]] ending run(const std::string& arguments,
                           const std::string& environment = "") const {
    const std::string line = "cd '" + folder / "" + "' && " + environment +
                             " '" ROWPOOL_BENCH "' " + arguments + " >stdout 2>stderr";
    const int wait_status =
        std::system(line.c_str());  // NOLINT(cert-env33-c,concurrency-mt-unsafe)
    return {WEXITSTATUS(wait_status), read_file(folder / "stdout"), read_file(folder / "stderr")};
  }

  [[nodiscard]] nlohmann::json json(const std::string& arguments,
                                    const std::string& environment = "") const {
    const ending ended = run(arguments + " --json", environment);
    INFO(arguments << ": " << ended.err);
    REQUIRE(ended.code == 0);
    return nlohmann::json::parse(ended.out);
  }

  /// The output of a lookup, after a check of its shape.
  [[nodiscard]] floats output(const std::string& arguments, const longs& shape) const {
    CHECK(json("lookup --output out " + arguments)["iterations"] == 1);
    const auto file = io::safetensors_file::open(folder / "out").value();
    const io::tensor& stored = *file.find("output");
    CHECK(stored.shape == shape);
    const auto* values = reinterpret_cast<const float*>(stored.bytes.data());
    return {values, values + stored.bytes.size() / sizeof(float)};
  }

  void check_fails(const std::string& arguments, int code,
                   std::initializer_list<std::string_view> words,
                   const std::string& environment = "") const {
    const ending ended = run(arguments, environment);
    CAPTURE(arguments);
    CHECK(ended.code == code);
    CHECK(ended.out.empty());
    CHECK(std::ranges::count(ended.err, '\n') == 1);
    check_mentions(ended.err, words);
  }

  scratch folder;
};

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

TEST_CASE_METHOD(shell, "a result that FP32 cannot hold fails the check") {
  const floats values{3e38F, -3e38F};
  require_ok(io::save_tables(folder / "huge",
                             std::vector<io::named_table>{{"w", view(values.data(), 2, 1)}}));
  const ending ended =
      run("lookup --tables huge --line-bags --input " + folder.write("log", "0 0 1 1\n"));
  CHECK(ended.code == 1);
  check_mentions(ended.out, {"FAILED"});
}

TEST_CASE_METHOD(shell, "ROWPOOL_ISA caps the instruction set") {
  const auto best = json("info", "ROWPOOL_ISA=");
  CHECK(best["backend"] == "cpu-" + best["instruction_sets"][0].get<std::string>());
  for (const std::string name : best["instruction_sets"]) {
    CHECK(json("lookup --rows 9 --batch 2", "ROWPOOL_ISA=" + name)["backend"] == "cpu-" + name);
  }
  CHECK(json("info", "ROWPOOL_ISA=AVX-512")["backend"] == best["backend"]);
  check_fails("info", 2, {"ROWPOOL_ISA", "'mmx'", "avx2"}, "ROWPOOL_ISA=mmx");
}

TEST_CASE_METHOD(shell, "failures end with one line and their exit code") {
  check_fails("", 2, {"expected a command"});
  check_fails("lookup --format int3", 2, {"int3"});
  check_fails("lookup --width 0", 2, {"--width is 0"});
  check_fails("lookup --iterations 0", 2, {"--iterations"});
  check_fails("lookup --rows 0x10", 2, {"--rows is 0x10"});
  check_fails("lookup --scales back", 2, {"integer --format"});
  check_fails("lookup --tables tens --output ./tens", 2, {"is an input"});
  check_fails("lookup --columns 2", 2, {"--input"});
  check_fails("lookup --input ''", 2, {"empty"});
  check_fails("lookup --rows 1000000000000", 2, {"tables would take", "GB"});
  check_fails("lookup --batch 1000000000000", 2, {"request would take"});
  check_fails("lookup --tables tens --table v", 2, {"no tensor 'v'"});
  check_fails("lookup --tables " + folder.write("cut", read_file(folder / "tens").substr(0, 200)),
              2, {"cut", "truncated"});
  check_fails("lookup --input " + folder.write("log", "1,2\n3\n4,5\n"), 2, {"log: line 2"});
  check_fails("lookup --input absent", 3, {"absent", "No such file"});
  check_fails("lookup --rows 9 --output absent/out", 3, {"absent/out"});
  check_fails("lookup --device cuda", 3, {"no CUDA back end"});
  check_mentions(run("lookup --help").out, {"--group-by", "Example"});
}

}  // namespace
}  // namespace rowpool::test
