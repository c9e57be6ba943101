#include <rowpool/interop/span.hpp>

#include "tests/support/test.hpp"

namespace rowpool::test {
namespace {

TEST_CASE("a span is viewed as a matrix only if it holds one") {
  floats memory(11);
  const std::span values(memory);
  CHECK(from_span(values).shape[0] == 11);
  CHECK(&from_span(values, 3, 3, 4).value()(2, 2) == &memory[10]);
  CHECK(from_span(values, 0, 99).value().size() == 0);
  check_invalid(from_span(values, 3, 4).status(), {"11 values", "3 x 4"});
  check_invalid(from_span(values, 2, 3, 2).status(), {"stride of 2"});
  check_invalid(from_span(values, -1, 3).status(), {"-1 x 3"});
  check_invalid(from_span(values, std::int64_t{1} << 62, 4).status(), {"cannot hold"});
}

TEST_CASE("a view is a span only if it is dense") {
  floats memory(12);
  CHECK(to_span(view(memory.data(), 3, 4)).value().size() == 12);
  CHECK(to_span(view(memory.data(), 3, 4).slice(0, 1, 1).slice(1, 1, 2)).value().data() ==
        &memory[5]);
  check_invalid(to_span(view(memory.data(), 3, 2, 4)).status(), {"axis 0", "4 apart"});
}

}  // namespace
}  // namespace rowpool::test
