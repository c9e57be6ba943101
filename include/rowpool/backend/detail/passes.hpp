#pragma once

// Operators that are written once, as passes over arrays, for a machine to run.
//
// A job is trivially copyable. It has `arrays(visit)`, which names all its memory, and
// `run(machine)`, which calls the members that `host_machine` has. A pass is the job's `pass(tag,
// i)` for one type of tag, and the items of a pass may run in any order or all at once.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <span>
#include <utility>

#include <rowpool/backend/detail/device.hpp>
#include <rowpool/backend/detail/workspace_allocator.hpp>
#include <rowpool/core/index_span.hpp>
#include <rowpool/formats/detail/table_checks.hpp>

namespace rowpool {
namespace cuda {
class executor;
}

namespace detail::passes {

/// The cache's positions are 32-bit, with room for one past the last.
inline constexpr std::int64_t most_items = (std::int64_t{1} << 31) - 2;

/// The first items of some arrays. How many may be known only where the job runs.
struct prefix {
  std::int64_t capacity = 0;
  const std::int64_t* count = nullptr;  ///< Null for all.

  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t size() const {
    return count != nullptr ? clamp(*count, 0, capacity) : capacity;
  }
};

ROWPOOL_HOST_DEVICE inline void add_to(std::int64_t& total, std::int64_t amount) {
#if defined(__CUDA_ARCH__)
  if (amount != 0) {
    atomicAdd(reinterpret_cast<unsigned long long*>(&total),
              static_cast<unsigned long long>(amount));
  }
#else
  total += amount;
#endif
}

/// The workspace of a job that sorts or scans.
struct scratch {
  std::uint64_t* keys = nullptr;  ///< To be sorted, with the next. The sort may change both.
  std::int64_t* positions = nullptr;
  std::uint64_t* sorted_keys = nullptr;
  std::int64_t* sorted_positions = nullptr;
  std::int64_t* sums = nullptr;  ///< One more than there are items.
  std::span<std::byte> own{};    ///< The machine's.

  static scratch carve(workspace_allocator& parts, std::int64_t items, std::int64_t own_bytes) {
    return {parts.allocate<std::uint64_t>(items),
            parts.allocate<std::int64_t>(items),
            parts.allocate<std::uint64_t>(items),
            parts.allocate<std::int64_t>(items),
            parts.allocate<std::int64_t>(items + 1),
            {parts.allocate<std::byte>(own_bytes), static_cast<std::size_t>(own_bytes)}};
  }
};

struct host_machine {
  static constexpr bool is_device = false;

  template <class Job, class Pass>
  static status each(const Job& job, Pass tag, std::int64_t items) {
    for (std::int64_t i = 0; i < items; ++i) {
      job.pass(tag, i);
    }
    return {};
  }

  /// Replaces each of the first `items` sums by the total of those before it.
  static status scan(const scratch& room, std::int64_t items) {
    std::exclusive_scan(room.sums, room.sums + items, room.sums, std::int64_t{0});
    return {};
  }

  /// Stable. No key has a bit above the lowest `bits`.
  static status sort(const scratch& room, std::int64_t items, int bits) {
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
    return {};
  }

  /// A device cannot return this error, so passes must skip such values too.
  static status check_below(std::string_view name, index_span values, prefix used,
                            std::int64_t limit) {
    for (std::int64_t i = 0, end = used.size(); i < end; ++i) {
      if (values[i] >= limit) {
        return fail(errc::index_out_of_range, name, "[", i, "] is ", values[i],
                    "; expected less than ", limit);
      }
    }
    return {};
  }
};

/// Every executor on the host runs passes on the calling thread.
template <class Executor>
struct runner : needs_host<Executor> {
  static result<std::int64_t> own_bytes(std::int64_t /*items*/) { return 0; }

  template <class Job>
  static status run(const Executor& /*exec*/, const Job& job) {
    return job.run(host_machine());
  }
};

template <>
struct runner<cuda::executor> {
  ROWPOOL_API static result<std::int64_t> own_bytes(std::int64_t items);

  template <class Job>
  ROWPOOL_API static status run(const cuda::executor& exec, const Job& job);
};

template <class Executor>
result<std::int64_t> scratch_bytes(std::int64_t items) {
  if (items < 0 || items > most_items) {
    return invalid("there are ", items, " entries; expected from 0 to ", most_items);
  }
  const result<std::int64_t> own = runner<Executor>::own_bytes(items);
  ROWPOOL_TRY(own.status());
  workspace_allocator parts;
  scratch::carve(parts, items, *own);
  return parts.bytes();
}

/// Calls `check(name, pointer, elements, alignment)` for each array, and keeps the first error.
template <class Job, class Check>
status check_arrays(const Job& job, const Check& check) {
  status first;
  job.arrays([&]<class T>(std::string_view name, const T* data, std::int64_t size) {
    if (first.ok()) {
      status own = check(name, data, size, static_cast<int>(alignof(T)));
      std::swap(first, own);
    }
  });
  return first;
}

template <class Executor, class Job>
status run(const Executor& exec, const Job& job) {
  ROWPOOL_TRY(check_arrays(job, [](auto... array) { return check_array(array...); }));
  return runner<Executor>::run(exec, job);
}

/// For a job that has a `room` for so many items.
template <class Executor, class Job>
status run(const Executor& exec, Job job, std::int64_t items, std::span<std::byte> workspace) {
  workspace_allocator measured;
  scratch::carve(measured, std::min(items, most_items), 0);
  const result<std::int64_t> needed = scratch_bytes<Executor>(items);
  ROWPOOL_TRY(needed.status());
  if (std::ssize(workspace) < *needed) {
    return invalid("workspace has ", workspace.size(), " bytes; ", items, " entries need ",
                   *needed);
  }
  workspace_allocator parts(workspace);
  job.room = scratch::carve(parts, items, *needed - measured.bytes());
  return run(exec, job);
}

/// Names an array of either width to a job's `visit`.
template <class Visit>
void visit_indices(const Visit& visit, std::string_view name, const index_span& values) {
  if (values.element_bytes() == 4) {
    visit(name, static_cast<const std::int32_t*>(values.data()), values.size());
  } else {
    visit(name, static_cast<const std::int64_t*>(values.data()), values.size());
  }
}

/// The same for an array that may be left out.
template <class Visit, class T>
void visit_optional(const Visit& visit, std::string_view name, const T* data,
                    std::int64_t size = 1) {
  visit(name, data, data != nullptr ? size : 0);
}

}  // namespace detail::passes
}  // namespace rowpool
