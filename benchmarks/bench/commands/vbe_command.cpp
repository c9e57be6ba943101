// Times a variable batch, forward and backward, and beside the ways of doing without its layout.

#include <bit>
#include <cmath>

#include "benchmarks/bench/commands/checks.hpp"
#include "benchmarks/bench/commands/commands.hpp"
#include "benchmarks/bench/flags/unused_flags.hpp"

namespace rowpool::bench {
namespace {

/// Half the features are a user's, whose bag serves eight samples.
workload::data_config usual_shape(const command_options& options) {
  workload::data_config shape = default_shape(options.tables.count.value_or(8));
  const bool counts_features =
      options.tables.rows.values.size() > 1 || options.tables.widths.values.size() > 1 ||
      options.requests.bag_size.values.size() > 1 || !options.tables.file.empty();
  for (std::int64_t f = 0; !counts_features && f < shape.features; ++f) {
    shape.batch.feature_sizes.push_back(shape.batch.size / (f < shape.features / 2 ? 8 : 1));
    shape.batch.ranks = 2;
  }
  return shape;
}

/// A fixed batch is a variable one from a single rank.
loaded_workload load_variable(const backend& device, const command_options& options, int calls) {
  loaded_workload load =
      load_workload(device.executor(), options, purpose::lookup, calls, usual_shape(options));
  if (load.requests[0].ranks == 0) {
    const std::vector<std::int64_t> sizes = load.bags_by_feature();
    for (io::stored_request& each : load.requests) {
      each.batch_sizes = sizes;
      each.ranks = 1;
      each.grad_output.clear();
    }
  }
  refuse_unused_training_flags(options, load);
  if (options.vbe_lookups > std::ssize(load.features)) {
    refuse_flags(options, {"--lookups"},
                 fmt::format("beyond the {} features", load.features.size()));
  }
  return load;
}

std::int64_t differences(std::span<const float> found, std::span<const float> expected) {
  std::int64_t count = 0;
  for (std::size_t i = 0; i < found.size(); ++i) {
    count +=
        std::bit_cast<std::uint32_t>(found[i]) != std::bit_cast<std::uint32_t>(expected[i]) ? 1 : 0;
  }
  return count;
}

class vbe_races {
 public:
  explicit vbe_races(const command_options& options)
      : options_(options),
        device_(backend::open(options)),
        clock_(*device_, options, 20),
        load_(load_variable(*device_, options, clock_.requests())),
        shape_(device_->executor(), load_, options) {}

  exit_code run() {
    forward();
    backward();
    alternatives();
    out_.add_check(found_.check, "a double-precision reference");
    clock_.finish();
    out_.print(options_.json);
    return found_.check.wrong == 0 ? passed : check_failed;
  }

 private:
  template <class Run>
  timings time(std::string_view name, const Run& run) {
    return clock_.time(
        name, [&](int /*caller*/, std::size_t number) { return shape_.checked(run(number)); });
  }

  void add_case(const std::string& name, const measurement& found, const std::string& remark = "") {
    out_.line(name,
              fmt::format("{:>10}{:>11}{:>15}{:8.1f}{:9.0f}%{}", duration(found.time.p50),
                          duration(found.time.p99), grouped(std::llround(found.rows_per_second())),
                          found.gigabytes_per_second(), 100 * found.share_of_floor(), remark));
    report::fields fields = speed_fields(found);
    fields.insert(fields.begin(), {"name", name});
    out_.item("cases", std::move(fields));
  }

  void forward() {
    const auto lookup = device_->prepare(shape_.setup());
    std::ignore = shape_.checked(lookup->run(0));
    output_ = lookup->output();
    found_ = check_output(shape_, output_.view());
    out_ = shape_.summary(found_, lookup->fault_counts());
    out_.add_backend(*device_, kernels_of(lookup->forward()));
    forward_ = {found_.indices, found_.bytes,
                time("forward", [&](std::size_t number) { return lookup->run(number); }),
                lookup_floor(clock_, *device_, options_, load_, found_.bytes)};
    for (auto& [key, value] : speed_fields(forward_)) {
      out_.field(key, std::move(value));
    }
    out_.line("", fmt::format("{:>10}{:>11}{:>15}{:>8}{:>10}", "p50", "p99", "rows/s", "GB/s",
                              "of floor"));
    add_case("forward", forward_);
  }

