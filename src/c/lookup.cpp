#include "src/c/lookup_args.hpp"

namespace rp = rowpool;
using rp::c::require;
using rp::detail::lookup_kind;

namespace {

rp::status lookup(lookup_kind kind, const rowpool_executor* executor, const rowpool_plan* plan,
                  const rowpool_lookup_args* args) {
  ROWPOOL_TRY(require(plan, "plan"));
  return rp::c::with_arguments<true>(kind, plan->plan, args,
                                     [&](const rp::request& input, const rp::vbe_part* part,
                                         auto out, const rp::lookup_options& options) {
                                       return rp::detail::run_lookup(
                                           rp::c::executor_of(executor), kind, plan->plan, input,
                                           part, rp::detail::output_of(out), options);
                                     });
}

}  // namespace

rowpool_status rowpool_workspace_bytes(const rowpool_executor* executor, const rowpool_plan* plan,
                                       int64_t indices, int64_t bags, int64_t ranks,
                                       size_t* bytes) {
  return rp::c::guarded([&]() -> rp::status {
    ROWPOOL_TRY(require(plan, "plan"));
    const auto& exec = rp::c::executor_of(executor);
    return rp::c::give_size(rp::workspace_bytes(exec, plan->plan, {indices, bags, ranks}), bytes);
  });
}

rowpool_status rowpool_pooled_lookup(const rowpool_executor* executor, const rowpool_plan* plan,
                                     const rowpool_lookup_args* args) {
  return rp::c::guarded([&] { return lookup(lookup_kind::pooled, executor, plan, args); });
}

rowpool_status rowpool_sequence_lookup(const rowpool_executor* executor, const rowpool_plan* plan,
                                       const rowpool_lookup_args* args) {
  return rp::c::guarded([&] { return lookup(lookup_kind::sequence, executor, plan, args); });
}
