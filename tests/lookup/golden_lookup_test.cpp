// Bytes and results of FBGEMM and PyTorch, recorded by make_golden.py.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>

#include <rowpool/io.hpp>

#include "tests/support/tables.hpp"
#include "tests/support/test.hpp"

namespace rowpool::test {
namespace {

const io::tensor& golden(const std::string& name) {
  static const auto file =
      io::safetensors_file::open(ROWPOOL_TESTS_DIR "/golden/golden.safetensors").value();
  const io::tensor* found = file.find(name);
  if (found == nullptr) {
    throw std::out_of_range(name);
  }
  return *found;
}

template <class T>
std::span<const T> array(const std::string& name) {
  const std::span<const std::byte> bytes = golden(name).bytes;
  return {reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)};
}

table_view rows(const std::string& name, std::int64_t width, const row_layout& layout) {
  const io::tensor& stored = golden(name);
  const table_view viewed(stored.bytes.data(), stored.shape[0], width, layout);
  REQUIRE(viewed.rows * viewed.row_stride == std::ssize(stored.bytes));
  return viewed;
}

bags request_of(const std::string& name) {
  return {array<std::int32_t>(name + ".indices"), array<std::int32_t>(name + ".offsets")};
}

void check_close(const floats& ours, const std::string& name) {
  CAPTURE(name);
  const auto close = [](float a, float b) {
    return std::abs(a - b) <= 4e-6F * std::max(1.0F, std::abs(b));
  };
  CHECK(std::ranges::equal(ours, array<float>(name), close));
}

std::vector<table_view> mixed_tables() {
  std::vector<table_view> tables;
  using enum row_format;
  for (const auto& [format, width] :
       {std::pair(fp32, 8), {fp16, 12}, {fp8, 16}, {int8, 20}, {int4, 24}, {int2, 32}}) {
    tables.push_back(rows("table." + std::string(to_string(format)), width, {format}));
  }
  return tables;
}

plan mixed_plan(const back_end& exec, pooling how) {
  return make_plan(exec, mixed_tables(),
                   {{4, how}, {0, how}, {1, how}, {2, how}, {3, how}, {4, how}, {5, how}})
      .value();
}

TEST_CASE("quantized rows are FBGEMM's and PyTorch's, byte for byte") {
  ON_EACH_BACK_END(exec);
  const auto check_bytes = [&](const std::string& name, const row_layout& layout) {
    CAPTURE(name);
    // FBGEMM clips what FP8 cannot hold.
    const table ours =
        quantize(exec, rows("values", 48, {}), layout, {}, {.saturate = true}).value();
    CHECK(std::ranges::equal(std::span(ours.view().data, golden(name).bytes.size()),
                             golden(name).bytes));
    return quantize(exec, rows(name, 48, layout), {row_format::fp32}).value();
  };
  const auto check_values = [](const table& ours, const std::string& name) {
    check_close(decoded(ours.view()), name + ".decoded");
  };
  using enum row_format;
  for (const row_format format : {int8, int4, int2}) {
    const std::string name(to_string(format));
    check_bytes("inference." + name, {format});
    check_bytes("torch." + name, fused_layout(format));
    check_values(check_bytes("fused." + name, fused_layout(format)), "fused." + name);
  }
  check_bytes("inference.fp16", {fp16});
  check_values(check_bytes("inference.fp8", {fp8}), "inference.fp8");
  check_bytes("inference.e5m2", {.format = fp8, .exponent_bits = 5, .exponent_bias = 15});
  check_bytes("torch.bf16", {bf16});
  check_bytes("torch.fp8_e4m3", {fp8_e4m3});
}

TEST_CASE("pooled lookups over mixed tables are FBGEMM's") {
  ON_EACH_BACK_END(exec);
  for (const auto& [name, how] :
       {std::pair<std::string, pooling>("sum", pooling::sum), {"mean", pooling::mean}}) {
    bags input = request_of("mixed");
    check_close(pooled(exec, mixed_plan(exec, how), input, 3), "mixed." + name);
    input.weights = array<float>("mixed.weights");
    check_close(pooled(exec, mixed_plan(exec, how), input, 3), "mixed.weighted_" + name);
  }
  longs counts(7);
  const bags bad{array<std::int32_t>("mixed.bad_indices"), request_of("mixed").offsets};
  check_close(pooled(exec, mixed_plan(exec, pooling::sum), bad, 3,
                     {.bounds = bounds_policy::warn, .fault_counts = counts}),
              "mixed.warn");
  CHECK(std::reduce(counts.begin(), counts.end()) == array<std::int64_t>("mixed.warn_count")[0]);
}

TEST_CASE("sequence lookups are FBGEMM's") {
  ON_EACH_BACK_END(exec);
  const bags input = request_of("sequence");
  const std::int64_t count = input.indices.size();
  const plan run = make_plan(exec, {mixed_tables()[3]}).value();
  floats out(static_cast<std::size_t>(count * 20));
  require_ok(sequence_lookup(exec, run, input, view(out.data(), count, 20)));
  check_close(out, "sequence.fp32");
  const tight_table stored(count, 20, {row_format::int8});
  require_ok(sequence_lookup(exec, run, input, stored.view()));
  CHECK((contents_of(stored.view()) == contents_of(rows("sequence.int8", 20, {row_format::int8}))));
}

TEST_CASE("max pooling and the padding index are PyTorch's") {
  ON_EACH_BACK_END(exec);
  const bags input = request_of("sequence");
  const auto pool = [&](const feature& how) {
    return pooled(exec, make_plan(exec, mixed_tables(), {how}).value(), input, 3);
  };
  check_close(pool({0, pooling::max}), "sequence.max");
  check_close(pool({.pooling = pooling::mean, .padding_index = input.indices[0]}),
              "sequence.padded_mean");
}

TEST_CASE("pruning is FBGEMM's, and so are the hash maps") {
  ON_EACH_BACK_END(exec);
  const auto kept = array<std::int32_t>("pruned.array");
  ints narrow(static_cast<std::size_t>(remap_hash_size(10)));
  longs wide(narrow.size());
  require_ok(fill_remap_hash(narrow, kept));
  require_ok(fill_remap_hash(wide, kept));
  CHECK(std::ranges::equal(narrow, array<std::int32_t>("pruned.hash32")));
  CHECK(std::ranges::equal(wide, array<std::int64_t>("pruned.hash64")));
  for (const row_remap& remap :
       {remap_by_array(kept), remap_by_hash(narrow, 30), remap_by_hash(wide, 30)}) {
    const plan run =
        make_plan(exec, {mixed_tables()[4].with_remap(remap)}, {{0, pooling::mean}}).value();
    check_close(pooled(exec, run, request_of("pruned"), 12), "pruned.mean");
  }
}

TEST_CASE("variable batches are FBGEMM's") {
  ON_EACH_BACK_END(exec);
  const plan run = make_plan(exec, {rows("vbe.table0", 4, {}), rows("vbe.table1", 8, {})}).value();
  longs storage(static_cast<std::size_t>(vbe_storage_size(2, 3)));
  const vbe_part part =
      make_vbe_layout(
          {{run.feature_widths(), view(array<std::int64_t>("vbe.batch_sizes").data(), 2, 3)}},
          storage)
          .value()
          .part();
  const auto starts = view(array<std::int64_t>("vbe.output_offsets").data(), 3, 2);
  for (std::int64_t block = 0; block < 6; ++block) {
    CHECK(part.output_offset(block / 2, block % 2) == starts(block / 2, block % 2));
  }
  CHECK(longs{0, part.first_bag(1), part.bags()} ==
        values_of(array<std::int32_t>("vbe.bag_offsets")));
  floats out(static_cast<std::size_t>(part.output_size()));
  require_ok(
      pooled_lookup(exec, run, request_of("vbe"), part, view(out.data(), part.output_size())));
  check_close(out, "vbe.sum");
}

}  // namespace
}  // namespace rowpool::test
