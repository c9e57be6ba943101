// Which calls reach the CUDA runtime, and on which device. The linker sends some through this file.

#include <atomic>

#include <rowpool/io.hpp>
#include <rowpool/live.hpp>
#include <rowpool/ops.hpp>
#include <rowpool/workload.hpp>

#include "tests/cuda/tiers.hpp"
#include "tests/storage/child.hpp"
#include "tests/support/scratch.hpp"

namespace rowpool::test::spy {

std::atomic<int> calls = 0;
std::atomic<unsigned> devices_touched = 0;  ///< A bit for each that would have got a context.
std::atomic<std::size_t> largest_copy = 0;
std::atomic<std::size_t> bytes_to_host = 0;
thread_local int waits = 0;  ///< Of this thread, for the next stream or the whole device.
thread_local cudaStream_t watched = nullptr;
std::atomic<int> peer_copies = 0;
std::atomic<int> driver_version = 0;  ///< Reported instead of the real one, unless 0.

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are lists.
#define SPY_ON(name, parameters, arguments, ...)               \
  cudaError_t real_##name parameters __asm__("__real_" #name); \
  cudaError_t spy_##name parameters __asm__("__wrap_" #name);  \
  cudaError_t spy_##name parameters {                          \
    ++calls;                                                   \
    const cudaError_t code = real_##name arguments;            \
    __VA_ARGS__;                                               \
    return code;                                               \
  }
// NOLINTEND(bugprone-macro-parentheses)

SPY_ON(cudaGetDevice, (int* device), (device), )

void touch() {
  int device = 0;
  cudart::require(real_cudaGetDevice(&device));
  devices_touched |= 1U << device;
}

void note_copy(const void* to, std::size_t bytes) {
  largest_copy = std::max(largest_copy.load(), bytes);
  cudaPointerAttributes place{};
  cudart::require(cudaPointerGetAttributes(&place, to));
  bytes_to_host += place.type != cudaMemoryTypeDevice ? bytes : 0;
}

SPY_ON(cudaSetDevice, (int device), (device), touch())
SPY_ON(cudaFree, (void* memory), (memory), touch(); ++waits)
SPY_ON(cudaFreeHost, (void* memory), (memory), touch(); ++waits)
SPY_ON(cudaEventDestroy, (cudaEvent_t event), (event), touch())
SPY_ON(cudaStreamDestroy, (cudaStream_t stream), (stream), touch())
SPY_ON(cudaStreamSynchronize, (cudaStream_t stream), (stream), touch();
       waits += stream == watched ? 1 : 0)
SPY_ON(cudaStreamIsCapturing, (cudaStream_t stream, cudaStreamCaptureStatus* capture),
       (stream, capture), touch())
SPY_ON(cudaThreadExchangeStreamCaptureMode, (cudaStreamCaptureMode * mode), (mode), touch())
SPY_ON(cudaDriverGetVersion, (int* version), (version),
       *version = driver_version != 0 ? driver_version.load() : *version)
SPY_ON(cudaMemcpyAsync,
       (void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind, cudaStream_t stream),
       (to, from, bytes, kind, stream), note_copy(to, bytes))
SPY_ON(cudaMemcpyPeerAsync,
       (void* to, int to_device, const void* from, int from_device, std::size_t bytes,
        cudaStream_t stream),
       (to, to_device, from, from_device, bytes, stream), ++peer_copies)

}  // namespace rowpool::test::spy

namespace rowpool::test {
namespace {

/// Makes the machine's last device current while it lives.
class last_device {
 public:
  last_device() {
    cudart::require(cudaGetDeviceCount(&number));
    cudart::require(cudaSetDevice(--number));
  }
  last_device(const last_device&) = delete;
  last_device& operator=(const last_device&) = delete;
  ~last_device() { static_cast<void>(cudaSetDevice(0)); }

