#include "benchmarks/gpu/rig.hpp"

#include <limits>
#include <memory>

#include "benchmarks/gpu/gather.hpp"
#include "src/harness/timing.hpp"

namespace rowpool::gpu_cases {
namespace {

std::shared_ptr<CUgraphExec_st> capture(const cudart::stream& stream, const numbered_call& call,
                                        std::size_t input) {
  cudaGraph_t graph = nullptr;
  cudart::require(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeGlobal));
  try {
    call(input);
  } catch (const error&) {
    // Later cases need the stream.
    if (cudaStreamEndCapture(stream.get(), &graph) == cudaSuccess) {
      cudaGraphDestroy(graph);
    }
    throw;
  }
  cudart::require(cudaStreamEndCapture(stream.get(), &graph));
  const std::shared_ptr<CUgraph_st> owner(graph, cudaGraphDestroy);
  cudaGraphExec_t made = nullptr;
  cudart::require(cudaGraphInstantiateWithFlags(&made, graph, 0));
  return {made, cudaGraphExecDestroy};
}

/// What `queue_gather` adds up.
std::uint32_t gathered_sum(const arena& tables, std::span<const std::int32_t> ids) {
  const table_view block = tables.block();
  std::uint32_t sum = 0;
  for (const std::int64_t id : ids) {
    const std::int64_t first = id * block.row_stride / gather_load * gather_load;
    const std::int64_t end =
        detail::ceil_div((id + 1) * block.row_stride, gather_load) * gather_load;
    for (std::int64_t at = first; at < end; ++at) {
      sum += std::to_integer<std::uint32_t>(block.data[at % (arena::period * block.row_stride)])
             << (at % 4 * 8);
    }
  }
  return sum;
}

}  // namespace

std::size_t rig::inputs_for(std::int64_t bytes_each) const {
  const std::int64_t wanted = tables.bytes() / 32 / std::max<std::int64_t>(bytes_each, 1);
  return static_cast<std::size_t>(std::clamp<std::int64_t>(wanted, 3, 64));
}

void rig::call_once(const numbered_call& call, pace how) const {
  if (how == pace::graph) {
    const auto graph = capture(stream, call, 0);
    cudart::require(cudaGraphLaunch(graph.get(), stream.get()));
    stream.wait();
  } else {
    call(0);
  }
  require_no_fault();
}

double rig::seconds_after(const numbered_call& before, const numbered_call& call,
                          std::size_t inputs) const {
  return bench::median_seconds(static_cast<int>(given.iterations), [&](std::size_t i) {
    before((2 * i + 1) % inputs);
    return stream.seconds([&] { call((2 * i + 2) % inputs); });
  });
}

double rig::seconds(const numbered_call& call, std::size_t inputs, pace how) const {
  if (how == pace::queued) {
    return seconds_after(call, call, inputs);
  }
  std::vector<std::shared_ptr<CUgraphExec_st>> graphs;
  for (std::size_t i = 0; how == pace::graph && i < inputs; ++i) {
    graphs.push_back(capture(stream, call, i));
    cudart::require(cudaGraphUpload(graphs.back().get(), stream.get()));
  }
  const numbered_call launch = how == pace::eager ? call : [&](std::size_t input) {
    cudart::require(cudaGraphLaunch(graphs[input].get(), stream.get()));
  };
  const auto drain = [&](std::size_t input) {
    launch(input);
    stream.wait();
  };
  return seconds_after(drain, launch, inputs);
}

double rig::copy_rate() {
  if (!copy_rate_) {
    const std::int64_t bytes = std::min<std::int64_t>(tables.bytes() / 2, 1 << 30);
    const auto copy = [&](std::size_t /*input*/) {
      stream.queue_copy(tables.data() + bytes, tables.data(), static_cast<std::size_t>(bytes));
    };
    tables.fill(stream, row_format::fp32, 128);
    copy_rate_ = 2 * static_cast<double>(bytes) / sector_bytes / seconds(copy);
  }
  return *copy_rate_;
}

double rig::gather_rate(row_format format, std::int64_t width) {
  const std::int64_t size = row_bytes({format}, width);
  if (const auto known = gather_rates_.find(size); known != gather_rates_.end()) {
    return known->second;
  }
  tables.fill(stream, format, width);
  const std::int64_t rows =
      std::min<std::int64_t>(tables.rows().rows, std::numeric_limits<std::int32_t>::max());
  // As many as a lookup of 8 features in bags of 20.
  const std::int64_t count = 160 * given.batch;
  std::vector<std::int32_t> ids(static_cast<std::size_t>(count));
  std::vector<cudart::array<std::int32_t>> inputs(inputs_for(count * size));
  bench::random_stream random(1, 2);
  for (auto& each : inputs) {
    std::ranges::generate(ids, [&] { return static_cast<std::int32_t>(random.below(rows)); });
    each = cudart::array(stream, ids);
  }

  const cudart::array sum(stream, std::vector<std::uint32_t>{0});
  const auto gather = [&](std::span<const std::int32_t> some, bool sums) {
    cudart::require(queue_gather(stream.get(), tables.data(), tables.stride(), some.data(),
                                 std::ssize(some), sum.data(), sums));
  };
  const std::size_t checked = std::min<std::size_t>(ids.size(), 5000);
  gather(inputs.back().span().first(checked), true);
  expect(sum.read(stream)[0] == gathered_sum(tables, std::span(ids).first(checked)),
         "the bare gather's sum");
  const double taken =
      seconds([&](std::size_t input) { gather(inputs[input].span(), false); }, inputs.size());
  return gather_rates_[size] =
             static_cast<double>(tables.sectors_of(ids) + sectors_in(ids)) / taken;
}

double rig::report(record& out, double taken, std::int64_t sectors) {
  const double rate = static_cast<double>(sectors) / taken;
  const double share = rate / copy_rate();
  out.number("iterations", given.iterations);
  out.number("sectors", sectors);
  out.measured("us", taken * 1e6);
  out.measured("gb_per_s", rate * sector_bytes / 1e9);
  out.measured("share_of_copy", share);
  return share;
}

}  // namespace rowpool::gpu_cases
