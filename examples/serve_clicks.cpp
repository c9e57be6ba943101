// The whole loop of a click model on raw hashes: train, publish, serve from several threads, and
// apply deltas while they run.
//
//     serve_clicks [LOG [FORMAT [THREADS]]]
//
// LOG is in Criteo's format. Without it, or as "-", the data is generated. The servers score the
// last fifth of the samples, which is held out. The model and its deltas are written to the current
// folder, in int8 by default.

#include <atomic>
#include <chrono>
#include <cstdio>
#include <future>
#include <string>
#include <utility>
#include <vector>

#include <rowpool/hashed.hpp>
#include <rowpool/interop/eigen.hpp>
#include <rowpool/io.hpp>

#include "click_log.hpp"

namespace rp = rowpool;

namespace {

using namespace clicks;

constexpr int width = 16;
constexpr int rounds = 8;

/// The model has nothing but its tables: the log odds are the mean column of the categories' summed
/// rows.
Eigen::ArrayXf log_odds(const rp::plan& plan, const rp::request& input) {
  matrix rows(batch, plan.width());
  rp::pooled_lookup(rp::cpu::executor(), plan, input, rp::from_eigen(rows).value())
      .throw_if_error();
  return rows.rowwise().sum() / width;
}

class click_trainer {
 public:
  click_trainer() {
    std::vector<rp::trained_table> tables;
    std::vector<rp::feature> features;
    for (int c = 0; c < categories; ++c) {
      // An id that occurs only once would not repay its row.
      tables.push_back(
          rp::hashed_table::make(exec_, {.width = width,
                                         .state_columns = optimizer::state.columns(width),
                                         .admission = {.min_count = 2}})
              .value());
      features.push_back({.table = c, .padding_index = missing});
      names_.push_back(table_name(names_.size()));
    }
    trainer_ = rp::make_trainer(exec_, tables, features).value();
    workspace_.resize(static_cast<std::size_t>(
        rp::grouping_bytes(exec_, trainer_, {categories * batch, categories * batch}).value()));
  }

  /// Returns how many ids got a row.
  std::int64_t learn(const samples& all, int number) {
    const auto input = all.request(number);
    const std::int64_t admitted = rp::admit(exec_, trainer_, input).value().rows;
    const matrix gradient = gradient_of(log_odds(trainer_.forward(), input), all, number)
                                .replicate(1, categories * width) /
                            width;
    const rp::grouping touched =
        rp::group_pooled(exec_, trainer_, input, rp::from_eigen(gradient).value(),
                         {.workspace = workspace_})
            .value();
    rp::update(exec_, touched, optimizer{.epsilon = 1e-3F}, &step_).throw_if_error();
    return admitted;
  }

  void publish(const std::string& path, const rp::io::publish_options& how) const {
    rp::io::publish(exec_, path, trainer_, names_, how).throw_if_error();
  }

 private:
  using optimizer = rp::rowwise_adagrad;

  rp::cpu::executor exec_;
  rp::trainer trainer_;
  std::vector<std::string> names_;
  rp::training_step step_{.learning_rate = 0.2F};
  std::vector<std::byte> workspace_;
};

float held_out_loss(const rp::plan& plan, const samples& all, int first) {
  float loss = 0;
  for (int number = first; number < all.batches(); ++number) {
    loss += loss_of(log_odds(plan, all.request(number)), all, number);
  }
  return loss / static_cast<float>(all.batches() - first);
}

/// Threads that score the held-out samples again and again, until they are destroyed.
class servers {
 public:
  servers(const rp::plan& plan, const samples& all, int first, long threads)
      : passes_(static_cast<std::size_t>(threads)) {
    for (std::atomic<long>& passes : passes_) {
      threads_.push_back(std::async(std::launch::async, [&, plan, first] {
        for (; !is_stopped_; ++passes) {
          loss_ = held_out_loss(plan, all, first);
        }
      }));
    }
  }
  servers(const servers&) = delete;
  servers& operator=(const servers&) = delete;
  ~servers() { is_stopped_ = true; }

  /// Waits until each thread has made a whole pass that began after this call. Throws what one
  /// threw.
  float loss() {
    for (std::size_t t = 0; t < threads_.size(); ++t) {
      for (const long enough = passes_[t] + 2; passes_[t] < enough;) {
        if (threads_[t].wait_for(std::chrono::milliseconds(1)) == std::future_status::ready) {
          threads_[t].get();
        }
      }
    }
    return loss_;
  }

 private:
  std::atomic<bool> is_stopped_ = false;
  std::atomic<float> loss_ = 0;
  std::vector<std::atomic<long>> passes_;
  std::vector<std::future<void>> threads_;
};

}  // namespace

int main(int argc, char** argv) try {
  const long threads = argc > 3 ? std::strtol(argv[3], nullptr, 10) : 2;
  if (argc > 4 || threads < 1 || threads > 1024) {
    throw std::runtime_error("expected [LOG [FORMAT [THREADS]]], with 1 to 1024 threads");
  }
  const rp::row_layout layout{rp::parse_row_format(argc > 2 ? argv[2] : "int8").value()};
  const samples all = load(argc > 1 ? argv[1] : "-");
  const int trained = all.batches() * 4 / 5;
  const rp::cpu::executor exec;

  click_trainer trainer;
  std::string last = "clicks.model.safetensors";
  trainer.publish(last, {.layout = layout});
  const rp::live_plan live =
      rp::io::make_live_plan(exec, rp::io::open_model(exec, last).value()).value();
  servers serving(live.plan(), all, trained, threads);
  std::printf("the empty model: served loss %.4f\n", double{serving.loss()});

  for (int round = 1, number = 0; round <= rounds; ++round) {
    std::int64_t admitted = 0;
    for (; number < trained * round / rounds; ++number) {
      admitted += trainer.learn(all, number);
    }
    const std::string delta = "clicks.delta-" + std::to_string(round) + ".safetensors";
    trainer.publish(delta, {.since = std::exchange(last, delta)});
    rp::io::apply_delta(exec, live, delta).throw_if_error();
    std::printf("delta %d, with %5lld new ids: served loss %.4f\n", round,
                static_cast<long long>(admitted), double{serving.loss()});
  }

  trainer.publish("clicks.final.safetensors", {.layout = layout});
  const float fresh = held_out_loss(
      rp::io::open_model(exec, "clicks.final.safetensors").value().plan(), all, trained);
  const bool is_same = fresh == serving.loss();
  std::printf("a fresh publication has %s loss\n", is_same ? "the same" : "ANOTHER");
  return is_same ? 0 : 1;
} catch (const std::exception& failure) {
  static_cast<void>(std::fprintf(stderr, "serve_clicks: %s\n", failure.what()));
  return 2;
}
