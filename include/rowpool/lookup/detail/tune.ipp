#pragma once

#include <chrono>
#include <cstdint>

#include <rowpool/lookup/detail/lookup_checks.hpp>
#include <rowpool/lookup/detail/style_timing.hpp>
#include <rowpool/lookup/detail/tuning_traffic.hpp>
#include <rowpool/lookup/lookup.hpp>
#include <rowpool/lookup/tune.hpp>  // NOLINT(misc-header-include-cycle)
#include <rowpool/tables/table.hpp>

namespace rowpool {

ROWPOOL_COMPILED result<plan> tune(const any_executor& exec, const plan& plan,
                                   const request& sample, const tune_options& options) {
  using namespace detail;
  using clock = std::chrono::steady_clock;
  const clock::time_point until = clock::now() + std::chrono::milliseconds(500);
  // As for a sequence lookup, the request alone says how many bags it has.
  lookup_job job{lookup_kind::sequence, internals::state_of(plan).get(), &sample, nullptr, {}, {}};
  ROWPOOL_TRY(workspace_bytes(exec, plan, {}).status());
  if (job.plan->slots || sample.has_slots()) {
    return fail(errc::unsupported, "tiered tables cannot be tuned, since their requests are slots");
  }
  ROWPOOL_TRY(about(check_request(job), "sample"));
  if (job.plan->device != host_device) {
    return plan;
  }
  tuning_traffic traffic(job, options.sequence);
  if (traffic.indices() == 0) {
    return invalid("the sample has no indices in its bags; expected a typical request");
  }
  auto out = options.sequence ? table::zeros(traffic.indices(), plan.sequence_width(), {})
                              : table::zeros(traffic.samples(), plan.width(), {});
  ROWPOOL_TRY(out.status());
  const mutable_table_view rows = out->mutable_view();
  const auto floats = view(reinterpret_cast<float*>(rows.data), rows.rows, rows.width,
                           rows.row_stride / std::int64_t{sizeof(float)});
  rowpool::plan tuned = plan;
  const auto times = time_styles(until, [&](prefetch_style style) -> result<double> {
    internals::tuning_of(tuned) = style;
    const request input = traffic.next();
    const lookup_options lenient{.bounds = bounds_policy::skip};
    const clock::time_point start = clock::now();
    ROWPOOL_TRY(options.sequence ? sequence_lookup(exec, tuned, input, floats, lenient)
                                 : pooled_lookup(exec, tuned, input, floats, lenient));
    return std::chrono::duration<double>(clock::now() - start).count();
  });
  ROWPOOL_TRY(times.status());
  internals::tuning_of(tuned) = fastest_style(*times);
  return tuned;
}

}  // namespace rowpool
