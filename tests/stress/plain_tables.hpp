#pragma once

// What tables should hold: a map, and the manual's rules for changing it.

#include <cmath>
#include <map>
#include <variant>

#include "tests/storage/records.hpp"
#include "tests/support/by_id.hpp"

namespace rowpool::test::stress {

inline constexpr std::int64_t width = 8;
inline constexpr std::int64_t bounded_rows = 300;
inline constexpr std::int64_t most_ids = 60;

inline storage::schema both_tables() {
  return {{{"bounded", bounded_rows, width, {}, width, true},
           {"hashed", std::nullopt, width, {}, width, true, {}, true}},
          "adagrad",
          11,
          0.5F};
}

inline longs random_ids(dice& random, int table, std::int64_t count) {
  longs ids(static_cast<std::size_t>(count));
  std::ranges::generate(ids, [&] {
    const std::int64_t id = random.between(0, random.between(0, bounded_rows - 1));
    return table == 0 ? id : raw_id(id);
  });
  return ids;
}

/// Bags of one id, with a feature for each table.
struct samples {
  static samples random(dice& random, int tables) {
    samples made{random.between(1, most_ids)};
    for (int t = 0; t < tables; ++t) {
      made.ids.push_back(random_ids(random, t, made.count));
    }
    return made;
  }

  std::int64_t count = 0;
  std::vector<longs> ids{};
};

struct training {
  /// Whole numbers, whose sums are exact in any order.
  static training random(dice& random, int tables) {
    training made{samples::random(random, tables)};
    made.gradient.resize(static_cast<std::size_t>(made.input.count * tables * width));
    std::ranges::generate(made.gradient, [&] { return static_cast<float>(random.between(-2, 2)); });
    return made;
  }

  samples input;
  floats gradient{};
};

struct setting {
  static setting random(dice& random, int table) {
    const std::int64_t count = random.between(0, 4 * most_ids);
    return {table, random_ids(random, table, count), random.reals(count * width)};
  }

  int table;
  longs ids;
  floats values;
};

struct evicting {
  static evicting random(dice& random, int table) {
    return {table, random.one_in(2) ? storage::eviction{.older_than = random.between(0, 4)}
                                    : storage::eviction{.count_below = random.between(1, 3)}};
  }

  int table;
  storage::eviction rule;
};

using change = std::variant<training, setting, evicting>;

inline change random_change(dice& random) {
  const auto table = static_cast<int>(random.between(0, 1));
  if (!random.one_in(3)) {
    return training::random(random, 2);
  }
  return random.one_in(2) ? change(setting::random(random, table))
                          : evicting::random(random, table);
}

/// A GPU may round the last bit of an update otherwise. NaN matches nothing.
inline bool are_close(std::span<const float> found, std::span<const float> expected) {
  return std::ranges::equal(found, expected,
                            [](float a, float b) { return std::abs(a - b) < 1e-5F; });
}

class plain_tables {
 public:
  /// A record of `both_tables()`.
  struct row {
    std::array<float, width> weights{};
    std::array<float, width> state{};
    storage::usage used{};
  };

  void apply(const change& any) {
    std::visit([this](const auto& each) { apply(each); }, any);
  }

  void apply(const training& given) {
    ++step.count;
    const std::size_t tables = given.input.ids.size();
    for (std::size_t t = 0; t < tables; ++t) {
      std::map<std::int64_t, std::array<float, width>> sums;
      for (std::size_t i = 0; i < given.input.ids[t].size() * width; ++i) {
        sums[given.input.ids[t][i / width]][i % width] +=
            given.gradient[(i / width * tables + t) * width + i % width];
      }
      for (const auto& [id, sum] : sums) {
        row& own = use(t, id);
        for (std::size_t c = 0; c < width; ++c) {
          own.state[c] += sum[c] * sum[c];
          own.weights[c] -=
              step.learning_rate * sum[c] / (std::sqrt(own.state[c]) + adagrad{}.epsilon);
        }
      }
    }
  }

