#pragma once

// Seeded training of tiered tables on the CPU.

#include "tests/storage/records.hpp"

namespace rowpool::test {

/// What it does in a step depends only on that step's number.
class trainee {
 public:
  static constexpr std::int64_t batch = 40;
  static constexpr std::int64_t bag = 3;
  static constexpr std::int64_t ids = 900;

  static storage::schema tables() {
    return {
        {{"bounded", ids, 24, {}, 24}, {"virtual", std::nullopt, 16, {row_format::bf16}, 16, true}},
        "adagrad",
        7};
  }

  explicit trainee(const std::shared_ptr<storage::row_store>& store, std::int64_t cache_rows = 128)
      : tiers(storage::make_tiered(
                  cpu::executor(), store, {{.table = 0}, {.table = 1}},
                  {.cache_rows = cache_rows, .batch_indices = 2 * batch * bag, .batches = 8})
                  .value()) {}

  [[nodiscard]] result<storage::batch> prefetch(std::int64_t step) const {
    dice random(static_cast<std::uint64_t>(step));
    longs indices(batch * bag);
    std::ranges::generate(indices, [&] { return random.between(0, random.between(0, ids - 1)); });
    const feature_bags each{.indices = indices, .length = bag};
    return tiers.prefetch(std::array{each, each});
  }

  /// The loss is half the square of the output, which is therefore its own gradient.
  status train(const storage::batch& held) const {
    const result<request> input = held.wait();
    ROWPOOL_TRY(input.status());
    const cpu::executor exec;
    floats out(static_cast<std::size_t>(batch * tiers.forward().width()));
    const auto matrix = view(out.data(), batch, tiers.forward().width());
    ROWPOOL_TRY(pooled_lookup(exec, tiers.forward(), *input, matrix));
    octets workspace(static_cast<std::size_t>(
        grouping_bytes(exec, tiers.model(), {2 * batch * bag, 2 * batch}).value()));
    return tiers.update(
        exec, held,
        group_pooled(exec, tiers.model(), *input, matrix, {.workspace = workspace}).value(),
        adagrad{});
  }

  /// Takes some steps, each beside the prefetch of the next, and evicts.
  status train_some(std::int64_t steps) const {
    std::int64_t step = tiers.step().value().count;
    result<storage::batch> next = prefetch(step);
    for (; steps > 0; --steps) {
      ROWPOOL_TRY(next.status());
      const storage::batch now = std::move(*next);
      next = steps > 1 ? prefetch(++step) : storage::batch();
      ROWPOOL_TRY(train(now));
    }
    return tiers.evict(1, {.older_than = 8}).status();
  }

  storage::tiered_tables tiers;
};

}  // namespace rowpool::test
