#pragma once

// Records the shape of an engine's live requests:
//
//     pooled_lookup(reporter.attach(exec), plan, request, out);

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include <rowpool/backend/any_executor.hpp>
#include <rowpool/workload/detail/reporting_device.hpp>

namespace rowpool::workload {

/// Which lookups a reporter records, and where. Iterations count the lookups that a reporter is
/// attached to, from 0.
struct reporter_options {
  std::filesystem::path directory{};  ///< It must exist. If it is empty, the reporter is off.
  std::string prefix{};               ///< A folder inside it, which is made if need be.
  std::int64_t interval = 1;
  std::int64_t first_iteration = 0;
  std::optional<std::int64_t> last_iteration{};  ///< Inclusive.
  bool save_requests = false;                    ///< Saves requests as well as their configs.
  std::string id{};                              ///< In file names. By default a random UUID.
  /// While this many bytes of requests wait to be written, further ones are dropped.
  std::int64_t backlog_bytes = std::int64_t{1} << 28;
};

/// The options that FBGEMM's environment variables ask for.
ROWPOOL_API result<reporter_options> reporter_options_from_environment();

/// What became of the iterations that were due.
struct report_counts {
  std::int64_t written = 0;
  std::int64_t empty = 0;    ///< They had no ids.
  std::int64_t dropped = 0;  ///< The backlog was full, or a graph was being captured.
  std::int64_t failed = 0;
};

/// An executor from `reporter::attach`. Every call takes it, and runs as on `exec`. The reporter
/// must outlive it, and any sharded tables that are made with it.
template <class Executor>
struct reported {
  Executor exec;
  const reporter* to;
};

/// Copies each request that is due, and has a thread of its own estimate and write it. That never
/// fails a lookup. Copies share the reporter, and any number of threads may use it. The last copy
/// finishes the backlog as it goes.
class ROWPOOL_API reporter {
 public:
  /// A reporter that is off.
  reporter() = default;

  /// Makes a reporter. Fails if the options are not valid, or the directory does not exist.
  static result<reporter> make(const reporter_options& options);

  /// An executor that runs calls on `exec`, and reports the lookups that are due.
  template <executor Executor>
  [[nodiscard]] reported<Executor> attach(const Executor& exec) const& {
    return {exec, this};
  }
  template <executor Executor>
  void attach(const Executor& exec) const&& = delete;

  /// Waits for the backlog. Returns the first failure since the last flush, if there was one.
  status flush() const;

  /// What has become of the due iterations so far, in this process.
  [[nodiscard]] report_counts counts() const;

 private:
  friend class detail::reporting_device;
  class state;

  std::shared_ptr<state> state_;
};

}  // namespace rowpool::workload
