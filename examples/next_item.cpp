// Learns which item a user reviews next, and ranks the whole catalogue for each user.
//
//     next_item [HISTORIES]
//
// A line of HISTORIES has a user's id and then that user's items, oldest first, as numbers with
// spaces between. Without the file, histories are generated. Each user's last item is held out.
//
// A user is a weighted sum of the rows of their latest items, and an item's score is the dot
// product of that with its row in a second table.

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <numeric>
#include <random>
#include <vector>

#include <rowpool/ops.hpp>
#include <rowpool/rowpool.hpp>

#include "histories.hpp"

namespace rp = rowpool;

namespace {

constexpr std::int64_t width = 64;
constexpr std::int64_t window = 8;    // The latest items that count.
constexpr std::int64_t choices = 32;  // The right item, and others at random.
constexpr std::int64_t batch = 256;
constexpr std::int64_t shown = 10;
constexpr int epochs = 8;

using floats = std::vector<float>;
using longs = std::vector<std::int64_t>;

template <class T>
std::vector<T> many(std::int64_t count, T value = {}) {
  return std::vector<T>(static_cast<std::size_t>(count), value);
}

/// The offsets of `count` lists of one length.
longs evenly(std::int64_t count, std::int64_t length) {
  longs offsets = many<std::int64_t>(count + 1);
  std::ranges::generate(offsets, [&, next = -length]() mutable { return next += length; });
  return offsets;
}

/// The ends of some histories as bags, in which later items weigh more.
class latest_items {
 public:
  latest_items(const rp::cpu::executor& exec, const histories& from)
      : ids_(many<std::int64_t>(from.users() * window)), offsets_(evenly(from.users(), window)) {
    const auto latest = rp::ops::jagged_offsets(from.offsets)
                            .with({.keep = rp::ops::side::end, .pad = rp::ops::side::start});
    rp::ops::jagged_to_padded_dense(exec, from.items, latest,
                                    rp::view(ids_.data(), from.users(), window), {}, rp::pruned)
        .throw_if_error();
    for (std::int64_t i = 0; i < std::ssize(ids_); ++i) {
      weights_.push_back(std::pow(0.7F, static_cast<float>(window - 1 - i % window)));
    }
  }

  [[nodiscard]] rp::bags request() const { return {ids_, offsets_, weights_}; }

 private:
  longs ids_;
  longs offsets_;
  floats weights_;
};

/// A table that learns.
class learner {
 public:
  learner(const rp::cpu::executor& exec, std::int64_t items, std::mt19937& random)
      : exec_(exec), values_(many<float>(items * width)), state_(many<float>(items)) {
    std::ranges::generate(values_,
                          [&] { return (static_cast<float>(random()) * 0x1p-32F - 0.5F) / 16; });
    trainer_ =
        rp::make_trainer(
            exec, {{rp::view(values_.data(), items, width), rp::view(state_.data(), items, 1)}})
            .value();
    workspace_ =
        many<std::byte>(rp::grouping_bytes(exec, trainer_, {batch * choices, batch}).value());
  }

  [[nodiscard]] const rp::plan& plan() const { return trainer_.forward(); }

  /// Takes a step, given the gradient of the pooled bags.
  void descend(const rp::bags& input, const floats& gradient) {
    const auto rows = rp::group_pooled(
        exec_, trainer_, input, rp::view(gradient.data(), batch, width), {.workspace = workspace_});
    rp::update(exec_, rows.value(), rp::rowwise_adagrad{.epsilon = 1e-3F}, &step_).throw_if_error();
  }

