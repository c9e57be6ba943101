#include <thread>

#include <rowpool/workload.hpp>

#include "tests/support/scratch.hpp"
#include "tests/support/tables.hpp"
#include "tests/support/test.hpp"

namespace rowpool::test {
namespace {

using namespace workload;

struct engine {
  scratch folder;
  cpu::executor exec;
  plan run = make_plan(exec, {tens()}, {{}, {}}).value();
  ints ids{1, 1, 3, 4};
  ints offsets{0, 3, 4};

  [[nodiscard]] status look_up(const reporter& to, const request& input) const {
    floats out(8);
    return pooled_lookup(to.attach(exec), run, input, view(out.data(), 1, 8));
  }
  [[nodiscard]] status look_up(const reporter& to) const { return look_up(to, bags{ids, offsets}); }
};

longs counts_of(const reporter& to) {
  const report_counts counts = to.counts();
  return {counts.written, counts.empty, counts.dropped, counts.failed};
}

TEST_CASE_METHOD(engine, "a reporter writes the iterations that are due, under FBGEMM's names") {
  const reporter to = reporter::make({folder / "", "a/b", 2, 1, 5, true, "x"}).value();
  for (int i = 0; i < 9; ++i) {
    offsets = i == 3 ? ints{0, 0, 0} : ints{0, 3, 4};
    CHECK(pooled(to.attach(exec), run, bags{ids, offsets}, 1) ==
          pooled(exec, run, bags{ids, offsets}, 1));
  }
  ids = {0, 0, 0, 0};
  require_ok(to.flush());
  CHECK(counts_of(to) == longs{2, 1, 0, 0});
  CHECK(std::filesystem::exists(folder / "a/b/tbe-x-config-estimation-1.json"));
  const data_config config =
      load_data_config(folder / "a/b/tbe-x-config-estimation-5.json").value();
  CHECK(config.bags.feature_lengths == std::vector{3.0, 1.0});
  CHECK(config.tables == std::vector<table_shape>{{5, 4}});
  const io::stored_request saved =
      io::load_request(folder / "a/b/tbe-x-request-5.safetensors").value();
  CHECK(values_of(saved.view().indices) == longs{1, 1, 3, 4});
  CHECK(saved.feature_table_map == longs{0, 0});
}

TEST_CASE_METHOD(engine, "a request in any form is saved as one buffer") {
  const reporter to =
      reporter::make({.directory = folder / "", .save_requests = true, .id = "x"}).value();
  const longs wide{2, 0};
  const ints lengths{3};
  const floats weights{5, 6};
  require_ok(
      look_up(to, std::array{feature_bags{.indices = ids, .lengths = lengths},
                             feature_bags{.indices = wide, .length = 2, .weights = weights}}));
  require_ok(to.flush());
  const io::stored_request saved = io::load_request(folder / "tbe-x-request-0.safetensors").value();
  CHECK(values_of(saved.view().indices) == longs{1, 1, 3, 2, 0});
  CHECK(values_of(saved.view().offsets) == longs{0, 3, 5});
  CHECK(saved.weights == floats{1, 1, 1, 5, 6});
}

TEST_CASE_METHOD(engine, "a broadcast feature is saved as one with a batch of one") {
  const reporter to =
      reporter::make({.directory = folder / "", .save_requests = true, .id = "x"}).value();
  pooled(to.attach(exec), run,
         std::array{feature_bags{.indices = ids, .length = 3, .broadcast = true},
                    feature_bags{.indices = ids, .length = 1}},
         4);
  require_ok(to.flush());
  const io::stored_request saved = io::load_request(folder / "tbe-x-request-0.safetensors").value();
  CHECK(values_of(saved.view().indices) == longs{1, 1, 3, 1, 1, 3, 4});
  CHECK(values_of(saved.view().offsets) == longs{0, 3, 4, 5, 6, 7});
  CHECK(saved.batch_sizes == longs{1, 4});
}

TEST_CASE_METHOD(engine, "a failed write fails no lookup, and replaces no file") {
  const reporter to = reporter::make({.directory = folder / "", .prefix = "p", .id = "x"}).value();
  const std::string taken = folder.write("p/tbe-x-config-estimation-0.json", "old");
  require_ok(look_up(to));
  check_error(to.flush(), errc::io_error, {taken, "exists"});
  CHECK(read_file(taken) == "old");
  std::filesystem::remove_all(folder / "p");
  require_ok(look_up(to));
  check_error(to.flush(), errc::io_error, {"estimation-1.json"});
  require_ok(to.flush());
  CHECK(counts_of(to) == longs{0, 0, 0, 2});
  ids[0] = 9;
  check_error(look_up(to), errc::index_out_of_range, {"index 9"});
}

TEST_CASE_METHOD(engine, "threads share a reporter, whose backlog is bounded") {
  const reporter to = reporter::make({.directory = folder / "", .backlog_bytes = 1}).value();
  std::vector<std::jthread> callers;
  callers.reserve(3);
  for (int i = 0; i < 3; ++i) {
    callers.emplace_back([&] {
      for (int call = 0; call < 100; ++call) {
        look_up(to).throw_if_error();
      }
    });
  }
  callers.clear();
  require_ok(to.flush());
  CHECK(to.counts().written + to.counts().dropped == 300);
  CHECK(to.counts().written == folder.files());
  CHECK(to.counts().written > 0);
}

// NOLINTBEGIN(concurrency-mt-unsafe)
TEST_CASE_METHOD(engine, "FBGEMM's variables switch a reporter on") {
  const auto set = [](const std::string& name, const std::string& value) {
    setenv(("FBGEMM_REPORT_INPUT_PARAMS_" + name).c_str(), value.c_str(), 1);
  };
  set("BUCKET", folder / "");
  set("PATH_PREFIX", "p");
  set("INTERVAL", "3");
  set("ITER_START", "2");
  set("ITER_END", "-1");
  unsetenv("FBGEMM_TBE_REPORT_INPUT_PARAMS");
  const reporter off = reporter::make(reporter_options_from_environment().value()).value();
  require_ok(look_up(off));
  CHECK(folder.files() == 0);

  setenv("FBGEMM_TBE_REPORT_INPUT_PARAMS", "1", 1);
  const reporter_options on = reporter_options_from_environment().value();
  CHECK((on.directory == folder / "" && on.prefix == "p" && !on.last_iteration));
  CHECK(longs{on.interval, on.first_iteration} == longs{3, 2});
  set("INTERVAL", "3x");
  check_invalid(reporter_options_from_environment().status(), {"PARAMS_INTERVAL is '3x'"});
  unsetenv("FBGEMM_TBE_REPORT_INPUT_PARAMS");
  check_error(reporter::make({folder / "absent"}).status(), errc::io_error, {"absent"});
  check_invalid(reporter::make({.first_iteration = 4, .last_iteration = 3}).status(),
                {"last iteration is 3"});
}
// NOLINTEND(concurrency-mt-unsafe)

}  // namespace
}  // namespace rowpool::test
