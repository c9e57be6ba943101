#pragma once

// The first half of a backward pass: checking a request's indices and grouping them by row. It
// reads no weight and no gradient, so it may run beside the forward pass. Nothing here allocates.

#include <cstdint>
#include <memory>
#include <span>
#include <utility>

#include <rowpool/lookup/lookup.hpp>
#include <rowpool/train/detail/jobs.hpp>
#include <rowpool/train/trainer.hpp>

namespace rowpool {

/// Distinct rows and their gradients, in memory that the executor can reach. Owns nothing.
struct sparse_gradient {
  /// `trainer::first_row` of the table, plus the row. Its size is the capacity.
  std::span<std::int64_t> rows{};
  /// [capacity, at least `trainer::sparse_width()`]. A narrower table's rows end in zeros.
  tensor_view<float, 2> values{};
  /// The entries in use. Set it to 0 to start again.
  std::int64_t* count = nullptr;
};

/// The gradient of every row, as `trainer::dense_size()` values. Owns nothing.
struct dense_gradient {
  std::span<float> values{};
};

/// A gradient, with the rows that each part of it belongs to. It lives in the workspace that it was
/// made in, and borrows the gradient's memory and the fault record. Use it in one call at a time.
class grouping {
 public:
  /// A placeholder, which calls refuse.
  grouping() = default;

  /// For back ends; not part of the API.
  struct contents {
    std::shared_ptr<const detail::train::trainer_state> trainer;
    detail::train::grouped all;
    fault_record* first_fault;
    std::int64_t batch;  ///< The number of the tiered batch whose slots it has, or 0.
  };
  explicit grouping(contents made) : contents_(std::move(made)) {}
  [[nodiscard]] const contents& state() const { return contents_; }

