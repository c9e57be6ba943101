#include <sys/resource.h>

#include <csignal>

#include <rowpool/io.hpp>

#include "tests/support/raw_safetensors.hpp"
#include "tests/support/scratch.hpp"
#include "tests/support/tables.hpp"
#include "tests/support/test.hpp"

namespace rowpool::test {
namespace {

TEST_CASE("tensors and metadata come back as they were saved, aligned and in name order") {
  const scratch folder;
  const longs wide{1, -2};
  const std::string odd = "abc";
  const std::vector<io::tensor> tensors{{"z", "U8", {3}, std::as_bytes(std::span(odd))},
                                        {"empty", "F32", {0, 7}, {}},
                                        {"a", "I64", {2, 1}, std::as_bytes(std::span(wide))}};
  require_ok(io::save_tensors(folder / "t", tensors, {{"note", "caf\u00e9"}}));
  const auto file = io::safetensors_file::open(folder / "t").value();
  REQUIRE(file.tensors().size() == 3);
  const io::tensor& first = file.tensors()[0];
  CHECK(first.name == "a");
  CHECK(first.shape == longs{2, 1});
  CHECK(detail::is_aligned(first.bytes.data(), 128));
  CHECK(std::ranges::equal(first.bytes, tensors[2].bytes));
  CHECK(std::ranges::equal(file.find("z")->bytes, tensors[0].bytes));
  CHECK(file.find("y") == nullptr);
  CHECK(file.metadata().at("note") == "caf\u00e9");
}

TEST_CASE("a file cut short at any byte is refused by name") {
  const scratch folder;
  require_ok(io::save_tables(folder / "whole", std::vector<io::named_table>{{"w", tens()}}));
  const std::string whole = read_file(folder / "whole");
  for (std::size_t size = 0; size < whole.size(); ++size) {
    const std::string path = folder.write("cut", whole.substr(0, size));
    check_error(io::safetensors_file::open(path).status(), errc::bad_file, {path, "truncated"});
  }
}

TEST_CASE("an inconsistent file is refused, naming the tensor") {
  const scratch folder;
  const auto check_refused = [&](const std::string& header, std::size_t data,
                                 std::initializer_list<std::string_view> words) {
    check_error(io::safetensors_file::open(
                    folder.write("bad", raw_safetensors(header, std::string(data, 'x'))))
                    .status(),
                errc::bad_file, words);
  };
  const auto entry = [](const std::string& name, const std::string& shape,
                        const std::string& offsets, const std::string& dtype = "F32") {
    return '"' + name + R"(":{"dtype":")" + dtype + R"(","shape":)" + shape +
           R"(,"data_offsets":)" + offsets + "}";
  };
  check_refused("[]", 0, {"not a JSON object"});
  check_refused("{", 0, {"not a JSON object"});
  check_refused(std::string(100'000, '['), 0, {"nested more than 64 levels"});
  check_refused("{" + std::string(1 << 24, ','), 0, {"more than 16777216 values"});
  std::string nests = R"({"w":[)";
  for (int i = 0; i < 400'000; ++i) {
    nests += std::string(60, '[') + std::string(60, ']') + ",";
  }
  check_refused(nests + "0]}", 0, {"more than 16777216 values"});
  check_refused("{} {}", 0, {"not a JSON object"});
  check_refused(R"({"\")" + std::string(99, '[') + R"(":3})", 0, {"'dtype'"});
  check_refused(R"({"w":3})", 0, {"tensor 'w'", "dtype"});
  check_refused(R"({"__metadata__":{"k":1}})", 0, {"metadata 'k'"});
  check_refused("{" + entry("w", "[3]", "[0,8]") + "}", 8,
                {"tensor 'w'", "F32 [3] needs 12 bytes but has 8"});
  check_refused("{" + entry("w", "[-2]", "[0,8]") + "}", 8, {"tensor 'w'", "'shape'"});
  check_refused("{" + entry("w", "[2.0]", "[0,8]") + "}", 8, {"'shape'"});
  check_refused("{" + entry("w", "[4294967296,4294967296]", "[0,0]") + "}", 0,
                {"not a possible shape"});
  check_refused("{" + entry("w", "[2]", "[8,0]") + "}", 8, {"'data_offsets'"});
  check_refused("{" + entry("w", "[2]", "[0,8]") + "}", 9, {"1 bytes follow"});
  check_refused("{" + entry("w", "[2]", "[4,12]") + "}", 12, {"tensor 'w' starts at byte 4"});
  check_refused("{" + entry("v", "[2]", "[0,8]") + "," + entry("w", "[2]", "[4,12]") + "}", 12,
                {"tensor 'w'", "overlap"});
  check_refused("{" + entry("w", "[1]", "[0,4]") + "," + entry("w", "[1]", "[4,8]") + "}", 8,
                {"tensor 'w'"});
  check_error(io::safetensors_file::open(folder.write("text", "user,item\n1,2\n")).status(),
              errc::bad_file, {"not a safetensors file"});
}

TEST_CASE("what cannot be opened is an I/O error") {
  const scratch folder;
  check_error(io::safetensors_file::open(folder / "absent").status(), errc::io_error,
              {"absent", "No such file"});
  check_error(io::safetensors_file::open(folder / ".").status(), errc::io_error,
              {"not a regular file"});
  check_error(io::save_tensors(folder / "absent/t", {}), errc::io_error,
              {"absent/t", "cannot create"});
  check_error(io::save_tensors(folder / ".", {}), errc::io_error, {"not a regular file"});
}

TEST_CASE("a refused or failed save leaves the old file, and no other") {
  const scratch folder;
  const std::string path = folder.write("t", "old");
  const std::vector<std::byte> bytes(100'000);
  const io::tensor good{"w", "U8", {100'000}, bytes};
  check_invalid(io::save_tensors(path, std::vector{good, good}), {"'w' is used twice"});
  check_invalid(io::save_tensors(path, std::vector<io::tensor>{{"w", "F32", {7}, bytes}}),
                {"needs 28 bytes"});
  check_invalid(io::save_tensors(path, std::vector<io::tensor>{{"\xFF", "U8", {0}, {}}}),
                {"UTF-8"});

  // A limit on file sizes fails a write midway, as a full disk would.
  rlimit before{};
  REQUIRE(getrlimit(RLIMIT_FSIZE, &before) == 0);
  const rlimit small{5000, before.rlim_max};
  REQUIRE(std::signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
  REQUIRE(setrlimit(RLIMIT_FSIZE, &small) == 0);
  const status failed = io::save_tensors(path, std::vector{good});
  REQUIRE(setrlimit(RLIMIT_FSIZE, &before) == 0);
  check_error(failed, errc::io_error, {"cannot write", "too large"});
  CHECK(read_file(path) == "old");
  CHECK(folder.files() == 1);
}

}  // namespace
}  // namespace rowpool::test
