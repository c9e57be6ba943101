#include <cmath>
#include <set>

#include <rowpool/live.hpp>

#include "src/reference/reference.hpp"
#include "tests/ops/rig.hpp"

namespace rowpool::test {
namespace {

using ranked_ids = std::vector<std::pair<float, std::int64_t>>;

/// A plan, some queries and their lists, in memory that both sides can reach.
class scorer {
 public:
  scorer(rig& on, plan given, std::int64_t queries, const floats& values)
      : on_(on),
        plan_(std::move(given)),
        queries_(on.matrix(queries, plan_.feature_widths()[0], values)) {}

  [[nodiscard]] ops::id_lists lists(const longs& ids, const longs& offsets) const {
    return {on_.put(ids), on_.put(offsets)};
  }

  [[nodiscard]] ops::score_options room(std::int64_t k = 0, std::int64_t excluded = 0) const {
    const auto bytes =
        ops::score_workspace_bytes(on_.exec, plan_, {queries_.shape[0], k, excluded}).value();
    return {0, on_.put(std::vector(detail::to_size(bytes), std::byte{0xEE})), on_.record()};
  }

  [[nodiscard]] result<floats> scores(const ops::id_lists& candidates) const {
    const std::span out = on_.put(floats(detail::to_size(candidates.ids.size()), 77));
    ROWPOOL_TRY(on_.settle(ops::score(on_.exec, plan_, queries_, candidates, out, room())));
    return copy_of(out);
  }

  /// Of the whole table, if there are no candidates.
  [[nodiscard]] result<std::vector<ranked_ids>> best(std::int64_t k,
                                                     const ops::id_lists& candidates = {},
                                                     const ops::id_lists& excluded = {}) const {
    const std::int64_t queries = queries_.shape[0];
    const std::span ids = on_.put(longs(detail::to_size(queries * (k + 1)), 77));
    const ops::ranking out{view(ids.data(), queries, k, k + 1), on_.matrix(queries, k),
                           on_.put(longs(detail::to_size(queries)))};
    const ops::score_options options = room(k, excluded.ids.size());
    const status done =
        on_.settle(candidates.offsets.empty()
                       ? ops::top_k_of_table(on_.exec, plan_, queries_, out, options, excluded)
                       : ops::top_k(on_.exec, plan_, queries_, candidates, out, options, excluded));
    if (!done) {
      CHECK(std::ranges::count(ids, 77) == std::ssize(ids));
      return done;
    }
    std::vector<ranked_ids> all(detail::to_size(queries));
    for (std::int64_t q = 0; q < queries; ++q) {
      for (std::int64_t i = 0; i < k; ++i) {
        if (i < out.counts.data()[q]) {
          all.data()[q].emplace_back(out.scores(q, i), out.ids(q, i));
        } else if (out.ids(q, i) != -1 || out.scores(q, i) != -infinity) {
          return detail::invalid("place ", i, " is not padded");
        }
      }
    }
    return all;
  }

