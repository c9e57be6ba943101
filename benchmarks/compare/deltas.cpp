// What `./build.sh compare deltas` runs. Each case's peer is the same work without deltas.

#include <algorithm>
#include <atomic>
#include <future>

#include <rowpool/hashed.hpp>
#include <rowpool/io.hpp>

#include "benchmarks/common/flag_parser.hpp"
#include "benchmarks/common/race_cases.hpp"
#include "benchmarks/common/scratch_folder.hpp"
#include "src/harness/random.hpp"
#include "src/harness/timing.hpp"

namespace rowpool::bench {
namespace {

using id_list = std::vector<std::int64_t>;

const cpu::executor here;

/// A lookup, a grouping and an update, of bags of one length in each table.
class stepper {
 public:
  stepper(trainer model, std::int64_t batch, std::int64_t length)
      : model_(std::move(model)),
        batch_(batch),
        length_(length),
        out_(detail::to_size(batch * model_.forward().width())),
        workspace_(detail::to_size(grouping_bytes(here, model_, {ids(), ids()}).value())) {}

  [[nodiscard]] std::int64_t ids() const { return batch_ * length_ * std::ssize(model_.tables()); }

  [[nodiscard]] std::vector<feature_bags> request_of(const id_list& all) const {
    std::vector<feature_bags> input;
    for (std::int64_t first = 0; first < ids(); first += batch_ * length_) {
      input.push_back(
          {.indices = index_span(all).subspan(first, batch_ * length_), .length = length_});
    }
    return input;
  }

  void step(const id_list& all) {
    const std::vector<feature_bags> input = request_of(all);
    const auto matrix = view(out_.data(), batch_, model_.forward().width());
    pooled_lookup(here, model_.forward(), input, matrix).throw_if_error();
    update(here, group_pooled(here, model_, input, matrix, {.workspace = workspace_}).value(),
           rowwise_adagrad{}, &step_)
        .throw_if_error();
  }

 private:
  trainer model_;
  std::int64_t batch_;
  std::int64_t length_;
  std::vector<float> out_;
  std::vector<std::byte> workspace_;
  training_step step_;
};

/// The same tables, through a trainer that tracks their changes and one that does not.
race_case race_tracking(std::int64_t rows, std::int64_t width, std::int64_t length, double zipf) {
  constexpr int count = 8;
  std::vector<table> memory;
  std::vector<trained_table> plain;
  std::vector<trained_table> tracked;
  for (int t = 0; t < count; ++t) {
    const mutable_table_view weights =
        memory.emplace_back(table::zeros(rows, width, {}).value()).mutable_view();
    const mutable_table_view state =
        memory.emplace_back(table::zeros(rows, 1, {}).value()).mutable_view();
    std::fill_n(reinterpret_cast<float*>(weights.data), rows * width, 0.01F);
    std::fill_n(reinterpret_cast<float*>(state.data), rows, 1.0F);
    tracked.push_back(
        track_changes(
            here, plain.emplace_back(weights, view(reinterpret_cast<float*>(state.data), rows, 1)))
            .value());
  }
  std::array sides{stepper(make_trainer(here, tracked).value(), 1024, length),
                   stepper(make_trainer(here, plain).value(), 1024, length)};
  const id_sampler sampler(rows, zipf);
  random_stream random(1, 0);
  std::array<std::vector<double>, 2> seconds;
  id_list ids(detail::to_size(sides[0].ids()));
  for (std::size_t turn = 0; turn < (length == 1 ? 2000 : 200); ++turn) {
    const std::size_t side = (turn + turn / 2) % 2;
    std::ranges::generate(ids, [&] { return sampler(random); });
    seconds[side].push_back(seconds_of([&] { sides[side].step(ids); }));
  }
  return {"tracking", fmt::format("w{}-bags{}-{}", width, length, zipf > 0 ? "zipf" : "uniform"),
          std::ssize(ids), median(seconds[0]), median(seconds[1])};
}

/// An FP16 model of `rows` keys, and deltas of which half the rows are new.
class delta_files {
 public:
  static constexpr int count = 24;

  delta_files(std::filesystem::path folder, std::int64_t rows)
      : folder_(std::move(folder)), delta_rows_(std::max<std::int64_t>(rows / 100, 2)) {
    const trainer model =
        make_trainer(here, {hashed_table::make(
                                here, {.width = 64, .format = row_format::fp16, .state_columns = 1})
                                .value()})
            .value();
    stepper training(model, delta_rows_, 1);
    id_list ids(detail::to_size(delta_rows_));
    std::int64_t next = 0;
    while (next < rows) {
      std::ranges::generate(ids, [&] { return key_of(next++); });
      admit(here, model, training.request_of(ids)).status().throw_if_error();
    }
    const std::vector<std::string> names{"items"};
    const double whole =
        seconds_of([&] { io::publish(here, path(0), model, names).throw_if_error(); });
    random_stream random(2, 0);
    std::vector<double> seconds;
    for (int number = 1; number <= count; ++number) {
      std::ranges::generate(
          ids, [&] { return key_of(random.below(2) == 0 ? next++ : random.below(rows)); });
      admit(here, model, training.request_of(ids)).status().throw_if_error();
      training.step(ids);
      seconds.push_back(seconds_of([&] {
        io::publish(here, path(number), model, names, {.since = path(number - 1)}).throw_if_error();
      }));
    }
    fmt::print("publishing: the model in {:.2f} s, and a delta of {} rows in {:.3f} s\n", whole,
               delta_rows_, median(seconds));
  }

