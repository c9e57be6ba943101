// Sizes past 2^31 and 2^32. Tables are backed lazily, so most of these gigabytes are never real.

#include <rowpool/formats/detail/row_codec.hpp>

#include "tests/support/tables.hpp"
#include "tests/support/test.hpp"

namespace rowpool::test {
namespace {

constexpr std::int64_t far_row = std::int64_t{1} << 26;

table lazy(std::int64_t rows, std::int64_t width, row_format format) {
  return table::zeros(rows, width, {format}, {.huge_pages = false}).value();
}

TEST_CASE("a row more than 4 GiB into its table") {
  ON_EACH_BACK_END(exec);
  table rows = lazy(far_row + 1, 32, row_format::fp16);
  const floats sevens(32, 7);
  require_ok(
      quantize_into(exec, view(sevens.data(), 1, 32), rows.mutable_view().slice(far_row, 1)));
  const plan run = make_plan(exec, {rows.view()}).value();
  CHECK(pooled(exec, run, bags{named(ints{far_row}), named(ints{0, 1})}, 1) == sevens);
  CHECK(pooled(exec, run, bags{named(longs{far_row, -1}), named(ints{0, 2})}, 1) == sevens);
}

TEST_CASE("a table of more than 2^32 rows") {
  ON_EACH_BACK_END(exec);
  constexpr std::int64_t last = (std::int64_t{1} << 32) + 5;
  table rows = lazy(last + 1, 1, row_format::fp8);
  const floats three{3};
  require_ok(quantize_into(exec, view(three.data(), 1, 1), rows.mutable_view().slice(last, 1)));
  const plan run = make_plan(exec, {rows.view()}).value();
  CHECK(pooled(exec, run, bags{named(longs{last, 5}), named(ints{0, 1, 2})}, 2) == floats{3, 0});
  floats out(1);
  check_error(
      pooled_lookup(exec, run, bags{named(ints{-2}), named(ints{0, 1})}, view(out.data(), 1, 1)),
      errc::index_out_of_range, {"index -2"});
}

TEST_CASE("indices and results more than 2^31 elements into their buffers") {
  ON_EACH_BACK_END(exec);
  constexpr std::int64_t far = (std::int64_t{1} << 31) + 8;
  table index_memory = lazy(far + 1, 1, row_format::fp32);
  auto* indices = reinterpret_cast<std::int32_t*>(index_memory.mutable_view().data);
  indices[far] = 3;
  table out_memory = lazy(far + 4, 1, row_format::fp32);
  auto* out = reinterpret_cast<float*>(out_memory.mutable_view().data);
  const plan run = make_plan(exec, {tens()}).value();
  const longs offsets{far - 1, far, far + 1};
  require_ok(pooled_lookup(exec, run, bags{{indices, far + 1}, offsets}, view(out, 2, 4, far)));
  CHECK(floats(out + far, out + far + 4) == floats{30, 31, 32, 33});

  const longs sizes{1, 1};
  const longs starts{far, 0};
  longs storage(static_cast<std::size_t>(vbe_storage_size(1, 2)));
  const auto layout = make_vbe_layout(
      {{run.feature_widths(), view(sizes.data(), 1, 2), view(starts.data(), 2, 1)}}, storage);
  require_ok(pooled_lookup(exec, run, bags{{indices, far + 1}, offsets}, layout.value().part(),
                           view(out, far + 4)));
  CHECK(floats(out + far, out + far + 4) == floats{0, 1, 2, 3});
}

TEST_CASE("unsigned 32-bit offsets reach past 2^31") {
  ON_EACH_BACK_END(exec);
  constexpr std::uint32_t far = 0x8000'0000;
  table memory = lazy(std::int64_t{far} + 4, 1, row_format::fp32);
  const std::span indices(reinterpret_cast<std::int32_t*>(memory.mutable_view().data), far + 4);
  indices[far + 1] = 3;
  const std::vector<std::uint32_t> offsets{far - 1, far + 1, far + 2};
  CHECK(pooled(exec, make_plan(exec, {tens()}).value(), bags{indices, offsets}, 2) ==
        floats{0, 2, 4, 6, 30, 31, 32, 33});
}

TEST_CASE("quantizing more than 2^31 values") {
  cpu::thread_pool pool;
  table source = lazy(far_row + 1, 32, row_format::fp32);
  auto* last = reinterpret_cast<float*>(source.mutable_view().row(far_row));
  for (int column = 0; column < 32; ++column) {
    last[column] = static_cast<float>(column % 16);
  }
  const table encoded = quantize(cpu::executor(pool), source.view(), {row_format::int4}).value();
  CHECK(detail::load_scale(encoded.view().scale(far_row), scale_type::fp16) == 1);
  CHECK(detail::load_scale(encoded.view().bias(far_row), scale_type::fp16) == 0);
  CHECK(decoded(encoded.view().slice(far_row, 1)) == floats(last, last + 32));
}

}  // namespace
}  // namespace rowpool::test
