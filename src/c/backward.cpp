#include <cstddef>
#include <cstdint>

#include "src/c/lookup_args.hpp"
#include "src/c/trainer.hpp"

namespace rp = rowpool;
using rp::c::backward;
using rp::c::guarded;
using rp::c::require;

namespace {

/// Fills `into` if `group(exec)` succeeds.
template <class Group>
rp::status group_into(const rowpool_executor* executor, rowpool_grouping* into,
                      const Group& group) {
  const auto& exec = rp::c::executor_of(executor);
  const rp::result<rp::grouping> made = group(exec);
  into->rows = made ? *made : rp::grouping();
  return made.status();
}

rp::status begin_grouping(const rowpool_trainer* trainer, rowpool_grouping* into) {
  ROWPOOL_TRY(require(into, "grouping"));
  into->rows = {};
  return require(trainer, "trainer");
}

rowpool_status group_request(rp::detail::lookup_kind kind, const rowpool_executor* executor,
                             const rowpool_trainer* trainer, const rowpool_lookup_args* args,
                             rowpool_grouping* into) {
  return guarded([&]() -> rp::status {
    ROWPOOL_TRY(begin_grouping(trainer, into));
    return rp::c::with_arguments<false>(kind, trainer->plan.plan, args,
                                        [&](const rp::request& input, const rp::vbe_part* part,
                                            auto gradient, const rp::lookup_options& options) {
                                          return group_into(executor, into, [&](const auto& exec) {
                                            return rp::detail::train::group_lookup(
                                                exec, trainer->trainer, kind, input, part,
                                                rp::detail::as_output(gradient), options);
                                          });
                                        });
  });
}

/// Returns `body(gradient)`, with a sparse or a dense one.
template <class Body>
rp::status with_gradient(const rowpool_gradient* given, std::int64_t width, const Body& body) {
  ROWPOOL_TRY(rp::c::check_structs(given, 1, "gradient"));
  if (given->size < 0) {
    return rp::c::invalid("the gradient's size is ", given->size, "; expected 0 or more");
  }
  const auto size = static_cast<std::size_t>(given->size);
  return given->count == nullptr
             ? body(rp::dense_gradient{{given->values, size}})
             : body(rp::sparse_gradient{
                   {given->rows, size}, rp::view(given->values, given->size, width), given->count});
}

}  // namespace

rowpool_status rowpool_grouping_create(rowpool_grouping** grouping) {
  return guarded([&]() -> rp::status {
    ROWPOOL_TRY(require(grouping, "grouping"));
    *grouping = new rowpool_grouping;
    return {};
  });
}

void rowpool_grouping_destroy(rowpool_grouping* grouping) { delete grouping; }

rowpool_status rowpool_grouping_bytes(const rowpool_executor* executor,
                                      const rowpool_trainer* trainer, int64_t indices, int64_t bags,
                                      int64_t ranks, size_t* bytes) {
  return guarded([&]() -> rp::status {
    ROWPOOL_TRY(require(trainer, "trainer"));
    const auto& exec = rp::c::executor_of(executor);
    return rp::c::give_size(rp::grouping_bytes(exec, trainer->trainer, {indices, bags, ranks}),
                            bytes);
  });
}

rowpool_status rowpool_group_pooled(const rowpool_executor* executor,
                                    const rowpool_trainer* trainer, const rowpool_lookup_args* args,
                                    rowpool_grouping* grouping) {
  return group_request(rp::detail::lookup_kind::pooled, executor, trainer, args, grouping);
}

rowpool_status rowpool_group_sequence(const rowpool_executor* executor,
                                      const rowpool_trainer* trainer,
                                      const rowpool_lookup_args* args, rowpool_grouping* grouping) {
  return group_request(rp::detail::lookup_kind::sequence, executor, trainer, args, grouping);
}

rowpool_status rowpool_group_gradient(const rowpool_executor* executor,
                                      const rowpool_trainer* trainer,
                                      const rowpool_gradient* gradient, rowpool_fault* first_fault,
                                      void* workspace, size_t workspace_bytes,
                                      rowpool_grouping* grouping) {
  return guarded([&]() -> rp::status {
    ROWPOOL_TRY(begin_grouping(trainer, grouping));
    const rp::lookup_options options{.first_fault = rp::c::record_of(first_fault),
                                     .workspace = rp::c::bytes_of(workspace, workspace_bytes)};
    return with_gradient(gradient, trainer->trainer.sparse_width(), [&](const auto& given) {
      return group_into(executor, grouping, [&](const auto& exec) {
        return rp::group_gradient(exec, trainer->trainer, given, options);
      });
    });
  });
}

rowpool_status rowpool_update(const rowpool_executor* executor, const rowpool_grouping* grouping,
                              const rowpool_optimizer* optimizer, rowpool_training_step* step,
                              const rowpool_backward_args* args) {
  return backward(executor, grouping, args,
                  [&](const auto& exec, const rp::backward_options& options) {
                    return rp::c::with_settings(optimizer, [&](const auto& settings) {
                      return rp::update(exec, grouping->rows, settings,
                                        reinterpret_cast<rp::training_step*>(step), options);
                    });
                  });
}

rowpool_status rowpool_accumulate(const rowpool_executor* executor,
                                  const rowpool_grouping* grouping, const rowpool_gradient* to,
                                  const rowpool_backward_args* args) {
  return backward(
      executor, grouping, args, [&](const auto& exec, const rp::backward_options& options) {
        return with_gradient(to, rp::detail::internals::state_of(grouping->rows).all.widest,
                             [&](const auto& given) {
                               return rp::accumulate(exec, grouping->rows, given, options);
                             });
      });
}

rowpool_status rowpool_weight_gradient(const rowpool_executor* executor,
                                       const rowpool_grouping* grouping, float* out, size_t count,
                                       const rowpool_backward_args* args) {
  return backward(executor, grouping, args,
                  [&](const auto& exec, const rp::backward_options& options) {
                    return rp::weight_gradient(exec, grouping->rows, {out, count}, options);
                  });
}
