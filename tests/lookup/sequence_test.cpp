#include <array>

#include "tests/support/tables.hpp"
#include "tests/support/test.hpp"

namespace rowpool::test {
namespace {

TEST_CASE("row i of a sequence belongs to index i") {
  ON_EACH_BACK_END(exec);
  const floats narrow{7, 8};
  const plan run =
      make_plan(exec, {tens(), view(narrow.data(), 1, 2)}, {{.table = 0, .padding_index = 4}, {1}})
          .value();
  floats out(24, -1);
  require_ok(sequence_lookup(
      exec, run,
      bags{named(ints{99, 2, -1, 4, 0, 99}), named(ints{1, 2, 4, 4, 5}), named(floats(6, nan))},
      view(out.data(), 6, 4)));
  CHECK(out ==
        floats{-1, -1, -1, -1, 20, 21, 22, 23, 0, 0, 0, 0, 0, 0, 0, 0, 7, 8, 0, 0, -1, -1, -1, -1});
}

TEST_CASE("the spans of a per-feature sequence lie end to end") {
  ON_EACH_BACK_END(exec);
  const plan run = make_plan(exec, {tens()}, {{}, {}}).value();
  const ints first{1, 99};
  const ints lengths{1};
  const longs second{3, 4};
  floats out(16, -1);
  const std::array input{feature_bags{.indices = first, .lengths = lengths},
                         feature_bags{.indices = second, .length = 1}};
  require_ok(sequence_lookup(exec, run, input, view(out.data(), 4, 4)));
  CHECK(out == floats{10, 11, 12, 13, -1, -1, -1, -1, 30, 31, 32, 33, 40, 41, 42, 43});
  check_invalid(sequence_lookup(exec, run, input, view(out.data(), 3, 4)),
                {"feature 1", "out has 3 rows", "at least 4"});
  check_invalid(sequence_lookup(exec, run, std::array{input[0], feature_bags{second}},
                                view(out.data(), 4, 4)),
                {"feature 1", "exactly one"});
}

TEST_CASE("a sequence lookup reads nothing of the table next door") {
  ON_EACH_BACK_END(exec);
  const floats values(40, 9);
  const table both = quantize(view(values.data(), 10, 4), row_format::int4).value();
  const plan run = make_plan(exec, {both.view().slice(0, 5), both.view().slice(5, 5)}).value();
  floats out(4, nan);
  const ints indices{5};
  const ints offsets{0, 1, 1};
  check_error(sequence_lookup(exec, run, bags{indices, offsets}, view(out.data(), 1, 4)),
              errc::index_out_of_range, {"feature 0", "index 5"});
  require_ok(sequence_lookup(exec, run, bags{indices, offsets}, view(out.data(), 1, 4),
                             {bounds_policy::skip}));
  CHECK(out == floats(4, 0));
}

TEST_CASE("bad offsets fail a sequence lookup under every policy, before it writes") {
  ON_EACH_BACK_END(exec);
  const auto policy = GENERATE(bounds_policy::fatal, bounds_policy::skip, bounds_policy::ignore,
                               bounds_policy::none);
  floats out(8, -1);
  const plan run = make_plan(exec, {tens()}).value();
  check_error(sequence_lookup(exec, run, bags{named(ints{1, 2}), named(ints{0, 1, 5})},
                              view(out.data(), 2, 4), {policy}),
              errc::bad_offsets, {"bag 1"});
  CHECK(out == floats(8, -1));
}

TEST_CASE("a sequence of encoded rows is what quantizing those rows gives") {
  ON_EACH_BACK_END(exec);
  const std::int64_t wanted = GENERATE(13, 1100);
  dice random(5);
  for (const row_layout& from : all_layouts()) {
    const std::int64_t width = width_for(from, wanted);
    const table stored = encoded(random.reals(3 * width), width, from);
    const plan run = make_plan(exec, {stored.view()}).value();
    const row_layout other = from.format == row_format::int4 ? row_layout{row_format::fp8}
                             : width % 32 == 0 && from.format != row_format::mxfp8
                                 ? row_layout{row_format::mxfp8, scale_placement::back}
                                 : fused_layout(row_format::int4);
    for (const row_layout& to : {from, other, row_layout{row_format::fp32}}) {
      CAPTURE(to_string(from.format), from.scales, to_string(to.format));
      const tight_table out(2, width, to, 1, 1);
      const status done =
          sequence_lookup(exec, run, bags{named(ints{1, 2}), named(ints{0, 2})}, out.view());
      if (detail::keeps_scales(to, scale_placement::separate)) {
        check_invalid(done, {"separately"});
        continue;
      }
      require_ok(done);
      const table expected = quantize(exec, stored.view().slice(1, 2), to).value();
      CHECK((contents_of(out.view()) == contents_of(expected.view())));
    }
  }
}

}  // namespace
}  // namespace rowpool::test
