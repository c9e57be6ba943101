#pragma once

#include <rowpool/backend/detail/run_pass.hpp>
#include <rowpool/formats/detail/table_checks.hpp>
#include <rowpool/tables/detail/clipping_search.hpp>
#include <rowpool/tables/detail/host/choose_kernels.hpp>
#include <rowpool/tables/detail/host/convert.hpp>
#include <rowpool/tables/detail/table_memory.hpp>
#include <rowpool/tables/detail/table_scale.hpp>
#include <rowpool/tables/quantize.hpp>  // NOLINT(misc-header-include-cycle)

namespace rowpool {

namespace detail {

inline status check_job(const convert_job& job) {
  ROWPOOL_TRY(about(check_table(job.from), "the source"));
  ROWPOOL_TRY(about(check_table(job.to, access::write), "the destination"));
  if (job.from.rows != job.to.rows || job.from.width != job.to.width) {
    return invalid("the destination is ", job.to.rows, " x ", job.to.width, "; expected ",
                   job.from.rows, " x ", job.from.width, ", like the source");
  }
  if (listed_formats::is_read_only(job.to.layout.format) &&
      !same_encoding(job.from.layout, job.to.layout)) {
    return fail(errc::unsupported, "the destination is ", to_string(job.to.layout.format),
                ", which can only be read");
  }
  const row_remap& from = job.from.remap;
  const row_remap& to = job.to.remap;
  return to.kind == from.kind && to.ids == from.ids ? status{}
                                                    : check_not_remapped("the source", job.from);
}

/// A remapping's entries as FP32 rows, which a conversion copies bit for bit.
inline mutable_table_view as_rows(const row_remap& remap) {
  return {const_cast<void*>(remap.entries.data()),
          remap.entries.size(),
          remap.entries.element_bytes() / 4,
          {}};
}

ROWPOOL_COMPILED status run_on_host(const cpu::executor& exec, const convert_job& job) {
  const auto kernels = host::choose_kernels(exec);
  ROWPOOL_TRY(kernels.status());
  return host::convert(job, **kernels, exec.tasks());
}

ROWPOOL_COMPILED status run_convert(const device& on, convert_job job) {
  ROWPOOL_TRY(check_job(job));
  return on.run(job);
}

/// A conversion, and the search if that is asked for.
inline status convert_and_search(const device& on, const convert_job& job, bool search) {
  const row_format format = job.to.layout.format;
  if (search && format != row_format::int4 && format != row_format::int2) {
    return invalid("search is set and the destination is ", to_string(format),
                   "; expected int4 or int2");
  }
  ROWPOOL_TRY(run_convert(on, job));
  if (!search || same_encoding(job.from.layout, job.to.layout)) {
    return {};
  }
  constexpr std::int64_t column_cost = 8 * search_clipping::candidates;
  ROWPOOL_TRY(
      run_pass(on, search_clipping{{job.from.rows, job.from.width * column_cost}, job.from, job.to},
               job.first_fault));
  // A new table is complete when it is returned.
  return job.all_or_nothing ? status{} : on.wait();
}

}  // namespace detail

ROWPOOL_COMPILED status quantize_into(const any_executor& exec, const table_view& from,
                                      const mutable_table_view& to,
                                      const quantize_options& options) {
  return detail::convert_and_search(detail::device_of(exec),
                                    {from, to, true, options.first_fault, options.saturate},
                                    options.search);
}

ROWPOOL_COMPILED result<table> quantize(const any_executor& exec, const table_view& from,
                                        const row_layout& layout, const table_options& options,
                                        const quantize_options& conversion) {
  const detail::device& on = detail::device_of(exec);
  ROWPOOL_TRY(detail::about(detail::check_table(from), "the source"));
  if (conversion.first_fault != nullptr) {
    return detail::invalid("first_fault is given; quantize() returns its fault as a status");
  }
  const result<row_layout> fitted = detail::fit_table_scale(on, from, layout);
  ROWPOOL_TRY(fitted.status());
  result<table> made = detail::zeros_like(on, from, *fitted, options);
  ROWPOOL_TRY(made.status());
  const mutable_table_view to = made->mutable_view();
  ROWPOOL_TRY(detail::convert_and_search(on, {from, to, false, nullptr, conversion.saturate},
                                         conversion.search));
  if (to.remap.kind != remap_kind::none) {
    ROWPOOL_TRY(detail::about(
        detail::run_convert(on, {detail::as_rows(from.remap), detail::as_rows(to.remap), false}),
        "the remapping"));
  }
  return made;
}

}  // namespace rowpool