  void backward() {
    if (!std::ranges::all_of(load_.tables.views(), [](const table_view& each) {
          return detail::takes_any_value(each.layout.format);
        })) {
      out_.line("backward", "none: only fp32, fp16 and bf16 can be trained");
      return;
    }
    require_room(options_, load_.tables);
    const table gradient = output_gradient(shape_.setup());
    const training_setup setup{shape_.setup(), gradient.view()};
    const auto trained = device_->prepare(setup);
    std::ignore = shape_.checked(trained->run(0));
    const checked_request step = check_first_step(shape_, setup, *trained);
    found_.check.include(step.check);
    add_case("backward",
             {step.indices, step.bytes,
              time("backward", [&](std::size_t number) { return trained->run(number); }),
              forward_.floor},
             fmt::format("  with {}", options_.training.optimizer_name()));
  }

  /// Both ways count the rows and bytes of `work`, and must give the same bits.
  void race(vbe_runner& ways, measurement work, const std::pair<vbe_way, std::string>& usual,
            const std::pair<vbe_way, std::string>& better) {
    std::vector<timings> times;
    for (const auto& each : {usual, better}) {
      std::ignore = shape_.checked(ways.run(each.first, 0));
    }
    found_.check.wrong += differences(ways.output(better.first), ways.output(usual.first));
    for (const auto& each : {usual, better}) {
      work.time = times.emplace_back(
          time(each.second, [&](std::size_t number) { return ways.run(each.first, number); }));
      add_case(each.second, work,
               times.size() == 1 ? ""
                                 : fmt::format("  {:.2f}x the speed of {}",
                                               times[0].p50 / times[1].p50, usual.second));
    }
  }

  void alternatives() {
    const std::optional<full_batch> full = full_batch::of(load_.requests[0]);
    std::vector<io::stored_request> full_requests;
    constexpr std::int64_t max_ids = 64 << 20;
    for (std::int64_t ids = 0;
         full && ids < max_ids && full_requests.size() < load_.requests.size();) {
      ids += full_requests.emplace_back(full->spell_out(load_.requests[full_requests.size()]))
                 .view()
                 .indices.size();
    }
    const auto ways =
        device_->prepare(vbe_setup{shape_.setup(), full ? &*full : nullptr, full_requests});
    std::ignore = shape_.checked(ways->run(vbe_way::merged, 0));
    const std::vector<float> merged = ways->output(vbe_way::merged);
    found_.check.wrong +=
        differences(merged, {reinterpret_cast<const float*>(output_.view().data), merged.size()});
    race(*ways, forward_, {vbe_way::plain, "plain"}, {vbe_way::merged, "merged"});
    if (!full) {
      out_.line("full batch", "none: a feature has no bag for some samples");
      return;
    }
    loaded_workload spelled{
        .tables = table_set::shapes({load_.tables.named().begin(), load_.tables.named().end()}),
        .features = load_.features,
        .requests = std::move(full_requests)};
    const request_shape full_shape(device_->executor(), spelled, options_);
    measurement work{};
    full_shape.for_each_bag(spelled.requests[0].view(), [&](const bag_place& bag) {
      work.rows += bag.indices.size();
      work.bytes += bag.bytes;
    });
    work.floor = lookup_floor(clock_, *device_, options_, spelled, work.bytes);
    race(*ways, work, {vbe_way::full, "full batch"}, {vbe_way::expanded, "expanded"});
  }

  const command_options& options_;
  std::unique_ptr<backend> device_;
  timer clock_;
  loaded_workload load_;
  request_shape shape_;
  table output_;
  checked_request found_;
  measurement forward_{};
  report out_;
};

}  // namespace

exit_code vbe_command(const command_options& options) {
  command_options timing_backward = options;
  timing_backward.training.backward_only = true;
  return vbe_races(timing_backward).run();
}

}  // namespace rowpool::bench
