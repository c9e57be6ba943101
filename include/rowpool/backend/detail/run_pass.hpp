#pragma once

// Hands a pass to a device, together with the host's loop for its shape.

#include <algorithm>
#include <array>
#include <concepts>
#include <cstdint>
#include <numeric>
#include <tuple>
#include <type_traits>
#include <utility>

#include <rowpool/backend/detail/host_device.hpp>
#include <rowpool/backend/detail/one_thread.hpp>
#include <rowpool/backend/detail/pass_shapes.hpp>
#include <rowpool/core/detail/tasks.hpp>

namespace rowpool::detail {

/// Skips each byte that all keys share.
inline void radix_sort(const sort_arrays& room, std::int64_t items, int bits) {
  std::uint64_t varying = 0;
  for (std::int64_t i = 1; i < items; ++i) {
    varying |= room.keys[i] ^ room.keys[0];
  }
  std::pair from(room.keys, room.positions);
  std::pair to(room.sorted_keys, room.sorted_positions);
  for (int shift = 0; shift < bits; shift += 8) {
    if ((varying >> shift & 0xFF) == 0) {
      continue;
    }
    std::array<std::int64_t, 256> places{};
    std::for_each_n(from.first, items, [&](std::uint64_t key) { ++places[key >> shift & 0xFF]; });
    std::exclusive_scan(places.begin(), places.end(), places.begin(), std::int64_t{0});
    for (std::int64_t i = 0; i < items; ++i) {
      const std::int64_t place = places[from.first[i] >> shift & 0xFF]++;
      to.first[place] = from.first[i];
      to.second[place] = from.second[i];
    }
    std::swap(from, to);
  }
  if (from.first != room.sorted_keys) {
    std::copy_n(from.first, items, room.sorted_keys);
    std::copy_n(from.second, items, room.sorted_positions);
  }
}

/// Runs a task as the calling file is compiled.
struct plain_target {
  template <class Work>
  static std::int64_t run(const Work& work) {
    return work();
  }
};

#if defined(ROWPOOL_HAS_CPU) && defined(__x86_64__) && defined(__GNUC__)
/// Without FMA, so that every instruction set gives the same bits. Wider vectors gain little on
/// copies.
struct avx2_target {
  template <class Work>
  [[gnu::target("avx2"), gnu::flatten]] static std::int64_t run(const Work& work) {
    return work();
  }
};
using wide_target = avx2_target;
#else
using wide_target = plain_target;
#endif

/// Each `run` returns the first bad item, or `int64_max`. Tasks copy their pass, since the compiler
/// must otherwise assume that every store changes it.
template <class Target>
class host_runner {
 public:
  explicit host_runner(cpu::scheduler* threads) : threads_(threads) {}

  template <std::derived_from<for_items> Pass>
  [[nodiscard]] std::int64_t run(const Pass& given) const {
    return divide(given.items, tasks_for(given.items, given.cost),
                  [&](int /*task*/, std::int64_t first, std::int64_t end) {
                    const Pass pass = given;
                    if constexpr (requires { pass.any_bad(first, end); }) {
                      if (!pass.any_bad(first, end)) {
                        return int64_max;
                      }
                    }
                    return first_bad(first, end, pass);
                  });
  }

  template <std::derived_from<for_teams> Pass>
  [[nodiscard]] std::int64_t run(const Pass& given) const {
    return divide(given.items, tasks_for(given.items, given.cost),
                  [&](int /*task*/, std::int64_t first, std::int64_t end) {
                    return first_bad(first, end, [pass = given](std::int64_t i) {
                      return pass(host::one_thread(), i);
                    });
                  });
  }

  template <std::derived_from<for_sums> Pass>
  [[nodiscard]] std::int64_t run(const Pass& given) const {
    const int tasks = tasks_for(given.items, emits_sums<Pass> ? 4 : 24);
    std::array<std::int64_t, most_tasks> totals{};
    if (tasks > 1) {
      std::ignore = divide(given.items, tasks, [&](int task, std::int64_t first, std::int64_t end) {
        const Pass pass = given;
        std::int64_t total = 0;
        for (std::int64_t i = task + 1 < tasks ? first : end; i < end; ++i) {
          total = wrapping_sum(total, pass.term(i));
        }
        totals.data()[task] = total;
        return int64_max;
      });
      std::exclusive_scan(totals.begin(), totals.begin() + tasks, totals.begin(), std::int64_t{0},
                          wrapping_sum);
    }
    if constexpr (!emits_sums<Pass>) {
      given.sums[0] = 0;
    }
    return divide(given.items, tasks, [&](int task, std::int64_t first, std::int64_t end) {
      const Pass pass = given;
      std::int64_t total = totals.data()[task];
      if constexpr (emits_sums<Pass>) {
        return pass.emit_all(first, end, total);
      } else {
        for (std::int64_t i = first; i < end; ++i) {
          pass.sums[i + 1] = total = wrapping_sum(total, pass.term(i));
        }
        return int64_max;
      }
    });
  }

