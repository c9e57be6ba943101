// The reference judges most other tests, so it must be able to find them wrong.

#include "benchmarks/reference/reference.hpp"
#include "tests/support/tables.hpp"
#include "tests/support/test.hpp"

namespace rowpool::test {
namespace {

TEST_CASE("the reference accepts the right answer and no other") {
  const reference::row expected = reference::pool(tens(), {}, ints{1, 3}, {}, bounds_policy::fatal);
  const auto wrong = [&](const floats& values, row_format format) {
    const table stored = quantize(view(values.data(), 1, 4), format).value();
    return reference::compare(expected, stored.view(), 0).wrong;
  };
  for (const row_layout& layout : all_layouts()) {
    CHECK(wrong({40, 42, 44, 46}, layout.format) == 0);
    CHECK(wrong({40, 42, 44, 54}, layout.format) > 0);
  }
  CHECK(wrong({40, 42, 44, 46.0001F}, row_format::fp32) == 1);
  CHECK(wrong({40, 42, 44, 46.04F}, row_format::fp16) == 1);
  CHECK(wrong({40, 42, 44.05F, 46}, row_format::int8) == 1);
  CHECK(wrong({nan, infinity, 44, 46}, row_format::fp32) == 2);
}

}  // namespace
}  // namespace rowpool::test
