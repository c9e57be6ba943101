#pragma once

// Calls of tiered tables, made in the different ways that users make them.

#include <thread>

#include "tests/stress/plain_tables.hpp"
#include "tests/support/device.hpp"

namespace rowpool::test::stress {

using executor_type = decltype(tested_device::exec);

/// The memory of one call, and a stream for it that may be any.
class call {
 public:
  call(const tested_device& home, dice& random) : random_(random) {
    if (random.one_in(2)) {
      on.device = home;
    }
    exec = on.device.exec;
#if defined(ROWPOOL_TEST_CUDA)
    exec = random.pick(
        {exec, exec, cuda::executor(cudaStreamLegacy), cuda::executor(cudaStreamPerThread)});
#endif
  }

  /// The ids are in the host's memory or the device's.
  std::vector<feature_bags> request_of(const samples& input) {
    std::vector<feature_bags> each;
    each.reserve(input.ids.size());
    const bool on_device = random_.one_in(2);
    for (const longs& ids : input.ids) {
      each.push_back(
          {.indices = on_device ? index_span(on.copy_of(ids)) : index_span(ids), .length = 1});
    }
    return each;
  }

  tensor_view<float, 2> matrix(const floats& values, std::int64_t rows) {
    return view(on.copy_of(values).data(), rows, std::ssize(values) / rows);
  }

  /// Waits for the call.
  [[nodiscard]] floats read(const tensor_view<float, 2>& out) const {
#if defined(ROWPOOL_TEST_CUDA)
    cudart::require(cudaStreamSynchronize(exec.stream()));
#endif
    return on.read(std::span(out.data, static_cast<std::size_t>(out.size())));
  }

  void release(storage::batch held) {
    const auto drop = [&] { held = {}; };
    random_.one_in(4) ? std::thread(drop).join() : drop();
  }

  device_arrays on;
  executor_type exec;

 private:
  dice& random_;
};

inline storage::tier_options random_cache(dice& random) {
  return {.cache_rows = random.pick<std::int64_t>({0, 64, 128, 2000}),
          .policy = random.pick({cache::policy::lru, cache::policy::frequency}),
          .batch_indices = 8 * bounded_rows,
          .batches = 3,
          .host_cache_rows = random.pick<std::int64_t>({0, 0, 128})};
}

class driven_tables {
 public:
  driven_tables(const std::shared_ptr<storage::row_store>& store, dice& random)
      : random_(random),
        tiers_(storage::make_tiered(home_.exec, store, {{.table = 0}, {.table = 1}},
                                    random_cache(random))
                   .value()) {}

  [[nodiscard]] const storage::tiered_tables& tiers() const { return tiers_; }

  status apply(const change& any) {
    return std::visit([this](const auto& each) { return run(each); }, any);
  }

  status run(const training& given) {
    call own(home_, random_);
    result<storage::batch> held = tiers_.prefetch(own.request_of(given.input));
    ROWPOOL_TRY(held.status());
    const result<storage::batch> beside = random_.one_in(2) ? prefetch_others() : storage::batch();
    ROWPOOL_TRY(update(own, *held, given));
    own.release(std::move(*held));
    return beside.status();
  }

  status run(const setting& given) const {
    return tiers_.set_rows(given.table, given.ids,
                           view(given.values.data(), std::ssize(given.ids), width));
  }

  status run(const evicting& given) const { return tiers_.evict(given.table, given.rule).status(); }

  /// Other rows may want the slots while the lookup is still queued.
  floats look_up(const samples& input) {
    call own(home_, random_);
    const auto out =
        own.matrix(floats(static_cast<std::size_t>(input.count * 2 * width), nan), input.count);
    storage::batch held = tiers_.prefetch(own.request_of(input)).value();
    pooled_lookup(own.exec, tiers_.forward(), held.wait().value(), out, options_for(own))
        .throw_if_error();
    own.release(std::move(held));
    if (random_.one_in(2)) {
      prefetch_others().value().wait().status().throw_if_error();
    }
    return own.read(out);
  }

 private:
  lookup_options options_for(call& own) const {
    return own.on.options_for(
        bounds_policy::fatal, 2,
        std::max(
            grouping_bytes(own.exec, tiers_.model(), {2 * most_ids, 2 * most_ids}).value(),
            workspace_bytes(own.exec, tiers_.forward(), {2 * most_ids, 2 * most_ids}).value()));
  }

  result<storage::batch> prefetch_others() {
    call own(home_, random_);
    return tiers_.prefetch(own.request_of(samples::random(random_, 2)));
  }

  status update(call& own, const storage::batch& held, const training& given) const {
    const result<request> input = held.wait();
    ROWPOOL_TRY(input.status());
    const result<grouping> rows =
        group_pooled(own.exec, tiers_.model(), *input,
                     own.matrix(given.gradient, given.input.count), options_for(own));
    return rows ? tiers_.update(own.exec, held, *rows, adagrad{}) : rows.status();
  }

  dice& random_;
  tested_device home_;
  storage::tiered_tables tiers_;
};

}  // namespace rowpool::test::stress
