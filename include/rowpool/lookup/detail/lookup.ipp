#pragma once

#include <cstdint>

#include <rowpool/lookup/detail/host/lookup.hpp>
#include <rowpool/lookup/detail/lookup_checks.hpp>
#include <rowpool/lookup/lookup.hpp>  // NOLINT(misc-header-include-cycle)

namespace rowpool {

namespace detail {

/// Sequence output in any row format, seen as rows of bytes.
inline result<lookup_output> output_of(const mutable_table_view& out, const plan& plan) {
  ROWPOOL_TRY(about(check_table(out, access::write), "out"));
  if (keeps_scales(out.layout, scale_placement::separate)) {
    return invalid("out keeps its scales separately; expected them in front of or behind each row");
  }
  for (const feature& each : plan.features()) {
    if (!is_writable(out.layout.format) &&
        !same_bytes(plan.tables()[to_size(each.table)].layout, out.layout)) {
      return fail(errc::unsupported, "out is ", to_string(out.layout.format),
                  ", which can only be read, or copied from a table in the same layout");
    }
  }
  for (const std::int64_t width : plan.feature_widths()) {
    if (width != out.width) {
      return invalid("out has width ", out.width, " and a feature has ", width,
                     "; expected the same");
    }
  }
  return lookup_output{out.data, out.rows,  row_bytes(out.layout, out.width), 1, out.row_stride,
                       1,        out.layout};
}

ROWPOOL_COMPILED status run_on_host(const cpu::executor& exec, const lookup_job& job) {
  return host::lookup(job, exec.tasks());
}

/// Whether the prefetch of tiered tables had the job's counters too.
ROWPOOL_COLD inline bool is_counted_already(const lookup_job& job) {
  const slot_keeper* slots = job.plan->slots.get();
  if (slots == nullptr) {
    return false;
  }
  const result<std::int64_t> batch = slots->batch_of(*job.request);
  return batch && slots->is_counted(*batch, job.options.counters.data());
}

ROWPOOL_COMPILED status run_lookup(const device& on, lookup_kind kind, const plan& plan,
                                   const request& input, const vbe_part* part,
                                   const lookup_output& out, const lookup_options& options) {
  lookup_job job{kind, internals::state_of(plan).get(), &input, part, out, options};
  job.style = internals::tuning_of(plan).value_or(job.style);
  ROWPOOL_TRY(check_job(job));
  if (!options.counters.empty() && is_counted_already(job)) {
    job.options.counters = {};
  }
  return on.run(job);
}

}  // namespace detail

ROWPOOL_COMPILED result<std::int64_t> workspace_bytes(const any_executor& exec, const plan& plan,
                                                      const request_limits& limits) {
  const detail::plan_state* state = detail::internals::state_of(plan).get();
  ROWPOOL_TRY(detail::check_plan(state));
  ROWPOOL_TRY(detail::check_limits(limits));
  detail::lookup_size_job job{*state, limits};
  ROWPOOL_TRY(detail::device_of(exec).run(job));
  return job.bytes;
}

ROWPOOL_COMPILED status sequence_lookup(const any_executor& exec, const plan& plan,
                                        const request& input, const mutable_table_view& out,
                                        const lookup_options& options) {
  const auto rows = detail::output_of(out, plan);
  ROWPOOL_TRY(rows.status());
  return detail::run_lookup(detail::device_of(exec), detail::lookup_kind::sequence, plan, input,
                            nullptr, *rows, options);
}

}  // namespace rowpool
