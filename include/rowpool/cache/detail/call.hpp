#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <type_traits>

#include <rowpool/backend/detail/pass_call.hpp>
#include <rowpool/backend/detail/wait_for_fault.hpp>
#include <rowpool/cache/detail/directory_passes.hpp>
#include <rowpool/cache/detail/row_passes.hpp>

namespace rowpool::cache::detail {

/// Positions are 32-bit, with room for one past the last.
inline constexpr std::int64_t most_entries = (std::int64_t{1} << 31) - 2;

/// One call of a cache's primitive.
class call : public pass_call {
 public:
  using pass_call::pass_call;

  void require_entries(std::int64_t entries) {
    require(entries >= 0 && entries <= most_entries, "there are ", entries,
            " entries; expected from 0 to ", most_entries);
  }

  /// The first `needed` entries of an array.
  template <class T>
  T* array(std::string_view name, std::span<T> given, std::int64_t needed,
           access use = std::is_const_v<T> ? access::read : access::write) {
    require(std::ssize(given) >= needed, name, " has ", given.size(),
            " entries; expected at least ", needed);
    admit_array(name, given.data(), ok() ? needed : 0, alignof(T), use);
    return given.data();
  }

  /// Null if the array is left out.
  template <class T>
  T* optional_array(std::string_view name, std::span<T> given, std::int64_t needed,
                    access use = access::write) {
    return given.empty() ? nullptr : array(name, given, needed, use);
  }

  /// Memory that may interleave with another argument's, as the columns of one matrix do.
  template <class T>
  T* pointer(std::string_view name, T* data, std::int64_t size = 1) {
    note(check_array(name, data, size, alignof(T)));
    check_reach(name, size > 0 ? data : nullptr);
    return data;
  }

  void matrix(std::string_view name, const byte_rows& given) {
    pointer(name, given.data, given.bytes > 0 ? given.rows : 0);
  }

  prefix first_of(std::int64_t capacity, const std::int64_t* count) {
    return {capacity, pointer("count", count, count != nullptr ? 1 : 0)};
  }

  void admit(const directory& cache) { pointer("the directory", cache.entries); }

  /// All the workspace that any call takes.
  struct scratch {
    sort_keys sorting;
    for_sums sums;
    outcome* outcomes;
  };

  scratch allocate_scratch(std::int64_t entries, std::int64_t largest_key = 0) {
    require_entries(entries);
    return {allocate_sort(entries, largest_key), allocate_sums(entries),
            allocate<outcome>(entries)};
  }
};

/// Returns `body(op, checks)`, for a call that checks slots. A GPU can report a bad one only to a
/// record.
template <class Body>
status with_slot_checks(const device& on, fault_record* record, const Body& body) {
  const auto run = [&](fault_record* to, bool checks) {
    call op(on, {}, to);
    body(op, checks);
    return op.finish();
  };
  if (on.is_host() || record != nullptr) {
    return run(record, true);
  }
  return on.check_can_wait("checking slots")
             ? wait_for_fault(on, [&](fault_record* own) { return run(own, true); })
             : run(nullptr, false);
}

}  // namespace rowpool::cache::detail
