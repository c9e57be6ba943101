#include "benchmarks/bench/commands/checks.hpp"
#include "benchmarks/bench/commands/commands.hpp"

namespace rowpool::bench {
namespace {

void save_output(const lookup_setup& setup, const table_view& out) {
  const table floats = quantize(out, row_format::fp32).value();
  const auto bytes = static_cast<std::size_t>(setup.elements()) * sizeof(float);
  const io::tensor output{"output", "F32", setup.shape, {floats.view().data, bytes}};
  io::save_tensors(setup.options.output_file, std::span(&output, 1)).throw_if_error();
}

}  // namespace

exit_code lookup_command(const command_options& options) {
  const auto device = backend::open(options);
  timer clock(*device, options, 50);
  const loaded_workload load =
      load_workload(device->executor(), options, purpose::lookup, clock.requests());
  const request_shape shape(device->executor(), load, options);
  std::vector<std::unique_ptr<runner>> callers;
  checked_request found;
  double first_seconds = 0;
  // Each caller's first call is checked. It also warms up, unless it is the only one.
  for (int i = 0; i < (clock.runs_once() ? 1 : options.timing.callers); ++i) {
    callers.push_back(i == 0 ? device->prepare(shape.setup()) : callers[0]->another());
    first_seconds = shape.checked(callers.back()->run(0));
    const table out = callers.back()->output();
    const reference::verdict before = found.check;
    found = check_output(shape, out.view());
    found.check.include(before);
    if (clock.runs_once()) {
      save_output(shape.setup(), out.view());
    }
  }
  const std::vector<std::int64_t> fault_counts = callers[0]->fault_counts();
  const timings time = clock.time_after_check(
      "lookup", first_seconds,
      [&](int caller, std::size_t number) {
        return shape.checked(callers.data()[caller]->run(number));
      },
      options.timing.callers);

  report out = shape.summary(found, fault_counts);
  out.add_backend(*device, kernels_of(callers[0]->forward()));
  out.add_speed(
      {found.indices, found.bytes, time, lookup_floor(clock, *device, options, load, found.bytes)});
  out.add_check(found.check, "a double-precision reference");
  callers[0]->finish(out);
  clock.finish();
  out.print(options.json);
  return found.check.wrong == 0 ? passed : check_failed;
}

}  // namespace rowpool::bench
