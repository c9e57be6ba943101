// Kills, power cuts and failing disks.

#include <sys/mman.h>

#include <atomic>
#include <csignal>
#include <future>
#include <thread>

#include "tests/storage/child.hpp"
#include "tests/storage/disks.hpp"
#include "tests/storage/trainee.hpp"

namespace rowpool::test {
namespace {

constexpr std::int64_t steps_a_commit = 3;

/// What a child has done, where its parent can see.
struct progress {
  std::atomic<std::int64_t> committed;
  std::atomic<std::int64_t> committing;
  std::atomic<int> manifests;  ///< Of the commit in progress. All but the first are reclamation's.
};

/// Dies at a given call to the disk, if its parent has not killed it by then.
bool train_until_killed(const std::string& folder, progress& seen, std::int64_t calls) {
  const auto disk = std::make_shared<watched_disk>();
  disk->hook = [&](std::string_view action) {
    if (calls-- == 0) {
      static_cast<void>(std::raise(SIGKILL));
    }
    seen.manifests += action == "replace" ? 1 : 0;
    return 0;
  };
  const trainee model(open_on(disk, folder, trainee::tables()).value());
  while (true) {
    model.train_some(steps_a_commit).throw_if_error();
    seen.committing = model.tiers.step().value().count;
    model.tiers.commit().throw_if_error();
    seen.committed = seen.committing.load();
    seen.manifests = 0;
  }
}

TEST_CASE("after a kill at any moment, training goes on from exactly the last commit") {
  const scratch folder;
  void* shared =
      ::mmap(nullptr, sizeof(progress), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  progress& seen = *new (shared) progress{};
  const auto expected = storage::make_memory_store(trainee::tables()).value();
  std::shared_ptr<storage::file_store> follower;
  int while_reclaiming = 0;
  int whole_in_progress = 0;
  for (std::uint64_t seed = 0; seed < 240; ++seed) {
    CAPTURE(seed);
    dice random(seed);
    const bool timed = seed % 3 == 2;
    const std::int64_t calls = timed ? -1 : random.between(0, seed < 10 ? 8 : 70);
    const pid_t child =
        start_child([&] { return train_until_killed(folder / "store", seen, calls); });
    if (timed) {
      std::this_thread::sleep_for(std::chrono::microseconds(random.between(0, 15'000)));
      ::kill(child, SIGKILL);
    }
    REQUIRE(wait_for_child(child) == -SIGKILL);

    // Mostly read-only, so that the next child has the wreck to clear up.
    const bool read_only = seed % 5 != 0 && fs::exists(folder / "store/MANIFEST");
    const auto store = storage::open_file_store(folder / "store", trainee::tables(),
                                                {read_only, true, true, 1 << 16})
                           .value();
    const std::int64_t step = store->last_commit().step.count;
    REQUIRE((step == seen.committed || step == seen.committing));
    whole_in_progress += step != seen.committed ? 1 : 0;
    while_reclaiming += seen.manifests.exchange(0) > 1 ? 1 : 0;
    seen.committed = seen.committing = step;
    for (const trainee unharmed(expected, 4096); expected->last_commit().step.count < step;) {
      require_ok(unharmed.train_some(steps_a_commit));
      require_ok(unharmed.tiers.commit());
    }
    require_holds(*store, contents_of(*expected));
    if (!follower) {
      follower = storage::reopen_file_store(folder / "store", {.read_only = true}).value();
    } else if (seed % 4 == 0) {
      require_ok(follower->refresh().status());
      require_holds(*follower, contents_of(*expected));
      require_ok(follower->verify());
    }
  }
  CHECK(seen.committed > 100);
  CHECK(while_reclaiming > 5);
  CHECK(whole_in_progress > 5);
  ::munmap(shared, sizeof(progress));
}

TEST_CASE("a power cut at any call leaves the last commit, or the one in progress") {
  const scratch folder;
  const auto disk = std::make_shared<watched_disk>();
  dice random(5);
  std::vector<contents> commits{contents(2)};
  std::vector<std::pair<std::string, std::size_t>> wrecks;
  std::size_t committed = 0;
  disk->hook = [&](std::string_view /*action*/) {
    wrecks.emplace_back(folder / std::to_string(wrecks.size()), committed);
    disk->cut_power(wrecks.back().first, random);
    return 0;
  };
  ledger changes(6, 1500);
  for (int run = 0; run < 3; ++run) {
    const auto store = open_on(disk, folder / "store").value();
    for (int round = 0; round < 12; ++round) {
      require_ok(changes.change(*store));
      require_ok(changes.change(*store));
      commits.push_back(changes.expected());
      require_ok(store->commit());
      ++committed;
      disk->hook("idle");
    }
    require_ok(store->put({0, from_to(0, 700), octets(70'000)}));
  }
  CHECK(wrecks.size() > 300);
  for (const auto& [wreck, at_least] : wrecks) {
    CAPTURE(wreck, at_least);
    const auto store = open_on(std::make_shared<watched_disk>(), wreck).value();
    const auto number = static_cast<std::size_t>(store->last_commit().number);
    REQUIRE((number == at_least || number == at_least + 1));
    require_holds(*store, commits[number]);
  }
}

TEST_CASE("a kill at any call of its first commit leaves a store of version 1 whole") {
  const fs::path original = ROWPOOL_TESTS_DIR "/storage/store-v1";
  const contents before =
      contents_of(*storage::reopen_file_store(original, {.read_only = true}).value());
  contents after = before;
  after[1] = {};
  for (std::int64_t calls = 0, ending = 1; ending != 0; ++calls) {
    CAPTURE(calls);
    const scratch folder;
    fs::copy(original, folder / "store");
    const auto upgrade = [&](std::int64_t left) {
      const auto disk = std::make_shared<watched_disk>();
      disk->hook = [&](std::string_view /*action*/) {
        return left-- == 0 ? std::raise(SIGKILL) : 0;
      };
      const auto store = open_on(disk, folder / "store").value();
      return store->erase(1, before[1].first) && store->commit();
    };
    ending = wait_for_child(start_child([&] { return upgrade(calls); }));
    REQUIRE((ending == -SIGKILL || (ending == 0 && calls > 8)));
    const auto reader = storage::reopen_file_store(folder / "store", {.read_only = true}).value();
    require_holds(*reader, reader->last_commit().number == 2 ? before : after);
    REQUIRE(upgrade(-1));
    CHECK(reader->refresh().value());
    require_holds(*reader, after);
    require_ok(reader->verify());
  }
}

TEST_CASE("reads go on at every call that a commit and its reclamation make") {
  const scratch folder;
  const auto disk = std::make_shared<watched_disk>();
  const auto store = open_on(disk, folder / "store").value();
  ledger changes(8, 1500);
  int reads = 0;
  int wrong = 0;
  for (int round = 0; round < 12; ++round) {
    require_ok(changes.change(*store));
    require_ok(changes.change(*store));
    const contents expected = changes.expected();
    const auto read_beside = [&] {
      octets found(expected[0].second.size());
      return store->get({0, expected[0].first, found}) && found == expected[0].second &&
             store->ids(1).value() == expected[1].first && store->last_commit().number >= round &&
             store->statistics().rows > 0;
    };
    disk->set_hook([&](std::string_view /*action*/) {
      ++reads;
      wrong += std::async(std::launch::async, read_beside).get() ? 0 : 1;
      return 0;
    });
    require_ok(store->commit());
    disk->set_hook([](std::string_view /*action*/) { return 0; });
  }
  CHECK(reads > 100);
  CHECK(wrong == 0);
}

TEST_CASE("a failed call stops the writer, and leaves the last commit readable") {
  for (int failing = 0; failing < 150; ++failing) {
    CAPTURE(failing);
    const scratch folder;
    const auto disk = std::make_shared<watched_disk>();
    auto store = open_on(disk, folder / "store").value();
    const int error_number = failing % 2 == 0 ? ENOSPC : EIO;
    disk->hook = [&, calls = 0](std::string_view /*action*/) mutable {
      return calls++ == failing ? error_number : 0;
    };
    ledger changes(7, 1500);
    std::vector<contents> commits{contents(2)};
    status outcome;
    while (outcome) {
      outcome = changes.change(*store);
      commits.push_back(changes.expected());
      outcome = outcome ? store->commit() : outcome;
    }
    const std::string cause = std::generic_category().message(error_number);
    check_error(outcome, errc::io_error, {folder / "store", cause});
    check_error(store->commit(), errc::io_error, {"stopped", cause});
    check_error(store->erase(0, longs{1}), errc::io_error, {"stopped"});
    CHECK(contents_of(*store).size() == 2);

    store.reset();
    store = open_on(disk, folder / "store").value();
    const auto number = static_cast<std::size_t>(store->last_commit().number);
    REQUIRE(number + 2 >= commits.size());
    require_holds(*store, commits[number]);
    require_ok(store->commit());
  }
}

TEST_CASE("rows can be read while the blocks that they end in are still on their way") {
  const scratch folder;
  const auto disk = std::make_shared<watched_disk>();
  const auto store = open_on(disk, folder / "store").value();
  std::atomic<int> allowed = 0;
  disk->hook = [&, writes = 0](std::string_view action) mutable {
    for (writes += action == "write" ? 1 : 0; writes > allowed;) {
      std::this_thread::yield();
    }
    return 0;
  };
  // Each round fills a buffer, whose write then waits for the next round.
  constexpr std::int64_t rows = 190;
  for (std::int64_t end = 250; end < 540; end += rows, ++allowed) {
    const longs ids = from_to(allowed == 0 ? 0 : end - rows, end);
    CHECK(store->put({0, ids, records_of(store->schema(), 0, ids, 1)}).ok());
    octets read(static_cast<std::size_t>(100 * end));
    CHECK(store->get({0, from_to(0, end), read}).ok());
  }
  allowed = 99;
  require_ok(store->commit());
}

TEST_CASE("tiered tables that could not save a row serve nothing more") {
  const scratch folder;
  const auto disk = std::make_shared<watched_disk>();
  contents committed;
  {
    const auto store = open_on(disk, folder / "store", trainee::tables()).value();
    const trainee model(store);
    require_ok(model.train_some(3));
    require_ok(model.tiers.commit());
    committed = contents_of(*store);
    disk->hook = [](std::string_view /*action*/) { return ENOSPC; };
    check_error(model.train_some(20), errc::io_error, {"stopped", "No space"});
    check_error(model.prefetch(0).status(), errc::io_error, {"stopped"});
    check_error(model.tiers.commit(), errc::io_error, {"stopped"});
  }
  require_holds(*storage::reopen_file_store(folder / "store").value(), committed);
}

}  // namespace
}  // namespace rowpool::test
