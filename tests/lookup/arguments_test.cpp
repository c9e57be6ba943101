#include <array>

#include "tests/support/tables.hpp"
#include "tests/support/test.hpp"

namespace rowpool::test {
namespace {

const back_end checker{};

TEST_CASE("a plan refuses a table that cannot be right, by number") {
  const auto with = [](auto change) {
    table_view changed = tens();
    change(changed);
    return make_plan(checker, {tens(), changed}).status();
  };
  check_invalid(with([](table_view& t) { t.data = nullptr; }), {"table 1", "data is null"});
  check_invalid(with([](table_view& t) { t.rows = -1; }), {"-1 rows"});
  check_invalid(with([](table_view& t) { t.rows = 1LL << 62; }), {"address space"});
  check_invalid(with([](table_view& t) { t.width = 0; }), {"width is 0"});
  check_invalid(with([](table_view& t) { t.row_stride = 4; }),
                {"stride is 4 bytes", "at least 16"});
  check_invalid(with([](table_view& t) { t.column_stride = 5; }), {"column stride is 5"});
  check_invalid(with([](table_view& t) { t.layout.format = static_cast<row_format>(99); }),
                {"format 99"});
  check_invalid(
      with([](table_view& t) { t.layout = {.format = row_format::fp8, .exponent_bits = 7}; }),
      {"7 exponent bits"});
  check_invalid(with([](table_view& t) {
                  t.layout = {row_format::int8, scale_placement::separate};
                }),
                {"scales or biases is null"});
  check_invalid(with([](table_view& t) { t.scales = t.data; }), {"scale_placement::separate"});
  check_invalid(with([](table_view& t) {
                  t.remap = {remap_kind::array, {}, 3};
                }),
                {"0 entries for 3 ids"});
  check_invalid(with([](table_view& t) {
                  t.remap = {remap_kind::hash, {}, 3};
                }),
                {"(id, row) pairs"});
}

TEST_CASE("a plan refuses a feature that cannot be right, by number") {
  const auto with = [](const feature& second) {
    return make_plan(checker, {tens()}, {{}, second}).status();
  };
  check_invalid(with({1}), {"feature 1", "table 1", "1 tables"});
  check_invalid(with({-1}), {"table -1"});
  check_invalid(with({0, static_cast<pooling>(3)}), {"pooling 3"});
  check_invalid(with({0, pooling::sum, weighting::normalize}), {"expected mean"});
  check_invalid(with({.column = -1}), {"column is -1"});
  check_invalid(with({.column = 3}), {"feature 1 starts at column 3, inside feature 0"});
}

TEST_CASE("a lookup refuses arguments that do not fit, and leaves the output alone") {
  const plan run = make_plan(checker, {tens()}, {{}, {}}).value();
  const ints indices{1, 2, 3, 4};
  const ints offsets{0, 1, 2, 3, 4};
  const bags good{indices, offsets};
  floats memory(16, -1);
  const auto out = view(memory.data(), 2, 8);

  check_invalid(pooled_lookup(checker, plan(), good, out), {"placeholder"});
  check_invalid(pooled_lookup(checker, run, good, view(memory.data(), 2, 7)),
                {"2 x 7", "at least 8"});
  check_invalid(pooled_lookup(checker, run, good, view(memory.data(), -1, 8)), {"-1 x 8"});
  check_invalid(pooled_lookup(checker, run, good, view(memory.data(), 2, 8, 4)),
                {"output row stride"});
  check_invalid(pooled_lookup(checker, run, good, view(memory.data(), 2, 8, 1LL << 62)),
                {"address space"});
  check_invalid(
      pooled_lookup(checker, run, good, tensor_view<float, 2>{memory.data(), {2, 8}, {1, 2}}),
      {"column stride of 2"});
  check_invalid(pooled_lookup(checker, run, good, view<float>(nullptr, 2, 8)), {"out is null"});
  check_invalid(pooled_lookup(checker, run, good, out.slice(0, 0, 1)),
                {"offsets has 5", "expected 3"});
  check_invalid(pooled_lookup(checker, run, bags{indices, offsets, named(floats(3))}, out),
                {"weights has 3", "expected 4"});
  check_invalid(
      pooled_lookup(checker, run, bags{{static_cast<const int*>(nullptr), 4}, offsets}, out),
      {"indices is null"});
  check_invalid(pooled_lookup(checker, run, bags{{indices.data(), -4}, offsets}, out),
                {"indices has -4"});
  check_invalid(pooled_lookup(checker, run, good, out, {static_cast<bounds_policy>(5)}),
                {"bounds is 5"});
  longs counts(3);
  check_invalid(pooled_lookup(checker, run, good, out, {.fault_counts = counts}),
                {"fault_counts has 3", "expected 2"});
  check_invalid(sequence_lookup(checker, run, bags{indices, named(ints{0, 1, 2, 3})},
                                view(memory.data(), 4, 4)),
                {"3 bags", "2 features"});

  const feature_bags pairs{.indices = indices, .length = 2};
  const auto second = [&](const feature_bags& given) {
    return pooled_lookup(checker, run, std::array{pairs, given}, out);
  };
  check_invalid(pooled_lookup(checker, run, std::array{pairs}, out), {"1 features", "plan has 2"});
  check_invalid(second({indices}), {"feature 1", "exactly one"});
  check_invalid(second({.indices = indices, .lengths = named(ints{1, 1}), .length = 1}),
                {"exactly one"});
  check_invalid(second({.indices = indices, .lengths = named(ints{1})}),
                {"lengths has 1", "expected 2"});
  check_invalid(second({indices, offsets}), {"offsets has 5", "expected 3"});
  check_error(second({.indices = indices, .length = 3}), errc::bad_offsets,
              {"2 bags of length 3", "4 indices"});
  check_error(second({.indices = indices, .length = -1}), errc::bad_offsets, {"length -1"});
  CHECK(memory == floats(16, -1));
}

TEST_CASE("a workspace is sized only for a plan, and for limits that could be met") {
  const plan run = make_plan(checker, {tens()}).value();
  check_invalid(workspace_bytes(checker, plan(), {}).status(), {"placeholder"});
  check_invalid(workspace_bytes(checker, run, {.indices = -1}).status(), {"-1 indices"});
  check_invalid(workspace_bytes(checker, run, {.bags = 1LL << 60}).status(), {"bags"});
  check_invalid(workspace_bytes(checker, run, {.ranks = -2}).status(), {"-2 ranks"});
}

}  // namespace
}  // namespace rowpool::test
