#include "src/support/cgroup.hpp"

#include "tests/support/scratch.hpp"
#include "tests/support/tables.hpp"
#include "tests/support/test.hpp"

namespace rowpool::test {
namespace {

template <class Indices>
concept in_bags = requires {
  bags{std::declval<Indices>()};
};
template <class Indices>
concept in_feature_bags = requires {
  feature_bags{.lengths = std::declval<Indices>()};
};
template <class Weights>
concept as_weights = requires {
  bags{.weights = std::declval<Weights>()};
};

static_assert(in_bags<ints&> && in_bags<const longs&> && in_bags<std::span<int>> &&
              in_bags<index_span>);
static_assert(!in_bags<ints> && !in_bags<const longs> && !in_bags<std::array<int, 2>>);
static_assert(in_feature_bags<ints&> && !in_feature_bags<ints>);
static_assert(as_weights<floats&> && as_weights<std::span<float>> && !as_weights<floats>);
static_assert(std::is_convertible_v<ints, index_span>);

TEST_CASE("a message gives a number as it is, and stays on one line") {
  check_invalid(adam{.epsilon = -1e-8F}.check(), {"epsilon is -1e-08"});
  check_invalid(adam{.beta1 = 1.0000001F}.check(), {"beta1 is 1.0000001"});
  CHECK(detail::invalid("table '", "a\nb\x1b\xC3\xA9", "'").message() ==
        "table 'a\\x0ab\\x1b\xC3\xA9'");
}

TEST_CASE("the tightest limit of the process's control groups counts") {
  const scratch root;
  const auto put = [&](const std::string& name, const std::string& text) {
    std::filesystem::create_directories(std::filesystem::path(root / name).parent_path());
    std::ignore = root.write(name, text);
  };
  CHECK(detail::cgroup_cores(root / "") == detail::unlimited);
  SECTION("version 2") {
    put("proc/self/cgroup", "0::/a/b\n");
    put("sys/fs/cgroup/a/memory.max", "1000\n");
    put("sys/fs/cgroup/a/b/memory.max", "max\n");
    put("sys/fs/cgroup/a/cpu.max", "max 100000\n");
    put("sys/fs/cgroup/a/b/cpu.max", "150000 100000\n");
  }
  SECTION("version 1") {
    put("proc/self/cgroup", "5:cpuset:/other\n4:memory:/a/b\n3:cpu,cpuacct:/a\n");
    put("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
    put("sys/fs/cgroup/memory/a/b/memory.limit_in_bytes", "1000\n");
    put("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
    put("sys/fs/cgroup/cpu,cpuacct/a/cpu.cfs_quota_us", "150000\n");
    put("sys/fs/cgroup/cpu,cpuacct/a/cpu.cfs_period_us", "100000\n");
  }
  CHECK(detail::cgroup_memory_bytes(root / "") == 1000);
  CHECK(detail::cgroup_cores(root / "") == 1.5);
}

// Comparing every pair would take hours.
TEST_CASE("a trainer of 400,000 tables finds the two that overlap") {
  floats values(800'000);
  std::vector<trained_table> tables;
  for (std::size_t t = 0; t < values.size(); t += 2) {
    tables.emplace_back(view(&values[t], 2, 1));
  }
  tables.back() = trained_table(view(&values[15], 1, 1));
  check_invalid(make_trainer(cpu::executor(), tables).status(), {"tables 7 and 399999"});
  const auto columns = [&](std::size_t first) {
    return trained_table(view(&values[first], 9, 2, 4));
  };
  require_ok(make_trainer(cpu::executor(), {columns(0), columns(2)}).status());
  check_invalid(make_trainer(cpu::executor(), {columns(0), columns(3)}).status(),
                {"tables 0 and 1"});
}

}  // namespace
}  // namespace rowpool::test
