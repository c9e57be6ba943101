#pragma once

// The samples of train_clicks and serve_clicks: a log in Criteo's format, which has a label, 13
// counts and 26 categories on each line, between tabs; or generated ones.

#include <Eigen/Core>
#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <fstream>
#include <random>
#include <string>
#include <vector>

#include <rowpool/ops.hpp>
#include <rowpool/rowpool.hpp>

namespace clicks {

inline constexpr int counts = 13;
inline constexpr int categories = 26;
inline constexpr int batch = 64;
inline constexpr std::int64_t missing = 0;  ///< The id of an empty field. Any other is hashed.

struct samples {
  std::vector<float> labels;
  std::vector<float> counts;  // [samples, counts]
  std::array<std::vector<std::int64_t>, categories> ids;

  [[nodiscard]] int batches() const { return static_cast<int>(labels.size() / batch); }

  /// The request for a batch: each category has one id in each sample.
  [[nodiscard]] std::array<rowpool::feature_bags, categories> request(int number) const {
    std::array<rowpool::feature_bags, categories> input;
    for (std::size_t c = 0; c < input.size(); ++c) {
      input[c] = {.indices = {ids[c].data() + number * batch, batch}, .length = 1};
    }
    return input;
  }
};

inline void add_field(samples& all, int column, std::string_view text) {
  if (column > counts) {
    std::int64_t& id = all.ids.data()[column - counts - 1].emplace_back(missing);
    const std::array<std::size_t, 2> offsets{0, text.size()};
    rowpool::ops::hash_strings(rowpool::cpu::executor(), text, offsets, {&id, 1}).throw_if_error();
    id = text.empty() ? missing : id;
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

inline samples read_log(const std::string& path) {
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
inline samples generate() {
  // NOLINTNEXTLINE(cert-msc*,bugprone-random-generator-seed): the same data on every run.
  std::mt19937 random(1);
  const auto unit = [&] { return static_cast<float>(random() >> 8) * 0x1p-24F; };
  samples all;
  for (int sample = 0; sample < 20'000; ++sample) {
    float odds = -1;
    for (int c = 0; c < categories; ++c) {
      const int id = static_cast<int>(300 * unit() * unit());
      all.ids.data()[c].push_back(
          static_cast<std::int64_t>(static_cast<std::uint64_t>(id + 1) * 0x9E37'79B9'7F4A'0001U));
      odds += 0.5F * std::sin(static_cast<float>(id * (c + 7)));
    }
    std::generate_n(std::back_inserter(all.counts), counts, unit);
    all.labels.push_back(unit() * (1 + std::exp(-odds)) < 1 ? 1 : 0);
  }
  return all;
}

/// Generates the samples if `path` is "-".
inline samples load(const std::string& path) {
  samples all = path == "-" ? generate() : read_log(path);
  if (all.batches() < 5) {
    throw std::runtime_error("there are " + std::to_string(all.labels.size()) +
                             " samples; expected at least " + std::to_string(5 * batch));
  }
  return all;
}

using matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

inline std::string table_name(std::size_t category) {
  return "category" + std::to_string(101 + category).substr(1);
}

/// The mean log loss of a batch's log odds.
inline float loss_of(const Eigen::ArrayXf& odds, const samples& all, int number) {
  return (odds.max(0) - odds * Eigen::ArrayXf::Map(all.labels.data() + number * batch, batch) +
          (-odds.abs()).exp().log1p())
      .mean();
}

/// The gradient of that loss.
inline Eigen::VectorXf gradient_of(const Eigen::ArrayXf& odds, const samples& all, int number) {
  return (((-odds).exp() + 1).inverse() -
          Eigen::ArrayXf::Map(all.labels.data() + number * batch, batch)) /
         batch;
}

}  // namespace clicks
