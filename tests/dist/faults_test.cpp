// What one rank gets wrong is the same error on all, changes no weight, and leaves the tables
// usable.

#include "tests/dist/rig.hpp"

#include <cmath>

namespace rowpool::test {
namespace {

using dist::partition;

constexpr errc invalid = errc::invalid_argument;

/// The last rank is the one at fault.
struct faulty {
  static dist::model model() {
    return {{{.name = "wide", .rows = 9, .width = 16, .partition = partition::column_wise},
             {.name = "long", .rows = 40, .width = 3, .partition = partition::row_wise},
             {.name = "stored",
              .rows = 30,
              .width = 5,
              .partition = partition::row_wise,
              .in_store = true}},
            {{.table = 0}, {.table = 1}, {.table = 2}}};
  }
  static std::vector<dist::shard> shards() {
    const int last = world_ranks() - 1;
    return {{0, 0, 0, 9, 0, 8},
            {0, last, 0, 9, 8, 8},
            {1, 0, 0, 15, 0, 3},
            {1, last, 15, 25, 0, 3},
            {2, last, 0, 30, 0, 5}};
  }

  const bool culprit = world_rank() == world_ranks() - 1;
  const std::string blame = detail::concat("rank ", world_ranks() - 1, ": ");
  ranks_rig rig{model(), shards(), world_rank(), 1, adagrad::state};
  rank_batch given = rank_batch::random(rig.whole, static_cast<std::uint64_t>(world_rank()), 6);
  training_step step;

