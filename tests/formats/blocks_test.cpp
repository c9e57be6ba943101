#include <cmath>

#include "tests/support/tables.hpp"
#include "tests/support/test.hpp"

namespace rowpool::test {
namespace {

using raw_row = std::vector<std::uint8_t>;

floats decoded_by(const back_end& exec, const table_view& rows) {
  floats values(static_cast<std::size_t>(rows.rows * rows.width));
  require_ok(dequantize(exec, rows, view(values.data(), rows.rows, rows.width)));
  return values;
}

TEST_CASE("OCP's layouts have neighbours in a byte, and their scales apart") {
  ON_EACH_BACK_END(exec);
  using enum scale_placement;
  raw_row nibbles(32);
  nibbles[0] = 0x71;
  nibbles[9] = 0xF5;
  nibbles[16] = 0x02;
  const raw_row powers{128, 255};
  const floats mx =
      decoded_by(exec, table_view(nibbles.data(), 1, 64, {row_format::mxfp4_ocp, separate})
                           .with_block_scales(powers.data()));
  CHECK(floats{mx[0], mx[1], mx[2], mx[18], mx[19]} == floats{1, 12, 0, 6, -12});
  CHECK(std::isnan(mx[32]));

  const raw_row e4m3{0x38, 0x44, 0x01};
  const row_layout nv{.format = row_format::nvfp4_ocp, .scales = separate, .table_scale = 10};
  const floats nv_values =
      decoded_by(exec, table_view(nibbles.data(), 1, 48, nv).with_block_scales(e4m3.data()));
  CHECK(floats{nv_values[0], nv_values[1], nv_values[18], nv_values[32]} ==
        floats{5, 60, 90, 10.0F / 512});

  raw_row bytes(32, 0x38);
  bytes[31] = 0xFE;
  const raw_row quarter{125};
  const floats fp8 = decoded_by(exec, table_view(bytes.data(), 1, 32, {row_format::mxfp8, separate})
                                          .with_block_scales(quarter.data()));
  CHECK(floats{fp8[0], fp8[31]} == floats{0.25F, -112});
}

TEST_CASE("bytes take a scale for each row or for the table") {
  ON_EACH_BACK_END(exec);
  const raw_row bytes{0x38, 0xC0, 0x80, 0x01};
  const std::vector scales{bfloat16(2), bfloat16(0.5F)};
  const table_view fp8(bytes.data(), 2, 2, {row_format::fp8_scaled, scale_placement::separate});
  CHECK(decoded_by(exec, fp8.with_row_scales(scales.data())) == floats{2, -4, 0, 0x1p-10F});
  const float one_scale = 3;
  const table_view signs(bytes.data(), 2, 2, {row_format::int8_signed, scale_placement::separate});
  CHECK(decoded_by(exec, signs.with_row_scales(&one_scale, 0)) == floats{168, -192, -384, 3});
  check_invalid(make_plan(exec, {signs.with_scales(&one_scale, &one_scale, 0)}).status(),
                {"biases", "int8_signed"});
}

TEST_CASE("NVFP4 is as exact for a table of small values as for any other") {
  ON_EACH_BACK_END(exec);
  floats values = dice(1).reals(20 * 64);
  const table_view source = view(values.data(), 20, 64);
  const auto error_in = [&](const table& rows) {
    const floats back = decoded(rows.view());
    double error = 0;
    double size = 0;
    for (std::size_t i = 0; i < values.size(); ++i) {
      error += std::abs(back[i] - values[i]);
      size += std::abs(values[i]);
    }
    return error / size;
  };
  const auto scale_for = [&](float asked) {
    const table made =
        quantize(exec, source, {.format = row_format::nvfp4, .table_scale = asked}).value();
    return made.view().layout.table_scale;
  };
  CHECK(scale_for(1) == 1);
  for (int time = 0; time < 4; ++time) {
    CHECK(error_in(quantize(exec, source, {row_format::nvfp4}).value()) < 0.11);
    std::ranges::transform(values, values.begin(), [](float value) { return value / 50; });
  }
  CHECK(scale_for(0.5F) == 0.5F);
}

TEST_CASE("MXFP8 and NVFP4 encode to known bytes") {
  ON_EACH_BACK_END(exec);
  floats row(64);
  row[0] = 3;
  row[1] = -1.25F;
  row[8] = -0.01F;
  row[33] = 1000;
  const auto bytes_in = [&](const row_layout& layout) {
    const table made = quantize(exec, view(row.data(), 1, 64), layout).value();
    const auto* first = reinterpret_cast<const std::uint8_t*>(made.view().data);
    return raw_row(first, first + made.view().row_stride);
  };
  const raw_row mx = bytes_in({row_format::mxfp8});
  CHECK(raw_row{mx[0], mx[1], mx[2], mx[3], mx[35]} == raw_row{120, 128, 0x7C, 0xF2, 0x7E});
  // 2.5 is a tie, which goes toward zero. A small negative value is no -0.
  const raw_row nv = bytes_in({row_format::nvfp4});
  CHECK(raw_row{nv[0], nv[1], nv[2], nv[4], nv[5], nv[21]} ==
        raw_row{0x30, 0, 0x72, 0x07, 0x0C, 0x07});
}

TEST_CASE("blocks keep their precision under tiny weights") {
  ON_EACH_BACK_END(exec);
  const table rows = encoded(floats(64, 127 * 0x1p-10F), 64, {row_format::q8_0});
  const plan run = make_plan(exec, {rows.view()}).value();
  floats expected(64, 127 * 0x1p-10F);
  expected.resize(128, 127 * 0x1p-126F);
  expected.resize(192, 127 * 0x1p-9F);
  CHECK(pooled(exec, run,
               bags{named(ints{0, 0, 0}), named(ints{0, 1, 2, 3}), named(floats{1, 0x1p-116F, 2})},
               3) == expected);
}

TEST_CASE("a block format refuses what it cannot hold") {
  ON_EACH_BACK_END(exec);
  floats values(3 * 64, 1);
  const table_view source = view(values.data(), 3, 64);
  check_invalid(quantize(exec, view(values.data(), 4, 48), {row_format::q4_0}).status(),
                {"width is 48", "q4_0", "multiple of 32"});
  check_invalid(make_plan(exec, {table_view(values.data(), 1, 128, {row_format::q6_k})}).status(),
                {"multiple of 256"});
  check_invalid(quantize(exec, source, {.format = row_format::q8_0, .table_scale = 2}).status(),
                {"table_scale", "only NVFP4"});
  check_invalid(quantize(exec, source, {.format = row_format::nvfp4, .table_scale = 0}).status(),
                {"table_scale of 0"});
  check_invalid(
      quantize(exec, source, {.format = row_format::int4, .scale_type = scale_type::bf16}).status(),
      {"bf16"});
  check_error(quantize(exec, source, {row_format::mxfp4_ocp}).status(), errc::unsupported,
              {"only be read"});
  const tight_table out(1, 64, {row_format::int8_signed});
  check_error(sequence_lookup(exec, make_plan(exec, {source}).value(),
                              bags{named(ints{0}), named(ints{0, 1})}, out.view()),
              errc::unsupported, {"only be read"});

  for (const auto& [format, largest] : {std::pair(row_format::q8_0, 8319008.0F),
                                        {row_format::q4_0, 524032.0F},
                                        {row_format::iq4_nl, 8319008.0F},
                                        {row_format::nvfp4, 2688.0F}}) {
    CAPTURE(to_string(format));
    const tight_table target(3, 64, {format});
    const auto before = contents_of(target.view());
    values[100] = nan;
    check_error(quantize_into(exec, source, target.view()), errc::not_representable,
                {"row 1 holds NaN"});
    values[100] = -1.01F * largest;
    check_error(quantize_into(exec, source, target.view()), errc::not_representable,
                {"row 1", "beyond the range"});
    CHECK((contents_of(target.view()) == before));
    require_ok(quantize_into(exec, source, target.view(), {.saturate = true}));
    // IQ4_NL fits its scale to the whole block.
    const float slack = format == row_format::iq4_nl ? largest / 127 : 0;
    CHECK(std::abs(decoded(target.view())[100] + largest) <= slack);
  }
}

}  // namespace
}  // namespace rowpool::test
