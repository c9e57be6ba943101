#pragma once

// What all cases share: the stream, the tables' memory, the clock and the yardsticks.

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "benchmarks/gpu/arena.hpp"
#include "benchmarks/gpu/record.hpp"
#include "benchmarks/gpu/settings.hpp"

namespace rowpool::gpu_cases {

/// How a call is made and timed.
enum class pace : std::uint8_t {
  queued,  ///< Behind an untimed call, so that only the device's time counts.
  eager,   ///< On an idle stream, so that the host's time to launch counts too.
  graph,   ///< The same, replayed from a graph.
};

/// Queues one call, on the input with this number.
using numbered_call = std::function<void(std::size_t)>;

inline void expect(bool holds, std::string_view what) {
  if (!holds) {
    throw error(errc::device_error, detail::concat("wrong result: ", what));
  }
}

/// The sectors of some whole arrays.
template <class... Arrays>
std::int64_t sectors_in(const Arrays&... arrays) {
  return (detail::ceil_div(static_cast<std::int64_t>(arrays.size() * sizeof(*arrays.data())),
                           sector_bytes) +
          ...);
}

class rig {
 public:
  explicit rig(const settings& options)
      : given(options), tables(options.mebibytes << 20), fault(1) {}

  settings given;
  cudart::stream stream;
  arena tables;
  cudart::array<fault_record> fault;

  void require_no_fault() const { fault.read(stream)[0].to_status().throw_if_error(); }

  /// How many inputs to take in turn, so that none is still in the L2 cache when it comes again.
  [[nodiscard]] std::size_t inputs_for(std::int64_t bytes_each) const;

  /// Makes call 0 as `seconds` would, for its result to be checked.
  void call_once(const numbered_call& call, pace how) const;

  /// The median over calls that take `inputs` in turn.
  [[nodiscard]] double seconds(const numbered_call& call, std::size_t inputs = 1,
                               pace how = pace::queued) const;

  /// The same, where `before` is queued ahead of each call and not timed.
  [[nodiscard]] double seconds_after(const numbered_call& before, const numbered_call& call,
                                     std::size_t inputs) const;

  /// Sectors read and written in a second by a device copy. Measured once.
  double copy_rate();

  /// Sectors a second of a kernel that only loads random rows. Measured once for each row size,
  /// for which it refills the tables.
  double gather_rate(row_format format, std::int64_t width);

  /// Records a time and its rate. Returns that rate's share of the copy's.
  double report(record& out, double taken, std::int64_t sectors);

 private:
  std::optional<double> copy_rate_;
  std::map<std::int64_t, double> gather_rates_;
};

struct gpu_case {
  std::string name;
  std::function<void(rig&, record&)> run;
};

}  // namespace rowpool::gpu_cases
