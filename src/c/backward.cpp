#include <cstddef>
#include <cstdint>

#include "src/c/lookup.hpp"
#include "src/c/trainer.hpp"

namespace rp = rowpool;
using namespace rp::c;

namespace {

/// Empties `into`, so that it stays unusable if the grouping fails. Returns the trainer.
const rp::trainer& begin_grouping(const rowpool_trainer* trainer, rowpool_grouping* into) {
  require(into, "grouping")->rows = {};
  return require(trainer, "trainer")->trainer;
}

rowpool_status group_request(rp::detail::lookup_kind kind, const rowpool_executor* executor,
                             const rowpool_trainer* trainer, const rowpool_lookup_args* args,
                             rowpool_grouping* into) {
  return guarded([&] {
    const rp::trainer& trained = begin_grouping(trainer, into);
    const lookup_arguments given(args, trained.forward());
    into->rows =
        rp::detail::train::group_lookup(executor_of(executor), trained, kind, given.input,
                                        given.part(), output_of(*args, kind, false), given.options)
            .value();
  });
}

/// Returns `body(gradient)`, with a sparse or a dense one.
template <class Body>
auto with_gradient(const rowpool_gradient* given, std::int64_t width, const Body& body) {
  check_structs(given, 1, "gradient");
  if (given->size < 0) {
    refuse("the gradient's size is ", given->size, "; expected 0 or more");
  }
  const auto size = static_cast<std::size_t>(given->size);
  return given->count == nullptr
             ? body(rp::dense_gradient{{given->values, size}})
             : body(rp::sparse_gradient{
                   {given->rows, size}, rp::view(given->values, given->size, width), given->count});
}

}  // namespace

rowpool_status rowpool_grouping_create(rowpool_grouping** grouping) {
  return guarded([&] {
    require(grouping, "grouping");
    *grouping = new rowpool_grouping;
  });
}

void rowpool_grouping_destroy(rowpool_grouping* grouping) { delete grouping; }

rowpool_status rowpool_grouping_bytes(const rowpool_executor* executor,
                                      const rowpool_trainer* trainer, int64_t indices, int64_t bags,
                                      int64_t ranks, size_t* bytes) {
  return guarded([&] {
    const auto size = rp::grouping_bytes(
        executor_of(executor), require(trainer, "trainer")->trainer, {indices, bags, ranks});
    *require(bytes, "bytes") = rp::detail::to_size(size.value());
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
  return guarded([&] {
    const rp::trainer& trained = begin_grouping(trainer, grouping);
    const rp::lookup_options options{.first_fault = record_of(first_fault),
                                     .workspace = bytes_of(workspace, workspace_bytes)};
    grouping->rows = with_gradient(gradient, trained.sparse_width(), [&](const auto& given) {
      return rp::group_gradient(executor_of(executor), trained, given, options).value();
    });
  });
}

rowpool_status rowpool_update(const rowpool_executor* executor, const rowpool_grouping* grouping,
                              const rowpool_optimizer* optimizer, rowpool_training_step* step,
                              const rowpool_backward_args* args) {
  return guarded([&] {
    const rp::grouping& rows = require(grouping, "grouping")->rows;
    const rp::backward_options options = options_of(args);
    return with_settings(optimizer, [&](const auto& settings) {
      return rp::update(executor_of(executor), rows, settings,
                        reinterpret_cast<rp::training_step*>(step), options);
    });
  });
}

rowpool_status rowpool_accumulate(const rowpool_executor* executor,
                                  const rowpool_grouping* grouping, const rowpool_gradient* to,
                                  const rowpool_backward_args* args) {
  return guarded([&] {
    const rp::grouping& rows = require(grouping, "grouping")->rows;
    const rp::backward_options options = options_of(args);
    return with_gradient(to, rp::detail::internals::state_of(rows).all.widest,
                         [&](const auto& given) {
                           return rp::accumulate(executor_of(executor), rows, given, options);
                         });
  });
}

rowpool_status rowpool_weight_gradient(const rowpool_executor* executor,
                                       const rowpool_grouping* grouping, float* out, size_t count,
                                       const rowpool_backward_args* args) {
  return guarded([&] {
    const rp::grouping& rows = require(grouping, "grouping")->rows;
    return rp::weight_gradient(executor_of(executor), rows, {out, count}, options_of(args));
  });
}