 private:
  rig& on_;
  plan plan_;
  tensor_view<float, 2> queries_;
};

/// A copy whose rows start `offset` bytes past an aligned address.
mutable_table_view placed_on(rig& on, const table_view& rows, std::size_t offset = 0) {
  const auto bytes = detail::to_size(table_bytes(rows.rows, rows.width, rows.layout).value());
  const mutable_table_view made =
      place_table(on.put(std::vector<std::byte>(offset + bytes)).subspan(offset), rows.rows,
                  rows.width, rows.layout)
          .value();
  require_ok(quantize_into(portable::executor(), rows, made));
  return made;
}

ranked_ids first_of(ranked_ids all, std::int64_t k) {
  std::ranges::sort(all, {}, [](const auto& each) { return std::pair(-each.first, each.second); });
  all.resize(std::min(all.size(), detail::to_size(k)));
  return all;
}

TEST_CASE("scores are right in every layout, with the same bits wherever a row lies") {
  ON_EACH_RIG(on);
  dice random(1);
  const longs ids{4, 0, pruned, 2, 2, 1, 3, 4, 0};
  const longs offsets{0, 6, 6, 9};
  for (const row_layout& layout : all_layouts()) {
    for (const std::int64_t wanted :
         {random.between(1, 15), random.between(16, 140), random.between(513, 700)}) {
      const std::int64_t width = width_for(layout, wanted);
      CAPTURE(to_string(layout.format), layout.scales, layout.scale_type, width);
      const table stored = encoded(random.reals(5 * width), width, layout);
      const floats queries = random.reals(3 * width);
      const auto scores_at = [&](std::size_t offset) {
        const scorer run(on, make_plan(on.exec, {placed_on(on, stored.view(), offset)}).value(), 3,
                         queries);
        return run.scores(run.lists(ids, offsets)).value();
      };
      const floats found = scores_at(0);
      CHECK(found == scores_at(random.pick<std::size_t>({1, 4, 8})));
      CHECK(found[3] == found[4]);
      for (std::size_t i = 0; i < ids.size(); ++i) {
        const float* query = queries.data() + (i < 6 ? 0 : 2 * width);
        double exact = 0;
        double size = 0;
        for (const reference::bounded& each : reference::select(stored.view(), {}, ids[i], {})) {
          exact += *query * each.value;
          size += std::abs(*query++) *
                  std::max(std::abs(each.value), each.tolerance / (2 * reference::roundoff));
        }
        REQUIRE(std::abs(found[i] - exact) <=
                static_cast<double>(width + 4) * reference::roundoff * size);
      }
      on.release();
    }
  }
}

TEST_CASE("the top k are those that a sort gives, with ties by id and without the excluded") {
  ON_EACH_OPS_RIG(on);
  dice random(2);
  const std::int64_t queries = GENERATE(1, 5);
  const std::int64_t k = GENERATE(1, 33, 100);
  constexpr std::int64_t rows = 2 * many;
  // Small whole numbers, whose scores are exact and often equal.
  const floats values = as<float>(draw(random, 4 * rows, -9, 9));
  const floats asked = as<float>(draw(random, 4 * queries, -3, 3));
  const scorer run(on, make_plan(on.exec, {on.matrix(rows, 4, values)}).value(), queries, asked);
  const auto ranked = [&](std::int64_t q, std::int64_t id) {
    return std::pair(std::inner_product(&values.data()[4 * id], &values.data()[4 * id + 3] + 1,
                                        &asked.data()[4 * q], 0.0F),
                     id);
  };
  const std::vector<ranked_ids> unfiltered = run.best(k).value();
  longs excluded;
  longs excluded_offsets{0};
  longs candidates;
  longs offsets{0};
  std::vector<ranked_ids> of_table;
  std::vector<ranked_ids> of_lists;
  for (std::int64_t q = 0; q < queries; ++q) {
    longs own = draw(random, q == 1 ? 0 : 70, -5, rows + 5);
    for (const auto& [score, id] : unfiltered.data()[q]) {
      own.push_back(random.one_in(2) ? id : -7);
    }
    const std::set left_out(own.begin(), own.end());
    excluded.insert(excluded.end(), own.begin(), own.end());
    excluded_offsets.push_back(std::ssize(excluded));
    const auto best_among = [&](const longs& ids, bool filters) {
      ranked_ids all;
      for (const std::int64_t id : ids) {
        if (id != pruned && !(filters && left_out.contains(id))) {
          all.push_back(ranked(q, id));
        }
      }
      return first_of(all, k);
    };
    CHECK((unfiltered.data()[q] == best_among(from_to(0, rows), false)));
    of_table.push_back(best_among(from_to(0, rows), true));
    const longs listed = draw(random, q == 0 ? many : 20 * (q - 1), -1, q == 3 ? 9 : rows - 1);
    candidates.insert(candidates.end(), listed.begin(), listed.end());
    offsets.push_back(std::ssize(candidates));
    of_lists.push_back(best_among(listed, true));
  }
  const ops::id_lists without = run.lists(excluded, excluded_offsets);
  CHECK((run.best(k, {}, without).value() == of_table));
  CHECK((run.best(k, run.lists(candidates, offsets), without).value() == of_lists));
}

TEST_CASE("NaN ranks last, and both zeros are one score") {
  ON_EACH_OPS_RIG(on);
  const scorer run(
      on, make_plan(on.exec, {on.matrix(5, 1, {nan, 0, -infinity, -0.0F, infinity})}).value(), 1,
      {1});
  longs order;
  const auto best = run.best(9).value();
  std::ranges::transform(best[0], std::back_inserter(order),
                         [](const auto& each) { return each.second; });
  CHECK(order == longs{4, 1, 3, 2, 0});
}

TEST_CASE("a remapped table is ranked by its ids") {
  ON_EACH_OPS_RIG(on);
  const table_view rows = on.matrix(3, 1, {5, 7, 5});
  const auto scorer_of = [&](const row_remap& remap, const feature& how = {}) {
    return scorer(on, make_plan(on.exec, {rows.with_remap(remap)}, {how}).value(), 1, {2});
  };
  const ints array{2, -1, 1, 0, 1};
  CHECK(scorer_of(remap_by_array(on.put(array)), {.padding_index = 4}).best(9).value()[0] ==
        ranked_ids{{14, 2}, {10, 0}, {10, 3}});
  const std::span slots = on.put(ints(detail::to_size(remap_hash_size(5))));
  require_ok(fill_remap_hash(slots, array));
  CHECK(scorer_of(remap_by_hash(slots, 5)).best(3).value()[0] ==
        ranked_ids{{14, 2}, {14, 4}, {10, 0}});

  const key_index index = key_index::of(longs{1LL << 50, -1, -9}).value();
  row_remap keys = index.remap();
  keys.entries = on.put(values_of(keys.entries));
  const scorer keyed = scorer_of(keys);
  CHECK(keyed.best(4).value()[0] == ranked_ids{{14, -1}, {10, -9}, {10, 1LL << 50}});
  const ops::id_lists some = keyed.lists({3, -9, -1}, {0, 3});
  CHECK(keyed.scores(some).value() == floats{0, 10, 14});
  CHECK(keyed.best(3, some, keyed.lists({-1}, {0, 1})).value()[0] == ranked_ids{{10, -9}});

  const scorer folded = scorer_of({}, {.transform = id_transform::modulo});
  CHECK(folded.best(2, folded.lists({9, 4, 3}, {0, 3})).value()[0] == ranked_ids{{14, 4}, {10, 3}});
  check_invalid(folded.best(2).status(), {"transform"});
}

TEST_CASE("scores follow a live table") {
  ON_EACH_OPS_RIG(on);
  floats values(2 * 32, 1);
  const table stored = encoded(values, 32, {row_format::mxfp8, scale_placement::separate});
  const live_plan live = make_live_plan(on.exec, {placed_on(on, stored.view())}).value();
  const scorer run(on, live.plan(), 1, floats(32, 1));
  CHECK(run.best(1).value()[0] == ranked_ids{{32, 0}});
  std::ranges::fill(values, 4);
  require_ok(live.update(on.exec, {{0, longs{1}, view(values.data(), 1, 32)}}));
  CHECK(run.best(1).value()[0] == ranked_ids{{128, 1}});
}

TEST_CASE("scoring names what is wrong, and leaves a ranking as it was") {
  ON_EACH_OPS_RIG(on);
  const plan rows = make_plan(on.exec, {on.matrix(3, 2)}).value();
  const scorer run(on, rows, 2, floats(4));
  const ops::id_lists beyond = run.lists({0, 1, 3, -2}, {0, 1, 4});
  check_error(run.scores(beyond).status(), errc::index_out_of_range,
              {"bag 1, position 2", "index 3"});
  check_error(run.best(2, beyond).status(), errc::index_out_of_range, {"index 3"});
  check_error(run.scores(run.lists({0}, {0, 2, 1})).status(), errc::bad_offsets, {"offsets[1]"});
  check_error(run.best(2, {}, run.lists({0}, {0, 1, 2})).status(), errc::bad_offsets,
              {"excluded.offsets[2]"});
  check_invalid(run.scores(run.lists({0}, {0, 1})).status(), {"2 offsets", "2 queries"});
  check_invalid(run.best(0).status(), {"k of 1 or more"});
  check_invalid(ops::score_workspace_bytes(on.exec, rows, {1, 1 << 21}).status(), {"k is"});

  const ops::id_lists good = run.lists({0}, {0, 1, 1});
  const std::span one = on.put(floats(1));
  on.refuses(ops::score(on.exec, rows, on.matrix(2, 3), good, one, run.room()),
             {"3 columns", "expected 2"});
  on.refuses(ops::score(on.exec, rows, on.matrix(2, 2), good, {}, run.room()), {"scores has 0"});
  on.refuses(ops::score(on.exec, rows, on.matrix(2, 2), good, one, {1, {}, on.record()}),
             {"no feature 1"});
  on.refuses(ops::score(on.exec, plan{}, on.matrix(2, 2), good, one, run.room()), {"placeholder"});
  const ops::ranking out{view(on.put(longs(2)).data(), 2, 1)};
  on.refuses(ops::top_k(on.exec, rows, on.matrix(2, 2), good, out, run.room()), {"workspace has"});
  CHECK(scorer(on, rows, 0, {}).best(3).value().empty());
  CHECK(
      scorer(on, make_plan(on.exec, {on.matrix(0, 2)}).value(), 1, {}).best(3).value()[0].empty());
}

}  // namespace
}  // namespace rowpool::test