  void check_untouched(const ranks_rig::tables& sharded) {
    const rank_batch rows = rank_batch::of_every_row(rig.whole);
    check_close(rig.look_up(sharded, rows), rig.look_up_alone(rows), 0);
  }
};

TEST_CASE("a bad request on one rank fails the send on all") {
  faulty f;
  const auto sharded = f.rig.make(link_of(world_ranks(), GENERATE(0U, 1U))).value();
  const auto send_with = [&](const auto& spoil) {
    rank_batch changed = f.given;
    if (f.culprit) {
      spoil(changed);
    }
    return sharded.send(f.rig.request_of(changed), changed.samples).status();
  };
  check_same_error(send_with([](rank_batch& b) { b.features[1].ids.at(2) = 40; }),
                   errc::index_out_of_range, {f.blame, "feature 1", "index 40"});
  check_same_error(send_with([](rank_batch& b) { b.features[2].lengths[3] = -1; }),
                   errc::bad_offsets, {f.blame, "feature 2, bag 3"});
  check_same_error(send_with([](rank_batch& b) { b.features.pop_back(); }), invalid,
                   {f.blame, "2 features"});
  check_same_error(send_with([](rank_batch& b) { b.samples = -1; }), invalid,
                   {f.blame, "samples is -1"});
  check_same_error(send_with([](rank_batch& b) { b.samples = (std::int64_t{1} << 32) + 6; }),
                   invalid, {f.blame, "samples is 4294967302"});
  std::vector<feature_bags> declared = f.rig.request_of(f.given);
  declared[1].broadcast = f.culprit;
  check_same_error(sharded.send(declared, f.given.samples).status(), invalid,
                   {f.blame, "feature 1 is broadcast", "sharded"});
  f.check_untouched(sharded);
}

TEST_CASE("a bad argument on one rank fails the lookup or the backward pass on all") {
  faulty f;
  const auto sharded = f.rig.make(link_of(world_ranks())).value();
  const dist::batch sent = sharded.send(f.rig.request_of(f.given), 6).value();
  const tensor_view<float, 2> gradient = f.rig.gradient_of(f.given);
  const tensor_view<float, 2> out = f.rig.output_for(f.given);
  check_same_error(sharded.lookup(sent, out.slice(0, 0, f.culprit ? 5 : 6)), invalid,
                   {f.blame, "5 rows", "6 samples"});
  check_same_error(sharded.lookup(f.culprit ? dist::batch() : sent, out), invalid,
                   {f.blame, "batch"});
#if defined(ROWPOOL_TEST_CUDA)
  floats pageable(static_cast<std::size_t>(out.size()));
  if (int reaches = 0;
      cudaDeviceGetAttribute(&reaches, cudaDevAttrPageableMemoryAccess, 0) == 0 && reaches == 0) {
    check_same_error(sharded.lookup(sent, f.culprit ? view(pageable.data(), 6, out.shape[1]) : out),
                     invalid, {f.blame, "out"});
  }
#endif
  check_same_error(
      sharded.backward(sent, gradient.slice(1, 0, f.culprit ? 23 : 24), adagrad{}, f.step), invalid,
      {f.blame, "gradient", "24 columns"});
  check_same_error(sharded.backward(sent, gradient, adagrad{f.culprit ? nan : 0.1F}, f.step),
                   invalid, {f.blame, "epsilon"});
  training_step wild{.learning_rate = f.culprit ? infinity : 1};
  check_same_error(sharded.backward(sent, gradient, adagrad{}, wild), invalid,
                   {f.blame, "learning rate"});
  for (const std::int64_t count : {std::int64_t{-1}, detail::int64_max}) {
    training_step uncountable{f.culprit ? count : 0};
    check_same_error(sharded.backward(sent, gradient, adagrad{}, uncountable), invalid,
                     {f.blame, detail::concat("the step has count ", count)});
  }
  check_same_error(sharded.backward(sent, gradient, adam{}, f.step), invalid, {"columns of state"});
  check_same_error(sharded.backward(sent, gradient, lars{}, f.step), invalid,
                   {"lars needs whole rows", "'wide'"});
  check_same_error(sharded.backward(sent, gradient, rowwise_adagrad{}, f.step), invalid,
                   {"needs whole rows"});
  CHECK(f.step.count == 0);
  f.check_untouched(sharded);
  require_ok(sharded.backward(sent, gradient, adagrad{}, f.step));
}

TEST_CASE("a gradient that is not finite on one rank refuses the step on all") {
  faulty f;
  f.rig.whole.wire = GENERATE(row_format::fp32, row_format::bf16);
  const auto sharded = f.rig.make(link_of(world_ranks())).value();
  const rank_batch rows = rank_batch::of_every_row(f.rig.whole);
  const floats before = f.rig.look_up(sharded, rows);
  const dist::batch sent = sharded.send(f.rig.request_of(rows), rows.samples).value();
  const auto backward_with = [&](std::size_t feature, float value,
                                 const backward_options& options) {
    rank_batch changed = rows;
    for (std::size_t each = 0; each < 3; ++each) {
      changed.features[each].gradient.assign(
          static_cast<std::size_t>(rows.samples * f.rig.whole.tables[each].width), 1);
    }
    changed.features[feature].gradient[1] = world_rank() == world_ranks() / 2 ? value : 1;
    return sharded.backward(sent, f.rig.gradient_of(changed), adagrad{}, f.step, options);
  };
  f.step = {40, 0.5F};
  for (std::size_t feature = 0; feature < 3; ++feature) {
    const std::string name = detail::concat("'", f.rig.whole.tables[feature].name, "'");
    for (const float value : {nan, -infinity}) {
      for (const float limit : {0.0F, 0.5F}) {
        check_same_error(backward_with(feature, value, {.max_gradient = limit}),
                         errc::not_representable, {name, "not finite"});
      }
    }
  }
  // Adagrad would square it.
  check_same_error(backward_with(2, 1e30F, {}), errc::not_representable,
                   {"'stored'", "would overflow"});
  CHECK(f.step.count == 40);
  CHECK((sharded.tiers() == nullptr || sharded.tiers()->step().value().count == 0));
  check_close(f.rig.look_up(sharded, rows), before, 0);

  const auto non_finite_values = [&] {
    const floats now = f.rig.look_up(sharded, rows);
    const auto is_bad = [](float value) { return !std::isfinite(value); };
    return std::ranges::count_if(now, is_bad) - std::ranges::count_if(before, is_bad);
  };
  require_ok(backward_with(1, infinity, {.max_gradient = 0.5F, .check_finite = false}));
  CHECK(non_finite_values() == 0);
  require_ok(backward_with(2, nan, {.check_finite = false}));
  CHECK(non_finite_values() == 1);
}

TEST_CASE("a cache with no room for a batch fails the lookup on all") {
  faulty f;
  f.rig.own.tiers.batch_indices = 3;
  const auto sharded = f.rig.make(link_of(world_ranks())).value();
  const dist::batch sent = sharded.send(f.rig.request_of(f.given), 6).value();
  sharded.prefetch(sent);
  check_same_error(sharded.lookup(sent, f.rig.output_for(f.given)), invalid,
                   {f.blame, "batch_indices is 3"});
}

TEST_CASE("ranks that are out of step are told so") {
  if (world_ranks() == 1) {
    return;
  }
  faulty f;
  const auto sharded = f.rig.make(link_of(world_ranks())).value();
  {
    const dist::batch first = sharded.send(f.rig.request_of(f.given), 6).value();
    const dist::batch second = sharded.send(f.rig.request_of(f.given), 6).value();
    const tensor_view<float, 2> gradient = f.rig.gradient_of(f.given);
    const tensor_view<float, 2> out = f.rig.output_for(f.given);
    check_same_error(sharded.lookup(f.culprit ? second : first, out), invalid,
                     {f.blame, "which batch"});
    check_same_error(f.culprit ? sharded.backward(first, gradient, adagrad{}, f.step)
                               : sharded.lookup(first, out),
                     invalid, {f.blame, "calls backward while rank 0 calls lookup"});
    check_same_error(sharded.backward(first, gradient, adagrad{f.culprit ? 1.F : 2.F}, f.step),
                     invalid, {f.blame, "the optimizer"});
    for (const backward_options& other :
         {backward_options{.max_gradient = 1}, backward_options{.stochastic_rounding = false},
          backward_options{.seed = 1}, backward_options{.check_finite = false}}) {
      check_same_error(sharded.backward(first, gradient, adagrad{}, f.step,
                                        f.culprit ? other : backward_options{}),
                       invalid, {f.blame, "the options", "seed"});
    }
    training_step ahead{f.culprit ? 1 : 0};
    check_same_error(sharded.backward(first, gradient, adagrad{}, ahead), invalid,
                     {f.blame, "the step"});
  }
  f.check_untouched(sharded);
}

TEST_CASE("ranks that call different tables on one transport are told so") {
  if (world_ranks() == 1) {
    return;
  }
  faulty f;
  faulty other;
  const auto link = link_of(world_ranks());
  const std::array both{f.rig.make(link).value(), other.rig.make(link).value()};
  check_same_error(both[f.culprit ? 1 : 0].send(f.rig.request_of(f.given), 6).status(), invalid,
                   {f.blame, "other sharded tables"});
  f.check_untouched(both[0]);
  other.check_untouched(both[1]);
}

TEST_CASE("ranks that disagree about the model, or whose rows do not fit it, make nothing") {
  const auto make_with = [](const auto& spoil) {
    faulty f;
    if (f.culprit) {
      spoil(f.rig);
    }
    return f.rig.make(link_of(world_ranks())).status();
  };
  const std::string blame = faulty().blame;
  const auto check = [&](std::string_view words, const std::function<void(ranks_rig&)>& spoil) {
    check_same_error(make_with(spoil), invalid, {blame, words});
  };
  check("gives the rows of", [](ranks_rig& r) { r.own.rows.pop_back(); });
  check("the store is null", [](ranks_rig& r) { r.own.store = nullptr; });
  check("expected 9 x 8 fp16", [](ranks_rig& r) { r.whole.tables[0].layout = {row_format::fp16}; });
  check("name of its own", [](ranks_rig& r) { r.whole.tables[1].name = "wide"; });
  check("wire format is int8", [](ranks_rig& r) { r.whole.wire = row_format::int8; });
  check("takes the maximum", [](ranks_rig& r) { r.whole.features[1].pooling = pooling::max; });
  check("no shard has row 39", [](ranks_rig& r) { --r.shards[3].rows; });
  check("25 rows from 14 on", [](ranks_rig& r) { --r.shards[3].first_row; });
  check("only its rows or only its columns", [](ranks_rig& r) { --r.shards[2].columns; });
  check("has no shard", [](ranks_rig& r) { r.shards.pop_back(); });
  check("on rank 77", [](ranks_rig& r) { r.shards[0].rank = 77; });
  if (world_ranks() > 1) {
    check("the model's tables", [](ranks_rig& r) { r.whole.tables[1].name = "tall"; });
    check("the model's features", [](ranks_rig& r) { r.whole.features[0].padding_index = 1; });
    check("the shards", [](ranks_rig& r) { std::swap(r.shards[0], r.shards[2]); });
    check("wire format", [](ranks_rig& r) { r.whole.wire = row_format::bf16; });
  }
  check_invalid(faulty().rig.make(nullptr).status(), {"transport is null"});
}

}  // namespace
}  // namespace rowpool::test
