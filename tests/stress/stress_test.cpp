// Random sequences of everything that has state, checked against plain maps after each step.
// ROWPOOL_STRESS_FIRST and ROWPOOL_STRESS_SEQUENCES choose the seeds.

#include <iostream>

#include "tests/stress/followed.hpp"
#include "tests/stress/served.hpp"
#include "tests/stress/stored.hpp"

#if defined(ROWPOOL_TEST_DIST)
#include "tests/stress/sharded.hpp"
#endif

namespace rowpool::test::stress {
namespace {

constexpr int steps_a_sequence = 30;
constexpr std::uint64_t usual_sequences = tested_device::is_host ? 120 : 12;

using tally = std::map<std::string, std::int64_t>;

const char* environment(const char* name) {
  return std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing changes the environment.
}

std::uint64_t setting_or(const char* name, std::uint64_t usual) {
  const char* given = environment(name);
  return given != nullptr ? std::stoull(given) : usual;
}

class sequence {
 public:
  sequence(const std::string& kind, std::uint64_t seed)
      : kind_(kind), random_(seed), stored_(kind, random_), served_(random_), following_(random_) {
    add(24, "change", [this] { stored_.change_rows(); });
    add(2, "set the rate", [this] { stored_.set_rate(); });
    add(2, "refuse a step", [this] { stored_.refuse_a_step(); });
    add(8, "commit", [this] { stored_.commit(); });
    add(3, "snapshot", [this] { stored_.snapshot(); });
    add(3, "remake", [this] { stored_.remake(); });
    add(2, "fork", [this] { fork(); });
    add(2, "live update", [this] {
      served_.update();
      check_served();
    });
    add(2, "live swap", [this] {
      served_.swap(stored_.snapshot(), stored_.expected());
      check_served();
    });
    add(7, "publish", [this] {
      const storage::snapshot now = stored_.snapshot();
      following_.follow(now, stored_.expected());
    });
    if (stored_.has_folder()) {
      add(2, "reopen", [this] { stored_.reopen(); });
      add(1, "read beside", [this] { stored_.read_beside(); });
      add(6, "follow", [this] { stored_.follow(); });
      add(2, "copy the folder", [this] { stored_.copy_folder(); });
      add(1, "move the folder", [this] { stored_.move_folder(); });
      add(3, "fail the disk", [this] { stored_.fail_the_disk(); });
      add(1, "kill", [this] { stored_.kill_a_writer(); });
    }
#if defined(ROWPOOL_TEST_DIST)
    if (random_.one_in(3)) {
      add_sharded(10, "train shards", &sharded_subject::train);
      add_sharded(4, "evict from shards", &sharded_subject::evict);
      add_sharded(5, "reshard", &sharded_subject::reshard);
    }
#endif
  }

  void run(tally& done) {
    std::string history;
    for (int step = 0; step < steps_a_sequence; ++step) {
      const auto [name, body] = random_.pick(actions_);
      history += name + "; ";
      INFO(history);
      body();
      stored_.check_lookup();
      ++done[name];
    }
    INFO(history);
    stored_.check_all();
    done["calls that the disk failed"] += stored_.failures;
  }

 private:
  void add(std::size_t weight, const std::string& name, const std::function<void()>& body) {
    actions_.insert(actions_.end(), weight, {name, body});
  }

#if defined(ROWPOOL_TEST_DIST)
  void add_sharded(std::size_t weight, const std::string& name, void (sharded_subject::*action)()) {
    add(weight, name, [this, action] {
      sharded_subject& own = sharded_ ? *sharded_ : sharded_.emplace(kind_, random_);
      (own.*action)();
      own.check();
    });
  }
#endif

  void check_served() { REQUIRE(served_.serves_its_rows()); }

  void fork() {
    const pid_t child = start_child([&] {
      return stored_.use_inherited() && (!tested_device::is_host || served_.serves_its_rows());
    });
    stored_.check_snapshots();
    REQUIRE(wait_for_child(child) == 0);
  }

  std::string kind_;
  dice random_;
  stored_subject stored_;
  served_subject served_;
  following_subject following_;
#if defined(ROWPOOL_TEST_DIST)
  std::optional<sharded_subject> sharded_;
#endif
  std::vector<std::pair<std::string, std::function<void()>>> actions_;
};

TEST_CASE("random sequences leave what plain maps hold") {
  const std::vector<std::string> kinds = with_rocksdb({"memory", "file"});
  const std::uint64_t first = setting_or("ROWPOOL_STRESS_FIRST", 0);
  const std::uint64_t count = setting_or("ROWPOOL_STRESS_SEQUENCES", seeds_of(usual_sequences));
  tally done;
  for (std::uint64_t seed = first; seed < first + count; ++seed) {
    const std::string& kind = kinds[seed % kinds.size()];
    CAPTURE(seed, kind);
    sequence(kind, seed).run(done);
    ++done["sequences on " + kind];
  }
  for (const auto& [name, times] : done) {
    std::cout << times << '\t' << name << '\n';
  }
  CHECK((count < usual_sequences || (done["kill"] > 0 && done["calls that the disk failed"] > 0)));
}

TEST_CASE(victim::test_name, "[.]") {
  const char* told = environment(victim::variable);
  REQUIRE(told != nullptr);
  victim::live(told);
}

}  // namespace
}  // namespace rowpool::test::stress
