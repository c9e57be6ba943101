#pragma once

// An optimizer's rule over a batch of rows. It is all that is compiled for each optimizer.

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <rowpool/backend/detail/one_thread.hpp>
#include <rowpool/core/detail/prefetch.hpp>
#include <rowpool/tables/detail/host/tuning.hpp>
#include <rowpool/train/detail/erased_optimizer.hpp>
#include <rowpool/train/detail/row_steps.hpp>

namespace rowpool::detail::host {

/// Rows of one table whose gradients are summed.
struct row_batch {
  const train::table_entry* table;
  const std::int64_t* rows;
  std::int32_t count;
  const float* gradients;  ///< A row's width apart, as are
  float* decoded;          ///< the weights of a table that is not FP32.
};

/// Rows to fetch while a batch is updated.
struct rows_ahead {
  const train::table_entry* table;
  const std::int64_t* rows;
  std::int32_t count;
};

/// Fetches the weights of a row and `state_bytes` of its state.
ROWPOOL_ALWAYS_INLINE void prefetch_row(const train::table_entry& table, std::int64_t row,
                                        std::int64_t state_bytes) {
  const auto fetch = [](const void* first, std::int64_t bytes) {
    const address skew = address_of(first) % cache_line;
    prefetch_lines(address_of(first) - skew,
                   std::min(static_cast<std::size_t>(bytes) + skew, max_prefetch_bytes));
  };
  fetch(table.weights.row(row), code_bytes(table.weights.layout.format, table.weights.width));
  if (state_bytes > 0) {
    fetch(table.state + row * table.state_stride, state_bytes);
  }
}

using update_kernel = void(const void* optimizer, const train::backward_call&, const row_batch&,
                           const rows_ahead&);

template <class Optimizer>
void update_batch(const void* optimizer, const train::backward_call& call, const row_batch& batch,
                  const rows_ahead& next) {
  // Copies, which the compiler knows that stores to the rows cannot change.
  const training_step now = call.all.progress->now;
  const train::table_entry table = *batch.table;
  const auto rule = static_cast<const Optimizer*>(optimizer)->rule(now);
  const std::int64_t width = table.weights.width;
  const std::int64_t state_bytes = 4 * Optimizer::state.columns(next.table->weights.width);
  for (std::int32_t i = 0; i < std::max(batch.count, next.count); ++i) {
    if (i < next.count) {
      prefetch_row(*next.table, next.rows[i], state_bytes);
    }
    if (i < batch.count) {
      float* weights =
          batch.decoded != nullptr
              ? batch.decoded + i * width
              : reinterpret_cast<float*>(const_cast<std::byte*>(table.weights.row(batch.rows[i])));
      train::apply_rule<Optimizer>(one_thread(), rule, table, batch.rows[i], weights,
                                   batch.gradients + i * width);
    }
  }
}

template <class Optimizer>
[[gnu::flatten]] void update_baseline(const void* optimizer, const train::backward_call& call,
                                      const row_batch& batch, const rows_ahead& next) {
  update_batch<Optimizer>(optimizer, call, batch, next);
}

#if defined(__x86_64__) && defined(__GNUC__)

// Not Highway's, so that a user's optimizer needs nothing but this header to get it.
template <class Optimizer>
[[gnu::flatten, gnu::target("avx2")]] void update_avx2(const void* optimizer,
                                                       const train::backward_call& call,
                                                       const row_batch& batch,
                                                       const rows_ahead& next) {
  update_batch<Optimizer>(optimizer, call, batch, next);
}
#endif

}  // namespace rowpool::detail::host

template <class Optimizer>
struct rowpool::detail::train::own_kernels<rowpool::detail::host_target, Optimizer> {
  static update_kernels get() {
    const auto* baseline = reinterpret_cast<const void*>(&host::update_baseline<Optimizer>);
#if defined(__x86_64__) && defined(__GNUC__)
    return {baseline, reinterpret_cast<const void*>(&host::update_avx2<Optimizer>)};
#else
    return {baseline, baseline};
#endif
  }
};
