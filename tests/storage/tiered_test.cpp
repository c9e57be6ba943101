// Tiered tables give the bits of tables in memory, on each back end.

#include <deque>

#include <rowpool/lookup/vbe.hpp>

#include "tests/storage/records.hpp"
#include "tests/train/rig.hpp"

namespace rowpool::test {
namespace {

#if defined(ROWPOOL_TEST_CUDA)
constexpr std::uint64_t seeds = 9;
#else
constexpr std::uint64_t seeds = 120;
#endif

constexpr std::int64_t most_indices = 2000;

/// A request over all features, in one of the forms that calls take.
struct some_request {
  bags all{};
  std::vector<feature_bags> each{};  ///< Empty for the concatenated form.
  std::optional<vbe_part> vbe{};
  std::int64_t batch = 0;
  bool pooled = true;

  [[nodiscard]] request view() const { return each.empty() ? request(all) : request(each); }
};

/// The same random tables and features, whole and behind a cache.
class twins {
 public:
  twins(rig& on, std::uint64_t seed, state_layout state, bool trains) : on_(on), random_(seed) {
    storage::schema tables{.seed = seed};
    const std::int64_t shared_width = random_.between(1, 40);
    for (std::int64_t t = random_.between(1, 4); t > 0; --t) {
      const std::int64_t width = random_.one_in(3) ? random_.between(1, 70) : shared_width;
      const row_layout layout = random_layout(trains && !random_.one_in(5));
      const bool trained = trains && bits_per_value(layout.format) >= 16;
      tables.tables.push_back({"t" + std::to_string(t), random_.pick<std::int64_t>({1, 40, 300}),
                               width_for(layout, width), layout, trained ? state.columns(width) : 0,
                               random_.one_in(2)});
    }
    for (std::int64_t f = random_.between(1, 5); f > 0; --f) {
      features_.push_back(
          {static_cast<int>(random_.between(0, std::ssize(tables.tables) - 1)),
           random_.pick({pooling::sum, pooling::mean, pooling::max}), weighting::scale,
           random_.one_in(3) ? std::optional(random_.between(-1, 2)) : std::nullopt});
    }
    std::shared_ptr<storage::row_store> store = storage::make_memory_store(tables).value();
    if (seed % 2 == 1) {
      store = storage::open_file_store(folder_ / "store", tables, small_segments).value();
    }
    tiers = storage::make_tiered(on.exec, store, features_,
                                 {random_.pick<std::int64_t>({0, 64, 200, 5000}),
                                  random_.pick({cache::policy::lru, cache::policy::frequency}),
                                  most_indices,
                                  3,
                                  {},
                                  {},
                                  random_.pick<std::int64_t>({0, 100})})
                .value();
    whole = make_trainer(on.exec, copy_tables(), features_).value();
    options = on.options(whole, {most_indices, most_indices, 2}, bounds_policy::fatal);
    const std::int64_t room =
        workspace_bytes(on.exec, whole.forward(), {most_indices, most_indices, 2}).value();
    forward = {bounds_policy::fatal,
               options.first_fault,
               {},
               on.put(octets(static_cast<std::size_t>(room)))};
  }

