#pragma once

#include <cstdint>

#include <rowpool/backend/detail/pass_call.hpp>
#include <rowpool/ops/workspace.hpp>  // NOLINT(misc-header-include-cycle)

namespace rowpool::ops {

ROWPOOL_COMPILED result<std::int64_t> workspace_bytes(const any_executor& exec,
                                                      std::int64_t entries) {
  detail::pass_call largest(detail::device_of(exec));
  largest.require(entries >= 0 && entries <= std::int64_t{1} << 48, "entries is ", entries,
                  "; expected from 0 to 2^48");
  largest.allocate_sort(entries, 0);
  largest.allocate_sums(entries);
  largest.allocate_sums(entries);
  largest.allocate<std::int64_t>(largest.ok() ? 2 * entries : 0);
  return largest.bytes_allocated();
}

}  // namespace rowpool::ops
