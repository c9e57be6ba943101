// Where arrays may be, and what becomes of those that are elsewhere.

#include <array>
#include <thread>

#include "tests/cuda/fixture.hpp"

namespace rowpool::test {
namespace {

int attribute(cudaDeviceAttr which) {
  int value = 0;
  cudart::require(cudaDeviceGetAttribute(&value, which, 0));
  return value;
}

TEST_CASE("every array may be in device, managed or pinned memory") {
  const auto kind =
      GENERATE(cudart::memory::device, cudart::memory::managed, cudart::memory::pinned);
  gpu on;
  const table_view rows = view(on.put(decoded(tens()), kind).data(), 5, 4);
  const plan run =
      make_plan(on.exec, {rows.with_remap(remap_by_array(on.put(ints{4, -1, 1}, kind)))}).value();
  const bags input{on.put(ints{0, 1, 2, 3}, kind), on.put(longs{0, 4}, kind),
                   on.put(floats{1, 1, 2, 1}, kind)};
  const auto out = on.put(floats(4), kind);
  const auto first = on.put(std::vector<fault_record>(1), kind);
  const auto counts = on.put(longs{9}, kind);
  require_ok(pooled_lookup(on.exec, run, input, view(out.data(), 1, 4),
                           {bounds_policy::skip, first.data(), counts}));
  CHECK(on.read(out) == floats{60, 63, 66, 69});
  CHECK(on.read(counts) == longs{1});
  check_mentions(on.read(first)[0].message(), {"position 3: index 3"});
  check_mentions(run.describe(),
                 {"general cuda kernel, 4 lanes a bag, 16-byte loads, 4 rows in flight"});
}

TEST_CASE("ordinary host memory is refused by name, unless the device can read it") {
  gpu on;
  const bool readable = attribute(cudaDevAttrPageableMemoryAccess) != 0;
  const auto check_refused = [&](const status& outcome, std::string_view name) {
    on.stream.wait();
    if (readable) {
      require_ok(outcome);
    } else {
      check_invalid(outcome, {name, "device, managed or pinned"});
    }
  };
  const table_view rows = on.put(tens());
  ints host{0, 1};
  check_refused(make_plan(on.exec, {rows, tens()}).status(), "table 1: data");
  check_refused(make_plan(on.exec, {rows.with_remap(remap_by_array(host))}).status(), "remapping");
  check_refused(quantize(on.exec, tens(), {row_format::fp16}).status(), "the source");

  const plan run = make_plan(on.exec, {rows}).value();
  const auto values = on.put(host);
  const auto out = view(on.put(floats(4)).data(), 1, 4);
  const lookup_options options = on.options(run, {2, 1, 1});
  floats host_out(4);
  fault_record host_record;
  check_refused(pooled_lookup(on.exec, run, bags{host, values}, out, options), "indices");
  check_refused(pooled_lookup(on.exec, run, bags{values, host}, out, options), "offsets");
  check_refused(
      pooled_lookup(on.exec, run, bags{values, values}, view(host_out.data(), 1, 4), options),
      "out");
  check_refused(pooled_lookup(on.exec, run, std::array{feature_bags{values, host}}, out, options),
                "feature 0: offsets");
  const longs sizes{1};
  longs storage(static_cast<std::size_t>(vbe_storage_size(1, 1)));
  const vbe_part part =
      make_vbe_layout({{run.feature_widths(), view(sizes.data(), 1, 1)}}, storage).value().part();
  check_refused(pooled_lookup(on.exec, run, bags{values, values}, part, view(out.data, 4), options),
                "storage");
  check_invalid(
      pooled_lookup(on.exec, run, bags{values, values}, out, {.first_fault = &host_record}),
      {"first_fault"});
}

TEST_CASE("a call says what it lacks on CUDA, and queues nothing") {
  gpu on;
  const plan run = make_plan(on.exec, {on.put(tens())}).value();
  const auto values = on.put(ints{0, 1});
  const auto out = on.put(floats(4, -1));
  check_invalid(pooled_lookup(on.exec, run, bags{values, values}, view(out.data(), 1, 4)),
                {"fatal needs first_fault"});
  check_invalid(pooled_lookup(on.exec, run, std::array{feature_bags{values, values}},
                              view(out.data(), 1, 4), {bounds_policy::skip}),
                {"workspace has 0 bytes", "workspace_bytes()"});
  CHECK(on.read(out) == floats(4, -1));
}

TEST_CASE("a plan runs only on the device that it was made for") {
  gpu on;
  const plan for_gpu = make_plan(on.exec, {on.put(tens())}).value();
  const plan for_cpu = make_plan(portable::executor(), {tens()}).value();
  const auto nothing = view<float>(nullptr, 0, 4);
  check_invalid(pooled_lookup(on.exec, for_cpu, bags{}, nothing),
                {"made for the CPU", "call is for CUDA device 0"});
  check_invalid(pooled_lookup(portable::executor(), for_gpu, bags{}, nothing),
                {"made for CUDA device 0", "call is for the CPU"});
  check_invalid(workspace_bytes(on.exec, for_cpu, {}).status(), {"made for the CPU"});

  int devices = 0;
  cudart::require(cudaGetDeviceCount(&devices));
  if (devices > 1) {
    cudart::require(cudaSetDevice(1));
    const status elsewhere = pooled_lookup(cuda::executor(), for_gpu, bags{}, nothing);
    const status unreachable = make_plan(cuda::executor(), {for_gpu.tables()[0]}).status();
    cudart::require(cudaSetDevice(0));
    check_invalid(elsewhere, {"made for CUDA device 0", "call is for CUDA device 1"});
    check_invalid(unreachable, {"is on CUDA device 0", "peer access"});
  }
}

TEST_CASE("a thread whose first CUDA call is a lookup can make it") {
  gpu on;
  const plan run = make_plan(on.exec, {on.put(tens())}).value();
  const bags input{on.put(ints{3}, cudart::memory::pinned),
                   on.put(ints{0, 1}, cudart::memory::managed)};
  const auto out = on.put(floats(4));
  status queued;
  std::thread([&] {
    queued = pooled_lookup(on.exec, run, input, view(out.data(), 1, 4),
                           {.first_fault = on.record.data()});
  }).join();
  require_ok(queued);
  CHECK(on.read(out) == floats{30, 31, 32, 33});
}

TEST_CASE("streams share a plan, and write their parts of one VBE buffer") {
  gpu first;
  gpu second;
  const plan run = make_plan(first.exec, {first.put(tens())}).value();
  const longs sizes{1, 0, 0, 1};
  const auto storage =
      first.put(longs(static_cast<std::size_t>(vbe_storage_size(2, 2, 2))), cudart::memory::pinned);
  const vbe_layout layout = make_vbe_layout({{run.feature_widths(), view(sizes.data() + 2, 1, 2)},
                                             {run.feature_widths(), view(sizes.data(), 1, 2)}},
                                            storage)
                                .value();
  const auto out = first.put(floats(8));
  const auto offsets = first.put(ints{0, 2000});
  const bags ones{first.put(ints(2000, 1)), offsets};
  const bags twos{first.put(ints(2000, 2)), offsets};
  const std::array options{first.options(run, {2000, 0, 2}), second.options(run, {2000, 0, 2})};
  require_ok(pooled_lookup(first.exec, run, ones, layout.part(0), view(out.data(), 8), options[0]));
  require_ok(
      pooled_lookup(second.exec, run, twos, layout.part(1), view(out.data(), 8), options[1]));
  require_ok(second.outcome());
  CHECK(first.read(out) == floats{40000, 42000, 44000, 46000, 20000, 22000, 24000, 26000});
}

TEST_CASE("a table crosses to the device and back, whatever its layout, with its remapping") {
  gpu on;
  dice random(1);
  const longs kept{2, -1, 0};
  for (const row_layout& layout : all_layouts()) {
    const std::int64_t rows = random.pick({0, 3, 3});
    CAPTURE(to_string(layout.format), layout.scales, rows);
    const tight_table source(rows, width_for(layout, 21), layout, 1, 3);
    fill(source.view(), random.reals(rows * source.view().width));
    const table there =
        cuda::copy_to_device(on.exec, source.view().with_remap(remap_by_array(kept)),
                             {.row_alignment = 16})
            .value();
    const table back = cuda::copy_to_host(on.exec, there.view()).value();
    CHECK(there.view().row_stride % 16 == 0);
    CHECK((contents_of(back.view()) == contents_of(source.view())));
    CHECK(values_of(back.view().remap.entries) == kept);
    check_invalid(cuda::copy_to_device(on.exec, there.view()).status(), {"already on CUDA device"});
  }
}

TEST_CASE("quantizing makes its table on the device, and running out of memory is an error") {
  gpu on;
  const table encoded = quantize(on.exec, on.put(tens()), {row_format::int2}).value();
  const table back = cuda::copy_to_host(on.exec, encoded.view()).value();
  CHECK(decoded(back.view()) == decoded(tens()));
  check_error(table::zeros(on.exec, 1LL << 40, 64, {}).status(), errc::out_of_memory,
              {"cannot allocate", "fp32"});
  CHECK(cudaGetLastError() == cudaSuccess);
}

}  // namespace
}  // namespace rowpool::test
