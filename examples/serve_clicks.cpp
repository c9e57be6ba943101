// An inference engine for the model that train_clicks saves. A request ranks many candidates for
// one user, whose features are looked up once, through a variable batch.
//
//     serve_clicks CHECKPOINT [FORMAT [THREADS]]
//
// It quantizes the tables into CHECKPOINT.FORMAT, int8 by default, and serves the model in that
// file. It checks its scores against the trained model's, and then times requests.

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <future>
#include <random>
#include <string>
#include <vector>

#include <rowpool/interop/eigen.hpp>
#include <rowpool/io/model.hpp>
#include <rowpool/rowpool.hpp>

#include "click_shape.hpp"

namespace rp = rowpool;

namespace {

using namespace clicks;

/// The first categories, and the counts, describe the user. The others describe a candidate.
constexpr int user_categories = 10;
constexpr int item_categories = categories - user_categories;

struct ranking_request {
  std::array<int, user_categories> user_ids{};
  Eigen::RowVectorXf user_counts;
  Eigen::MatrixXi item_ids;  // [candidates, item categories], column-major: feature by feature.
};

matrix read_matrix(const rp::table_view& stored, std::int64_t columns) {
  matrix values(stored.rows, columns);
  rp::dequantize(rp::cpu::executor(), stored, rp::from_eigen(values).value()).throw_if_error();
  return values;
}

/// Writes the model to serve, and returns the largest error of each column of the embeddings.
Eigen::RowVectorXf export_model(const rp::io::safetensors_file& trained, rp::row_format format,
                                const std::string& path) {
  Eigen::RowVectorXf errors(embedded);
  std::vector<rp::table> quantized;
  std::vector<rp::io::named_table> tables;
  std::vector<rp::io::named_feature> features;
  for (int c = 0; c < categories; ++c) {
    const std::string name = table_name(tables.size());
    const rp::table_view exact = rp::io::view_table(trained, name).value();
    tables.push_back({name, quantized.emplace_back(rp::quantize(exact, format).value()).view()});
    features.push_back({name, {.table = c}});
    errors.segment(c * width, width) =
        (read_matrix(exact, width) - read_matrix(tables.back().table, width))
            .cwiseAbs()
            .colwise()
            .maxCoeff();
  }
  for (const char* layer : {"layer1", "layer2"}) {
    tables.push_back({layer, rp::io::view_table(trained, layer).value()});
  }
  rp::io::save_model(path, tables, features).throw_if_error();
  return errors;
}

/// What all request threads share. It never changes.
class engine {
 public:
  explicit engine(const std::string& path)
      : model(rp::io::open_model(rp::cpu::executor(), path).value()),
        first(layer("layer1", hidden)),
        second(layer("layer2", 1)) {
    if (first.rows() != embedded + counts + 1 || second.rows() != hidden) {
      throw std::runtime_error(path + " has layers of another shape");
    }
  }

  rp::io::model model;
  matrix first;
  matrix second;

 private:
  [[nodiscard]] matrix layer(const char* name, std::int64_t columns) const {
    return read_matrix(model.tables()[model.find_table(name).value()].table, columns);
  }
};

/// One thread's buffers, which it reuses from request to request.
class ranker {
 public:
  explicit ranker(const engine& shared) : shared_(shared) {}

  /// The log odds of a click on each candidate.
  const Eigen::VectorXf& score(const ranking_request& request) {
    const std::int64_t candidates = request.item_ids.rows();
    const rp::vbe_part blocks = look_up(request);
    const auto block = [&](int feature) {
      return matrix::Map(pooled_.data() + blocks.output_offset(0, feature), blocks.bags(feature),
                         width);
    };
    const auto weights = [&](int feature) {
      return shared_.first.middleRows(feature * width, width);
    };

    // The user's share of the first layer is also worked out once.
    Eigen::RowVectorXf of_user = shared_.first.bottomRows(1);
    of_user += request.user_counts.lazyProduct(shared_.first.middleRows(embedded, counts));
    for (int f = 0; f < user_categories; ++f) {
      of_user += block(f).lazyProduct(weights(f));
    }
    hidden_ = of_user.replicate(candidates, 1);
    for (int f = user_categories; f < categories; ++f) {
      hidden_.noalias() += block(f) * weights(f);
    }
    scores_ = hidden_.cwiseMax(0).lazyProduct(shared_.second);
    return scores_;
  }

