#include <unistd.h>

#include <atomic>
#include <mutex>
#include <random>

#include <rowpool/core/detail/fork.hpp>
#include <rowpool/workload/estimator.hpp>
#include <rowpool/workload/reporter.hpp>

#include "src/support/catching.hpp"
#include "src/support/files.hpp"
#include "src/support/worker.hpp"
#include "src/workload/captured_request.hpp"
#include "src/workload/config_checks.hpp"

namespace rowpool::workload {
namespace {

namespace fs = std::filesystem;
using namespace detail;

std::string random_uuid() {
  std::random_device random;
  std::string text = "xxxxxxxx-xxxx-4xxx-8xxx-xxxxxxxxxxxx";
  for (char& each : text) {
    each = each == 'x' ? "0123456789abcdef"[random() % 16] : each;
  }
  return text;
}

status check_options(const reporter_options& options) {
  if (options.interval < 1) {
    return invalid("the interval is ", options.interval, "; expected 1 or more");
  }
  if (options.first_iteration < 0) {
    return invalid("the first iteration is ", options.first_iteration, "; expected 0 or more");
  }
  if (options.last_iteration && *options.last_iteration < options.first_iteration) {
    return invalid("the last iteration is ", *options.last_iteration, "; expected ",
                   options.first_iteration, " or more, which is the first");
  }
  if (options.id.find('/') != std::string::npos) {
    return invalid("the id is '", options.id, "'; expected part of a file's name");
  }
  return {};
}

result<fs::path> make_folder(const reporter_options& options) {
  std::error_code problem;
  if (!fs::is_directory(options.directory, problem)) {
    return fail(errc::io_error, options.directory.string(), ": it is not a directory that exists");
  }
  // Absolute, since the process may change its directory.
  fs::path folder =
      fs::absolute(options.directory / fs::path(options.prefix).relative_path(), problem);
  fs::create_directories(folder, problem);
  if (problem) {
    return cannot("create", folder, problem.message());
  }
  return folder;
}

}  // namespace

class reporter::state {
 public:
  state(reporter_options options, fs::path folder)
      : options_(std::move(options)), folder_(std::move(folder)) {
    if (options_.id.empty()) {
      options_.id = random_uuid();
    }
    own();
  }

  std::optional<std::int64_t> count_lookup() {
    const std::int64_t last = options_.last_iteration.value_or(int64_max);
    // Past the window, threads stop taking the counter's cache line from each other.
    if (next_iteration_.load(std::memory_order_relaxed) > last) {
      return std::nullopt;
    }
    const std::int64_t now = next_iteration_.fetch_add(1, std::memory_order_relaxed);
    const std::int64_t since = now - options_.first_iteration;
    return since >= 0 && now <= last && since % options_.interval == 0 ? std::optional(now)
                                                                       : std::nullopt;
  }

  void record(std::int64_t iteration, const lookup_job& job, const device& on) {
    std::int64_t reserved = 0;
    const result<outcome> begun = catching([&]() -> result<outcome> {
      const auto captured = std::make_shared<captured_request>(job);
      if (!captured->could_have_ids()) {
        return &report_counts::empty;
      }
      if (reserved = reserve(captured->bytes()); reserved == 0 || on.is_capturing()) {
        return &report_counts::dropped;
      }
      ROWPOOL_TRY(captured->start_copies(on));
      own().worker.add([this, iteration, reserved, captured] {
        settle(catching([&] { return write(iteration, *captured); }), reserved);
      });
      return queued;
    });
    if (!begun.ok() || *begun != queued) {
      settle(begun, reserved);
    }
  }

  status flush() {
    backlog& all = own();
    all.worker.wait_for(all.worker.last_added());
    const std::lock_guard lock(all.mutex);
    return std::exchange(all.first_failure, {});
  }

  report_counts counts() {
    const std::lock_guard lock(own().mutex);
    return own().counts;
  }

 private:
  using outcome = std::int64_t report_counts::*;
  static constexpr outcome queued = nullptr;

