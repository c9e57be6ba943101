// What operators do on CUDA alone: graphs, far addresses and other devices.

#include <rowpool/cache.hpp>
#include <rowpool/ops.hpp>

#include "tests/cuda/fixture.hpp"

namespace rowpool::test {
namespace {

ops::options room_for(gpu& on, std::int64_t entries) {
  const auto bytes = static_cast<std::size_t>(ops::workspace_bytes(on.exec, entries).value());
  return {on.put(std::vector<std::byte>(bytes)), on.record.data(), on.put(longs(1)).data()};
}

TEST_CASE("a graph replays an operator with new sizes, and reports each replay's own faults") {
  gpu on;
  const auto lengths = on.put(ints{0, 0});
  const auto permute = on.put(ints{1, 1});
  const auto gradient = on.put(floats{1, 2, 3, 4});
  const auto out = on.put(floats(3, -1));
  const ops::options room = room_for(on, 2);
  const graph backward(on.stream, [&] {
    return ops::jagged_index_select_backward(on.exec, permute, lengths, gradient, out, room);
  });
  on.write(lengths, {0, 3});
  backward.replay();
  check_invalid(on.outcome(), {"gradient has 4 rows", "at least 6"});
  CHECK(on.read(out) == floats(3, -1));
  on.write(lengths, {1, 2});
  backward.replay();
  require_ok(on.outcome());
  CHECK(on.read(out) == floats{0, 4, 6});
}

TEST_CASE("a graph of the cache's copies reports a bad slot to its record, or else skips it") {
  gpu on;
  fault_record* record = GENERATE(false, true) ? on.record.data() : nullptr;
  const auto cached = on.put(floats{1, 2});
  const auto listed = on.put(floats{7, 8});
  const auto slots = on.put(ints{1, 2});
  const graph put(on.stream, [&] {
    return cache::masked_put(on.exec, view(cached.data(), 2, 1), slots, view(listed.data(), 2, 1),
                             nullptr, record);
  });
  put.replay();
  CHECK(on.read(cached) == (record != nullptr ? floats{1, 2} : floats{1, 7}));
  if (record != nullptr) {
    check_error(on.outcome(), errc::index_out_of_range, {"slots[1] is 2"});
  }
}

TEST_CASE("an operator needs a record, and memory that the device can reach") {
  gpu on;
  const auto out = on.put(ints(2));
  check_invalid(ops::invert_permute(on.exec, on.put(ints{1, 0}), out), {"first_fault is null"});
  int reads_pageable = 0;
  cudart::require(cudaDeviceGetAttribute(&reads_pageable, cudaDevAttrPageableMemoryAccess, 0));
  if (reads_pageable == 0) {
    check_invalid(ops::invert_permute(on.exec, ints{1, 0}, out, room_for(on, 0)),
                  {"permute", "cannot reach"});
    return;
  }
  // Enough keys that the scan, as well as the sort, has words to clear.
  longs keys(3000, 4);
  keys.back() = 2;
  std::vector<std::byte> workspace(
      static_cast<std::size_t>(cache::workspace_bytes(on.exec, 3000).value()), std::byte{0xEE});
  const auto count = on.put(longs(1));
  require_ok(cache::unique(on.exec, keys, {on.put(keys), count.data()}, workspace));
  CHECK(on.read(count) == longs{2});
}

TEST_CASE("an error that the caller has handled fails no scan or sort") {
  gpu on;
  const auto choices = on.put(ints{1, 1});
  const auto lengths = on.put(ints{1, 2});
  const auto gradient = on.put(floats{1, 2, 3, 4});
  const auto out = on.put(floats(3));
  leave_a_handled_error();
  const ops::options room = room_for(on, 2);
  leave_a_handled_error();
  require_ok(ops::jagged_index_select_backward(on.exec, choices, lengths, gradient, out, room));
  CHECK(on.read(out) == floats{0, 4, 6});
  leave_a_handled_error();
  require_ok(cache::workspace_bytes(on.exec, 100).status());
}

TEST_CASE("an operator reaches rows past 2^32") {
  gpu on;
  constexpr std::int64_t far = (std::int64_t{1} << 32) + 5;
  const cudart::array<std::int8_t> values(far + 2);
  on.write(values.span().last(2), {7, 8});
  const auto out = on.put(std::vector<std::int8_t>(2));
  require_ok(ops::jagged_index_select(on.exec, on.put(ints{1}),
                                      {on.put(longs{far, 2}), values.span()},
                                      {on.put(longs(1)), out}, room_for(on, 2)));
  require_ok(on.outcome());
  CHECK(on.read(out) == std::vector<std::int8_t>{7, 8});
}

/// A matrix that its stream has not written yet.
class producer {
 public:
  producer(int number, float value) {
    cudart::require(cudaSetDevice(number));
    on_ = std::make_unique<gpu>();
    source_ = on_->put(floats{value, value + 1, 0, value + 2, value + 3, 0});
    values_ = on_->put(floats(6));
    cudart::require(cudaMemcpyAsync(values_.data(), source_.data(), source_.size_bytes(),
                                    cudaMemcpyDefault, on_->stream.get()));
    cudart::require(cudaSetDevice(0));
  }