 private:
  rp::cpu::executor exec_;
  floats values_;
  floats state_;
  rp::trainer trainer_;
  std::vector<std::byte> workspace_;
  rp::training_step step_{.learning_rate = 0.05F};
};

floats pooled(const rp::cpu::executor& exec, const rp::plan& table, const rp::bags& input) {
  const std::int64_t bags = input.offsets.size() - 1;
  floats out = many<float>(bags * width);
  rp::pooled_lookup(exec, table, input, rp::view(out.data(), bags, width)).throw_if_error();
  return out;
}

/// One step of a softmax over each user's choices, of which the first is right.
void train(const rp::cpu::executor& exec, learner& seen, learner& next, const histories& users,
           const longs& candidates) {
  const latest_items latest(exec, users);
  const floats queries = pooled(exec, seen.plan(), latest.request());
  const longs offsets = evenly(batch, choices);
  floats scores(candidates.size());
  rp::ops::score(exec, next.plan(), rp::view(queries.data(), batch, width), {candidates, offsets},
                 scores)
      .throw_if_error();
  for (auto own = scores.begin(); own != scores.end(); own += choices) {
    const float most = *std::max_element(own, own + choices);
    std::transform(own, own + choices, own, [&](float score) { return std::exp(score - most); });
    const float total = std::accumulate(own, own + choices, 0.0F);
    std::transform(own, own + choices, own, [&](float odds) { return odds / total; });
    *own -= 1;
  }
  // With the scores' gradients as weights, a lookup gives the queries' gradient, and its backward
  // pass the rows'.
  const rp::bags weighted{candidates, offsets, scores};
  seen.descend(latest.request(), pooled(exec, next.plan(), weighted));
  next.descend(weighted, queries);
}

/// Prints how often a user's held-out item is among the best, without those already reviewed.
void report(const rp::cpu::executor& exec, const char* label, const rp::table_view& items,
            const floats& queries, const histories& known, const longs& held_out) {
  const rp::plan catalogue = rp::make_plan(exec, {items}).value();
  const std::int64_t users = known.users();
  auto workspace = many<std::byte>(
      rp::ops::score_workspace_bytes(exec, catalogue, {users, shown, std::ssize(known.items)})
          .value());
  longs best = many<std::int64_t>(users * shown);
  rp::ops::top_k_of_table(exec, catalogue, rp::view(queries.data(), users, items.width),
                          {rp::view(best.data(), users, shown)}, {.workspace = workspace},
                          {known.items, known.offsets})
      .throw_if_error();
  double hits = 0;
  for (std::int64_t i = 0; i < std::ssize(best); ++i) {
    hits += best.data()[i] == held_out.data()[i / shown] ? 1 : 0;
  }
  std::printf("%-12s next item in the top 10 for %.1f%% of users\n", label,
              100 * hits / static_cast<double>(users));
}

}  // namespace

int main(int argc, char** argv) try {
  // NOLINTNEXTLINE(cert-msc*,bugprone-random-generator-seed): the same result on every run.
  std::mt19937 random(1);
  const histories all = argc > 1 ? histories::read(argv[1]) : histories::generate(random);
  const std::int64_t items = std::ranges::max(all.items) + 1;
  histories known;
  longs held_out;
  for (std::int64_t user = 0; user < all.users(); ++user) {
    known.add(all.of(user).first(all.of(user).size() - 1));
    held_out.push_back(all.of(user).back());
  }

  rp::cpu::thread_pool threads;
  const rp::cpu::executor exec(threads);
  learner seen(exec, items, random);
  learner next(exec, items, random);
  for (std::int64_t done = 0; done < epochs * std::ssize(known.items); done += batch) {
    histories users;
    longs candidates;
    while (users.users() < batch) {
      const auto place = static_cast<std::int64_t>(random() % known.items.size());
      const std::int64_t first = *std::prev(std::ranges::upper_bound(known.offsets, place));
      users.add({known.items.data() + first, known.items.data() + place});
      candidates.push_back(known.items.data()[place]);
      std::generate_n(std::back_inserter(candidates), choices - 1,
                      [&] { return static_cast<std::int64_t>(random()) % items; });
    }
    train(exec, seen, next, users, candidates);
  }

  floats reviews = many<float>(items);
  std::ranges::for_each(known.items, [&](std::int64_t item) { ++reviews.data()[item]; });
  report(exec, "popularity", rp::view(reviews.data(), items, 1), many<float>(known.users(), 1),
         known, held_out);
  const floats queries = pooled(exec, seen.plan(), latest_items(exec, known).request());
  for (const rp::row_format format :
       {rp::row_format::fp32, rp::row_format::q8_0, rp::row_format::q4_0}) {
    const rp::table served = rp::quantize(next.plan().tables()[0], format).value();
    report(exec, std::string(to_string(format)).c_str(), served.view(), queries, known, held_out);
  }
} catch (const std::exception& failure) {
  static_cast<void>(std::fprintf(stderr, "next_item: %s\n", failure.what()));
  return 2;
}
