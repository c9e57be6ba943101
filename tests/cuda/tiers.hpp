#pragma once

// Tiered tables on the device, whose results can be told at a glance.

#include <optional>
#include <thread>

#include <rowpool/storage.hpp>

#include "tests/cuda/fixture.hpp"

namespace rowpool::test {

/// One table of one column, whose row i starts as i, behind a cache too small to keep any for long.
/// Its requests have one bag. All its buffers are made at the start.
class counted_tiers {
 public:
  static constexpr std::int64_t rows = 512;
  static constexpr std::int64_t most_ids = 64;

  counted_tiers(gpu& on, const cuda::executor& exec)
      : store(storage::make_memory_store({{{"t", rows, 1}}, "sgd"}).value()),
        tables(storage::make_tiered(exec, store, {{0}}, {32, cache::policy::lru, most_ids, 2})
                   .value()),
        out(on.put(floats{-1})),
        gradient(on.put(floats{1})) {
    const longs ids = from_to(0, rows);
    const floats values(ids.begin(), ids.end());
    tables->set_rows(0, ids, view(values.data(), rows, 1)).throw_if_error();
    tables->set_step({0, 0.5F}).throw_if_error();
    const auto bytes =
        rowpool::detail::to_size(grouping_bytes(on.exec, tables->model(), {most_ids, 1}).value());
    options_ = {bounds_policy::fatal, on.record.data(), {}, on.put(std::vector<std::byte>(bytes))};
  }

  [[nodiscard]] result<storage::batch> prefetch(const longs& ids) const {
    const longs offsets{0, std::ssize(ids)};
    return tables->prefetch(bags{ids, offsets});
  }

  /// Queues the sum of the bag into `out`.
  status look_up(const cuda::executor& exec, const storage::batch& held) const {
    return pooled_lookup(exec, tables->forward(), held.wait().value(), view(out.data(), 1, 1),
                         options_);
  }

  [[nodiscard]] result<grouping> group(const cuda::executor& exec,
                                       const storage::batch& held) const {
    return group_pooled(exec, tables->model(), held.wait().value(), view(gradient.data(), 1, 1),
                        options_);
  }

  /// Takes 0.5 from each of the batch's rows.
  status train(const cuda::executor& exec, const storage::batch& held) const {
    const result<grouping> grouped = group(exec, held);
    return grouped ? tables->update(exec, held, *grouped, sgd{}) : grouped.status();
  }

  /// Gives every slot that is not held to another row.
  status churn() const {
    for (std::int64_t first = rows / 2; first < rows; first += most_ids) {
      const result<storage::batch> held = prefetch(from_to(first, first + most_ids));
      ROWPOOL_TRY(held ? held->wait().status() : held.status());
    }
    return {};
  }

  /// Later prefetches then free nothing, which would wait for the device and hide a missing wait.
  void grow_buffers() const { churn().throw_if_error(); }

  /// Commits, and reads the store.
  [[nodiscard]] floats committed(const longs& ids) const {
    tables->commit().throw_if_error();
    floats values(ids.size());
    store->get({0, ids, std::as_writable_bytes(std::span(values))}).throw_if_error();
    return values;
  }

  std::shared_ptr<storage::row_store> store;
  std::optional<storage::tiered_tables> tables;
  std::span<float> out;
  std::span<float> gradient;

 private:
  lookup_options options_;
};

/// Runs `body` on a thread that has made no CUDA call.
template <class Body>
void on_new_thread(const Body& body) {
  std::thread(body).join();
}

}  // namespace rowpool::test
