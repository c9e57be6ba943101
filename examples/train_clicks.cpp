// Trains a small click model: an embedding for each of 26 categories, and two dense layers in
// Eigen.
//
//     train_clicks [LOG [CHECKPOINT]]
//
// LOG is in Criteo's format. Without it, or as "-", the data is generated. The last fifth of the
// samples is held out.

#include <algorithm>
#include <iostream>
#include <string>
#include <vector>

#include <rowpool/interop/eigen.hpp>
#include <rowpool/io.hpp>
#include <rowpool/rowpool.hpp>

#include "click_log.hpp"

namespace rp = rowpool;

namespace {

using namespace clicks;

constexpr int rows = 1 << 14;  // The hashes of a category share these.
constexpr int width = 8;
/// The first layer reads the embeddings, then the counts, and then a 1 for its bias.
constexpr int embedded = categories * width;
constexpr int hidden = 32;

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
    std::vector<rp::feature> features;
    for (int c = 0; c < categories; ++c) {
      tables.emplace_back(rp::view(&embeddings_(c * rows, 0), rows, width),
                          rp::view(&state_(c * rows, 0), rows, state_.cols()));
      features.push_back(
          {.table = c, .padding_index = missing, .transform = rp::id_transform::modulo});
    }
    trainer_ = rp::make_trainer(exec_, tables, features).value();
    workspace_.resize(static_cast<std::size_t>(
        rp::grouping_bytes(exec_, trainer_, {categories * batch, categories * batch}).value()));
  }

  /// The mean log loss of a batch, from which it then learns if asked to.
  float run(const samples& all, int number, bool learns) {
    const auto input = all.request(number);
    // The embeddings are looked up straight into the first layer's input. Its last column is a
    // bias.
    matrix x = matrix::Ones(batch, embedded + counts + 1);
    x.middleCols(embedded, counts) =
        matrix::Map(all.counts.data() + number * batch * counts, batch, counts);
    rp::pooled_lookup(exec_, trainer_.forward(), input, rp::from_eigen(x).value()).throw_if_error();
    const matrix h = (x * first_.values).cwiseMax(0);
    const Eigen::ArrayXf odds = h * second_.values;

    if (learns) {
      const matrix of_odds = gradient_of(odds, all, number);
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
    return loss_of(odds, all, number);
  }

  /// Saves the dense layers as frozen tables.
  void save(const std::string& path) const {
    std::vector<rp::io::named_trained_table> named;
    for (const rp::trained_table& each : trainer_.tables()) {
      named.push_back({table_name(named.size()), each});
    }
    const auto add = [&](const char* name, const matrix& values) {
      named.push_back({name, rp::trained_table::frozen(rp::from_eigen(values).value())});
    };
    add("layer1", first_.values);
    add("layer2", second_.values);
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
};

}  // namespace

int main(int argc, char** argv) try {
  const samples all = load(argc > 1 ? argv[1] : "-");
  const int batches = all.batches();
  const int trained = batches * 4 / 5;

  click_model model;
  for (int quarter = 0; quarter <= 4; ++quarter) {
    for (int b = std::max(0, trained * (quarter - 1) / 4); b < trained * quarter / 4; ++b) {
      model.run(all, b, true);
    }
    float loss = 0;
    for (int b = trained; b < batches; ++b) {
      loss += model.run(all, b, false) / static_cast<float>(batches - trained);
    }
    std::cout << "held-out loss after " << trained * quarter / 4 * batch << " samples: " << loss
              << '\n';
  }
  if (argc > 2) {
    model.save(argv[2]);
  }
} catch (const std::exception& failure) {
  std::cerr << "train_clicks: " << failure.what() << '\n';
  return 2;
}
