#include <cstring>

#include <rowpool/formats/detail/remapped_row.hpp>
#include <rowpool/io.hpp>
#include <rowpool/io/model.hpp>

#include "tests/support/raw_safetensors.hpp"
#include "tests/support/scratch.hpp"
#include "tests/support/tables.hpp"
#include "tests/support/test.hpp"

namespace rowpool::test {
namespace {

TEST_CASE("every layout comes back with its bytes, without its padding") {
  const scratch folder;
  const std::int64_t rows = GENERATE(0, 5);
  for (const row_layout& layout : all_layouts()) {
    const std::int64_t width = width_for(layout, 4);
    const table stored = encoded(dice(1).reals(rows * width), width, layout, {.row_alignment = 32});
    require_ok(io::save_tables(folder / "t", std::vector<io::named_table>{{"w", stored.view()}}));
    const auto file = io::safetensors_file::open(folder / "t").value();
    const table_view loaded = io::view_table(file, "w").value();
    CHECK(io::table_names(file) == std::vector<std::string>{"w"});
    CHECK(detail::same_encoding(loaded.layout, layout));
    CHECK(loaded.row_stride == row_bytes(layout, width));
    CHECK((contents_of(loaded) == contents_of(stored.view())));
    const table copy = io::load_table(folder / "t", "w").value();
    CHECK((contents_of(copy.view()) == contents_of(stored.view())));
  }
}

TEST_CASE("rows with a list of ids are never looked up by their positions") {
  const scratch folder;
  const std::string path = folder / "t";
  const floats values{1, 2, 3};
  longs ids{1, std::int64_t{1} << 60, 3};
  const auto save = [&](std::int64_t listed) {
    require_ok(io::save_tensors(
        path,
        std::vector<io::tensor>{{"w", "F32", {3, 1}, std::as_bytes(std::span(values))},
                                {"w.ids",
                                 "I64",
                                 {listed},
                                 std::as_bytes(std::span(ids).first(detail::to_size(listed)))}},
        {{"rowpool.model", R"({"version":1,"tables":["w"],"features":[]})"}}));
    return io::safetensors_file::open(path).value();
  };
  const auto file = save(3);
  check_invalid(io::view_table(file, "w").status(), {path, "'w.ids'", "view_stored_rows"});
  const table by_id = io::load_table(path, "w").value();
  const longs wanted{3, 1, ids[1], 0};
  floats found(4, -1);
  require_ok(sequence_lookup(cpu::executor(), make_plan(cpu::executor(), {by_id.view()}).value(),
                             bags{wanted, named(longs{0, 4})}, view(found.data(), 4, 1)));
  CHECK(found == floats{3, 1, 2, 0});
  check_error(io::open_model(cpu::executor(), path).status(), errc::bad_file, {"'w.ids'"});
  CHECK(decoded(io::view_stored_rows(file, "w").value()) == values);
  const io::stored_rows loaded = io::load_stored_rows(path, "w").value();
  CHECK(decoded(loaded.rows.view()) == values);
  CHECK(loaded.ids == ids);

  ids[0] = -5;
  save(3);
  const table by_hash = io::load_table(path, "w").value();
  require_ok(sequence_lookup(cpu::executor(), make_plan(cpu::executor(), {by_hash.view()}).value(),
                             bags{named(longs{-5, 1, 3, -1}), named(longs{0, 4})},
                             view(found.data(), 4, 1)));
  CHECK(found == floats{1, 0, 3, 0});

  const auto cut = save(2);
  check_error(io::view_stored_rows(cut, "w").status(), errc::bad_file, {"'w.ids'", "3 rows"});

  require_ok(io::save_tables(path, std::vector<io::named_table>{{"w", tens()}, {"w.ids", tens()}}));
  CHECK(io::load_table(path, "w").ok());
}

TEST_CASE("a table of several slices is read whole, with its scales") {
  const scratch folder;
  constexpr std::int64_t rows = 1'100'000;
  const floats values = dice(1).reals(rows * 4);
  const table codes =
      quantize(view(values.data(), rows, 4), {row_format::int8, scale_placement::separate}).value();
  require_ok(io::save_tables(folder / "t", std::vector<io::named_table>{{"w", codes.view()}}));
  const table copy = io::load_table(folder / "t", "w").value();
  CHECK(std::memcmp(copy.view().data, codes.view().data, rows * 4) == 0);
  CHECK(std::memcmp(copy.view().scales, codes.view().scales, rows * 4) == 0);
}

TEST_CASE("a mapped table may be saved over its own file, with its remapping") {
  const scratch folder;
  const longs kept{-1, 4, 2};
  ints slots(8);
  require_ok(fill_remap_hash(slots, kept));
  for (const row_remap& remap : {remap_by_array(kept), remap_by_hash(slots, 3)}) {
    require_ok(io::save_tables(folder / "t",
                               std::vector<io::named_table>{{"w", tens().with_remap(remap)}}));
    const auto old = io::safetensors_file::map(folder / "t").value();
    require_ok(io::save_tables(
        folder / "t", std::vector<io::named_table>{{"v", io::view_table(old, "w").value()}}));
    const table copy = io::load_table(folder / "t", "v").value();
    const cpu::executor exec;
    const plan run = make_plan(exec, {io::view_table(old, "w").value(), copy.view()}).value();
    CHECK(pooled(exec, run, bags{named(ints{0, 1, 2}), named(ints{0, 2, 3})}, 1) ==
          floats{40, 41, 42, 43, 20, 21, 22, 23});
  }
}

TEST_CASE("another tool's tensors are tables as they stand, even unaligned") {
  const scratch folder;
  const std::string header =
      R"({"w":{"dtype":"BF16","shape":[1,2],"data_offsets":[1,5]},"ids":{"dtype":"I32","shape":[1,0],"data_offsets":[0,0]},)"
      R"("bytes":{"dtype":"U8","shape":[1,1],"data_offsets":[0,1]},"bias":{"dtype":"F32","shape":[0],"data_offsets":[5,5]}})";
  const auto file =
      io::safetensors_file::open(folder.write("t", raw_safetensors(header, "x\x80\x3F\x20\xC0")))
          .value();
  CHECK(io::table_names(file) == std::vector<std::string>{"bytes", "w"});
  CHECK(decoded(io::view_table(file, "w").value()) == floats{1, -2.5});
  check_error(io::view_table(file, "bytes").status(), errc::bad_file,
              {"table 'bytes'", "U8 [1, 1]"});
  check_error(io::view_table(file, "bias").status(), errc::bad_file, {"two dimensions"});
  check_invalid(io::view_table(file, "other").status(), {"no tensor 'other'", "its tables are '"});
}

TEST_CASE("a description that does not fit its tensors is refused") {
  const scratch folder;
  const std::vector<std::byte> bytes(12);
  const auto check_refused = [&](const std::string& description, std::string_view words,
                                 const std::string& version = "1") {
    require_ok(io::save_tensors(folder / "t", std::vector<io::tensor>{{"w", "U8", {2, 6}, bytes}},
                                {{"rowpool.version", version}, {"rowpool.table.w", description}}));
    const auto file = io::safetensors_file::open(folder / "t").value();
    check_error(io::view_table(file, "w").status(), errc::bad_file, {folder / "t", words});
  };
  const std::string int4 = R"({"format":"int4","scale_type":"fp16",)";
  check_refused(int4 + R"("scales":"front","width":4})", "format version is '2'", "2");
  check_refused(int4 + R"("scales":"front","width":5})", "needs U8 [2, 7]");
  check_refused(int4 + R"("scales":"front","width":-4})", "'width'");
  check_refused(int4 + R"("scales":"above","width":4})", "'above'");
  check_refused(int4 + R"("scales":"separate","width":12})", "'w.scales' is missing");
  check_refused(int4 + R"("scales":"front","width":4,"remap":"array","ids":3})",
                "'w.remap' is missing");
  check_refused(R"({"format":"fp8","width":6,"exponent_bits":9,"exponent_bias":7})",
                "9 exponent bits");
  check_refused("int4", "not a JSON object");
}

TEST_CASE("version 1 of the table format still opens") {
  const auto file =
      io::safetensors_file::open(ROWPOOL_TESTS_DIR "/io/tables-v1.safetensors").value();
  const std::vector<std::string> names = io::table_names(file);
  CHECK(names == std::vector<std::string>{"array", "back", "bf16", "e4m3", "fp16", "fp8", "front",
                                          "hash", "separate"});
  for (const std::string& name : names) {
    CAPTURE(name);
    const table_view stored = io::view_table(file, name).value();
    CHECK(decoded(stored.with_remap({})) == floats{0, 3, 1, 2, 0, -4, 2, -2, 0, 2});
    const bool remapped = name == "array" || name == "hash";
    CHECK(stored.ids() == (remapped ? 3 : 2));
    CHECK(detail::remapped_row(stored.remap, 0) == (remapped ? 1 : 0));
  }
}

TEST_CASE("version 1 of the table format still opens with blocks and scales") {
  const auto file =
      io::safetensors_file::open(ROWPOOL_TESTS_DIR "/io/blocks-v1.safetensors").value();
  const std::vector<std::string> names = io::table_names(file);
  CHECK(names == std::vector<std::string>{"mxfp8", "nvfp4", "scaled"});
  floats expected(64);
  expected[0] = 0.75F;
  expected[40] = -0.375F;
  for (const std::string& name : names) {
    CAPTURE(name);
    CHECK(decoded(io::view_table(file, name).value()) == expected);
  }
}

}  // namespace
}  // namespace rowpool::test