  [[nodiscard]] ops::device_matrix matrix() const {
    return {view(values_.data(), 2, 2, 3), on_->stream.get()};
  }
  [[nodiscard]] bool is_intact() const { return on_->read(values_) == on_->read(source_); }

  /// As its next batch would.
  void overwrite() const {
    cudart::require(cudaMemsetAsync(values_.data(), 0, values_.size_bytes(), on_->stream.get()));
    on_->stream.wait();
  }

 private:
  std::unique_ptr<gpu> on_;
  std::span<float> source_;
  std::span<float> values_;
};

TEST_CASE("matrices come from all devices, in order with their streams") {
  int devices = 0;
  cudart::require(cudaGetDeviceCount(&devices));
  int may_access = 0;
  if (GENERATE(false, true) && devices > 1) {
    cudart::require(cudaDeviceCanAccessPeer(&may_access, 0, 1));
  }
  if (may_access != 0) {
    cudart::require(cudaDeviceEnablePeerAccess(1, 0));
  }
  for (const int call : {0, 1, 2, 3}) {
    CAPTURE(call);
    gpu on;
    const std::array<producer, 3> from = {{{1 % devices, 10}, {0, 20}, {2 % devices, 30}}};
    const std::array inputs = {from[0].matrix(), from[1].matrix(), from[2].matrix()};
    const auto out =
        on.put(floats(12), call == 0 ? cudart::memory::pinned : cudart::memory::device);
    const auto part = [&](int i) { return ops::any_mutable_view(view(out.data() + 4 * i, 2, 2)); };
    const auto workspace = on.put(std::vector<std::byte>(
        static_cast<std::size_t>(ops::sum_reduce_bytes(on.exec, 2, 16).value())));
    if (devices > 1) {
      check_invalid(ops::sum_reduce_to_one(on.exec, inputs, part(0)),
                    {"workspace has 0", "other devices"});
    }
    require_ok(
        call == 0   ? ops::merge_pooled_embeddings(on.exec, inputs, view(out.data(), 2, 6))
        : call == 1 ? ops::merge_pooled_embeddings(on.exec, inputs, view(out.data(), 6, 2), 0)
        : call == 2 ? ops::all_to_one_device(on.exec, inputs, std::array{part(0), part(1), part(2)})
                    : ops::sum_reduce_to_one(on.exec, inputs, part(0), workspace));
    int current = -1;
    cudart::require(cudaGetDevice(&current));
    CHECK(current == 0);
    for (const producer& each : from) {
      CHECK(each.is_intact());
      each.overwrite();
    }
    CHECK(on.read(out) == (call == 0  ? floats{10, 11, 20, 21, 30, 31, 12, 13, 22, 23, 32, 33}
                           : call < 3 ? floats{10, 11, 12, 13, 20, 21, 22, 23, 30, 31, 32, 33}
                                      : floats{60, 63, 66, 69, 0, 0, 0, 0, 0, 0, 0, 0}));
  }
  if (may_access != 0) {
    cudart::require(cudaDeviceDisablePeerAccess(1));
  }
}

}  // namespace
}  // namespace rowpool::test
