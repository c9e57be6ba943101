#include <filesystem>

#include "tests/dist/rig.hpp"
#include "tests/dist/shared_folder.hpp"

namespace rowpool::test {
namespace {

namespace fs = std::filesystem;
using dist::partition;

template <class Optimizer>
void check_resharding(const Optimizer& how, const std::vector<partition>& partitions) {
  for (std::uint64_t seed = 0; seed < seeds_of(dist_seeds / 2); ++seed) {
    CAPTURE(seed, Optimizer::name);
    dice random(seed);
    const shared_folder folder;
    const auto savers = static_cast<int>(random.between(1, world_ranks()));
    const auto loaders = static_cast<int>(random.between(1, world_ranks()));
    dist::model whole = random_model(seed, {.trains = true, .partitions = partitions});
    ranks_rig before(whole, random_shards(whole, seed, savers), world_rank(), seed, how.state);
    training_step step{.learning_rate = 0.1F};
    if (const auto link = link_of(savers, seed)) {
      const auto sharded = before.make(link).value();
      require_ok(sharded.save(folder.path, how, step));
      before.train(&sharded, savers, how, step, 2);
      require_ok(sharded.save(folder.path, how, step));
      CHECK(std::distance(fs::directory_iterator(folder.path), {}) == savers + 1);
    } else {
      before.train(nullptr, savers, how, step, 2);
    }

    for (dist::table_spec& each : whole.tables) {
      const auto takes_max = [&](const feature& f) {
        return f.pooling == pooling::max && &whole.tables.data()[f.table] == &each;
      };
      each.partition = std::ranges::any_of(whole.features, takes_max) ? partition::table_wise
                                                                      : random.pick(partitions);
      each.in_store = each.rows > 0 && random.one_in(3);
    }
    ranks_rig after(whole, random_shards(whole, seed + 1, loaders), world_rank(), 999, how.state);
    if (const auto link = link_of(loaders, seed)) {
      const auto sharded = after.make(link).value();
      training_step loaded = sharded.load(folder.path, how).value();
      CHECK(loaded.count == 2);
      CHECK(loaded.learning_rate == 0.1F);
      // Further steps show the optimizer's state.
      after.train(&sharded, loaders, how, loaded, 2, false);
      before.train(nullptr, loaders, how, step, 2);
      const rank_batch rows = rank_batch::of_every_row(whole);
      check_close(after.look_up(sharded, rows), before.look_up_alone(rows), 1e-5F);
    }
  }
}

TEST_CASE("a checkpoint loads into any number of ranks and any sharding, and training goes on") {
  check_resharding(adam{.epsilon = 0.01F},
                   {partition::table_wise, partition::row_wise, partition::column_wise});
  check_resharding(partial_rowwise_adam{.epsilon = 0.01F},
                   {partition::table_wise, partition::row_wise});
}

dist::model small_model() {
  return {{{.name = "users", .rows = 7, .width = 3, .partition = partition::row_wise},
           {.name = "items",
            .rows = 2,
            .width = 8,
            .layout = {row_format::fp16},
            .partition = partition::column_wise}},
          {{.table = 0}, {.table = 1}}};
}

ranks_rig rig_of(const dist::model& whole, std::uint64_t seed) {
  return {whole, dist::plan_shards(whole, {.ranks = world_ranks()}).value(), world_rank(), seed,
          adagrad::state};
}

/// Two ranks saved it, after these steps.
TEST_CASE("version 1 of the sharded format still loads") {
  ranks_rig expected = rig_of(small_model(), 5);
  training_step step{.learning_rate = 0.25F};
  expected.train(nullptr, 2, adagrad{}, step, 3);
  ranks_rig rig = rig_of(small_model(), 6);
  const auto sharded = rig.make(link_of(world_ranks())).value();
  training_step loaded = sharded.load(ROWPOOL_TESTS_DIR "/dist/checkpoint-v1", adagrad{}).value();
  CHECK(loaded.count == 3);
  rig.train(&sharded, world_ranks(), adagrad{}, loaded, 1, false);
  expected.train(nullptr, world_ranks(), adagrad{}, step, 1);
  const rank_batch rows = rank_batch::of_every_row(rig.whole);
  check_close(rig.look_up(sharded, rows), expected.look_up_alone(rows), 2e-3F);
}

TEST_CASE(
    "a checkpoint that does not fit or is damaged is refused on all ranks, and nothing loads") {
  const shared_folder folder;
  ranks_rig saved = rig_of(small_model(), 1);
  const auto saver = saved.make(link_of(world_ranks())).value();
  require_ok(saver.save(folder.path, adagrad{}, {}));
  const auto check = [&](const dist::model& whole, errc code, std::string_view words) {
    ranks_rig rig = rig_of(whole, 2);
    const auto sharded = rig.make(link_of(world_ranks())).value();
    check_same_error(sharded.load(folder.path, adagrad{}).status(), code, {words});
    const rank_batch rows = rank_batch::of_every_row(whole);
    check_close(rig.look_up(sharded, rows), rig.look_up_alone(rows), 0);
  };
  dist::model other = small_model();
  other.tables[1].layout = {};
  check(other, errc::invalid_argument, "is fp16; expected fp32");
  other.tables[1].rows = 3;
  check(other, errc::invalid_argument, "is 2 x 8; expected 3 x 8");
  other.tables[1].name = "things";
  check(other, errc::invalid_argument, "no table of that name");
  check_same_error(saver.load(folder.path, sgd{}).status(), errc::invalid_argument, {"adagrad"});
  check_same_error(saver.load(folder.path + "/none", adagrad{}).status(), errc::io_error,
                   {"manifest"});

  check_same_error(saver.save(folder.path, adam{}, {}), errc::invalid_argument, {"adam needs"});

  // A folder in the way of one rank's file fails a save, and the checkpoint before is whole.
  const auto file = [&](int generation) {
    return detail::concat(folder.path, "/generation-", generation, ".rank-", world_ranks() - 1,
                          ".safetensors");
  };
  shared_folder::change([&] { fs::create_directories(file(2) + "/in the way"); });
  check_same_error(saver.save(folder.path, adagrad{}, {9}), errc::io_error, {"generation-2"});
  CHECK(saver.load(folder.path, adagrad{}).value().count == 0);

  shared_folder::change([&] { fs::resize_file(file(1), fs::file_size(file(1)) - 1); });
  check(small_model(), errc::bad_file, file(1));
  shared_folder::change([&] {
    fs::copy_file(file(1), folder.path + "/manifest.safetensors",
                  fs::copy_options::overwrite_existing);
  });
  check(small_model(), errc::bad_file, "manifest");
  check_same_error(saver.save(folder.path, adagrad{}, {}), errc::bad_file, {"manifest"});
}

TEST_CASE("the files of two saves do not load together") {
  const std::array<shared_folder, 2> folders;
  ranks_rig rig = rig_of(small_model(), 1);
  const auto sharded = rig.make(link_of(world_ranks())).value();
  for (const shared_folder& each : folders) {
    require_ok(sharded.save(each.path, adagrad{}, {}));
  }
  const std::string name = detail::concat("/generation-1.rank-", world_ranks() - 1, ".safetensors");
  shared_folder::change([&] { fs::rename(folders[1].path + name, folders[0].path + name); });
  check_same_error(sharded.load(folders[0].path, adagrad{}).status(), errc::bad_file,
                   {name, "another save"});
}

TEST_CASE("a save removes the drafts that a killed one left, and nothing of the user's") {
  const shared_folder folder;
  const std::string draft = folder.path + "/.rowpool-generation-1.rank-0.safetensors-7-0.tmp";
  const std::string users = folder.path + "/.rowpool-dense.safetensors-7-1.tmp";
  shared_folder::change([&] {
    fs::create_directory(folder.path);
    std::ofstream(draft) << "half";
    std::ofstream(users) << "half";
  });
  ranks_rig rig = rig_of(small_model(), 1);
  require_ok(rig.make(link_of(world_ranks())).value().save(folder.path, adagrad{}, {}));
  CHECK(!fs::exists(draft));
  CHECK(fs::exists(users));
}

TEST_CASE("rows that were saved from memory are as young as the checkpoint's step") {
  const shared_folder folder;
  dist::model whole = small_model();
  ranks_rig saved = rig_of(whole, 1);
  require_ok(saved.make(link_of(world_ranks())).value().save(folder.path, adagrad{}, {5000}));
  whole.tables[0].in_store = true;
  ranks_rig rig = rig_of(whole, 2);
  const auto sharded = rig.make(link_of(world_ranks())).value();
  require_ok(sharded.load(folder.path, adagrad{}).status());
  if (sharded.tiers() != nullptr) {
    CHECK(sharded.tiers()->evict(0, {.older_than = 10}).value() == 0);
  }
}

TEST_CASE("a batch that is held across a load reads and trains the loaded rows") {
  const shared_folder folder;
  dist::model whole = small_model();
  whole.tables[0].in_store = true;
  ranks_rig saved = rig_of(whole, 1);
  require_ok(saved.make(link_of(world_ranks())).value().save(folder.path, adagrad{}, {}));
  ranks_rig rig = rig_of(whole, 2);
  const auto sharded = rig.make(link_of(world_ranks())).value();
  const rank_batch given = rig.batch_of(world_rank(), 0);
  const dist::batch sent = sharded.send(rig.request_of(given), given.samples).value();
  sharded.prefetch(sent);
  training_step step = sharded.load(folder.path, adagrad{}).value();
  training_step alone = step;
  check_close(rig.look_up(sharded, sent, given), saved.look_up_alone(given), 1e-6F);

  require_ok(sharded.backward(sent, rig.gradient_of(given), adagrad{}, step, rig.updating));
  saved.train(nullptr, world_ranks(), adagrad{}, alone, 1);
  const rank_batch rows = rank_batch::of_every_row(whole);
  check_close(rig.look_up(sharded, rows), saved.look_up_alone(rows), 2e-3F);
}

#if !defined(ROWPOOL_TEST_CUDA)
TEST_CASE("a rank makes and loads many shards") {
  constexpr std::int64_t count = 20'000;
  const shared_folder folder;
  if (const auto link = link_of(1)) {
    const dist::model whole{{{"items", count, 1}}, {{}}};
    const auto make = [&](floats& values, std::int64_t rows) {
      std::vector<dist::shard> shards;
      dist::local_shards own;
      for (std::int64_t first = 0; first < count; first += rows) {
        shards.push_back({0, 0, first, rows, 0, 1});
        own.rows.emplace_back(trained_table(view(values.data() + first, rows, 1)));
      }
      return dist::make_sharded(cpu::executor(), link, whole, shards, own).value();
    };
    floats saved = dice(1).reals(count);
    floats loaded(count);
    require_ok(make(saved, 2).save(folder.path, sgd{}, {}));
    require_ok(make(loaded, 1).load(folder.path, sgd{}).status());
    CHECK(loaded == saved);
  }
}
#endif

TEST_CASE("a virtual table keeps ids beyond 32 bits through a step and a checkpoint") {
  constexpr std::int64_t rows = std::int64_t{1} << 62;
  const dist::model whole{{{.name = "hashed",
                            .rows = rows,
                            .width = 1,
                            .partition = partition::row_wise,
                            .in_store = true}},
                          {{}}};
  const shared_folder folder;
  device_arrays on;
  const auto make = [&](int ranks) {
    const dist::local_shards own{
        {dist::stored_shard{0}},
        storage::make_memory_store({{{.name = "part", .width = 1}}}).value(),
        {.cache_rows = 32, .batch_indices = 99, .unseen = storage::unseen_rows::zeros}};
    return dist::make_sharded(on.device.exec, link_of(world_ranks()), whole,
                              dist::plan_shards(whole, {.ranks = ranks}).value(),
                              world_rank() < ranks ? own : dist::local_shards{})
        .value();
  };
  const longs ids{5, (std::int64_t{1} << 32) + 5, rows - 1};
  const std::array input{feature_bags{.indices = ids, .length = 1}};
  const std::span<float> values = on.copy_of(floats{-1, -2, -3});
  const auto first = make(world_ranks());
  training_step step{.learning_rate = 1};
  require_ok(first.backward(first.send(input, 3).value(), view(values.data(), 3, 1), sgd{}, step));
  require_ok(first.save(folder.path, sgd{}, step));
  check_same_error(first.load(folder.path, sgd{}).status(), errc::invalid_argument, {"empty"});

  const auto second = make((world_ranks() + 1) / 2);
  require_ok(second.load(folder.path, sgd{}).status());
  require_ok(second.lookup(second.send(input, 3).value(), view(values.data(), 3, 1)));
  const auto all = static_cast<float>(world_ranks());
  CHECK(on.read(values) == floats{all, 2 * all, 3 * all});
}

}  // namespace
}  // namespace rowpool::test
