// Calls keep their place among the work that the caller's streams have queued.

#include <rowpool/live.hpp>

#include "tests/cuda/tiers.hpp"

namespace rowpool::test {
namespace {

/// An array that holds `before`, and that the stream has yet to overwrite with `after`.
template <class T>
std::span<T> being_written(gpu& on, const std::vector<T>& before, const std::vector<T>& after,
                           cudart::memory kind = cudart::memory::pinned) {
  const std::span<T> source = on.put(after);
  const std::span<T> array = on.put(before, kind);
  on.stream.queue_copy(array.data(), source.data(), source.size_bytes());
  return array;
}

enum class stream_kind { legacy, per_thread, non_blocking };
constexpr std::array stream_kinds{stream_kind::legacy, stream_kind::per_thread,
                                  stream_kind::non_blocking};

cuda::executor executor_of(stream_kind kind, const cudart::stream& own) {
  return kind == stream_kind::legacy       ? cuda::executor()
         : kind == stream_kind::per_thread ? cuda::executor(cudaStreamPerThread)
                                           : own.executor();
}

TEST_CASE("a prefetch reads the ids that its stream is still writing") {
  const auto kind =
      GENERATE(cudart::memory::pinned, cudart::memory::managed, cudart::memory::device);
  gpu on;
  const counted_tiers tiers(on, on.exec);
  const longs offsets{0, 2};
  const auto ids = being_written(on, longs{1, 2}, longs{100, 200}, kind);
  const storage::batch held = tiers.tables->prefetch(bags{ids, offsets}).value();
  require_ok(tiers.look_up(on.exec, held));
  CHECK(on.read(tiers.out) == floats{300});
}

TEST_CASE("ids on the device may be overwritten once their prefetch has returned") {
  gpu on;
  const counted_tiers tiers(on, on.exec);
  const std::span ids = on.put(longs{100, 200});
  const std::span next = on.put(longs{1, 2});
  const storage::batch held = tiers.tables->prefetch(bags{ids, on.put(longs{0, 2})}).value();
  on.stream.queue_copy(ids.data(), next.data(), next.size_bytes());
  const floats value{-1};
  require_ok(tiers.tables->set_rows(0, longs{100}, view(value.data(), 1, 1)));
  require_ok(tiers.look_up(on.exec, held));
  CHECK(on.read(tiers.out) == floats{300});
}

TEST_CASE("the faults of ids on the device are those of the host, and come from wait") {
  const auto policy = GENERATE(bounds_policy::fatal, bounds_policy::skip, bounds_policy::warn,
                               bounds_policy::ignore);
  const bool records = GENERATE(false, true);
  const longs indices{9, 1, 512, -1, 7};
  gpu on;
  const counted_tiers tiers(on, on.exec);
  for (const auto& [offsets, lengths] : {std::pair(longs{1, 5}, longs{}),
                                         {{3, 2}, {}},
                                         {{}, {2}},
                                         {{}, {4}},
                                         {{}, {3, 3}},
                                         {{}, {1, -1}}}) {
    CAPTURE(policy, records, offsets, lengths);
    const auto outcome = [&](const feature_bags& input, bool is_deferred) {
      fault_record fault;
      longs counts{9};
      std::vector<feature_counters> counters(1);
      const auto held = tiers.tables->prefetch(
          std::array{input}, {policy, records ? &fault : nullptr, counts, {}, counters});
      REQUIRE((!is_deferred || (held && counts[0] == 9)));
      const status waited = held ? held->wait().status() : held.status();
      require_ok(waited ? tiers.look_up(on.exec, *held) : status{});
      counters[0].missed = 0;
      return std::tuple(std::string(waited.message()), fault.message(), counts, counters,
                        waited ? on.read(tiers.out) : floats());
    };
    CHECK((outcome({indices, offsets, lengths}, false) ==
           outcome({on.put(indices), on.put(offsets), on.put(lengths)}, true)));
  }
}

TEST_CASE("a whole step over a table in pinned memory is captured, and replayed on new ids") {
  gpu on;
  constexpr std::int64_t rows = 500;
  floats expected(rows, 100);
  const std::span pinned = on.put(expected, cudart::memory::pinned);
  const auto cached = storage::make_cached(on.exec, {{view(pinned.data(), rows, 1)}}, {{}},
                                           {64, cache::policy::lru, 40})
                          .value();
  const std::span ids = on.put(longs(40));
  const bags input{ids, on.put(from_to(0, 41))};
  const auto out = view(on.put(floats(40)).data(), 40, 1);
  const auto gradient = view(on.put(floats(40, 1)).data(), 40, 1);
  training_step* step = on.put(std::vector{training_step{0, 1}}).data();
  const auto bytes = detail::to_size(grouping_bytes(on.exec, cached.model(), {40, 40}).value());
  const lookup_options options{
      bounds_policy::fatal, on.record.data(), {}, on.put(std::vector<std::byte>(bytes))};
  const graph whole_step(on.stream, [&] {
    ROWPOOL_TRY(cached.fetch(on.exec, input));
    ROWPOOL_TRY(pooled_lookup(on.exec, cached.forward(), input, out, options));
    return update(on.exec, group_pooled(on.exec, cached.model(), input, gradient, options).value(),
                  sgd{}, step);
  });
  for (const std::int64_t first : {0, 20, 300, 10, 400, 0}) {
    on.write(ids, from_to(first, first + 40));
    whole_step.replay();
    const std::span own(expected.data() + first, 40);
    CHECK(on.read(std::span(out.data, 40)) == floats(own.begin(), own.end()));
    std::ranges::for_each(own, [](float& value) { --value; });
  }
  CHECK(cached.statistics(on.exec).value().conflicts < 40);
  require_ok(cached.flush(on.exec));
  CHECK(on.read(pinned) == expected);
}

TEST_CASE("set_rows reads the arrays that its stream is still writing") {
  gpu on;
  const counted_tiers tiers(on, on.exec);
  const floats value{-1};
  require_ok(
      tiers.tables->set_rows(0, being_written(on, longs{1}, longs{2}), view(value.data(), 1, 1)));
  require_ok(tiers.tables->set_rows(0, longs{3},
                                    view(being_written(on, floats{0}, floats{-2}).data(), 1, 1)));
  CHECK(tiers.committed({1, 2, 3}) == floats{1, -1, -2});
}

TEST_CASE("tiered tables refuse device memory where the host reads or writes") {
  gpu on;
  const counted_tiers tiers(on, on.exec);
  const longs ids{1};
  const longs offsets{0, 1};
  check_invalid(tiers.tables->set_rows(0, ids, view(on.put(floats{0}).data(), 1, 1)),
                {"weights", "expected host memory"});
  check_invalid(
      tiers.tables->prefetch(bags{ids, offsets}, {.first_fault = on.record.data()}).status(),
      {"first_fault", "expected host memory"});
  CHECK(tiers.committed(ids) == floats{1});
}

TEST_CASE("a live update and a copy to the device read what their stream is still writing") {
  gpu on;
  const std::span<float> rows = on.put(floats(3));
  const live_plan live =
      make_live_plan(on.exec, {mutable_table_view(view(rows.data(), 3, 1))}).value();
  const floats five{5};
  require_ok(
      live.update(on.exec, {{0, being_written(on, ints{99}, ints{1}), view(five.data(), 1, 1)}}));
  require_ok(live.update(
      on.exec, {{0, ints{2}, view(being_written(on, floats{0}, floats{7}).data(), 1, 1)}}));
  CHECK(on.read(rows) == floats{0, 5, 7});

  const table_view copy = on.put(view(being_written(on, floats{0}, floats{9}).data(), 1, 1));
  CHECK(on.read(std::span(reinterpret_cast<float*>(const_cast<std::byte*>(copy.data)), 1)) ==
        floats{9});
}

TEST_CASE("a tiered update is kept, on any stream and whichever thread releases its batch") {
  const stream_kind of_tables = GENERATE(from_range(stream_kinds));
  const stream_kind of_update = GENERATE(from_range(stream_kinds));
  const bool releases_elsewhere = GENERATE(false, true);
  CAPTURE(of_tables, of_update, releases_elsewhere);
  gpu on;
  const counted_tiers tiers(on, executor_of(of_tables, on.stream));
  // More than the cache holds, so that some are in the scratch pad.
  storage::batch held = tiers.prefetch(from_to(0, 40)).value();
  {
    const cudart::stream short_lived;
    require_ok(tiers.train(executor_of(of_update, short_lived), held));
  }
  const auto release = [&] { held = {}; };
  releases_elsewhere ? on_new_thread(release) : release();
  require_ok(tiers.churn());
  CHECK(tiers.committed({0, 20, 39, 40}) == floats{-0.5F, 19.5F, 38.5F, 40});
  CHECK(tiers.store->last_commit().step.count == 1);
}

TEST_CASE("a tiered update returns the refusal of a NaN, and the tables go on") {
  gpu on;
  const counted_tiers tiers(on, on.exec);
  const storage::batch held = tiers.prefetch({1}).value();
  on.write(tiers.gradient, {nan});
  CHECK(tiers.train(on.exec, held).code() == errc::not_representable);
  CHECK(tiers.committed({1}) == floats{1});
  CHECK(tiers.store->last_commit().step.count == 0);
  on.write(tiers.gradient, {1});
  require_ok(tiers.train(on.exec, held));
  CHECK(tiers.committed({1}) == floats{0.5F});
}

TEST_CASE("a batch keeps its rows for a lookup that is queued on any stream") {
  const stream_kind of_tables = GENERATE(from_range(stream_kinds));
  const stream_kind of_lookup = GENERATE(from_range(stream_kinds));
  CAPTURE(of_tables, of_lookup);
  gpu on;
  const counted_tiers tiers(on, executor_of(of_tables, on.stream));
  tiers.grow_buffers();
  storage::batch held = tiers.prefetch({10, 20}).value();
  {
    const cudart::stream short_lived;
    require_ok(tiers.look_up(executor_of(of_lookup, short_lived), held));
  }
  on_new_thread([&] { held = {}; });
  require_ok(tiers.churn());
  cudart::require(cudaDeviceSynchronize());
  CHECK(on.read(tiers.out) == floats{30});
}

TEST_CASE("a batch that is released in a capture keeps its rows for a graph launched before") {
  gpu on;
  const counted_tiers tiers(on, on.exec);
  tiers.grow_buffers();
  storage::batch held = tiers.prefetch({10, 20}).value();
  const graph lookup(on.stream, [&] { return tiers.look_up(on.exec, held); });
  lookup.replay();
  const graph empty(on.stream, [&] {
    held = {};
    return status{};
  });
  require_ok(tiers.churn());
  CHECK(on.read(tiers.out) == floats{30});
  CHECK(tiers.committed({10}) == floats{10});
}

}  // namespace
}  // namespace rowpool::test
