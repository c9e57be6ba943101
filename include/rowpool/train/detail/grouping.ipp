#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include <rowpool/lookup/detail/lookup_checks.hpp>
#include <rowpool/train/detail/gradient_shapes.hpp>
#include <rowpool/train/detail/host/grouping.hpp>
#include <rowpool/train/grouping.hpp>  // NOLINT(misc-header-include-cycle)

namespace rowpool {

namespace detail::train {

ROWPOOL_COMPILED status run_on_host(const cpu::executor& /*exec*/, grouping_size_job& job) {
  job.bytes = host::key_sorter::own_bytes;
  job.chunk_places = host_chunks::places(job.size.positions);
  return job.trainer.plan().check_device(host_device);
}

ROWPOOL_COMPILED status run_on_host(const cpu::executor& exec, grouping_job& job) {
  return host::group(job, exec.tasks());
}

inline status check_trainer(const trainer& trainer) {
  return internals::state_of(trainer)
             ? status{}
             : invalid("the trainer is a placeholder; expected one from make_trainer()");
}

/// Divides the job's workspace into its parts; or, if `measures`, only finds the bytes that they
/// need.
inline result<std::int64_t> lay_out(const device& on, grouping_job& job, const grouping_size& size,
                                    bool measures) {
  if (size.positions > most_positions || size.bags > most_positions) {
    return invalid("there are ", size.positions, " indices and ", size.bags,
                   " bags; a training step takes up to ", most_positions, " of each");
  }
  grouping_size_job own{job.trainer, size};
  ROWPOOL_TRY(on.run(own));
  const std::span<std::byte> workspace = job.options.workspace;
  workspace_allocator parts;
  divide_workspace(parts, job, own);
  if (measures) {
    return parts.bytes();
  }
  if (std::ssize(workspace) < parts.bytes()) {
    return invalid("workspace has ", workspace.size(), " bytes; this grouping needs ",
                   parts.bytes(), ": see grouping_bytes()");
  }
  parts = workspace_allocator(workspace);
  divide_workspace(parts, job, own);
  return parts.bytes();
}

inline result<grouping> run_grouping(const device& on, const trainer& trainer, grouping_job job,
                                     const grouping_size& size) {
  ROWPOOL_TRY(
      check_options(job.options, job.lookup != nullptr ? job.lookup->shape().feature_count() : 0));
  ROWPOOL_TRY(lay_out(on, job, size, false).status());
  ROWPOOL_TRY(on.run(job));
  const auto& slots = job.trainer.plan().slots;
  const result<std::int64_t> batch =
      slots && job.lookup != nullptr ? slots->batch_of(*job.lookup->request) : std::int64_t{0};
  ROWPOOL_TRY(batch.status());
  return internals::make<grouping>(grouping_state{
      internals::state_of(trainer), job.all, job.options.first_fault, *batch, job.trainer.moves});
}

inline grouping_job job_for(const trainer& trainer, gradient_kind kind, const void* gradient,
                            row_format format, std::int64_t stride, const lookup_options& options) {
  const trainer_state& state = *internals::state_of(trainer);
  grouping_job job{state, state.blank, nullptr, {}, options, nullptr};
  job.all.kind = kind;
  job.all.gradient = static_cast<const std::byte*>(gradient);
  job.all.gradient_format = format;
  job.all.gradient_stride = stride;
  return job;
}

ROWPOOL_COMPILED result<grouping> group_lookup(const device& on, const trainer& trainer,
                                               lookup_kind kind, const request& input,
                                               const vbe_part* part, const lookup_output& gradient,
                                               const lookup_options& options) {
  ROWPOOL_TRY(check_trainer(trainer));
  ROWPOOL_TRY(check_no_broadcast(input, "a grouping"));
  if (kind == lookup_kind::pooled && internals::state_of(trainer)->has_position_weights) {
    return fail(errc::unsupported,
                "a feature has position weights, which are only for serving; give them as the "
                "request's weights");
  }
  lookup_job lookup{kind, &internals::state_of(trainer)->plan(), &input, part, gradient, options};
  ROWPOOL_TRY(about(check_job(lookup), "with the gradient as out"));
  const bool pooled = kind == lookup_kind::pooled;
  grouping_job job =
      job_for(trainer, pooled ? gradient_kind::pooled : gradient_kind::by_position, gradient.data,
              gradient.layout.format, lookup.out.row_stride_bytes(), options);
  job.lookup = &lookup;
  const request_extent extent = extent_of(lookup);
  job.all.has_weights = extent.has_weights;
  return run_grouping(on, trainer, job,
                      {extent.indices, extent.most_bags, part != nullptr ? part->ranks() : 0});
}

}  // namespace detail::train

ROWPOOL_COMPILED result<std::int64_t> grouping_bytes(const any_executor& exec,
                                                     const trainer& trainer,
                                                     const request_limits& limits) {
  ROWPOOL_TRY(detail::train::check_trainer(trainer));
  ROWPOOL_TRY(detail::check_limits(limits));
  auto job =
      detail::train::job_for(trainer, detail::train::gradient_kind::pooled, nullptr, {}, 0, {});
  return detail::train::lay_out(detail::device_of(exec), job,
                                {limits.indices, limits.bags, limits.ranks}, true);
}

ROWPOOL_COMPILED result<grouping> group_gradient(const any_executor& exec, const trainer& trainer,
                                                 const sparse_gradient& gradient,
                                                 const lookup_options& options) {
  namespace train = detail::train;
  ROWPOOL_TRY(train::check_trainer(trainer));
  ROWPOOL_TRY(train::check_sparse(gradient, trainer.sparse_width()));
  if (const auto& state = *detail::internals::state_of(trainer);
      state.in_slots && !state.plan().slots) {
    return detail::invalid(
        "the trainer is that of cached tables, whose rows are slots; expected the grouping of a "
        "request");
  }
  auto job = train::job_for(trainer, train::gradient_kind::by_position, gradient.values.data,
                            row_format::fp32, 4 * gradient.values.strides[0], options);
  job.sparse = {gradient.rows.data(), gradient.count};
  return train::run_grouping(detail::device_of(exec), trainer, job,
                             {std::ssize(gradient.rows), 0, 0});
}

ROWPOOL_COMPILED result<grouping> group_gradient(const any_executor& exec, const trainer& trainer,
                                                 const dense_gradient& gradient,
                                                 const lookup_options& options) {
  namespace train = detail::train;
  ROWPOOL_TRY(train::check_trainer(trainer));
  ROWPOOL_TRY(train::check_dense(gradient, trainer.dense_size()));
  return train::run_grouping(detail::device_of(exec), trainer,
                             train::job_for(trainer, train::gradient_kind::dense,
                                            gradient.values.data(), row_format::fp32, 0, options),
                             {});
}

}  // namespace rowpool
