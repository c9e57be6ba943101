// The block formats against what the `gguf` package gives. tests/golden/make_gguf.py wrote the
// file.

#include <rowpool/io.hpp>

#include "src/reference/reference.hpp"
#include "tests/support/tables.hpp"
#include "tests/support/test.hpp"

namespace rowpool::test {
namespace {

io::tensor_file golden_blocks() {
  return io::tensor_file::map(ROWPOOL_TESTS_DIR "/golden/blocks.gguf").value();
}

TEST_CASE("blocks decode to the values of the gguf package") {
  ON_EACH_BACK_END(exec);
  const io::tensor_file file = golden_blocks();
  for (const std::string name :
       {"q8_0", "q4_0", "iq4_nl", "mxfp4", "nvfp4", "q4_k", "q5_k", "q6_k"}) {
    CAPTURE(name);
    const table_view rows = io::view_table(file, name).value();
    REQUIRE(to_string(rows.layout.format) == name);
    const floats expected = decoded(io::view_table(file, name + ".values").value());
    floats found(expected.size());
    require_ok(dequantize(exec, rows, view(found.data(), 2, 512)));
    CHECK((found == expected));
    std::ranges::fill(found, nan);
    require_ok(sequence_lookup(exec, make_plan(exec, {rows}).value(),
                               bags{named(ints{0, 1}), named(ints{0, 2})},
                               view(found.data(), 2, 512)));
    CHECK((found == expected));
    std::size_t place = 0;
    for (const std::int64_t row : {0, 1}) {
      for (const reference::bounded& each : reference::decode(rows, row)) {
        const float value = expected[place++];
        found[place - 1] = std::isinf(value) && std::abs(each.value) >= 0x1p128
                               ? value
                               : static_cast<float>(each.value);
      }
    }
    CHECK((found == expected));
  }
}

TEST_CASE("blocks encode to the bytes of the gguf package") {
  ON_EACH_BACK_END(exec);
  const io::tensor_file file = golden_blocks();
  for (const std::string name : {"q8_0", "q4_0", "mxfp4"}) {
    CAPTURE(name);
    const table_view expected = io::view_table(file, name + ".encoded").value();
    const table found =
        quantize(exec, io::view_table(file, "source").value(), expected.layout).value();
    CHECK((contents_of(found.view()) == contents_of(expected)));
  }
}

}  // namespace
}  // namespace rowpool::test
