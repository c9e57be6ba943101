// Tiered tables that cache every row, against the same table in memory.

#include <array>

#include <rowpool/rowpool.hpp>
#include <rowpool/storage.hpp>

#include "benchmarks/common/row_batch.hpp"
#include "benchmarks/compare/ssd/race.hpp"

namespace rowpool::bench {
namespace {

class cached_race {
 public:
  explicit cached_race(const race_rules& rules)
      : rules_(rules),
        store_(storage::make_memory_store(rules.schema()).value()),
        tiers_(storage::make_tiered(exec_, store_, {{}},
                                    {.cache_rows = rules.rows, .batch_indices = rules.batch})
                   .value()),
        whole_(storage::snapshot(store_->snapshot().value()).weights(0).value().read().value()),
        plan_(make_plan(exec_, {whole_.view()}).value()) {
    std::vector<std::int64_t> ids;
    for (std::int64_t first = 0; first < rules.rows; first += rules.batch) {
      ids.resize(static_cast<std::size_t>(std::min(rules.batch, rules.rows - first)));
      std::iota(ids.begin(), ids.end(), first);
      const std::array one_each = {feature_bags{.indices = ids, .length = 1}};
      tiers_.prefetch(one_each).value().wait().status().throw_if_error();
    }
  }

  /// Rowpool's time has the prefetch and the release too, all on one thread.
  race_case run(const std::string& name, std::int64_t bag_size, double zipf) {
    constexpr int rounds = 501;
    const std::int64_t misses_before = tiers_.statistics().cache.misses;
    const std::int64_t bags = rules_.batch / bag_size;
    const id_sampler sample(rules_.rows, zipf);
    std::vector<std::int64_t> ids(static_cast<std::size_t>(bags * bag_size));
    const std::array input = {feature_bags{.indices = ids, .length = bag_size}};
    std::array<std::vector<float>, 2> outputs;
    std::array<std::vector<double>, 2> seconds;
    for (int turn = 0; turn < 2 * rounds; ++turn) {
      const auto who = static_cast<std::size_t>((turn + turn / 2) % 2);
      if (turn % 2 == 0) {
        std::ranges::generate(ids, [&] { return sample(random_); });
      }
      outputs[who].resize(static_cast<std::size_t>(bags * plan_.width()));
      const auto out = view(outputs[who].data(), bags, plan_.width());
      seconds[who].push_back(seconds_of([&] {
        if (who == 0) {
          const storage::batch held = tiers_.prefetch(input).value();
          pooled_lookup(exec_, tiers_.forward(), held.wait().value(), out).throw_if_error();
        } else {
          pooled_lookup(exec_, plan_, input, out).throw_if_error();
        }
      }));
    }
    if (outputs[0] != outputs[1] || tiers_.statistics().cache.misses != misses_before) {
      throw error(errc::invalid_argument, "the cached lookup missed, or gave other results");
    }
    return {"cached", name, std::ssize(ids), median(seconds[0]), median(seconds[1])};
  }

 private:
  const race_rules& rules_;
  cpu::executor exec_;
  random_stream random_{1, 2};
  std::shared_ptr<storage::row_store> store_;
  storage::tiered_tables tiers_;
  table whole_;
  plan plan_;
};

}  // namespace

std::vector<race_case> race_cached(const race_rules& rules) {
  cached_race race(rules);
  return {race.run("bags of 16, uniform", 16, 0), race.run("bags of 16, Zipf 1.05", 16, 1.05),
          race.run("bags of 1, uniform", 1, 0)};
}

}  // namespace rowpool::bench
