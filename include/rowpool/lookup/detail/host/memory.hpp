#pragma once

#include <cstddef>
#include <cstdint>

#include <rowpool/core/detail/pages.hpp>
#include <rowpool/lookup/options.hpp>
#include <rowpool/lookup/plan.hpp>

namespace rowpool::detail::host {

/// The members of `backend` that are the same for every executor on the host.
struct memory_backend {
  static constexpr bool runs_on_host = true;

  template <class Executor>
  static result<shared_bytes> allocate(const Executor& /*exec*/, std::size_t bytes,
                                       bool huge_pages) {
    return allocate_on_host(bytes, huge_pages);
  }

  static result<std::int64_t> workspace_bytes(const plan_state& run,
                                              const request_limits& /*most*/) {
    ROWPOOL_TRY(run.check_device(host_device));
    return 0;
  }
};

}  // namespace rowpool::detail::host
