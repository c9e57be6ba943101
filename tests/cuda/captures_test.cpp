// Calls that wait, allocate or free, while a graph is being captured.

#include <future>

#include <rowpool/io.hpp>
#include <rowpool/live.hpp>

#include "tests/cuda/tiers.hpp"
#include "tests/support/scratch.hpp"

namespace rowpool::test {
namespace {

/// Runs `body` while another thread captures a stream in global mode, and checks that capture.
template <class Body>
void beside_a_capture(unsigned stream_flags, const Body& body) {
  cudaStream_t stream = nullptr;
  cudart::require(cudaStreamCreateWithFlags(&stream, stream_flags));
  const std::shared_ptr<CUstream_st> owner(stream, cudaStreamDestroy);
  std::promise<cudaError_t> begun;
  std::future<cudaError_t> ended;
  {
    // Destroying the promise ends the capture, also if the body throws.
    std::promise<void> running;
    ended = std::async(std::launch::async, [&begun, stream, done = running.get_future()] {
      begun.set_value(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
      done.wait();
      cudaGraph_t captured = nullptr;
      const cudaError_t code = cudaStreamEndCapture(stream, &captured);
      return code == cudaSuccess ? cudaGraphDestroy(captured) : code;
    });
    cudart::require(begun.get_future().get());
    body();
  }
  CHECK(ended.get() == cudaSuccess);
  cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal;
  cudart::require(cudaThreadExchangeStreamCaptureMode(&mode));
  CHECK(mode == cudaStreamCaptureModeGlobal);
}

TEST_CASE("tiered tables leave another thread's capture alone, from their making to their end") {
  gpu on;
  counted_tiers tiers(on, on.exec);
  const bags input{on.put(longs{1, 2}, cudart::memory::pinned), on.put(longs{0, 2})};
  beside_a_capture(cudaStreamNonBlocking, [&] {
    {
      const storage::batch held = tiers.tables->prefetch(input).value();
      require_ok(tiers.look_up(on.exec, held));
      require_ok(tiers.train(on.exec, held));
    }
    require_ok(tiers.churn());
    CHECK(tiers.committed({1, 2, 3}) == floats{0.5F, 1.5F, 3});
    tiers.tables.reset();
    require_ok(storage::make_tiered(on.exec, tiers.store, {{0}}).status());
  });
  CHECK(on.read(tiers.out) == floats{3});
}

TEST_CASE("tables, plans, live updates and files leave another thread's capture alone") {
  gpu on;
  const scratch folder;
  beside_a_capture(cudaStreamNonBlocking, [&] {
    require_ok(cuda::current_device().status());
    table rows = cuda::copy_to_device(on.exec, tens()).value();
    const auto values_on_host = [&] {
      const table copy = cuda::copy_to_host(on.exec, rows.view()).value();
      return decoded(copy.view());
    };
    require_ok(quantize(on.exec, rows.view(), {row_format::int8}).status());
    require_ok(make_plan(on.exec, {rows.view()}).status());
    const std::vector<io::named_trained_table> named{{"t", trained_table(rows.mutable_view())}};
    require_ok(make_trainer(on.exec, {named[0].table}).status());
    require_ok(io::save_checkpoint(folder / "saved", named, sgd::name, {}));

    const live_plan live = make_live_plan(on.exec, {rows.mutable_view()}).value();
    require_ok(live.update(on.exec, {{0, ints{0}, tens().slice(4, 1)}}));
    require_ok(live.settle(on.exec));
    CHECK(values_on_host()[0] == 40);

    require_ok(io::load_checkpoint(folder / "saved", named, sgd::name).status());
    CHECK(values_on_host() == decoded(tens()));
  });
}

TEST_CASE("the legacy stream is left alone while a blocking stream is being captured") {
  gpu on;
  const counted_tiers tiers(on, cuda::executor());
  const bags on_device{on.put(longs{1}), on.put(longs{0, 1})};
  beside_a_capture(cudaStreamDefault, [&] {
    require_ok(tiers.train(on.exec, tiers.prefetch({1}).value()));
    require_ok(tiers.churn());
    check_invalid(tiers.tables->prefetch(on_device).status(), {"legacy default stream"});
    check_invalid(table::zeros(cuda::executor(), 1, 1, {}).status(), {"legacy default stream"});
  });
  CHECK(tiers.committed({1}) == floats{0.5F});
}

TEST_CASE("a tiered update or a prefetch inside a capture is refused, and queues nothing") {
  gpu on;
  const cudart::stream other;
  const cudart::stream& captured = GENERATE(true, false) ? on.stream : other;
  const counted_tiers tiers(on, on.exec);
  const storage::batch held = tiers.prefetch({1}).value();
  const grouping rows = tiers.group(on.exec, held).value();
  on.stream.wait();
  const graph refused(captured, [&] {
    check_invalid(tiers.tables->update(captured.executor(), held, rows, sgd{}), {"being captured"});
    if (captured.get() == on.stream.get()) {
      check_invalid(tiers.prefetch({2}).status(), {"being captured"});
    }
    return status{};
  });
  CHECK(refused.launches() == 0);
  CHECK(tiers.committed({1}) == floats{1});
  CHECK(tiers.tables->step().value().count == 0);

  require_ok(tiers.tables->update(on.exec, held, rows, sgd{}));
  CHECK(tiers.committed({1}) == floats{0.5F});
}

}  // namespace
}  // namespace rowpool::test
