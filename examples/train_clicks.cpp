// Trains a small click model: an embedding for each of 26 categories, and two dense layers in
// Eigen.
//
//     train_clicks [LOG [CHECKPOINT]]
//
// LOG is in Criteo's format: a label, 13 counts and 26 categories on each line, between tabs.
// Without it, or as "-", the data is generated. The last fifth of the samples is held out.

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <fstream>
#include <iostream>
#include <numeric>
#include <random>
#include <ranges>
#include <string>
#include <vector>

#include <rowpool/interop/eigen.hpp>
#include <rowpool/io.hpp>
#include <rowpool/rowpool.hpp>

#include "click_shape.hpp"

namespace rp = rowpool;

namespace {

using namespace clicks;

constexpr int batch = 64;

struct samples {
  std::vector<float> labels;
  std::vector<float> counts;  // [samples, counts]
  std::array<std::vector<int>, categories> ids;
};

void add_field(samples& all, int column, std::string_view text) {
  if (column > counts) {
    const auto hash =
        std::accumulate(text.begin(), text.end(), 2166136261U,
                        [](unsigned sum, unsigned char c) { return (sum ^ c) * 16777619U; });
    all.ids.data()[column - counts - 1].push_back(text.empty() ? static_cast<int>(rp::pruned)
                                                               : static_cast<int>(hash % rows));
    return;
  }
  float number = 0;
  const bool read =
      text.empty() || std::from_chars(text.begin(), text.end(), number).ptr == text.end();
  if (!read || !std::isfinite(number) || (column == 0 && text != "0" && text != "1")) {
    throw std::runtime_error("field " + std::to_string(column + 1) + " is '" + std::string(text) +
                             (column == 0 ? "'; expected 0 or 1" : "'; expected a number"));
  }
  column == 0 ? all.labels.push_back(number)
              : all.counts.push_back(std::log1p(std::max(number, 0.0F)) / 4);
}

samples read_log(const std::string& path) {
  std::ifstream file(path);
  if (!file) {
    throw std::runtime_error("cannot open " + path);
  }
  samples all;
  std::string line;
  for (long number = 1; std::getline(file, line); ++number) {
    std::erase(line, '\r');
    line.erase(0, number == 1 && line.starts_with("\xEF\xBB\xBF") ? 3 : 0);
    try {
      if (!line.empty() && std::ranges::count(line, '\t') != counts + categories) {
        throw std::runtime_error("expected 40 fields between tabs");
      }
      std::string_view rest = line;
      for (int column = 0; !line.empty() && column <= counts + categories; ++column) {
        const std::string_view field = rest.substr(0, rest.find('\t'));
        add_field(all, column, field);
        rest.remove_prefix(std::min(rest.size(), field.size() + 1));
      }
    } catch (const std::runtime_error& problem) {
      throw std::runtime_error(path + ", line " + std::to_string(number) + ": " + problem.what());
    }
  }
  return all;
}

/// Generates samples: each id has a hidden effect on the odds of a click, and the counts are noise.
samples generate(std::mt19937& random) {
  const auto unit = [&] { return static_cast<float>(random() >> 8) * 0x1p-24F; };
  samples all;
  for (int sample = 0; sample < 20'000; ++sample) {
    float odds = -1;
    for (int c = 0; c < categories; ++c) {
      const int id = static_cast<int>(300 * unit() * unit());
      all.ids.data()[c].push_back(id);
      odds += 0.5F * std::sin(static_cast<float>(id * (c + 7)));
    }
    std::generate_n(std::back_inserter(all.counts), counts, unit);
    all.labels.push_back(unit() * (1 + std::exp(-odds)) < 1 ? 1 : 0);
  }
  return all;
}

/// A dense parameter, with Adagrad.
struct parameter {
  matrix values;
  matrix squares = matrix::Constant(values.rows(), values.cols(), 1e-3F);

  void descend(const matrix& gradient) {
    squares += gradient.cwiseAbs2();
    values.array() -= 0.02F * gradient.array() / squares.array().sqrt();
  }
};

class click_model {
 public:
  click_model() {
    std::vector<rp::trained_table> tables;
    tables.reserve(categories);
    for (int c = 0; c < categories; ++c) {
      tables.emplace_back(rp::view(&embeddings_(c * rows, 0), rows, width),
                          rp::view(&state_(c * rows, 0), rows, state_.cols()));
    }
    trainer_ = rp::make_trainer(exec_, tables).value();
    workspace_.resize(static_cast<std::size_t>(
        rp::grouping_bytes(exec_, trainer_, {categories * batch, categories * batch}).value()));
  }

