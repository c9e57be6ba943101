#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <string_view>

#include <rowpool/backend/detail/passes.hpp>
#include <rowpool/lookup/detail/host/plan_versions.hpp>

namespace rowpool::detail::live {

inline host::plan_versions& versions_of_host(const plan_state& run) {
  return *static_cast<const host::prepared_plan&>(run).versions;
}

/// What a live plan needs of an executor. This one serves all those of the host.
template <class Executor>
struct backend : needs_host<Executor> {
  static result<plan> prepare(const Executor& exec, const plan_shape& shape) {
    const result<plan> plain = detail::backend<Executor>::prepare(exec, shape);
    ROWPOOL_TRY(plain.status());
    const host::kernel_set& kernels =
        *static_cast<const host::prepared_plan*>(plain->state())->kernels;
    auto made = std::make_shared<host::prepared_plan>(shape, kernels);
    made->versions = std::make_shared<host::plan_versions>(shape, kernels);
    return plan(std::move(made));
  }

  /// Whether this executor can change the plan now; read that table; and the host that memory.
  static status check_caller(const Executor& /*exec*/, const plan_state& run) {
    return run.check_device(host_device);
  }
  static status check_reach(const Executor& /*exec*/, const table_view& /*table*/) { return {}; }
  static status check_on_host(std::string_view /*name*/, const void* /*data*/) { return {}; }

  /// These wait for all that the executor has queued, and are done when they return.
  static status copy(const Executor& /*exec*/, void* to, const void* from, std::size_t bytes) {
    std::copy_n(static_cast<const std::byte*>(from), bytes, static_cast<std::byte*>(to));
    return {};
  }
  static result<bool> is_drained(const Executor& /*exec*/, const plan_state& run) {
    return versions_of_host(run).is_drained();
  }
  static status publish(const Executor& /*exec*/, const plan_state& run,
                        std::span<const table_view> new_tables,
                        std::span<const row_patch> patches) {
    versions_of_host(run).publish(new_tables, patches);
    return {};
  }
};

template <>
struct backend<cuda::executor> {
  ROWPOOL_API static result<plan> prepare(const cuda::executor& exec, const plan_shape& shape);
  ROWPOOL_API static status check_caller(const cuda::executor& exec, const plan_state& run);
  ROWPOOL_API static status check_reach(const cuda::executor& exec, const table_view& table);
  ROWPOOL_API static status check_on_host(std::string_view name, const void* data);
  ROWPOOL_API static status copy(const cuda::executor& exec, void* to, const void* from,
                                 std::size_t bytes);
  ROWPOOL_API static result<bool> is_drained(const cuda::executor& exec, const plan_state& run);
  ROWPOOL_API static status publish(const cuda::executor& exec, const plan_state& run,
                                    std::span<const table_view> new_tables,
                                    std::span<const row_patch> patches);
};

}  // namespace rowpool::detail::live