  template <std::derived_from<for_segments> Pass>
  [[nodiscard]] std::int64_t run(const Pass& given) const {
    return divide_units(given.start(given.segments), given.grain, given.segments,
                        [&](std::int64_t first, std::int64_t count) {
                          const Pass pass = given;
                          if constexpr (requires { pass.pieces(first, count); }) {
                            pass.pieces(first, count);
                          } else {
                            for_parts(
                                pass.segments, [&](std::int64_t i) { return pass.start(i); }, first,
                                count, [&](auto... piece) { pass.piece(piece...); });
                          }
                        });
  }

  template <std::derived_from<for_rows> Pass>
  [[nodiscard]] std::int64_t run(const Pass& given) const {
    return divide_units(given.segments * given.width, given.grain, given.segments,
                        [&](std::int64_t first, std::int64_t count) {
                          const Pass pass = given;
                          for_equal_parts(pass.width, first, count,
                                          [&](auto... piece) { pass.piece(piece...); });
                        });
  }

  [[nodiscard]] static std::int64_t run(const sort_keys& pass) {
    radix_sort(pass.room, pass.items, pass.bits);
    return int64_max;
  }

 private:
  static constexpr int most_tasks = 256;
  static constexpr std::int64_t least_task_bytes = 48 << 10;
  /// What starting on a segment costs.
  static constexpr std::int64_t segment_bytes = 64;

  template <class Item>
  static std::int64_t first_bad(std::int64_t first, std::int64_t end, const Item& item) {
    for (std::int64_t i = first; i < end; ++i) {
      if constexpr (std::is_void_v<decltype(item(i))>) {
        item(i);
      } else if (item(i)) {
        return i;
      }
    }
    return int64_max;
  }

  [[nodiscard]] int tasks_for(std::int64_t items, std::int64_t cost) const {
    const std::int64_t threads = host::concurrency_of(threads_);
    const std::int64_t worth = cost > 0 ? items / ceil_div(least_task_bytes, cost) : 1;
    // What fits in the cores' caches is not divided finer, so that each part tends to stay with its
    // core.
    const std::int64_t tasks = std::min(worth, worth > 32 * threads ? 4 * threads : threads);
    return static_cast<int>(threads < 2 ? 1 : clamp(tasks, 1, most_tasks));
  }

  /// Returns the least result of `work(task, first, end)`.
  template <class Work>
  [[nodiscard]] std::int64_t divide(std::int64_t items, int tasks, const Work& work) const {
    std::array<std::int64_t, most_tasks> results;
    const auto start = [&](int task) {
      return items / tasks * task + std::min<std::int64_t>(task, items % tasks);
    };
    host::run_tasks(threads_, tasks, [&](int task) {
      results.data()[task] = Target::run([&] { return work(task, start(task), start(task + 1)); });
    });
    return *std::min_element(results.begin(), results.begin() + tasks);
  }

  template <class Work>
  [[nodiscard]] std::int64_t divide_units(std::int64_t units, std::int64_t grain,
                                          std::int64_t segments, const Work& work) const {
    const int tasks = tasks_for(units / segment_bytes + std::min(segments, units), segment_bytes);
    return divide(units / grain, tasks, [&](int /*task*/, std::int64_t first, std::int64_t end) {
      if (end > first) {
        work(first * grain, (end - first) * grain);
      }
      return int64_max;
    });
  }

  cpu::scheduler* threads_;
};

template <class Pass, class WideTarget = wide_target>
status run_pass_on_host(const cpu::executor& exec, void* erased,
                        [[maybe_unused]] fault_record* record) {
  const Pass& pass = *static_cast<const Pass*>(erased);
  const result<cpu::isa> set = exec.instruction_set();
  ROWPOOL_TRY(set.status());
  [[maybe_unused]] const std::int64_t bad =
      (*set >= cpu::isa::avx2)
          ? host_runner<WideTarget>(exec.tasks()).run(pass)  // NOLINT(bugprone-branch-clone)
          : host_runner<plain_target>(exec.tasks()).run(pass);
  if constexpr (checks_data<Pass>) {
    if (bad != int64_max) {
      const fault_record found = pass.fault(bad);
      return (record != nullptr ? *record = found : found).to_status();
    }
  }
  return {};
}

/// Runs a pass on any device. `record` is as `device::run_pass` takes it.
template <class Pass>
status run_pass(const device& on, Pass pass, fault_record* record = nullptr) {
  return on.run_pass({pass, run_pass_on_host<Pass>}, record);
}

}  // namespace rowpool::detail