  /// The mean log loss of a batch, from which it then learns if asked to.
  float run(const samples& all, int first, bool learns) {
    std::array<rp::feature_bags, categories> input;
    for (std::size_t c = 0; c < input.size(); ++c) {
      input[c] = {.indices = {all.ids[c].data() + first, batch}, .length = 1};
    }
    // The embeddings are looked up straight into the first layer's input. Its last column is a
    // bias.
    matrix x = matrix::Ones(batch, embedded + counts + 1);
    x.middleCols(embedded, counts) = matrix::Map(all.counts.data() + first * counts, batch, counts);
    rp::pooled_lookup(exec_, trainer_.forward(), input, rp::from_eigen(x).value()).throw_if_error();
    const matrix h = (x * first_.values).cwiseMax(0);
    odds_ = h * second_.values;
    const Eigen::ArrayXf& odds = odds_;
    const auto labels = Eigen::ArrayXf::Map(all.labels.data() + first, batch);

    if (learns) {
      const matrix of_odds = (((-odds).exp() + 1).inverse() - labels) / batch;
      const matrix of_h = (of_odds * second_.values.transpose()).cwiseProduct(h.cwiseSign());
      const matrix of_x = of_h * first_.values.transpose();
      const rp::grouping touched =
          rp::group_pooled(exec_, trainer_, input, rp::from_eigen(of_x).value(),
                           {.workspace = workspace_})
              .value();
      rp::update(exec_, touched, optimizer{.epsilon = 1e-3F}, &step_).throw_if_error();
      second_.descend(h.transpose() * of_odds);
      first_.descend(x.transpose() * of_h);
    }
    return (odds.max(0) - odds * labels + (-odds.abs()).exp().log1p()).mean();
  }

  /// Saves the dense layers as frozen tables. It also saves one batch's ids, counts and log odds,
  /// against which a server can check its scores.
  void save(const std::string& path, const samples& all, int first) {
    run(all, first, false);
    const matrix probes = matrix::NullaryExpr(batch, categories + counts + 1, [&](auto s, auto c) {
      return c < categories            ? static_cast<float>(all.ids.data()[c].data()[first + s])
             : c < categories + counts ? all.counts.data()[(first + s) * counts + c - categories]
                                       : odds_[s];
    });
    std::vector<rp::io::named_trained_table> named;
    for (const rp::trained_table& each : trainer_.tables()) {
      named.push_back({table_name(named.size()), each});
    }
    const auto add = [&](const char* name, const matrix& values) {
      named.push_back({name, rp::trained_table::frozen(rp::from_eigen(values).value())});
    };
    add("layer1", first_.values);
    add("layer2", second_.values);
    add("probes", probes);
    rp::io::save_checkpoint(path, named, optimizer::name, step_).throw_if_error();
  }

 private:
  using optimizer = rp::rowwise_adagrad;

  rp::cpu::executor exec_;
  matrix embeddings_ = matrix::Random(categories * rows, width) * 0.01F;
  matrix state_ = matrix::Zero(categories * rows, optimizer::state.columns(width));
  parameter first_{matrix::Random(embedded + counts + 1, hidden) * 0.15F};
  parameter second_{matrix::Random(hidden, 1) * 0.3F};
  rp::trainer trainer_;
  rp::training_step step_{.learning_rate = 0.05F};
  std::vector<std::byte> workspace_;
  Eigen::ArrayXf odds_;  // The last batch's log odds.
};

}  // namespace

int main(int argc, char** argv) try {
  // NOLINTNEXTLINE(cert-msc*,bugprone-random-generator-seed): the same data on every run.
  std::mt19937 random(1);
  const samples all =
      argc > 1 && std::string_view(argv[1]) != "-" ? read_log(argv[1]) : generate(random);
  const int batches = static_cast<int>(all.labels.size() / batch);
  const int trained = batches * 4 / 5;
  if (batches < 5) {
    throw std::runtime_error("there are " + std::to_string(all.labels.size()) +
                             " samples; expected at least " + std::to_string(5 * batch));
  }

  click_model model;
  for (int quarter = 0; quarter <= 4; ++quarter) {
    for (int b = std::max(0, trained * (quarter - 1) / 4); b < trained * quarter / 4; ++b) {
      model.run(all, b * batch, true);
    }
    float loss = 0;
    for (int b = trained; b < batches; ++b) {
      loss += model.run(all, b * batch, false) / static_cast<float>(batches - trained);
    }
    std::cout << "held-out loss after " << trained * quarter / 4 * batch << " samples: " << loss
              << '\n';
  }
  if (argc > 2) {
    model.save(argv[2], all, trained * batch);
  }
} catch (const std::exception& failure) {
  std::cerr << "train_clicks: " << failure.what() << '\n';
  return 2;
}