  some_request random_request() {
    some_request made{.batch = random_.between(0, 12), .pooled = !random_.one_in(4)};
    longs sizes(2 * features_.size());
    std::ranges::generate(sizes, [&] { return random_.between(0, 6); });
    if (random_.one_in(3)) {
      const auto count = std::ssize(features_);
      const auto words = on_.put(longs(static_cast<std::size_t>(vbe_storage_size(count, 2))));
      made.vbe =
          make_vbe_layout({{whole.forward().feature_widths(), view(sizes.data(), count, 2)}}, words)
              .value()
              .part();
    }
    const bool per_feature = random_.one_in(2);
    const bool weighted = random_.one_in(2);
    longs indices;
    longs offsets{0};
    for (std::size_t f = 0; f < features_.size(); ++f) {
      const std::int64_t rows = whole.tables().data()[features_[f].table].weights().rows;
      ints lengths(
          static_cast<std::size_t>(made.vbe ? sizes[2 * f] + sizes[2 * f + 1] : made.batch));
      ints own;
      for (std::int32_t& length : lengths) {
        length = static_cast<std::int32_t>(
            random_.between(0, own.empty() && random_.one_in(8) ? 300 : 6));
        std::generate_n(std::back_inserter(own), length,
                        [&] { return static_cast<std::int32_t>(random_.between(-1, rows - 1)); });
        offsets.push_back(offsets.back() + length);
      }
      indices.insert(indices.end(), own.begin(), own.end());
      if (per_feature) {
        made.each.push_back({.indices = on_.put_anywhere(own, random_),
                             .lengths = on_.put_anywhere(lengths, random_),
                             .weights = on_.put(random_.reals(weighted ? std::ssize(own) : 0))});
      }
    }
    made.all = {on_.put_anywhere(indices, random_), on_.put_anywhere(offsets, random_),
                on_.put(random_.reals(weighted ? std::ssize(indices) : 0))};
    return made;
  }

  [[nodiscard]] storage::batch prefetch(const some_request& given) const {
    return (given.vbe ? tiers->prefetch(given.view(), *given.vbe) : tiers->prefetch(given.view()))
        .value();
  }

  [[nodiscard]] tensor_view<float, 2> look_up(const plan& run, const some_request& shape,
                                              const request& input) const {
    const auto& exec = on_.exec;
    if (!shape.pooled) {
      const auto out = on_.matrix(shape.all.indices.size(), run.sequence_width());
      require_ok(shape.vbe ? sequence_lookup(exec, run, input, *shape.vbe, out, forward)
                           : sequence_lookup(exec, run, input, out, forward));
      return out;
    }
    const auto out =
        shape.vbe ? on_.matrix(1, shape.vbe->output_size()) : on_.matrix(shape.batch, run.width());
    require_ok(
        shape.vbe ? pooled_lookup(exec, run, input, *shape.vbe, view(out.data, out.size()), forward)
                  : pooled_lookup(exec, run, input, out, forward));
    return out;
  }

  /// With the output as its own gradient.
  [[nodiscard]] grouping group(const trainer& model, const some_request& shape,
                               const request& input, tensor_view<float, 2> out) const {
    const auto& exec = on_.exec;
    if (!shape.pooled) {
      return (shape.vbe ? group_sequence(exec, model, input, *shape.vbe, out, options)
                        : group_sequence(exec, model, input, out, options))
          .value();
    }
    return (shape.vbe
                ? group_pooled(exec, model, input, *shape.vbe, view(out.data, out.size()), options)
                : group_pooled(exec, model, input, out, options))
        .value();
  }

  void require_same_tables() const {
    const storage::snapshot stored = tiers->snapshot().value();
    require_ok(on_.settle({}));
    for (int t = 0; t < std::ssize(whole.tables()); ++t) {
      const trained_table& expected = whole.tables().data()[t];
      const table weights = stored.weights(t).value().read().value();
      REQUIRE(contents_of(weights.view()) == contents_of(expected.weights()));
      REQUIRE((expected.state().size() == 0 ||
               stored.state(t).value().equal(expected.state()).value()));
    }
  }

 private:
  row_layout random_layout(bool trained) {
    row_layout layout =
        trained ? row_layout{random_.pick({row_format::fp32, row_format::fp16, row_format::bf16})}
                : random_.pick(writable_layouts());
    layout.scales =
        layout.scales == scale_placement::separate ? scale_placement::front : layout.scales;
    return layout;
  }

  /// Stores half of each table's rows, and leaves the others seeded.
  std::vector<trained_table> copy_tables() {
    const storage::schema tables = tiers->snapshot().value().schema();
    std::vector<trained_table> copies;
    for (const storage::table_spec& spec : tables.tables) {
      const auto number = static_cast<int>(copies.size());
      const std::int64_t half = *spec.rows / 2;
      const floats values = random_.reals(half * spec.width);
      require_ok(tiers->set_rows(number, from_to(0, half), view(values.data(), half, spec.width)));
      const table rows = tiers->snapshot().value().weights(number).value().read().value();
      const table_view from = rows.view();
      const mutable_table_view copy(on_.put(octets(from.data, from.row(from.rows))).data(),
                                    from.rows, from.width, from.layout);
      copies.push_back(bits_per_value(spec.layout.format) >= 16
                           ? trained_table(copy, on_.matrix(from.rows, spec.state_columns))
                           : trained_table::frozen(copy));
    }
    return copies;
  }

