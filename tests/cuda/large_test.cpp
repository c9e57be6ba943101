// Sizes past 2^31 and 2^32. Only the ends of these buffers are touched.

#include "tests/cuda/fixture.hpp"

namespace rowpool::test {
namespace {

TEST_CASE("a table of more than 2^32 rows and bytes") {
  gpu on;
  constexpr std::int64_t last = (std::int64_t{1} << 32) + 5;
  const cudart::array<std::byte> memory(last + 1);
  const mutable_table_view rows(memory.data(), last + 1, 1, {row_format::fp8});
  const auto values = on.put(floats{3, 2});
  require_ok(quantize_into(on.exec, view(values.data(), 1, 1), rows.slice(last, 1)));
  require_ok(quantize_into(on.exec, view(values.data() + 1, 1, 1), rows.slice(5, 1)));
  const plan run = make_plan(on.exec, {rows}).value();
  const auto offsets = on.put(ints{0, 1, 2});
  const auto out = on.put(floats(2));
  const lookup_options options{.first_fault = on.record.data()};
  require_ok(pooled_lookup(on.exec, run, bags{on.put(longs{last, 5}), offsets},
                           view(out.data(), 2, 1), options));
  CHECK(on.read(out) == floats{3, 2});
  require_ok(sequence_lookup(on.exec, run, bags{on.put(longs{5, last}), offsets},
                             view(out.data(), 2, 1), options));
  CHECK(on.read(out) == floats{2, 3});
  require_ok(pooled_lookup(on.exec, run, bags{on.put(ints{5, -2}), offsets}, view(out.data(), 2, 1),
                           options));
  check_error(on.outcome(), errc::index_out_of_range, {"index -2"});
}

TEST_CASE("indices more than 2^31 elements into their buffer") {
  gpu on;
  constexpr std::int64_t far = (std::int64_t{1} << 31) + 8;
  const cudart::array<std::int32_t> indices(far + 1);
  on.write(indices.span().last(2), {3, 7});
  const plan run = make_plan(on.exec, {on.put(tens())}).value();
  const auto out = on.put(floats(4));
  require_ok(pooled_lookup(on.exec, run, bags{indices, on.put(longs{far - 1, far + 1})},
                           view(out.data(), 1, 4), {bounds_policy::skip, on.record.data()}));
  CHECK(on.read(out) == floats{30, 31, 32, 33});
  CHECK(on.record.read(on.stream)[0].position == far);
}

TEST_CASE("results more than 2^31 elements into their buffer") {
  gpu on;
  constexpr std::int64_t far = (std::int64_t{1} << 31) + 8;
  const cudart::array<bfloat16> out(far + 4);
  const auto last = [&] { return static_cast<float>(on.read(out.span().last(1))[0]); };
  const plan run = make_plan(on.exec, {on.put(tens())}).value();
  const bags input{on.put(ints{1, 2}), on.put(ints{0, 1, 2})};
  const lookup_options options = on.options(run, {2, 0, 2});
  require_ok(pooled_lookup(on.exec, run, input, view(out.data(), 2, 4, far), options));
  CHECK(last() == 23);

  const longs sizes{1, 1};
  const longs starts{far, 0};
  const auto storage =
      on.put(longs(static_cast<std::size_t>(vbe_storage_size(1, 2))), cudart::memory::pinned);
  const auto layout = make_vbe_layout(
      {{run.feature_widths(), view(sizes.data(), 1, 2), view(starts.data(), 2, 1)}}, storage);
  require_ok(pooled_lookup(on.exec, run, input, layout.value().part(), view(out.data(), far + 4),
                           options));
  CHECK(last() == 13);
  require_ok(sequence_lookup(on.exec, run, input, view(out.data(), 2, 4, far), options));
  CHECK(last() == 23);
}

}  // namespace
}  // namespace rowpool::test
