// GGUF files, sharded checkpoints, and scales in tensors of their own.

#include <rowpool/io.hpp>

#include "tests/support/raw_gguf.hpp"
#include "tests/support/raw_safetensors.hpp"
#include "tests/support/scratch.hpp"
#include "tests/support/tables.hpp"
#include "tests/support/test.hpp"

namespace rowpool::test {
namespace {

using name_list = std::vector<std::string>;

struct raw_tensor {
  std::string name;
  std::string dtype;
  longs shape;
  std::string bytes;
};

std::string save_raw(const std::string& path, const std::vector<raw_tensor>& given) {
  std::vector<io::tensor> tensors;
  tensors.reserve(given.size());
  for (const raw_tensor& each : given) {
    tensors.push_back({each.name, each.dtype, each.shape, std::as_bytes(std::span(each.bytes))});
  }
  require_ok(io::save_tensors(path, tensors));
  return path;
}

/// Both ways to a table must agree.
floats values_in(const std::string& path, const std::string& name) {
  const io::tensor_file file = io::tensor_file::map(path).value();
  floats values;
  const auto parts = io::view_table_parts(file, name).value();
  for (const table_view& part : parts) {
    std::ranges::copy(decoded(part), std::back_inserter(values));
  }
  const table copy = io::load_table(path, name).value();
  CHECK(decoded(copy.view()) == values);
  return values;
}

name_list names_in(const std::string& path) {
  return io::table_names(io::tensor_file::map(path).value());
}

void check_bad(const std::string& path, std::initializer_list<std::string_view> words,
               const std::string& name = "w") {
  check_error(io::load_table(path, name).status(), errc::bad_file, words);
}

TEST_CASE("a file from the gguf package has its tables among other tensors") {
  const std::string path = ROWPOOL_TESTS_DIR "/golden/blocks.gguf";
  const io::tensor_file file = io::tensor_file::map(path).value();
  CHECK(file.metadata() == io::metadata{{"general.architecture", "test"}, {"ratio", "0.5"}});
  const name_list names = io::table_names(file);
  CHECK(names.size() == 20);
  CHECK(std::ranges::count(names, "other") + std::ranges::count(names, "norm") == 0);
  CHECK((values_in(path, "q5_k") == values_in(path, "q5_k.values")));
  check_bad(path, {"Q5_1 [1, 512]", "no row format"}, "other");
  check_bad(path, {"two dimensions"}, "norm");
  check_error(io::safetensors_file::map(path).status(), errc::bad_file,
              {"GGUF", "tensor_file::map"});
}

TEST_CASE("a GGUF table takes its alignment and its scale, beside a type from the future") {
  const scratch folder;
  raw_gguf file(256);
  file.key("general.alignment", 4, raw<std::uint32_t>(256));
  file.tensor("future", {7, 9}, 999, "abc");
  file.tensor("w.weight", {64, 1}, 40, std::string(4, '\x38') + std::string(32, '\x22'));
  file.tensor("w.scale", {1}, 0, raw(3.0F));
  CHECK(values_in(folder.write("model", file.bytes()), "w.weight") == floats(64, 3));
}

TEST_CASE("a split GGUF model opens from any of its files") {
  const scratch folder;
  const auto part = [&](std::uint16_t number, const std::string& name, std::int32_t all = 2) {
    raw_gguf file;
    file.key("split.no", 2, raw(number));
    file.key("split.count", 2, raw<std::uint16_t>(2));
    file.key("split.tensors.count", 5, raw(all));
    file.tensor(name, {1, 1}, 0, raw(static_cast<float>(number)));
    return file.bytes();
  };
  const std::string first = folder.write("m-00001-of-00002.gguf", part(0, "v"));
  check_error(io::tensor_file::map(first).status(), errc::io_error, {"m-00002-of-00002.gguf"});
  const std::string second = folder.write("m-00002-of-00002.gguf", part(1, "w"));
  CHECK(values_in(first, "w") == floats{1});
  CHECK(values_in(second, "v") == floats{0});
  check_bad(folder.write("renamed.gguf", part(0, "v")), {"-00001-of-00002.gguf"});
  check_bad(folder.write("m-00001-of-00002.gguf", part(0, "w")), {"'w' twice"});
  check_bad(folder.write("m-00001-of-00002.gguf", part(0, "v", 3)), {"2 tensors", "says 3"});
  static_cast<void>(folder.write("m-00001-of-00002.gguf", part(1, "v")));
  check_bad(second, {"m-00001-of-00002.gguf", "file 1 of 2"});
}

TEST_CASE("a damaged or oversized GGUF header is refused by name") {
  const scratch folder;
  const auto refused = [&](const std::string& bytes,
                           std::initializer_list<std::string_view> words) {
    check_bad(folder.write("m.gguf", bytes), words);
  };
  const auto with_key = [](std::uint32_t type, const std::string& value,
                           const std::string& key = "k") {
    raw_gguf file;
    file.key(key, type, value);
    return file.bytes();
  };
  const auto with_tensor = [](const longs& shape, std::uint32_t type, std::size_t bytes) {
    raw_gguf file;
    file.tensor("w", shape, type, std::string(bytes, 0));
    return file.bytes();
  };
  const std::string good = with_tensor({32, 2}, 8, 68);
  CHECK(values_in(folder.write("m.gguf", good), "w") == floats(64));
  for (std::size_t size = 0; size < good.size(); size += 3) {
    refused(good.substr(0, size), {"m.gguf", "truncated"});
  }
  const auto changed = [&](std::size_t place, const std::string& bytes) {
    return std::string(good).replace(place, bytes.size(), bytes);
  };
  refused(changed(0, "GGML"), {"'GGUF'"});
  refused(changed(4, raw(1)), {"version is 1"});
  refused(changed(4, raw(3 << 24)), {"big-endian"});
  refused(changed(8, raw(1LL << 40)), {"1099511627776 tensors", "limit"});
  refused(changed(24, raw(1LL << 20)), {"name or text of 1048576", "limit"});
  refused(changed(33, raw(9)), {"tensor 'w'", "9 dimensions"});
  refused(changed(57, raw(-32LL)), {"tensor 'w'", "starts at"});
  refused(changed(57, raw(8LL)) + "12345678", {"tensor 'w'", "multiple of 32"});
  refused(with_tensor({48, 2}, 8, 200), {"Q8_0 [2, 48]", "whole blocks of 32"});
  refused(with_tensor({1LL << 40, 1LL << 40}, 0, 4), {"not a possible shape"});
  refused(with_key(13, ""), {"key 'k'", "type 13"});
  refused(with_key(8, raw(-1LL)), {"key 'k'", "limit"});
  refused(with_key(9, raw(8) + raw(1LL << 60)), {"key 'k'", "longer than"});
  refused(with_key(4, raw(48), "general.alignment"), {"general.alignment is '48'"});
  std::string nested;
  for (int depth = 0; depth < 100; ++depth) {
    nested += raw(9) + raw(1LL);
  }
  refused(with_key(9, nested), {"nested"});
}

TEST_CASE("scales in tensors of their own are found by their names") {
  const scratch folder;
  const std::string path = folder / "m";
  const auto check = [&](const std::vector<raw_tensor>& tensors, const floats& expected) {
    CAPTURE(tensors[0].name, tensors[1].name);
    CHECK(values_in(save_raw(path, tensors), tensors[0].name) == expected);
    CHECK(names_in(path) == name_list{tensors[0].name});
    CHECK(io::table_tensors(io::tensor_file::map(path).value(), tensors[0].name).size() ==
          tensors.size());
  };
  const raw_tensor fp8{"e.weight", "F8_E4M3", {2, 1}, std::string{0x38, 0x40}};
  const std::string two = raw(bfloat16(2)) + raw(bfloat16(3));
  check({fp8, {"e.weight_scale", "F32", {}, raw(3.0F)}}, {3, 6});
  check({fp8, {"e.weight_scale_inv", "BF16", {2, 1}, two}}, {2, 6});
  check({{"weight", "I8", {2, 1}, "\xFF\x05"}, {"weight_scale", "BF16", {2}, two}}, {-2, 15});
  check({{"e.weight", "F8_E4M3", {1, 32}, std::string(32, '\x38')},
         {"e.scale", "F8_E8M0", {1, 1}, "\x80"}},
        floats(32, 2));
  check({{"weight", "I8", {2, 1}, "\xFF\x05"}, {"scale", "BF16", {2}, two}}, {-2, 15});
  const std::string ones(16, '\x22');
  check({{"e.weight_packed", "U8", {1, 16}, ones}, {"e.weight_scale", "U8", {1, 1}, "\x81"}},
        floats(32, 4));
  check({{"e_blocks", "U8", {1, 1, 16}, ones}, {"e_scales", "U8", {1, 1}, "\x81"}}, floats(32, 4));
  check({{"e.weight", "F4", {1, 32}, ones}, {"e.scale", "F8_E8M0", {1, 1}, "\x81"}}, floats(32, 4));
  const raw_tensor nv{"e.weight", "U8", {1, 16}, ones};
  const raw_tensor nv_scales{"e.weight_scale", "F8_E4M3", {1, 2}, std::string(2, 0x40)};
  check({nv, nv_scales, {"e.weight_scale_2", "F32", {}, raw(4.0F)}}, floats(32, 8));
  check({nv, nv_scales, {"e.weight_global_scale", "F32", {1}, raw(4.0F)}}, floats(32, 0.5F));

  const auto refused = [&](const std::vector<raw_tensor>& tensors,
                           std::initializer_list<std::string_view> words) {
    check_bad(save_raw(path, tensors), words, "e.weight");
  };
  const raw_tensor scale{"e.weight_scale", "F32", {}, raw(3.0F)};
  refused({fp8, {"e.weight_scale_inv", "BF16", {1, 2}, two}},
          {"e.weight_scale_inv", "BF16 [1, 2]"});
  refused({fp8, scale, {"e.scale", "F32", {}, raw(3.0F)}}, {"both", "e.scale"});
  refused({fp8, scale, {"e.weight_zero_point", "I8", {1}, "a"}}, {"zero points"});
  refused({nv, nv_scales, {"e.weight_scale_2", "F32", {}, raw(nan)}}, {"table_scale"});
  const raw_tensor second{"e.weight_scale_2", "F32", {}, raw(4.0F)};
  refused({fp8, scale, second}, {"second scale", "e.weight_scale_2"});
  refused({nv, nv_scales, second, {"e.weight_global_scale", "F32", {}, raw(4.0F)}},
          {"both", "e.weight_global_scale"});
  refused({{"e.shard_0.weight", "I8", {2, 1}, "ab"},
           {"e.shard_1.weight", "I8", {2, 1}, "cd"},
           {"e.weight_scale", "BF16", {2}, two}},
          {"e.weight_scale", "BF16 [2]"});
}

TEST_CASE("an index parts no table from its description, its scales or its ids") {
  const scratch folder;
  const auto index = [&](const std::string& listed) {
    return folder.write("index.json", R"({"weight_map": {)" + listed + "}}");
  };
  const table front = quantize(tens(), row_format::int8).value();
  const table back = quantize(tens(), {row_format::int8, scale_placement::back}).value();
  require_ok(io::save_tables(folder / "a",
                             std::vector<io::named_table>{{"w", front.view()}, {"other", tens()}}));
  require_ok(io::save_tables(folder / "b", std::vector<io::named_table>{{"w", back.view()}}));
  CHECK(values_in(index(R"("other": "a", "w": "b")"), "w") == decoded(back.view()));

  const raw_tensor scale{"w_scale", "F32", {}, raw(3.0F)};
  save_raw(folder / "a", {{"w", "F8_E4M3", {1, 1}, std::string{0x40}}, scale});
  CHECK(values_in(index(R"("w": "a")"), "w") == floats{6});
  save_raw(folder / "b", {{"v", "F32", {1, 1}, raw(1.0F)}, scale});
  check_bad(index(R"("w": "a", "v": "b")"), {"w_scale", "names neither"});

  save_raw(folder / "a",
           {{"w", "F32", {1, 1}, raw(1.0F)}, {"w.ids", "I64", {1}, raw(std::int64_t{9})}});
  const io::tensor_file file = io::tensor_file::map(index(R"("w": "a")")).value();
  check_invalid(io::view_table(file, "w").status(), {"w.ids"});
  check_error(io::load_table(index(R"("w": "a", "w.ids": "nowhere")"), "w").status(),
              errc::io_error, {"w.ids"});
}

TEST_CASE("a type from the future stands in no other tensor's way") {
  const scratch folder;
  const std::string path = folder.write(
      "m",
      raw_safetensors(
          R"({"v":{"dtype":"F33","shape":[1,2],"data_offsets":[4,9]},"w":{"dtype":"F32","shape":[1,1],"data_offsets":[0,4]}})",
          raw(2.0F) + "12345"));
  CHECK(values_in(path, "w") == floats{2});
  check_bad(path, {"F33", "unknown"}, "v");
}

TEST_CASE(
    "an index joins a table that is cut over many files, and needs only the files that a table is "
    "in") {
  const scratch folder;
  std::string listed = R"("e.weight_scale": "scale", "head": "scale")";
  floats expected;
  save_raw(folder / "scale",
           {{"e.weight_scale", "F16", {1}, raw(float16(2))}, {"head", "F32", {1, 1}, raw(5.0F)}});
  for (int shard = 0; shard < 12; ++shard) {
    const std::string name = detail::concat("e.shard_", shard, ".weight");
    const std::string file = detail::concat("part", shard % 3, "-", shard);
    const std::int64_t rows = shard % 4;
    save_raw(folder / file, {{name,
                              "I8",
                              {rows, 2},
                              std::string(detail::to_size(2 * rows), static_cast<char>(shard))}});
    listed += detail::concat(", \"", name, "\": \"", file, "\"");
    expected.insert(expected.end(), detail::to_size(2 * rows), static_cast<float>(2 * shard));
  }
  const auto index = [&](const std::string& more = "") {
    return folder.write("model.safetensors.index.json",
                        "\xEF\xBB\xBF{\"metadata\": {\"total_size\": 1},\r\n\"weight_map\": {" +
                            listed + more + "}}\r\n");
  };
  CHECK(names_in(index()) == name_list{"e.weight", "head"});
  CHECK(values_in(index(R"(, "gone": "nowhere")"), "e.weight") == expected);
  check_error(io::load_table(index(R"(, "gone": "nowhere")"), "gone").status(), errc::io_error,
              {"nowhere"});
  check_bad(index(R"(, "w": "scale")"), {"scale", "lacks"});
  const io::tensor_file file = io::tensor_file::map(index()).value();
  check_invalid(io::view_table(file, "e.weight").status(), {"12 tensors", "load_table"});
  CHECK(decoded(io::view_table(file, "e.shard_1.weight").value()) == floats{2, 2});

  save_raw(folder / "odd",
           {{"e.shard_12.weight", "I8", {1, 3}, "abc"}, {"e.shard_13.weight", "I8", {1, 2}, "ab"}});
  check_bad(index(R"(, "e.shard_12.weight": "odd")"), {"e.shard_12.weight", "3 wide"}, "e.weight");
  check_bad(index(R"(, "e.shard_13.weight": "odd")"), {"shard 12 is missing"}, "e.weight");
  check_error(io::load_table(index(R"(, "e.shard_12.weight": "nowhere")"), "e.weight").status(),
              errc::io_error, {"nowhere"});
  for (const std::string place : {R"("../scale")", R"("/etc/passwd")", "3"}) {
    check_bad(index(", \"w\": " + place), {"tensor 'w'", "index's folder"});
  }
  check_bad(folder.write("config.json", "{}"), {"weight_map"});
  // Without its scale, the table would be wrong.
  std::filesystem::remove(folder / "scale");
  check_error(io::load_table(index(), "e.weight").status(), errc::io_error, {"e.weight_scale"});
}

}  // namespace
}  // namespace rowpool::test