  int number = 0;
};

int current_device() {
  int number = -1;
  cudart::require(cudaGetDevice(&number));
  return number;
}

TEST_CASE("tables touch only their own device, also from a thread that has chosen none") {
  const last_device own;
  gpu on;
  const scratch folder;
  spy::devices_touched = 0;
  counted_tiers tiers(on, GENERATE(true, false) ? on.exec : cuda::executor());
  std::optional<table> rows = cuda::copy_to_device(on.exec, tens()).value();
  const bags input{on.put(longs{1, 2}, cudart::memory::pinned), on.put(longs{0, 2})};

  result<storage::batch> held = storage::batch();
  on_new_thread([&] { held = tiers.tables->prefetch(input); });
  require_ok(tiers.train(on.exec, held.value()));
  status outcome;
  int left_on = -1;
  on_new_thread([&] {
    held = storage::batch();
    outcome = tiers.churn();
    outcome = outcome ? tiers.tables->commit() : outcome;
    outcome = outcome
                  ? io::save_tables(folder / "t", std::array{io::named_table{"t", rows->view()}})
                  : outcome;
    tiers.tables.reset();
    rows.reset();
    left_on = current_device();
  });
  require_ok(outcome);
  CHECK(left_on == 0);
  CHECK(spy::devices_touched == 1U << own.number);
  CHECK(tiers.store->last_commit().step.count == 1);
}

TEST_CASE("a thread that has moved on to another device stays there") {
  const last_device own;
  gpu on;
  const counted_tiers tiers(on, on.exec);
  require_ok(tiers.train(on.exec, tiers.prefetch({1}).value()));
  cudart::require(cudaSetDevice(0));
  require_ok(tiers.churn());
  CHECK(tiers.committed({1}) == floats{0.5F});
  CHECK(current_device() == 0);
}

TEST_CASE("a child of fork refuses and drops what it inherits, with no CUDA call") {
  gpu on;
  const scratch folder;
  counted_tiers tiers(on, on.exec);
  storage::batch held = tiers.prefetch({1}).value();
  std::optional<table> rows = cuda::copy_to_device(on.exec, tens()).value();
  std::optional<trainer> model =
      make_trainer(on.exec, {trained_table(rows->mutable_view())}).value();
  std::optional<live_plan> live = make_live_plan(on.exec, {rows->view()}).value();
  const bags input{on.put(ints{1}), on.put(ints{0, 1})};
  const auto out = view(on.put(floats(4)).data(), 1, 4);
  const lookup_options options = on.options(live->plan(), {1});
  workload::reporter reporter = workload::reporter::make({.directory = folder / ""}).value();
  require_ok(pooled_lookup(reporter.attach(on.exec), live->plan(), input, out, options));
  require_ok(held.wait().status());

  const auto save = [&](const table_view& from) {
    return io::save_tables(folder / "t", std::array{io::named_table{"t", from}});
  };
  const pid_t child = start_child([&] {
    alarm(60);  // A CUDA call may wait for good.
    spy::calls = 0;
    const std::array outcomes{pooled_lookup(on.exec, model->forward(), input, out, options),
                              grouping_bytes(on.exec, *model, {1, 1}).status(),
                              live->settle(on.exec), tiers.prefetch({2}).status(),
                              save(rows->view())};
    const bool all_refused = std::ranges::all_of(outcomes, [](const status& each) {
      return each.message().find("fork") != std::string::npos;
    });
    held = {};
    tiers.tables.reset();
    reporter = {};
    live.reset();
    model.reset();
    rows.reset();
    return all_refused && save(tens()).ok() && spy::calls == 0;
  });
  CHECK(wait_for_child(child) == 0);
  require_ok(tiers.train(on.exec, held));
  CHECK(tiers.committed({1}) == floats{0.5F});
}

TEST_CASE("with every row cached, a step of ids on the device sends the host the same few bytes") {
  gpu on;
  constexpr std::int64_t rows = 4096;
  const auto store = storage::make_memory_store({{{"t", rows, 4, {}, 0, true}}}).value();
  const auto tiers =
      storage::make_tiered(on.exec, store, {{}}, {.cache_rows = rows, .batch_indices = rows})
          .value();
  const auto bytes = detail::to_size(grouping_bytes(on.exec, tiers.model(), {rows, rows}).value());
  const lookup_options options{
      bounds_policy::fatal, on.record.data(), {}, on.put(std::vector<std::byte>(bytes))};
  const std::span ids = on.put(from_to(0, rows + 1));
  float* out = on.put(floats(4 * rows)).data();
  spy::watched = on.stream.get();
  const auto step = [&](std::size_t batch) {
    spy::bytes_to_host = 0;
    spy::waits = 0;
    const storage::batch held =
        tiers.prefetch(bags{ids.first(batch), ids.first(batch + 1)}).value();
    CHECK(spy::waits == 0);
    const auto matrix = view(out, static_cast<std::int64_t>(batch), 4);
    require_ok(pooled_lookup(on.exec, tiers.forward(), held.wait().value(), matrix, options));
    require_ok(tiers.update(
        on.exec, held,
        group_pooled(on.exec, tiers.model(), held.wait().value(), matrix, options).value(), sgd{}));
    return spy::bytes_to_host.load();
  };
  step(8);
  CHECK(step(rows) > 8 * rows);
  const std::size_t few = step(16);
  WARN(few << " bytes to the host");
  CHECK(few < 512);
  CHECK(step(rows) == few);
}

TEST_CASE("a large device table is saved through a small buffer") {
  gpu on;
  const scratch folder;
  const table rows = table::zeros(on.exec, 1 << 16, 64, {}).value();
  const std::span bytes(rows.view().data, 16 << 20);
  spy::largest_copy = 0;
  require_ok(io::save_tables(folder / "t", std::array{io::named_table{"t", rows.view()}}));
  require_ok(io::save_tensors(folder / "u", std::array{io::tensor{"u", "U8", {16 << 20}, bytes}}));
  CHECK(spy::largest_copy == 4U << 20);
}

TEST_CASE("a driver for CUDA 12.0 gets a long list of features in small parameters") {
  gpu on;
  constexpr int features = 130;
  const plan run = make_plan(on.exec, {on.put(tens())}, std::vector<feature>(features)).value();
  const std::vector each(features, feature_bags{.indices = on.put(ints{2}), .length = 1});
  const auto out = on.put(floats(4 * features));
  const lookup_options options = on.options(run, {0, features});
  spy::driver_version = 12000;
  const graph lookup(on.stream, [&] {
    return pooled_lookup(on.exec, run, each, view(out.data(), 1, 4 * features), options);
  });
  spy::driver_version = 0;
  CHECK(lookup.launches() == 3 + 1);
  lookup.replay();
  CHECK(on.read(out).back() == 23);
}

TEST_CASE("pool memory of a device without peer access comes by a peer copy") {
  void* memory = nullptr;
  bool is_remote = false;
  {
    const last_device other;
    is_remote = other.number != 0;
    const cudart::stream stream;
    cudart::require(cudaMallocAsync(&memory, 16, stream.get()));
    stream.copy(memory, floats{1, 2, 3, 4}.data(), 16);
  }
  const std::shared_ptr<void> owner(memory, cudaFree);
  gpu on;
  const ops::device_matrix input{view(static_cast<float*>(memory), 2, 2)};
  const auto out = on.put(floats(8));
  spy::peer_copies = 0;
  require_ok(
      ops::merge_pooled_embeddings(on.exec, std::array{input, input}, view(out.data(), 2, 4)));
  CHECK(on.read(out) == floats{1, 2, 1, 2, 3, 4, 3, 4});
  CHECK((spy::peer_copies > 0) == is_remote);
}

}  // namespace
}  // namespace rowpool::test
