#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include <rowpool/backend/detail/workspace_allocator.hpp>
#include <rowpool/cache/directory.hpp>  // NOLINT(misc-header-include-cycle)
#include <rowpool/core/detail/enum_names.hpp>

namespace rowpool::cache {

namespace detail {

inline result<cache::directory> lay_out(workspace_allocator& parts, std::int64_t rows,
                                        cache::policy policy) {
  if (rows < 0 || rows > most_slots) {
    return invalid("the cache is to have ", rows, " rows; expected from 0 to ", most_slots);
  }
  if (!is_named(policy, policy_names)) {
    return invalid("the cache's policy is ", static_cast<int>(policy), "; expected an enumerator");
  }
  const auto sets = static_cast<std::int32_t>(rows > 0 ? ceil_div(rows, cache::ways) : 1);
  auto* totals = parts.allocate<statistics>(1);
  return directory{{parts.allocate<digests>(sets), parts.allocate<way>(sets * ways),
                    parts.allocate<history>(policy == cache::policy::frequency ? sets : 0)},
                   sets,
                   policy,
                   totals};
}

}  // namespace detail

ROWPOOL_COMPILED result<std::int64_t> directory_bytes(std::int64_t rows, policy replacing) {
  detail::workspace_allocator parts;
  ROWPOOL_TRY(detail::lay_out(parts, rows, replacing).status());
  return parts.bytes();
}

ROWPOOL_COMPILED result<directory> place_directory(std::span<std::byte> memory, std::int64_t rows,
                                                   policy replacing) {
  const result<std::int64_t> needed = directory_bytes(rows, replacing);
  ROWPOOL_TRY(needed.status());
  if (std::ssize(memory) < *needed) {
    return detail::invalid("memory has ", memory.size(), " bytes; the directory needs ", *needed);
  }
  detail::workspace_allocator parts(memory);
  return detail::lay_out(parts, rows, replacing);
}

}  // namespace rowpool::cache