  void apply(const setting& given) {
    std::map<std::int64_t, const float*> last;
    for (std::size_t i = 0; i < given.ids.size(); ++i) {
      last[given.ids[i]] = &given.values[i * width];
    }
    for (const auto& [id, values] : last) {
      std::copy_n(values, width, use(static_cast<std::size_t>(given.table), id).weights.begin());
    }
  }

  void apply(const evicting& given) {
    std::erase_if(rows_.data()[given.table], [&](const auto& each) {
      const storage::usage& used = each.second.used;
      return given.rule.older_than ? step.count - used.last_step > given.rule.older_than
                                   : used.count < given.rule.count_below;
    });
  }

  [[nodiscard]] floats look_up(const samples& input) const {
    floats out;
    for (std::int64_t i = 0; i < input.count; ++i) {
      for (std::size_t t = 0; t < input.ids.size(); ++t) {
        std::ranges::copy(row_of(t, input.ids[t].data()[i]).weights, std::back_inserter(out));
      }
    }
    return out;
  }

  /// As a published model does, in which an id of the hashed table may have no row.
  [[nodiscard]] floats serve(const samples& input) const {
    floats out = look_up(input);
    for (std::size_t i = 0; i < input.ids[1].size(); ++i) {
      std::fill_n(&out[(2 * i + 1) * width], rows_[1].contains(input.ids[1][i]) ? 0 : width, 0.0F);
    }
    return out;
  }

  /// Says how a store differs, or nothing.
  [[nodiscard]] std::string difference_from(const storage::row_reader& stored) const {
    const training_step last = stored.last_commit().step;
    if (last.count != step.count || last.learning_rate != step.learning_rate) {
      return detail::concat("step ", last.count, " at rate ", last.learning_rate, "; expected ",
                            step.count, " at ", step.learning_rate);
    }
    for (std::size_t t = 0; t < rows_.size(); ++t) {
      const longs ids = stored.ids(static_cast<int>(t)).value();
      if (!std::ranges::equal(ids, rows_[t], {}, {}, [](const auto& each) { return each.first; })) {
        return detail::concat("table ", t, " has other ids: ", ids.size(), " for ",
                              rows_[t].size());
      }
      std::vector<row> found(ids.size());
      stored.get({static_cast<int>(t), ids, std::as_writable_bytes(std::span(found))})
          .throw_if_error();
      for (std::size_t i = 0; i < ids.size(); ++i) {
        if (!matches(found[i], rows_[t].at(ids[i]))) {
          return detail::concat("table ", t, " has another record for id ", ids[i]);
        }
      }
    }
    return {};
  }

  training_step step;

 private:
  static bool matches(const row& found, const row& expected) {
    return are_close(found.weights, expected.weights) && found.state == expected.state &&
           found.used.count == expected.used.count &&
           found.used.last_step == expected.used.last_step;
  }

  /// An unseen row is as docs/store-format.md says.
  [[nodiscard]] row row_of(std::size_t table, std::int64_t id) const {
    if (const auto found = rows_[table].find(id); found != rows_[table].end()) {
      return found->second;
    }
    static const storage::schema tables = both_tables();
    using detail::mix;
    const std::uint64_t key = mix(mix(mix(tables.seed) + table) + static_cast<std::uint64_t>(id));
    row unseen;
    for (std::size_t c = 0; c < width; ++c) {
      unseen.weights[c] =
          (static_cast<float>(mix(key + c) >> 40) * 0x1p-23F - 1) * tables.initial_range;
    }
    return unseen;
  }

  row& use(std::size_t table, std::int64_t id) {
    row& own = rows_[table].try_emplace(id, row_of(table, id)).first->second;
    own.used = {static_cast<std::uint32_t>(step.count), own.used.count + 1};
    return own;
  }

  std::array<std::map<std::int64_t, row>, 2> rows_;
};

}  // namespace rowpool::test::stress