  [[nodiscard]] std::filesystem::path path(int number) const {
    return folder_ / std::to_string(number);
  }
  [[nodiscard]] std::int64_t delta_rows() const { return delta_rows_; }

 private:
  std::filesystem::path folder_;
  std::int64_t delta_rows_;
};

/// One thread serves requests. The other is idle, and then applies deltas without a pause, in
/// turns.
race_case race_applying(const delta_files& files, std::int64_t rows, double zipf) {
  constexpr std::int64_t batch = 128;
  constexpr std::int64_t length = 20;
  const live_plan live =
      io::make_live_plan(here, io::open_model(here, files.path(0)).value()).value();
  std::atomic<int> phase = 0;
  auto reader = std::async(std::launch::async, [&] {
    const id_sampler sampler(rows, zipf);
    random_stream random(3, 0);
    id_list ids(batch * length);
    std::vector<float> out(batch * 64);
    std::array<std::vector<double>, 2> seconds;
    for (int now = 0; now >= 0; now = phase) {
      std::ranges::generate(ids, [&] { return key_of(sampler(random)); });
      seconds.data()[now].push_back(seconds_of([&] {
        pooled_lookup(here, live.plan(), std::array{feature_bags{.indices = ids, .length = length}},
                      view(out.data(), batch, 64))
            .throw_if_error();
      }));
    }
    return seconds;
  });
  std::vector<double> applying;
  status outcome;
  for (int number = 1; number <= delta_files::count && outcome; ++number) {
    if (number % 4 == 1) {
      phase = 0;
      reader.wait_for(std::chrono::milliseconds(200));
      phase = 1;
    }
    applying.push_back(
        seconds_of([&] { outcome = io::apply_delta(here, live, files.path(number)); }));
  }
  phase = -1;
  outcome.throw_if_error();
  std::array<std::vector<double>, 2> seconds = reader.get();
  const auto p99 = [](std::vector<double>& all) {
    std::ranges::sort(all);
    return all.empty() ? 0 : all[all.size() * 99 / 100];
  };
  return {"readers-p99",
          zipf > 0 ? "zipf" : "uniform",
          batch * length,
          p99(seconds[1]),
          p99(seconds[0]),
          {},
          fmt::format(
              "{:.2f} million rows a second; the first delta, which copies the index, in {:.2f} s",
              static_cast<double>(files.delta_rows()) / median(applying) / 1e6, applying[0])};
}

int run_races(int argc, char** argv) {
  std::string json_file;
  std::string folder = ".";
  std::int64_t rows = 10'000'000;
  flag_parser parser("Times deltas and the tracking of changes.", "./build.sh compare deltas");
  parser.add_file("--json", json_file, "Also write the cases here");
  parser.add_folder("--folder", folder, "Where the files go for a while");
  parser.add_number("--rows", rows, std::int64_t{1000}, std::int64_t{1} << 30,
                    "Keys of the model [10000000]");
  if (!parser.parse(argc, argv)) {
    return passed;
  }
  check_case_file(json_file);
  std::vector<race_case> cases;
  const auto report = [&](const race_case& found) {
    fmt::print("{:<13}{:<22}{:10.1f} us against {:10.1f} us: {:.3f}x the time  {}\n", found.group,
               found.name, 1e6 * found.rowpool_s, 1e6 * found.peer_s, 1 / found.ratio(),
               found.settings);
    cases.push_back(found);
  };
  report(race_tracking(rows / 10, 64, 20, 0));
  report(race_tracking(rows / 10, 64, 20, 1.05));
  report(race_tracking(rows / 10, 16, 1, 1.05));
  const scratch_folder own(folder);
  const delta_files files(own.path(), rows);
  report(race_applying(files, rows, 0));
  report(race_applying(files, rows, 1.05));
  fmt::print(
      "targets: tracking 1.03x; 2 million rows a second, with the readers' p99 within 1.3x\n");
  write_cases(json_file, cases);
  return passed;
}

}  // namespace
}  // namespace rowpool::bench

int main(int argc, char** argv) {
  return rowpool::bench::race_main("deltas", rowpool::bench::run_races, argc, argv);
}
