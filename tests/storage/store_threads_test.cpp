// Stores and tiered tables under many threads, for TSan too.

#include <atomic>
#include <future>

#include "tests/storage/trainee.hpp"

namespace rowpool::test {
namespace {

/// Runs `main` beside threads that each repeat one of `others`, which return whether all was well.
template <class Main, class... Others>
void run_beside(const Main& main, const Others&... others) {
  std::atomic<bool> done = false;
  const auto repeat = [&](const auto& body) {
    return std::async(std::launch::async, [&] {
      bool well = true;
      for (std::uint64_t round = 0; well && (round == 0 || !done); ++round) {
        well = body(round);
      }
      return well;
    });
  };
  std::array threads{repeat(others)...};
  const status outcome = main();
  done = true;
  require_ok(outcome);
  for (auto& each : threads) {
    CHECK(each.get());
  }
}

std::shared_ptr<storage::row_store> open(const scratch& folder, const storage::schema& tables,
                                         int kind) {
  if (kind == 0) {
    return storage::make_memory_store(tables).value();
  }
  return storage::open_file_store(folder / "store", tables, {false, true, kind == 1, 1 << 16})
      .value();
}

TEST_CASE("readers see whole rows, and never older ones, while rows are set") {
  constexpr std::int64_t rows = 300;
  constexpr std::int64_t width = 64;
  const scratch folder;
  const int kind = GENERATE(0, 1, 2);
  const auto store = open(folder, {{{"t", rows, width}}}, kind);
  const cpu::executor exec;
  const auto tiers =
      storage::make_tiered(exec, store, {{}},
                           {96, cache::policy::lru, 100, 3, storage::unseen_rows::zeros})
          .value();
  std::atomic<float> set_everywhere = 0;
  const auto whole_and_new = [&](const floats& values, float least) {
    return std::ranges::all_of(values, [&](const float& value) {
      return value >= least && value == values.data()[(&value - values.data()) / width * width];
    });
  };
  const auto read = [&](std::uint64_t round) {
    const float least = set_everywhere;
    const auto first = static_cast<std::int64_t>(round * 7 % 200);
    const longs ids = from_to(first, first + 100);
    const storage::batch held =
        tiers.prefetch(std::array{feature_bags{.indices = ids, .length = 1}}).value();
    floats out(100 * width);
    return pooled_lookup(exec, tiers.forward(), held.wait().value(),
                         view(out.data(), 100, width)) &&
           whole_and_new(out, least);
  };
  const auto read_store = [&](std::uint64_t round) {
    const float least = set_everywhere;
    floats out(rows * width);
    const bool beside = kind > 0 && round % 2 == 1;
    const auto reader =
        beside ? storage::reopen_file_store(folder / "store", {.read_only = true}).value() : store;
    return reader->get({0, from_to(0, rows), std::as_writable_bytes(std::span(out))},
                       storage::unseen_rows::zeros) &&
           whole_and_new(out, least);
  };
  run_beside(
      [&]() -> status {
        for (int version = 1; version <= 40; ++version) {
          const floats values(rows * width, static_cast<float>(version));
          ROWPOOL_TRY(tiers.set_rows(0, from_to(0, rows), view(values.data(), rows, width)));
          ROWPOOL_TRY(tiers.commit());
          set_everywhere = values[0];
        }
        return {};
      },
      read, read, read_store);
}

TEST_CASE("lookups that outnumber the batches wait their turn, and each sees one commit") {
  constexpr std::int64_t rows = 300;
  const scratch folder;
  const auto writer = open(folder, {{{"t", rows, 1}}}, 1);
  const auto reader = storage::reopen_file_store(folder / "store", {.read_only = true}).value();
  const cpu::executor exec;
  const auto tiers = storage::make_tiered(exec, reader, {{}},
                                          {.cache_rows = 96,
                                           .batches = 2,
                                           .unseen = storage::unseen_rows::zeros,
                                           .host_cache_rows = 128,
                                           .waits_for_turn = true})
                         .value();
  std::atomic<float> refreshed = 0;
  const auto serve = [&](std::uint64_t round) {
    const float least = refreshed;
    const auto first = static_cast<std::int64_t>(round * 7 % 200);
    const longs ids = from_to(first, first + 100);
    const storage::batch held =
        tiers.prefetch(std::array{feature_bags{.indices = ids, .length = 1}}).value();
    floats out(100);
    return pooled_lookup(exec, tiers.forward(), held.wait().value(), view(out.data(), 100, 1)) &&
           out[0] >= least && out == floats(100, out[0]);
  };
  run_beside(
      [&]() -> status {
        for (int version = 1; version <= 40; ++version) {
          const floats values(rows, static_cast<float>(version));
          ROWPOOL_TRY(writer->put({0, from_to(0, rows), std::as_bytes(std::span(values))}));
          ROWPOOL_TRY(writer->commit());
          ROWPOOL_TRY(reader->refresh().status());
          refreshed = values[0];
        }
        return {};
      },
      serve, serve, serve, serve);
}

TEST_CASE("a snapshot that another thread takes during training is that of one step") {
  const scratch folder;
  const trainee model(open(folder, trainee::tables(), GENERATE(0, 1)));
  constexpr std::int64_t steps = 30;
  std::vector<storage::snapshot> expected;
  const trainee alone(storage::make_memory_store(trainee::tables()).value(), 4096);
  for (std::int64_t step = 0; step <= steps; ++step) {
    expected.push_back(alone.tiers.snapshot().value());
    require_ok(alone.train(alone.prefetch(step).value()));
  }
  const auto matches = [&](std::uint64_t /*round*/) {
    const storage::snapshot now = model.tiers.snapshot().value();
    const storage::snapshot& then = expected.data()[now.step().count];
    return now.weights(0).value().equal(then.weights(0).value()).value() &&
           now.state(1).value().equal(then.state(1).value()).value();
  };
  run_beside(
      [&]() -> status {
        for (std::int64_t step = 0; step < steps; ++step) {
          ROWPOOL_TRY(model.train(model.prefetch(step).value()));
        }
        return {};
      },
      matches,
      [&](std::uint64_t round) {
        return model.prefetch(static_cast<std::int64_t>(round % 40)).ok();
      },
      [&](std::uint64_t /*round*/) {
        return model.tiers.evict(1, {.older_than = 99}).value() == 0 &&
               model.tiers.statistics().cache_rows > 0;
      });
  CHECK(matches(0));
}

}  // namespace
}  // namespace rowpool::test
