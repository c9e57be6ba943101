#include "benchmarks/bench/commands/checks.hpp"
#include "benchmarks/bench/commands/commands.hpp"

namespace rowpool::bench {

exit_code train_command(const command_options& options) {
  const auto device = backend::open(options);
  timer clock(*device, options, 20);
  const loaded_workload load =
      load_workload(device->executor(), options, purpose::training, clock.requests());
  const request_shape shape(device->executor(), load, options);
  const table gradient = output_gradient(shape.setup());
  const training_setup setup{shape.setup(), gradient.view()};
  if (!load.store) {
    require_room(options, load.tables);
  }
  const auto trained = device->prepare(setup);

  const double first_seconds = shape.checked(trained->run(0));
  const checked_request found = check_first_step(shape, setup, *trained);
  const std::vector<std::int64_t> fault_counts = trained->fault_counts();
  if (clock.runs_once()) {
    save_like(load.source, options.output_file, change::trained,
              [&](const std::string& path) { return trained->save(path); });
  }
  const bool backward_only = options.training.backward_only;
  const timings time = clock.time_after_check(
      backward_only ? "backward" : "step", first_seconds,
      [&](int /*caller*/, std::size_t number) { return shape.checked(trained->run(number)); });

  const std::string optimizer(options.training.optimizer_name());
  report out = shape.summary(found, fault_counts,
                             (backward_only ? ", untimed, then " : ", then ") + optimizer);
  out.add_backend(*device, kernels_of(trained->forward()));
  out.add_speed(
      {found.indices, found.bytes, time, lookup_floor(clock, *device, options, load, found.bytes)});
  out.add_check(found.check, "a double-precision reference");
  out.field("optimizer", optimizer);
  trained->finish(out);
  clock.finish();
  out.print(options.json);
  return found.check.wrong == 0 ? passed : check_failed;
}

}  // namespace rowpool::bench
