// What a child of `fork` inherits works there, and can be destroyed.

#include <thread>

#include <rowpool/borrowed_pool.hpp>
#include <rowpool/workload.hpp>

#include "tests/storage/child.hpp"
#include "tests/storage/kinds.hpp"
#include "tests/support/scratch.hpp"
#include "tests/support/tables.hpp"
#include "tests/support/test.hpp"

namespace rowpool::test {
namespace {

/// A lookup that is large enough to be split.
template <class Executor>
bool looks_up(const Executor& exec) {
  constexpr std::int64_t batch = 40'000;
  const ints ids(batch * 4, 1);
  floats out(batch * 4);
  const std::array input{feature_bags{.indices = ids, .length = 4}};
  return pooled_lookup(exec, make_plan(cpu::executor(), {tens()}).value(), input,
                       view(out.data(), batch, 4)) &&
         out.front() == 40 && out.back() == 52;
}

TEST_CASE("a pool that is busy at a fork works in the child") {
  std::optional<cpu::thread_pool> pool(3);
  const cpu::executor exec(*pool);
  std::atomic<bool> done = false;
  std::atomic<bool> right = true;
  std::thread busy([&] {
    while (!done) {
      right = looks_up(exec) && right;
    }
  });
  for (int round = 0; round < 20; ++round) {
    CHECK(wait_for_child(start_child([&] {
            const bool works = round % 2 == 0 || looks_up(exec);
            pool.reset();
            return works;
          })) == 0);
  }
  done = true;
  busy.join();
  CHECK(right);
}

TEST_CASE("a child hands no work to a pool that it has borrowed") {
  int submitted = 0;
  cpu::borrowed_pool pool(4, [&](const std::function<void()>& /*helper*/) { ++submitted; });
  CHECK(wait_for_child(
            start_child([&] { return looks_up(cpu::executor(pool)) && submitted == 0; })) == 0);
  CHECK(looks_up(cpu::executor(pool)));
  CHECK(submitted > 0);
}

TEST_CASE("a child's reports replace none of its parent's") {
  const scratch folder;
  std::optional to = workload::reporter::make({folder / ""}).value();
  const auto reports = [&] { return looks_up(to->attach(cpu::executor())) && to->flush(); };
  REQUIRE(reports());
  const std::ptrdiff_t files = folder.files();
  REQUIRE(files > 0);
  CHECK(wait_for_child(start_child([&] {
          const bool works = reports();
          to.reset();
          return works;
        })) == 0);
  REQUIRE(reports());
  CHECK(folder.files() == 3 * files);
}

TEST_CASE("a child of fork does not wait for the turn of its parent's batch") {
  const scratch folder;
  require_ok(open_store("file", folder / "store").value()->commit());
  const auto tiers =
      storage::make_tiered(cpu::executor(),
                           open_store("file", folder / "store", two_tables(), true).value(), {{0}},
                           {.batches = 1, .waits_for_turn = true})
          .value();
  const longs ids{1};
  const std::array input{feature_bags{.indices = ids, .length = 1}};
  const request held = tiers.prefetch(input).value().wait().value();
  CHECK(wait_for_child(start_child(
            [&] { return tiers.prefetch(input).status().code() == errc::invalid_argument; })) == 0);
}

}  // namespace
}  // namespace rowpool::test
