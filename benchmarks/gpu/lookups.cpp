#include "benchmarks/gpu/cases.hpp"

namespace rowpool::gpu_cases {

void time_lookup(rig& on, const shape& wanted, bool has_target, record& out) {
  const cuda::executor exec = on.stream.executor();
  const model input(on, wanted);
  const plan run = make_plan(exec, {input.tables().begin(), input.tables().end()}).value();
  const std::int64_t ids = std::ssize(input.all_ids());
  const std::int64_t rows = wanted.pools ? wanted.batch : ids;
  const std::int64_t columns = wanted.pools ? run.width() : wanted.width;
  const cudart::array<float> memory(rows * columns);
  // NaN, since this memory may still hold the right results of the case before.
  cudart::require(cudaMemsetAsync(memory.data(), 0xFF, memory.span().size_bytes(), exec.stream()));
  const auto results = view(memory.data(), rows, columns);
  const cudart::array<std::byte> workspace(
      workspace_bytes(exec, run, {ids, input.bag_count()}).value());
  const lookup_options options{.first_fault = on.fault.data(),
                               .workspace = workspace.span(),
                               .longest_bag = input.longest_bag()};
  const auto call = [&](std::size_t number) {
    (wanted.pools ? pooled_lookup(exec, run, input[number], results, options)
                  : sequence_lookup(exec, run, input[number], results, options))
        .throw_if_error();
  };
  on.call_once(call, wanted.how);
  input.check_lookup(on, results);

  const double taken = on.seconds(call, input.inputs(), wanted.how);
  const std::int64_t sectors = input.sectors_read(on) + sectors_in(memory);
  out.text("call", wanted.pools ? "pooled" : "sequence");
  input.describe(out);
  on.report(out, taken, sectors);
  if (wanted.zipf == 0) {
    const double share =
        static_cast<double>(sectors) / taken / on.gather_rate(wanted.format, wanted.width);
    out.measured("share_of_gather", share);
    if (has_target) {
      out.target(share, 0.85);
    }
  }
}

}  // namespace rowpool::gpu_cases