  /// The requests that one process has yet to write, and what became of the others.
  struct backlog {
    std::mutex mutex;
    std::int64_t bytes = 0;
    report_counts counts;
    status first_failure;
    rowpool::detail::worker worker;  ///< Last, so that its tasks end before the rest goes.
  };

  backlog& own() { return backlog_.get(); }

  /// 0 if the backlog is full. An empty one takes a request of any size.
  std::int64_t reserve(std::int64_t array_bytes) {
    constexpr std::int64_t overhead = 1024;
    const std::int64_t bytes = array_bytes + overhead;
    backlog& all = own();
    const std::lock_guard lock(all.mutex);
    if (all.bytes > 0 && all.bytes + bytes > options_.backlog_bytes) {
      return 0;
    }
    all.bytes += bytes;
    return bytes;
  }

  void settle(const result<outcome>& ended, std::int64_t reserved) {
    backlog& all = own();
    const std::lock_guard lock(all.mutex);
    all.bytes -= reserved;
    ++(all.counts.*(ended.ok() ? *ended : &report_counts::failed));
    if (all.first_failure.ok()) {
      all.first_failure = ended.status();
    }
  }

  [[nodiscard]] result<outcome> write(std::int64_t iteration,
                                      const captured_request& captured) const {
    const result<io::stored_request> request = captured.collect();
    ROWPOOL_TRY(request.status());
    if (request->view().indices.empty()) {
      return &report_counts::empty;
    }
    // Children of `fork` count the same iterations as their parent.
    const std::string id = made_.in_child() ? concat(options_.id, "-", ::getpid()) : options_.id;
    const fs::path config_file =
        folder_ / concat("tbe-", id, "-config-estimation-", iteration, ".json");
    const fs::path request_file =
        folder_ / concat("tbe-", id, "-request-", iteration, ".safetensors");
    for (const fs::path& each : {config_file, request_file}) {
      if (std::error_code absent; fs::exists(each, absent)) {
        return fail(errc::io_error, each.string(), ": it exists already, and was left as it is");
      }
    }
    result<data_config> config = estimate_config(*request, captured.tables());
    ROWPOOL_TRY(config.status());
    config->use_cpu = captured.on_host();
    ROWPOOL_TRY(options_.save_requests ? io::save_request(request_file, *request) : status{});
    ROWPOOL_TRY(save_config(config_file, *config));
    return &report_counts::written;
  }

  reporter_options options_;
  fs::path folder_;
  std::atomic<std::int64_t> next_iteration_ = 0;
  fork_detector made_;
  per_process<backlog> backlog_;  ///< Last, so that its tasks end before the rest goes.
};

result<reporter> reporter::make(const reporter_options& options) {
  ROWPOOL_TRY(check_options(options));
  reporter made;
  if (options.directory.empty()) {
    return made;
  }
  const result<fs::path> folder = make_folder(options);
  ROWPOOL_TRY(folder.status());
  return catching([&]() -> result<reporter> {
    made.state_ = std::make_shared<state>(options, *folder);
    return made;
  });
}

status reporter::flush() const { return state_ ? state_->flush() : status{}; }

report_counts reporter::counts() const { return state_ ? state_->counts() : report_counts{}; }

result<std::shared_ptr<device>> detail::reporting_device::bind() const {
  const result<std::shared_ptr<device>> bound = inner_.bind();
  ROWPOOL_TRY(bound.status());
  return std::shared_ptr<device>(std::make_shared<reporting_device>(**bound, to_, *bound));
}

status detail::reporting_device::run_job(const job_ref& job) const {
  // Only a call that succeeds is known to have arrays that can be read.
  ROWPOOL_TRY(inner_.run_job(job));
  const auto* lookup = job.as<lookup_job>();
  if (const auto due =
          lookup != nullptr && to_.state_ ? to_.state_->count_lookup() : std::nullopt) {
    to_.state_->record(*due, *lookup, inner_);
  }
  return {};
}

}  // namespace rowpool::workload
