#include <cmath>

#include "src/reference/reference.hpp"
#include "tests/train/rig.hpp"

namespace rowpool::test {
namespace {

TEST_CASE(
    "the clipping search makes no row worse and most better, with the same bytes on every back "
    "end") {
  ON_EACH_RIG(on);
  dice random(1);
  constexpr std::int64_t rows = 9;
  for (const row_layout& layout :
       {row_layout{row_format::int4}, fused_layout(row_format::int2),
        row_layout{row_format::int2, scale_placement::separate, scale_type::fp32}}) {
    for (const std::int64_t width : {1, 3, 64, 1101}) {
      CAPTURE(to_string(layout.format), width);
      // About normal, but for a constant row and one whose scale FP16 rounds to zero.
      floats values = random.reals(rows * width);
      std::ranges::transform(values, values.begin(),
                             [&](float each) { return each + random.real() + random.real(); });
      std::fill_n(values.begin(), width, 0.3F);
      std::transform(values.end() - width, values.end(), values.end() - width,
                     [](float each) { return each * 1e-9F; });
      const row_format stored = width == 64 ? row_format::bf16 : row_format::fp32;
      const table_view source = on.table(rows, width, values, {}, stored).weights();
      const auto memory =
          on.put(std::vector<std::byte>(detail::to_size(table_bytes(rows, width, layout).value())));
      const mutable_table_view found = place_table(memory, rows, width, layout).value();
      require_ok(on.settle(
          quantize_into(on.exec, source, found, {.first_fault = on.record(), .search = true})));

      const table portable =
          quantize(portable::executor(), source, layout, {}, {.search = true}).value();
      CHECK((contents_of(found) == contents_of(portable.view())));
      const table plain = quantize(portable::executor(), source, layout).value();
      double searched_sum = 0;
      double plain_sum = 0;
      for (std::int64_t r = 0; r < rows; ++r) {
        const double searched = reference::squared_error(reference::decode(source, r), found, r);
        const double whole =
            reference::squared_error(reference::decode(source, r), plain.view(), r);
        CHECK(searched <= 1.0001 * whole + 1e-13);
        searched_sum += searched;
        plain_sum += whole;
      }
      CHECK((width < 64 ||
             searched_sum < (layout.format == row_format::int4 ? 0.85 : 0.7) * plain_sum));
    }
  }
}

TEST_CASE("the clipping search refuses other formats, and changes nothing after a refused row") {
  ON_EACH_RIG(on);
  const tensor_view<float, 2> source = on.matrix(2, 4, {1, 2, 3, 4, 5, nan, 7, 8});
  const auto memory = on.put(std::vector<std::byte>(16));
  const quantize_options search{.first_fault = on.record(), .search = true};
  check_invalid(quantize_into(on.exec, source, {memory.data(), 2, 4, {row_format::int8}}, search),
                {"search", "int4 or int2"});
  check_error(
      on.settle(quantize_into(on.exec, source, {memory.data(), 2, 4, {row_format::int4}}, search)),
      errc::not_representable, {"row 1"});
  CHECK((copy_of(memory) == std::vector<std::byte>(16)));
}

}  // namespace
}  // namespace rowpool::test
