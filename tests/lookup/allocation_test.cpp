// A program of its own, since it replaces the global allocator.

#include <rowpool/rowpool.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <new>

#include <rowpool/live.hpp>
#include <rowpool/ops.hpp>

#include "tests/support/tables.hpp"
#include "tests/support/test.hpp"

namespace {

std::atomic<std::int64_t> allocations{0};
std::atomic<std::int64_t> failing{-1};  ///< The number of the one that is to fail.

}  // namespace

// Not inlined, or GCC takes the malloc and free inside for a mismatch with new and delete.
[[gnu::noinline]] void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept {
  return allocations++ == failing ? nullptr : std::malloc(size);
}
[[gnu::noinline]] void* operator new(std::size_t size) {
  void* memory = operator new(size, std::nothrow);
  return memory != nullptr ? memory : throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*size*/) noexcept {
  std::free(memory);
}

namespace rowpool::test {
namespace {

template <class Call>
std::int64_t allocations_in(const Call& call) {
  const std::int64_t before = allocations;
  const status outcome = call();
  const std::int64_t made = allocations - before;
  require_ok(outcome);
  return made;
}

TEST_CASE("swapping a live table and looking it up allocate nothing") {
  const cpu::executor exec;
  const live_plan live = make_live_plan(exec, {tens()}).value();
  const ints ids{0, 1};
  floats out(4);
  std::array<feature_counters, 1> counters;
  CHECK(allocations_in([&]() -> status {
          ROWPOOL_TRY(live.swap(exec, {{0, tens().slice(2, 1)}}));
          ROWPOOL_TRY(pooled_lookup(exec, live.plan(), bags{ids, ids}, view(out.data(), 1, 4),
                                    {.counters = counters}));
          ROWPOOL_TRY(live.swap(exec, {{0, tens()}}));
          return live.settle(exec);
        }) == 0);
  CHECK(out == floats{20, 21, 22, 23});
}

TEST_CASE("an operator allocates nothing") {
  cpu::thread_pool pool(2);
  const cpu::executor exec(pool);
  constexpr std::int64_t size = 30'000;
  std::vector<std::byte> workspace(
      static_cast<std::size_t>(ops::workspace_bytes(exec, 2 * size).value()));
  const longs ones(size, 1);
  const longs offsets = from_to(0, size + 1);
  const ints blocks{5};
  const floats values(size);
  floats sums(size);
  longs ids(size);
  longs lengths(2 * size);
  const ops::regrouping plan = ops::make_permutation(ints{1, 2}, ints{1, 0}).value();
  const std::array<ops::device_matrix, 2> twice = {{{values}, {values}}};
  CHECK(allocations_in([&]() -> status {
          ROWPOOL_TRY(ops::inclusive_cumsum(exec, ones, ids));
          ROWPOOL_TRY(
              ops::jagged_1d_to_dense(exec, values, offsets, view(sums.data(), size, 1), {}, 0.5));
          ROWPOOL_TRY(
              ops::jagged_index_select_backward(exec, ones, ones, values, sums, {workspace}));
          ROWPOOL_TRY(ops::block_bucketize_sparse_features(exec, {2, blocks}, {ones, ones},
                                                           {{lengths, ids}}, {workspace}));
          ROWPOOL_TRY(ops::permute_pooled_embs(exec, plan, view(values.data(), size / 3, 3),
                                               view(sums.data(), size / 3, 3)));
          return ops::sum_reduce_to_one(exec, twice, sums);
        }) == 0);
}

TEST_CASE("scoring allocates nothing") {
  cpu::thread_pool pool(2);
  const cpu::executor exec(pool);
  constexpr std::int64_t rows = 20'000;
  const floats values = dice(1).reals(rows * 32);
  const table items = encoded(values, 32, {row_format::q4_0});
  const plan run = make_plan(exec, {items.view()}).value();
  std::vector<std::byte> workspace(
      static_cast<std::size_t>(ops::score_workspace_bytes(exec, run, {2, 50, rows}).value()));
  const longs ids = from_to(0, rows);
  const longs offsets{0, 100, rows};
  const auto queries = view(values.data(), 2, 32);
  floats scores(rows);
  longs best(100);
  const ops::ranking out{view(best.data(), 2, 50)};
  CHECK(allocations_in([&]() -> status {
          ROWPOOL_TRY(ops::score(exec, run, queries, {ids, offsets}, scores));
          ROWPOOL_TRY(ops::top_k(exec, run, queries, {ids, offsets}, out, {0, workspace}));
          return ops::top_k_of_table(exec, run, queries, out, {0, workspace}, {ids, offsets});
        }) == 0);
}

TEST_CASE("a run allocates nothing") {
  cpu::thread_pool pool(2);
  const cpu::executor exec = GENERATE(0, 1) == 0 ? cpu::executor() : cpu::executor(pool);
  const std::int64_t width = GENERATE(64, 1500);
  const floats values = dice(1).reals(10 * width);
  table stored = quantize(view(values.data(), 10, width), row_format::int4).value();
  plan run;
  CHECK(allocations_in([&] {
          run = make_plan(exec, {stored.view()}, {{0, pooling::mean}}).value();
          return status{};
        }) > 0);

  ints indices(6000, 3);
  indices[17] = 99;
  const ints offsets{0, 10, 10, 3000, 6000};
  const bags input{indices, offsets};
  const longs sizes{1, 3};
  longs storage(static_cast<std::size_t>(vbe_storage_size(1, 2)));
  longs counts(1);
  fault_record first;
  const lookup_options options{bounds_policy::warn, &first, counts};
  floats out(static_cast<std::size_t>(6000 * width));
  auto* bytes = reinterpret_cast<std::uint8_t*>(out.data());

  CHECK(allocations_in([&] {
          return pooled_lookup(exec, run, input, view(out.data(), 4, width), options);
        }) == 0);
  CHECK(allocations_in([&] {
          return pooled_lookup(exec, run, input, view(bytes, 4, width + 8), options);
        }) == 0);
  CHECK(allocations_in([&] {
          return sequence_lookup(exec, run, input, view(out.data(), 6000, width), options);
        }) == 0);
  CHECK(allocations_in([&] {
          return quantize_into(exec, view(values.data(), 10, width), stored.mutable_view());
        }) == 0);
  CHECK(allocations_in([&] {
          const auto layout =
              make_vbe_layout({{run.feature_widths(), view(sizes.data(), 1, 2)}}, storage);
          return pooled_lookup(exec, run, input, layout->part(), view(out.data(), 4 * width),
                               options);
        }) == 0);
}

TEST_CASE("a training step allocates nothing") {
  cpu::thread_pool pool(2);
  const cpu::executor exec(pool);
  const std::int64_t width = GENERATE(64, 1500);
  table weights = table::zeros(10, width, {row_format::fp16}).value();
  floats state(static_cast<std::size_t>(10 * lamb::state.columns(width)));
  const trainer model =
      make_trainer(exec, {{weights.mutable_view(), view(state.data(), 10, 2 * width)}},
                   {{0, pooling::max}})
          .value();
  const ints indices(3000, 3);
  const ints offsets{0, 3000};
  floats values(static_cast<std::size_t>(10 * width + 3000));
  std::vector<std::byte> workspace(
      static_cast<std::size_t>(grouping_bytes(exec, model, {3000, 1}).value()));
  training_step step;
  CHECK(allocations_in([&] {
          const auto rows = group_pooled(exec, model, bags{indices, offsets},
                                         view(state.data(), 1, width), {.workspace = workspace});
          ROWPOOL_TRY(weight_gradient(exec, rows.value(), std::span(values).last(3000)));
          ROWPOOL_TRY(accumulate(exec, *rows, dense_gradient{std::span(values).subspan(3000)}));
          return update(exec, *rows, lamb{}, &step);
        }) == 0);
}

rowpool_table_view tens_for_c() {
  rowpool_table_view table{};
  table.struct_size = sizeof table;
  table.data = tens().data;
  table.rows = 5;
  table.width = 4;
  return table;
}

TEST_CASE("whichever allocation fails, the C ABI returns a status") {
  const rowpool_table_view table = tens_for_c();
  std::int64_t spared = 0;
  rowpool_plan* plan = nullptr;
  for (; plan == nullptr; ++spared) {
    failing = allocations + spared;
    const rowpool_status code = rowpool_plan_create(nullptr, &table, 1, nullptr, 0, &plan);
    failing = -1;
    REQUIRE(code == (plan == nullptr ? ROWPOOL_OUT_OF_MEMORY : ROWPOOL_OK));
  }
  CHECK(spared > 3);
  rowpool_plan_destroy(plan);
}

TEST_CASE("a run through the C ABI allocates nothing") {
  const rowpool_table_view table = tens_for_c();
  rowpool_plan* plan = nullptr;
  REQUIRE(rowpool_plan_create(nullptr, &table, 1, nullptr, 0, &plan) == ROWPOOL_OK);
  const ints indices{1, 3};
  const rowpool_bags feature{sizeof feature, {indices.data(), 2, 4}, {}, {}, 1, 2, nullptr, 0};
  floats out(4);
  rowpool_lookup_args args{};
  args.struct_size = sizeof args;
  args.feature_bags = &feature;
  args.out = out.data();
  args.out_rows = 1;
  args.out_columns = 4;
  CHECK(allocations_in([&] {
          return status(static_cast<errc>(rowpool_pooled_lookup(nullptr, plan, &args)), {});
        }) == 0);
  CHECK(out == floats{40, 42, 44, 46});
  rowpool_plan_destroy(plan);
}

TEST_CASE("a broadcast allocates nothing") {
  cpu::thread_pool pool(2);
  const cpu::executor exec(pool);
  const plan run = make_plan(exec, {tens()}).value();
  const ints ids{1, 3};
  const std::array input{feature_bags{.indices = ids, .length = 2, .broadcast = true}};
  floats out(400'000);
  CHECK(allocations_in(
            [&] { return pooled_lookup(exec, run, input, view(out.data(), 100'000, 4)); }) == 0);
  CHECK(out.back() == 46);
}

}  // namespace
}  // namespace rowpool::test