 private:
  rp::vbe_part look_up(const ranking_request& request) {
    std::array<rp::feature_bags, categories> input;
    std::array<std::int64_t, categories> batch_sizes{};
    for (std::size_t f = 0; f < input.size(); ++f) {
      const auto item_column = static_cast<Eigen::Index>(f) - user_categories;
      input[f] = {.indices = item_column < 0 ? rp::index_span(&request.user_ids[f], 1)
                                             : rp::index_span(request.item_ids.col(item_column)),
                  .length = 1};
      batch_sizes[f] = input[f].indices.size();
    }
    const rp::plan& plan = shared_.model.plan();
    const rp::vbe_layout layout =
        rp::make_vbe_layout({{plan.feature_widths(), rp::view(batch_sizes.data(), categories, 1)}},
                            layout_storage_)
            .value();
    pooled_.resize(layout.output_size());
    rp::pooled_lookup(rp::cpu::executor(), plan, input, layout.part(),
                      rp::view(pooled_.data(), pooled_.size()))
        .throw_if_error();
    return layout.part();
  }

  const engine& shared_;
  std::array<std::int64_t, rp::vbe_storage_size(categories, 1)> layout_storage_{};
  Eigen::VectorXf pooled_;
  matrix hidden_;
  Eigen::VectorXf scores_;
};

/// Scores every probe's item for each probe's user. The user's own item must get the trained score.
bool matches_training(const engine& served, const matrix& probes,
                      const Eigen::RowVectorXf& errors) {
  ranker scorer(served);
  ranking_request request{{}, {}, probes.middleCols(user_categories, item_categories).cast<int>()};
  float largest = 0;
  for (Eigen::Index s = 0; s < probes.rows(); ++s) {
    Eigen::RowVectorXi::Map(request.user_ids.data(), user_categories) =
        probes.row(s).head(user_categories).cast<int>();
    request.user_counts = probes.row(s).segment(categories, counts);
    largest =
        std::max(largest, std::abs(scorer.score(request)[s] - probes(s, categories + counts)));
  }
  // A ReLU never widens a difference. The last term is for rounding.
  const float bound = errors.lazyProduct(served.first.topRows(embedded).cwiseAbs())
                          .dot(served.second.col(0).cwiseAbs()) +
                      1e-4F;
  std::printf("scores differ from the trained model's by up to %.5f; quantization allows %.5f\n",
              double{largest}, double{bound});
  return largest <= bound;
}

/// The microseconds of each of one thread's requests, for 100 to 500 candidates.
std::vector<double> serve_some(const engine& served, unsigned seed) {
  std::mt19937 random(seed);
  const auto any_id = [&] { return static_cast<int>(random() % rows); };
  ranker scorer(served);
  std::vector<double> times(500);
  for (double& taken : times) {
    ranking_request request{
        {},
        Eigen::RowVectorXf::Constant(counts, 0.5F),
        Eigen::MatrixXi::NullaryExpr(100 + any_id() % 401, item_categories, any_id)};
    std::ranges::generate(request.user_ids, any_id);
    const auto start = std::chrono::steady_clock::now();
    scorer.score(request);
    taken =
        std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
  }
  return times;
}

void time_requests(const engine& served, unsigned threads) {
  std::vector<std::future<std::vector<double>>> running(threads);
  for (unsigned t = 0; t < threads; ++t) {
    running[t] = std::async(std::launch::async, serve_some, std::cref(served), t);
  }
  std::vector<double> times;
  for (auto& each : running) {
    std::ranges::copy(each.get(), std::back_inserter(times));
  }
  std::ranges::sort(times);
  std::printf("%zu requests on %u threads: p50 %.0f us, p99 %.0f us\n", times.size(), threads,
              times[times.size() / 2], times[times.size() * 99 / 100]);
}

}  // namespace

int main(int argc, char** argv) try {
  const long threads = argc > 3 ? std::strtol(argv[3], nullptr, 10) : 2;
  if (argc < 2 || argc > 4 || threads < 1 || threads > 1024) {
    throw std::runtime_error("expected CHECKPOINT [FORMAT [THREADS]], with 1 to 1024 threads");
  }
  const std::string format = argc > 2 ? argv[2] : "int8";
  const std::string path = argv[1] + ("." + format);
  const auto trained = rp::io::safetensors_file::open(argv[1]).value();
  const auto errors = export_model(trained, rp::parse_row_format(format).value(), path);

  const engine served(path);
  const matrix probes =
      read_matrix(rp::io::view_table(trained, "probes").value(), categories + counts + 1);
  if (!matches_training(served, probes, errors)) {
    return 1;
  }
  time_requests(served, static_cast<unsigned>(threads));
} catch (const std::exception& failure) {
  static_cast<void>(std::fprintf(stderr, "serve_clicks: %s\n", failure.what()));
  return 2;
}
