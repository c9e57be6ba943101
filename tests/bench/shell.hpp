#pragma once

// Runs rowpool-bench in a folder that has the table file "tens".

#include <sys/wait.h>

#include <cstdlib>

#include <nlohmann/json.hpp>

#include <rowpool/io.hpp>

#include "tests/support/scratch.hpp"
#include "tests/support/tables.hpp"
#include "tests/support/test.hpp"

namespace rowpool::test {

#if defined(ROWPOOL_TEST_CUDA)
inline constexpr std::string_view device_name = "cuda";
#else
inline constexpr std::string_view device_name = "cpu";
#endif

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
    const bool on_cuda = device_name == "cuda" && !arguments.starts_with("info");
    const std::string line = "cd '" + folder / "" + "' && " + environment +
                             " '" ROWPOOL_BENCH "' " + arguments +
                             (on_cuda ? " --device cuda" : "") + " >stdout 2>stderr";
    // NOLINTNEXTLINE(cert-env33-c,bugprone-command-processor,concurrency-mt-unsafe)
    const int wait_status = std::system(line.c_str());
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
    const std::size_t count = stored.bytes.size() / sizeof(float);
    return {values, values + count};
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

}  // namespace rowpool::test
