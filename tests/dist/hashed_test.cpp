// Sharded tables that are keyed by any id, and the publishing of shards.

#include <rowpool/hashed.hpp>
#include <rowpool/io.hpp>

#include "tests/dist/shared_folder.hpp"
#include "tests/support/by_id.hpp"

namespace rowpool::test {
namespace {

constexpr std::int64_t expected_ids = 90;

std::vector<dist::shard> hashed_shards(int way) {
  std::vector<dist::shard> all =
      way == 0   ? std::vector<dist::shard>{{0, 1, 0, 90, 0, 6}}
      : way == 1 ? std::vector<dist::shard>{{0, 1, 0, 20, 0, 6},
                                            {0, 0, 20, 30, 0, 6},
                                            {0, 2, 50, 40, 0, 6}}
                 : std::vector<dist::shard>{{0, 2, 0, 90, 0, 2}, {0, 1, 0, 90, 2, 4}};
  all.insert(all.end(), {{1, 0, 0, 10, 0, 3}, {1, 1, 10, 7, 0, 3}});
  for (dist::shard& each : all) {
    each.rank %= world_ranks();
  }
  return all;
}

dist::model hashed_model(pooling mode = pooling::sum) {
  return {{{.name = "hashed", .rows = expected_ids, .width = 6, .in_store = true, .hashed = true},
           {"plain", 17, 3}},
          {{.pooling = mode, .padding_index = -2}, {.table = 1, .transform = id_transform::hash}}};
}

/// A hashed table in the ranks' stores, and a tracked one in their memory. Only the last rank has
/// samples.
class hashed_ranks {
 public:
  hashed_ranks(int way, std::optional<admission> rule, pooling mode = pooling::sum) {
    const std::vector<dist::shard> all = hashed_shards(way);
    storage::schema stored{.seed = 5};
    dist::local_shards own{.tiers = {.cache_rows = 32, .batch_indices = 2000, .admission = rule}};
    for (const dist::shard& each : all) {
      const auto zeros = [&] {
        return view(on_.allocate<float>(3 * each.rows).data(), each.rows, 3);
      };
      if (each.rank == world_rank() && each.table == 1) {
        own.rows.emplace_back(track_changes(on_.device.exec, {zeros(), zeros()}).value());
      } else if (each.rank == world_rank()) {
        own.rows.emplace_back(dist::stored_shard{static_cast<int>(stored.tables.size())});
        stored.tables.push_back({.name = std::to_string(stored.tables.size()),
                                 .width = each.columns,
                                 .state_columns = each.columns,
                                 .hashed = true});
      }
    }
    own.store = storage::make_memory_store(stored).value();
    tables =
        dist::make_sharded(on_.device.exec, link_of(world_ranks()), hashed_model(mode), all, own);
  }

  floats look_up(const longs& ids) {
    const std::span<float> out = on_.allocate<float>(9 * std::ssize(ids));
    require_ok(tables->lookup(send(ids), view(out.data(), std::ssize(ids), 9)));
    return on_.read(out);
  }

  void train(const longs& given, std::uint64_t seed, bool admits) {
    const longs ids = world_rank() + 1 == world_ranks() ? given : longs{};
    const dist::batch sent = send(ids);
    if (admits) {
      tables->admit(sent);
    }
    training_step step{.learning_rate = 0.5F};
    require_ok(tables->backward(
        sent, view(on_.copy_of(dice(seed).reals(9 * std::ssize(ids))).data(), std::ssize(ids), 9),
        adagrad{}, step));
  }

  result<ranks_rig::tables> tables = detail::invalid("not made");

 private:
  [[nodiscard]] dist::batch send(const longs& ids) const {
    const feature_bags each{.indices = ids, .length = 1};
    return tables->send(std::array{each, each}, std::ssize(ids)).value();
  }

  device_arrays on_;
};

TEST_CASE("hashed shards train as one table does, reshard, and are published with deltas") {
  const int way = GENERATE(0, 1, 2);
  const std::optional<admission> rule =
      GENERATE(std::optional<admission>(), std::optional(admission{2}));
  const shared_folder folder;
  std::string last = folder.path + "-last";
  device_arrays on;
  const auto& exec = on.device.exec;
  const auto zeros = [&] { return view(on.allocate<float>(3 * 17).data(), 17, 3); };
  const trainer alone =
      make_trainer(
          exec,
          {hashed_table::make(
               exec,
               {.width = 6, .state_columns = 6, .admission = rule.value_or(admission{}), .seed = 5})
               .value(),
           {zeros(), zeros()}},
          hashed_model().features)
          .value();
  hashed_ranks sharded(way, rule);
  require_ok(sharded.tables.status());
  require_ok(sharded.tables->publish(last));
  const live_plan live = io::make_live_plan(exec, io::open_model(exec, last).value()).value();
  const auto follow = [&] {
    require_ok(sharded.tables->publish(last + "+", {.since = last}));
    last += "+";
    require_ok(io::apply_delta(exec, live, last));
  };
  dice random(1);
  longs seen;
  for (std::uint64_t step = 0; step < 3; ++step) {
    const longs ids = draw_raw_ids(random, 60, expected_ids);
    seen.insert(seen.end(), ids.begin(), ids.end());
    require_ok(admit(exec, alone, for_each_feature(alone.forward(), ids, 1)).status());
    train_on(alone, ids, step);
    sharded.train(ids, step, rule.has_value());
    check_close(sharded.look_up(seen), served(alone.forward(), seen), 1e-5F);
    if (step == 1) {
      require_ok(sharded.tables->save(folder.path, adagrad{}, {}));
      continue;
    }
    follow();
    CHECK(served(live.plan(), seen) == sharded.look_up(seen));
  }

  require_ok(sharded.tables->save(folder.path, adagrad{}, {}));
  hashed_ranks other((way + 1) % 3, rule);
  require_ok(other.tables->load(folder.path, adagrad{}).status());
  CHECK(other.look_up(seen) == sharded.look_up(seen));
  check_same_error(other.tables->publish(last + "+", {.since = last}), errc::invalid_argument,
                   {"other tables"});
  check_same_error(other.tables->publish(folder.path + "/no/folder"), errc::io_error, {"rank 0"});

  const storage::tiered_tables* tiers = sharded.tables->tiers();
  if (tiers != nullptr) {
    require_ok(tiers->evict(0, {.norm_below = 1.2F}).status());
  }
  follow();
  require_ok(sharded.tables->publish(folder.path + "-fresh"));
  const io::model fresh = io::open_model(exec, folder.path + "-fresh").value();
  CHECK(served(live.plan(), seen) == served(fresh.plan(), seen));

  dist::local_shards views;
  for (const dist::shard& each : hashed_shards(way)) {
    if (each.rank == world_rank()) {
      views.rows.emplace_back(trained_table::frozen(
          dist::view_shard(fresh.tables().data()[each.table].table, each).value()));
    }
  }
  other.tables =
      dist::make_sharded(exec, link_of(world_ranks()), hashed_model(), hashed_shards(way), views);
  CHECK(other.look_up(seen) == served(fresh.plan(), seen));
}

TEST_CASE("a row-wise mean cannot leave out ids that only a shard knows to be unknown") {
  check_same_error(hashed_ranks(1, admission{}, pooling::mean).tables.status(),
                   errc::invalid_argument, {"row-wise", "mean"});
  require_ok(hashed_ranks(1, std::nullopt, pooling::mean).tables.status());
  require_ok(hashed_ranks(2, admission{}, pooling::mean).tables.status());
}

}  // namespace
}  // namespace rowpool::test
