// Sharded tables follow their CUDA stream, and leave captures alone.

#include <future>

#include "tests/dist/shared_folder.hpp"

namespace rowpool::test {
namespace {

/// Returns whether the capture was still valid.
bool end_capture(cudaStream_t stream) {
  cudaGraph_t graph = nullptr;
  return cudaStreamEndCapture(stream, &graph) == cudaSuccess &&
         cudaGraphDestroy(graph) == cudaSuccess;
}

TEST_CASE("pinned ids and steps are read after the stream has written them") {
  const shared_folder folder;
  ranks_rig rig = memory_and_store(row_format::fp16);
  const auto sharded = rig.make(link_of(world_ranks())).value();
  const cudart::stream& queue = rig.on.device;
  const rank_batch given{2, {{{7, 29}, {1, 1}, {}, floats(6)}, {{7, 29}, {1, 1}, {}, floats(8)}}};
  const floats expected = rig.look_up(sharded, given);
  const tensor_view<float, 2> gradient = rig.gradient_of(given);
  const cudart::array ids(queue, longs{0, 0}, cudart::memory::pinned);
  const cudart::array step(queue, std::vector<training_step>(1), cudart::memory::pinned);
  const cudart::array new_ids(queue, given.features[0].ids);
  const cudart::array new_steps(queue, std::vector<training_step>{{50}, {70}});

  queue.queue_copy(ids.data(), new_ids.data(), 16);
  const feature_bags each{.indices = ids.span(), .length = 1};
  const std::array input{each, each};
  const dist::batch sent = sharded.send(input, 2).value();
  check_close(rig.look_up(sharded, sent, given), expected, 0);

  queue.queue_copy(step.data(), new_steps.data(), sizeof(training_step));
  require_ok(sharded.backward(sent, gradient, sgd{}, *step.data()));
  CHECK(step.data()->count == 51);
  queue.queue_copy(step.data(), new_steps.data() + 1, sizeof(training_step));
  require_ok(sharded.save(folder.path, sgd{}, *step.data()));
  CHECK(sharded.load(folder.path, sgd{}).value().count == 70);
}

TEST_CASE("the whole life of sharded tables leaves another thread's global capture valid") {
  const shared_folder folder;
  ranks_rig rig = memory_and_store(row_format::fp16);
  const rank_batch given = rank_batch::random(rig.whole, 1, 6);
  const std::vector<feature_bags> input = rig.request_of(given);
  const tensor_view<float, 2> out = rig.output_for(given);
  const tensor_view<float, 2> gradient = rig.gradient_of(given);
  const std::uint64_t transport = GENERATE(0U, 1U);
  const cudart::stream other;
  std::promise<void> started;
  std::future<bool> stays_valid;
  {
    // Its end lets the other thread go on, also after a failure.
    std::promise<void> running;
    stays_valid = std::async(std::launch::async, [&, done = running.get_future()] {
      const cudaError_t begun = cudaStreamBeginCapture(other.get(), cudaStreamCaptureModeGlobal);
      started.set_value();
      done.wait();
      return begun == cudaSuccess && end_capture(other.get());
    });
    started.get_future().wait();
    const auto sharded = rig.make(link_of(world_ranks(), transport)).value();
    const dist::batch sent = sharded.send(input, 6).value();
    training_step step;
    require_ok(sharded.lookup(sent, out));
    require_ok(sharded.backward(sent, gradient, sgd{}, step));
    require_ok(sharded.save(folder.path, sgd{}, step));
    require_ok(sharded.load(folder.path, sgd{}).status());
  }
  CHECK(stays_valid.get());
}

TEST_CASE("calls inside a capture of the tables' stream are refused on all ranks") {
  const shared_folder folder;
  ranks_rig rig = memory_and_store(row_format::fp16);
  const auto sharded = rig.make(link_of(world_ranks(), GENERATE(0U, 1U))).value();
  const rank_batch given = rank_batch::random(rig.whole, 1, 6);
  const std::vector<feature_bags> input = rig.request_of(given);
  const tensor_view<float, 2> matrix = rig.gradient_of(given);
  const dist::batch sent = sharded.send(input, 6).value();
  training_step step;
  require_ok(sharded.save(folder.path, sgd{}, step));

  const bool captures = world_rank() == world_ranks() - 1;
  cudart::require(captures
                      ? cudaStreamBeginCapture(rig.on.device.get(), cudaStreamCaptureModeGlobal)
                      : cudaSuccess);
  const std::array outcomes{sharded.send(input, 6).status(), sharded.lookup(sent, matrix),
                            sharded.backward(sent, matrix, sgd{}, step),
                            sharded.save(folder.path, sgd{}, step),
                            sharded.load(folder.path, sgd{}).status()};
  CHECK((!captures || end_capture(rig.on.device.get())));
  for (const status& each : outcomes) {
    check_same_error(each, errc::invalid_argument, {"captur"});
  }
  require_ok(sharded.backward(sent, matrix, sgd{}, step));
}

}  // namespace
}  // namespace rowpool::test