 private:
  contents contents_{};
};

namespace detail::train {

inline status check_trainer(const trainer& given) {
  return given.state() ? status{}
                       : invalid("the trainer is a placeholder; expected one from make_trainer()");
}

inline status check_sparse(const sparse_gradient& given, std::int64_t width) {
  const std::int64_t capacity = std::ssize(given.rows);
  const tensor_view<float, 2>& values = given.values;
  if (values.shape[0] != capacity || values.shape[1] < width ||
      (values.strides[1] != 1 && width > 1) || magnitude(values.strides[0]) > int64_max / 4) {
    return invalid("the sparse gradient's values are ", values.shape[0], " x ", values.shape[1],
                   "; expected a row-major matrix of ", capacity, " x ", width);
  }
  ROWPOOL_TRY(
      check_stride("sparse gradient's", 4 * values.strides[0], 4 * width, capacity, access::write));
  ROWPOOL_TRY(check_array("the sparse gradient's values", values.data, capacity, sizeof(float)));
  ROWPOOL_TRY(
      check_array("the sparse gradient's rows", given.rows.data(), capacity, sizeof(std::int64_t)));
  return check_array("the sparse gradient's count", given.count, 1, sizeof(std::int64_t));
}

inline status check_dense(const dense_gradient& given, std::int64_t size) {
  return std::ssize(given.values) == size
             ? check_array("the dense gradient", given.values.data(), size, sizeof(float))
             : invalid("the dense gradient has ", given.values.size(), " values; expected ", size);
}

/// Carves `job`'s parts out of its workspace; or, if `measures`, only finds the bytes that they
/// need.
template <class Executor>
result<std::int64_t> lay_out(const Executor& exec, grouping_job& job, const grouping_size& size,
                             bool measures) {
  if (size.positions > most_positions || size.bags > most_positions) {
    return invalid("there are ", size.positions, " indices and ", size.bags,
                   " bags; a training step takes up to ", most_positions, " of each");
  }
  const result<std::int64_t> own = training_backend<Executor>::own_bytes(exec, job.trainer, size);
  ROWPOOL_TRY(own.status());
  const std::span<std::byte> workspace = job.options.workspace;
  workspace_allocator parts;
  carve(parts, job, size, *own);
  if (measures) {
    return parts.bytes();
  }
  if (std::ssize(workspace) < parts.bytes()) {
    return invalid("workspace has ", workspace.size(), " bytes; this grouping needs ",
                   parts.bytes(), ": see grouping_bytes()");
  }
  parts = workspace_allocator(workspace);
  carve(parts, job, size, *own);
  return parts.bytes();
}

template <class Executor>
result<grouping> run_grouping(const Executor& exec, const trainer& model, grouping_job job,
                              const grouping_size& size) {
  ROWPOOL_TRY(
      check_options(job.options, job.lookup != nullptr ? job.lookup->shape().feature_count() : 0));
  ROWPOOL_TRY(lay_out(exec, job, size, false).status());
  ROWPOOL_TRY(training_backend<Executor>::group(exec, job));
  const auto& slots = model.forward().state()->slots;
  const result<std::int64_t> batch =
      slots && job.lookup != nullptr ? slots->batch_of(*job.lookup->request) : std::int64_t{0};
  ROWPOOL_TRY(batch.status());
  return grouping({model.state(), job.all, job.options.first_fault, *batch});
}

inline grouping_job job_for(const trainer& model, gradient_kind kind, const void* gradient,
                            row_format format, std::int64_t stride, const lookup_options& options) {
  grouping_job job{*model.state(), model.state()->blank, nullptr, {}, options, nullptr, nullptr};
  job.all.kind = kind;
  job.all.gradient = static_cast<const std::byte*>(gradient);
  job.all.gradient_format = format;
  job.all.gradient_stride = stride;
  return job;
}

template <class Executor, float_type T>
result<grouping> group_lookup(const Executor& exec, const trainer& model, lookup_kind kind,
                              const request& input, const vbe_part* part,
                              const tensor_view<T, 2>& gradient, const lookup_options& options) {
  ROWPOOL_TRY(check_trainer(model));
  lookup_job lookup{kind, model.forward().state(),        &input,
                    part, output_of(as_output(gradient)), options};
  ROWPOOL_TRY(about(check_job(lookup), "with the gradient as out"));
  const bool pooled = kind == lookup_kind::pooled;
  grouping_job job = job_for(model, pooled ? gradient_kind::pooled : gradient_kind::by_position,
                             gradient.data, format_of<T>, lookup.out.row_stride_bytes(), options);
  job.lookup = &lookup;
  const request_extent extent = extent_of(lookup);
  job.all.has_weights = extent.has_weights;
  return run_grouping(exec, model, job,
                      {extent.indices, extent.most_bags, part != nullptr ? part->ranks() : 0});
}

}  // namespace detail::train

/// The size of `lookup_options::workspace` for any grouping within `most`. Here `bags` counts all
/// bags, and a sparse gradient's capacity counts as indices. The tables' rows do not count.
template <executor Executor>
result<std::int64_t> grouping_bytes(const Executor& exec, const trainer& model,
                                    const request_limits& most) {
  ROWPOOL_TRY(detail::train::check_trainer(model));
  ROWPOOL_TRY(detail::check_limits(most));
  auto job =
      detail::train::job_for(model, detail::train::gradient_kind::pooled, nullptr, {}, 0, {});
  return detail::train::lay_out(exec, job, {most.indices, most.bags, most.ranks}, true);
}

/// Each of these takes the arguments of a lookup, with the buffer of the output's gradient in place
/// of the output. That need not be filled yet. The request is not needed afterwards.
///
/// Bad offsets fail under every policy. On CUDA, `first_fault` is always required, and a grouping
/// that has failed makes the calls that use it do nothing.
template <executor Executor, float_type T>
result<grouping> group_pooled(const Executor& exec, const trainer& model, const request& input,
                              tensor_view<T, 2> gradient, const lookup_options& options) {
  return detail::train::group_lookup(exec, model, detail::lookup_kind::pooled, input, nullptr,
                                     gradient, options);
}

/// The same for a variable batch.
template <executor Executor, float_type T>
result<grouping> group_pooled(const Executor& exec, const trainer& model, const request& input,
                              const vbe_part& part, tensor_view<T, 1> gradient,
                              const lookup_options& options) {
  const tensor_view<T, 2> one_row{gradient.data, {1, gradient.shape[0]}, {0, gradient.strides[0]}};
  return detail::train::group_lookup(exec, model, detail::lookup_kind::pooled, input, &part,
                                     one_row, options);
}

/// The same for a sequence lookup, whose gradient has a row for each index.
template <executor Executor, float_type T>
result<grouping> group_sequence(const Executor& exec, const trainer& model, const request& input,
                                tensor_view<T, 2> gradient, const lookup_options& options) {
  return detail::train::group_lookup(exec, model, detail::lookup_kind::sequence, input, nullptr,
                                     gradient, options);
}

/// The same for a variable batch.
template <executor Executor, float_type T>
result<grouping> group_sequence(const Executor& exec, const trainer& model, const request& input,
                                const vbe_part& part, tensor_view<T, 2> gradient,
                                const lookup_options& options) {
  return detail::train::group_lookup(exec, model, detail::lookup_kind::sequence, input, &part,
                                     gradient, options);
}

/// Groups the entries that a sparse gradient has by then. Those of the same row are summed in
/// order.
template <executor Executor>
result<grouping> group_gradient(const Executor& exec, const trainer& model,
                                const sparse_gradient& gradient, const lookup_options& options) {
  namespace train = detail::train;
  ROWPOOL_TRY(train::check_trainer(model));
  ROWPOOL_TRY(train::check_sparse(gradient, model.sparse_width()));
  auto job = train::job_for(model, train::gradient_kind::by_position, gradient.values.data,
                            row_format::fp32, 4 * gradient.values.strides[0], options);
  job.sparse = {gradient.rows.data(), gradient.count};
  return train::run_grouping(exec, model, job, {std::ssize(gradient.rows), 0, 0});
}

/// A dense gradient has every row, so an update from it also changes rows whose gradient is zero.
template <executor Executor>
result<grouping> group_gradient(const Executor& exec, const trainer& model,
                                const dense_gradient& gradient, const lookup_options& options) {
  namespace train = detail::train;
  ROWPOOL_TRY(train::check_trainer(model));
  ROWPOOL_TRY(train::check_dense(gradient, model.dense_size()));
  return train::run_grouping(exec, model,
                             train::job_for(model, train::gradient_kind::dense,
                                            gradient.values.data(), row_format::fp32, 0, options),
                             {});
}

}  // namespace rowpool