  rig& on_;
  dice random_;
  scratch folder_;
  std::vector<feature> features_;

 public:
  std::optional<storage::tiered_tables> tiers;
  trainer whole;
  lookup_options options;
  lookup_options forward;
};

bool same_bits(tensor_view<float, 2> a, tensor_view<float, 2> b) {
  return std::ranges::equal(copy_of(a), copy_of(b), {}, detail::to_bits, detail::to_bits);
}

TEST_CASE("lookups of every format and kind have the bits of the whole table's") {
  ON_THE_RIG(on);
  for (std::uint64_t seed = 0; seed < seeds; ++seed, on.release()) {
    CAPTURE(seed);
    twins both(on, seed, {}, false);
    for (int step = 0; step < 6; ++step) {
      const some_request input = both.random_request();
      const storage::batch held = both.prefetch(input);
      const auto out = both.look_up(both.tiers->forward(), input, held.wait().value());
      const auto expected = both.look_up(both.whole.forward(), input, input.view());
      require_ok(on.settle({}));
      REQUIRE(same_bits(out, expected));
    }
    require_ok(both.tiers->commit());
    CHECK(both.tiers->statistics().rows_written == 0);
  }
}

/// Returns the rows that were trained in the scratch pad, or left the cache changed.
template <class Optimizer>
cache::statistics train_twins(rig& on, std::uint64_t seed, const Optimizer& how) {
  twins both(on, seed, Optimizer::state, true);
  training_step* step = on.put_one(training_step{0, 0.05F});
  require_ok(both.tiers->set_step(*step));
  std::deque<std::pair<some_request, storage::batch>> ahead;
  std::vector<std::pair<tensor_view<float, 2>, tensor_view<float, 2>>> outputs;
  for (int round = 0; round < 10; ++round, ahead.pop_front()) {
    while (ahead.size() < 1 + seed / 3 % 3) {
      const some_request next = both.random_request();
      ahead.emplace_back(next, both.prefetch(next));
    }
    // Nothing here waits for the device, so that a move that fails to would show.
    const auto& [input, held] = ahead.front();
    const request slots = held.wait().value();
    const auto out = both.look_up(both.tiers->forward(), input, slots);
    require_ok(both.tiers->update(on.exec, held, both.group(both.tiers->model(), input, slots, out),
                                  how, {.seed = seed}));
    const auto expected = both.look_up(both.whole.forward(), input, input.view());
    require_ok(update(on.exec, both.group(both.whole, input, input.view(), expected), how, step,
                      {.seed = seed}));
    outputs.emplace_back(out, expected);
    if (round % 5 == 4) {
      both.require_same_tables();
    }
  }
  for (const auto& [out, expected] : outputs) {
    REQUIRE(same_bits(out, expected));
  }
  CHECK(both.tiers->step().value().count == 10);
  return both.tiers->statistics().cache;
}

TEST_CASE("training has the bits of the whole table's, whatever the cache and the batches ahead") {
  ON_THE_RIG(on);
  cache::statistics total;
  for (std::uint64_t seed = 0; seed < seeds; ++seed, on.release()) {
    CAPTURE(seed);
    const cache::statistics own = seed % 3 == 0   ? train_twins(on, seed, sgd{})
                                  : seed % 3 == 1 ? train_twins(on, seed, rowwise_adagrad{})
                                                  : train_twins(on, seed, adam{});
    total.conflicts += own.conflicts;
    total.dirty_victims += own.dirty_victims;
  }
  CHECK(total.conflicts > 100);
  CHECK(total.dirty_victims > 10);
}

TEST_CASE("a prefetch counts each feature's ids, and those that the cache lacked") {
  ON_THE_RIG(on);
  const auto store = storage::make_memory_store({{{"a", 50, 4}, {"b", 50, 4}}}).value();
  const auto tiers = storage::make_tiered(on.exec, store, {{.table = 0}, {.table = 1}},
                                          {.cache_rows = 64, .batch_indices = 8})
                         .value();
  const longs indices{1, 2, -1, 99, 7, 8, 9};
  const longs offsets{0, 4, 7};
  std::array<feature_counters, 2> counters;
  for (int time = 0; time < 2; ++time) {
    const auto held = tiers.prefetch(bags{indices, offsets},
                                     {.bounds = bounds_policy::skip, .counters = counters});
    require_ok(held.value().wait().status());
  }
  CHECK(counters[0] ==
        feature_counters{.bags = 2, .lookups = 8, .bad = 2, .pruned = 2, .missed = 2});
  CHECK(counters[1] == feature_counters{.bags = 2, .lookups = 6, .missed = 3});
}

TEST_CASE("a lookup does not count again where its prefetch has counted") {
  const cpu::executor host;
  const auto store = storage::make_memory_store({{{"a", 50, 4}}}).value();
  const auto tiers = storage::make_tiered(host, store, {{.table = 0}}).value();
  std::array<feature_counters, 1> same;
  std::array<feature_counters, 1> other;
  const auto held =
      tiers.prefetch(bags{named(longs{1, 2}), named(longs{0, 2})}, {.counters = same}).value();
  floats out(4);
  for (auto* counters : {&same, &other}) {
    require_ok(pooled_lookup(host, tiers.forward(), held.wait().value(), view(out.data(), 1, 4),
                             {.counters = *counters}));
  }
  CHECK(same[0] == feature_counters{.bags = 1, .lookups = 2, .missed = 2});
  CHECK(other[0] == feature_counters{.bags = 1, .lookups = 2});
}

TEST_CASE("a prefetch deals with bad indices as a lookup does") {
  ON_THE_RIG(on);
  const auto policy = GENERATE(bounds_policy::fatal, bounds_policy::skip, bounds_policy::warn,
                               bounds_policy::ignore);
  const std::vector<feature> features{{.table = 0}, {.table = 0, .pooling = pooling::mean}};
  const auto store = storage::make_memory_store({{{"tens", 5, 4}}}).value();
  const auto tiers =
      storage::make_tiered(on.exec, store, features, {.cache_rows = 32, .batch_indices = 8})
          .value();
  require_ok(tiers.set_rows(0, from_to(0, 5), tens()));
  const longs indices{99, 1, 2, 3, 5, -7, 4, 99};
  const longs offsets{1, 2, 3, 4, 7};

  fault_record expected_fault;
  fault_record fault;
  longs expected_counts(2);
  longs counts(2);
  floats expected(16);
  const cpu::executor host;
  const status outcome =
      pooled_lookup(host, make_plan(host, {tens()}, features).value(), bags{indices, offsets},
                    view(expected.data(), 2, 8), {policy, &expected_fault, expected_counts});
  const auto held = tiers.prefetch(bags{indices, offsets}, {policy, &fault, counts});
  CHECK(held.status().message() == outcome.message());
  CHECK(fault.message() == expected_fault.message());
  CHECK(fault.tolerated == expected_fault.tolerated);
  CHECK(counts == expected_counts);
  if (held) {
    const auto out = on.matrix(2, 8);
    require_ok(on.settle(
        pooled_lookup(on.exec, tiers.forward(), held->wait().value(), out, {bounds_policy::none})));
    CHECK(copy_of(out) == expected);
  }
  check_error(tiers.prefetch(bags{indices, named(longs{1, 2, 3, 2, 4})}, {policy}).status(),
              errc::bad_offsets, {"feature 1, bag 0"});
}

TEST_CASE("virtual tables share one cache, and keep their rows apart") {
  ON_THE_RIG(on);
  constexpr int count = 300;
  storage::schema tables;
  std::vector<feature> features;
  for (int t = 0; t < count; ++t) {
    tables.tables.push_back({.name = std::to_string(t), .width = 1, .hashed = t % 2 == 1});
    features.push_back({t});
  }
  const auto store = storage::make_memory_store(tables).value();
  const std::int64_t cache_rows = GENERATE(64, 4096);
  const auto tiers = storage::make_tiered(on.exec, store, features,
                                          {.cache_rows = cache_rows,
                                           .batch_indices = 2 * count,
                                           .unseen = storage::unseen_rows::zeros,
                                           .host_cache_rows = 4096})
                         .value();
  CHECK(tiers.statistics().cache_rows == cache_rows);
  require_ok(tiers.set_step({0, 1}));
  const bags input{on.put(longs(count, 5)), on.put(from_to(0, count + 1))};
  const longs numbers = from_to(0, count);
  const floats gradient(numbers.begin(), numbers.end());
  const lookup_options options = on.options(tiers.model(), {count, count});
  for (const float steps : {0.0F, 1.0F, 2.0F}) {
    const storage::batch held = tiers.prefetch(input).value();
    const auto out = on.matrix(1, count);
    require_ok(
        on.settle(pooled_lookup(on.exec, tiers.forward(), held.wait().value(), out, options)));
    CHECK(std::ranges::equal(copy_of(out), gradient, {}, {},
                             [&](float each) { return -steps * each; }));
    require_ok(tiers.update(on.exec, held,
                            group_pooled(on.exec, tiers.model(), held.wait().value(),
                                         on.matrix(1, count, gradient), options)
                                .value(),
                            sgd{}));
  }
  require_ok(tiers.commit());
  CHECK(detail::load<float>(get(*store, 299, {5}).data()) == -897);
  const storage::tier_statistics totals = tiers.statistics();
  CHECK(totals.host_hits == totals.cache.misses - count);
  CHECK((totals.host_hits > 0) == (cache_rows < count));
}

TEST_CASE("a prefetch reads a broadcast feature's one bag, and its batch stays broadcast") {
  ON_THE_RIG(on);
  const auto store =
      storage::make_memory_store({.tables = {{"t", 5, 4, {row_format::fp32}}}}).value();
  const storage::tiered_tables tiers = storage::make_tiered(on.exec, store, {{}, {}}).value();
  require_ok(tiers.set_rows(0, from_to(0, 5), tens()));
  feature_bags user{.indices = on.put(ints{1, 3, 99, 99}), .broadcast = true};
  const int form = GENERATE(0, 1, 2);
  user.offsets = on.put(form == 0 ? ints{0, 2} : ints{});
  user.lengths = on.put(form == 1 ? ints{2} : ints{});
  user.length = form == 2 ? std::optional(2) : std::nullopt;
  const std::array input{user, feature_bags{.indices = on.put(ints{4, 0}), .length = 1}};

  check_error(tune(on.exec, tiers.forward(), input).status(), errc::unsupported, {"tiered"});
  std::vector<feature_counters> counters(2);
  const storage::batch held = tiers.prefetch(input, {.counters = counters}).value();
  CHECK(longs{counters[0].bags, counters[0].lookups, counters[1].bags} == longs{1, 2, 2});
  const auto out = on.matrix(2, 8);
  const std::int64_t room = workspace_bytes(on.exec, tiers.forward(), {6, 3}).value();
  const lookup_options options{.first_fault = on.record(),
                               .workspace = on.put(octets(static_cast<std::size_t>(room)))};
  require_ok(on.settle(pooled_lookup(on.exec, tiers.forward(), held.wait().value(), out, options)));
  CHECK(copy_of(out) == floats{40, 42, 44, 46, 40, 41, 42, 43, 40, 42, 44, 46, 0, 1, 2, 3});

  const longs sizes{2, 2};
  const vbe_part part =
      make_vbe_layout({{tiers.forward().feature_widths(), view(sizes.data(), 2, 1)}},
                      on.put(longs(static_cast<std::size_t>(vbe_storage_size(2, 1)))))
          .value()
          .part();
  check_invalid(tiers.prefetch(input, part).status(), {"feature 0 is broadcast", "variable batch"});
}

}  // namespace
}  // namespace rowpool::test
