#include "src/reference/training.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>

namespace rowpool::reference {
namespace {

using values = std::vector<double>;

/// Squares are FP32, so one below its normal range loses digits, and at last is zero.
double underflowed(double value) {
  return std::abs(value) < std::numeric_limits<float>::min() ? static_cast<float>(value) : value;
}

/// An epsilon of 0 leaves a size of 0 where there has been no gradient. It counts as 1.
double divisor(double squares, double epsilon) {
  const double size = std::sqrt(squares) + epsilon;
  return size == 0 ? 1 : size;
}

double squares(const values& all) {
  return std::accumulate(all.begin(), all.end(), 0.0,
                         [](double sum, double each) { return sum + underflowed(each * each); });
}
double norm(const values& all) { return std::sqrt(squares(all)); }
double mean_square(const values& all) {
  return underflowed(squares(all) / static_cast<double>(all.size()));
}

struct row_state {
  values w;
  values state;
};

void rowwise_adagrad_step(const detail::optimizer_settings& s, double rate, const values& g,
                          row_state& row) {
  values decayed = g;
  for (std::size_t c = 0; c < g.size(); ++c) {
    decayed[c] += s.l2_decay * row.w[c];
  }
  row.state[0] += mean_square(decayed);
  const double step = rate / divisor(row.state[0], s.epsilon);
  for (std::size_t c = 0; c < g.size(); ++c) {
    row.w[c] = (1 - step * s.l2_decay - rate * s.decoupled_decay) * row.w[c] - step * g[c];
  }
  if (const double length = norm(row.w); s.max_norm > 0 && length > s.max_norm) {
    std::ranges::transform(row.w, row.w.begin(), [&](double w) { return w * s.max_norm / length; });
  }
}

void adam_step(const training_rule& rule, const values& g, row_state& row) {
  const detail::optimizer_settings& s = rule.settings;
  const bool rowwise = rule.optimizer.starts_with("partial");
  const auto count = static_cast<double>(rule.step.count);
  const std::size_t width = g.size();
  for (std::size_t c = 0; c < (rowwise ? 1 : width); ++c) {
    row.state[width + c] = underflowed(s.beta2 * row.state[width + c]) +
                           underflowed((1.0 - s.beta2) * (rowwise ? mean_square(g) : g[c] * g[c]));
  }
  values u(width);
  for (std::size_t c = 0; c < width; ++c) {
    row.state[c] = s.beta1 * row.state[c] + (1.0 - s.beta1) * g[c];
    const double v = row.state[width + (rowwise ? 0 : c)] / (1 - std::pow(s.beta2, count));
    u[c] = row.state[c] / (1 - std::pow(s.beta1, count)) / divisor(v, s.epsilon) +
           s.weight_decay * row.w[c];
  }
  const bool trusts = rule.optimizer.ends_with("lamb") && norm(row.w) > 0 && norm(u) > 0;
  const double rate = rule.step.learning_rate * (trusts ? norm(row.w) / norm(u) : 1);
  for (std::size_t c = 0; c < width; ++c) {
    row.w[c] -= rate * u[c];
  }
}

row_state stepped(const training_rule& rule, const values& g, row_state row) {
  const detail::optimizer_settings& s = rule.settings;
  const double rate = rule.step.learning_rate;
  if (rule.optimizer == "rowwise-adagrad") {
    rowwise_adagrad_step(s, rate, g, row);
  } else if (rule.optimizer.ends_with("adam") || rule.optimizer.ends_with("lamb")) {
    adam_step(rule, g, row);
  } else {
    const double length = norm(g) + s.weight_decay * norm(row.w);
    const double trusted =
        norm(row.w) > 0 && length > 0 ? rate * s.trust * norm(row.w) / length : rate;
    for (std::size_t c = 0; c < g.size(); ++c) {
      if (rule.optimizer == "sgd") {
        row.w[c] -= rate * g[c];
      } else if (rule.optimizer == "adagrad") {
        row.state[c] += underflowed(g[c] * g[c]);
        row.w[c] -= rate * g[c] / divisor(row.state[c], s.epsilon);
      } else {
        row.state[c] = s.momentum * row.state[c] + trusted * (g[c] + s.weight_decay * row.w[c]);
        row.w[c] -= row.state[c];
      }
    }
  }
  return row;
}

/// A new value may stray by its own rounding, and by what the gradient's error can do to it. That
/// is found by trial, since a rule such as Adagrad's is steep near a gradient of zero.
std::pair<row, row> bounded_step(const training_rule& rule, const row& gradient,
                                 const row_state& before) {
  const auto shifted = [&](double up, double outward) {
    values g;
    for (const bounded& each : gradient) {
      g.push_back(each.value + each.tolerance * (up + (each.value < 0 ? -outward : outward)));
    }
    return stepped(rule, g, before);
  };
  const row_state exact = shifted(0, 0);
  const std::array trials{shifted(1, 0), shifted(-1, 0), shifted(0, 1), shifted(0, -1)};
  const double operations = 32 + static_cast<double>(gradient.size()) / 8;
  const auto bound = [&](values row_state::*part) {
    row all;
    for (std::size_t c = 0; c < (exact.*part).size(); ++c) {
      const double value = (exact.*part)[c];
      double stray = 0;
      for (const row_state& trial : trials) {
        stray = std::max(stray, std::abs((trial.*part)[c] - value));
      }
      const double size = std::abs(value) + std::abs((before.*part)[c]) +
                          (part == &row_state::w ? rule.step.learning_rate : 0);
      all.push_back({value, 2 * stray + operations * roundoff * size + 0x1p-140});
    }
    return all;
  };
  return {bound(&row_state::w), bound(&row_state::state)};
}

/// Allows for how a step stores FP16 and BF16 weights.
verdict compare_weights(row expected, const training_rule& rule, const table_view& stored,
                        std::int64_t stored_row) {
  if (stored.layout.format == row_format::fp32) {
    return compare(expected, stored, stored_row);
  }
  const bool is_fp16 = stored.layout.format == row_format::fp16;
  const double largest = is_fp16 ? 65504 : 0x1.FEp127;
  const row actual = decode(stored, stored_row);
  std::int64_t overflowed = 0;
  for (std::size_t c = 0; c < expected.size(); ++c) {
    bounded& each = expected[c];
    // A finite weight stays finite, unless the step's own FP32 arithmetic overflows.
    if (!std::isinf(actual[c].value)) {
      each.value = std::isinf(each.value) ? each.value : std::clamp(each.value, -largest, largest);
    } else if (std::abs(each.value) + each.tolerance <= std::numeric_limits<float>::max()) {
      each.value = actual[c].value;
      ++overflowed;
    }
    // Stochastic rounding may go to the farther neighbour.
    const double magnitude = std::max(std::abs(each.value) + each.tolerance, 0x1p-14);
    each.tolerance += rule.stochastic ? std::ldexp(magnitude, is_fp16 ? -11 : -8) : 0;
  }
  verdict found = compare(expected, stored, stored_row);
  found.wrong += overflowed;
  return found;
}

}  // namespace

void row_gradients::add(std::int64_t stored_row, std::size_t column, double coefficient,
                        double gradient) {
  row& sums = rows_.try_emplace(stored_row, static_cast<std::size_t>(table_.width)).first->second;
  const double term = coefficient * (limit_ > 0 ? std::clamp(gradient, -limit_, limit_) : gradient);
  // A term is rounded with its coefficient, and each addition with the sum so far, at worst twice.
  sums[column].value += term;
  sums[column].tolerance += roundoff * (4 * std::abs(term) + 4 * std::abs(sums[column].value)) +
                            (term != 0 ? 0x1p-149 : 0);
}

void row_gradients::add_index(const feature& feature, std::int64_t index, const row& gradient) {
  const auto stored = stored_row_of(table_, feature, index, policy_);
  for (std::size_t c = 0; stored && c < static_cast<std::size_t>(table_.width); ++c) {
    add(*stored, c, 1, gradient[c].value);
  }
}

void row_gradients::add_bag(const feature& feature, index_span indices,
                            std::span<const float> weights, const row& gradient) {
  const bool weighted = !weights.empty() && feature.weighting != weighting::ignore;
  std::vector<std::pair<std::int64_t, double>> members;
  double divisor = 0;
  for (std::int64_t i = 0; i < indices.size(); ++i) {
    const double weight = weighted ? weights[static_cast<std::size_t>(i)] : 1;
    if (!is_skipped(table_, feature, indices[i])) {
      divisor += feature.weighting == weighting::normalize ? weight : 1;
      if (const auto stored = stored_row_of(table_, feature, indices[i], policy_)) {
        members.emplace_back(*stored, weight);
      }
    }
  }
  const auto width = static_cast<std::size_t>(table_.width);
  std::vector<std::size_t> winners(width);
  std::vector<float> best(width);
  for (std::size_t m = 0; feature.pooling == pooling::max && m < members.size(); ++m) {
    const row stored = decode(table_, members[m].first);
    for (std::size_t c = 0; c < width; ++c) {
      // In FP32, since that is where ties are.
      if (const auto value = static_cast<float>(members[m].second * stored[c].value);
          m == 0 || value > best[c] || (std::isnan(value) && !std::isnan(best[c]))) {
        winners[c] = m;
        best[c] = value;
      }
    }
  }
  const double factor = feature.pooling != pooling::mean ? 1 : divisor == 0 ? 0 : 1 / divisor;
  for (std::size_t m = 0; m < members.size(); ++m) {
    for (std::size_t c = 0; c < width; ++c) {
      const bool reached = feature.pooling != pooling::max || winners[c] == m;
      add(members[m].first, c, reached ? factor * members[m].second : 0, gradient[c].value);
    }
  }
}

verdict compare_step(const trained& before, const std::map<std::int64_t, row>& gradients,
                     const training_rule& rule, const trained& after) {
  const table_view& table = before.weights;
  const std::int64_t columns = before.state.shape[1];
  verdict found;
  for (std::int64_t r = 0; r < table.rows; ++r) {
    const float* state = columns != 0 ? &before.state(r, 0) : nullptr;
    const auto gradient = gradients.find(r);
    if (gradient == gradients.end()) {
      const bool same =
          std::memcmp(table.row(r), after.weights.row(r),
                      static_cast<std::size_t>(row_bytes(table.layout, table.width))) == 0 &&
          (columns == 0 || std::memcmp(state, &after.state(r, 0),
                                       static_cast<std::size_t>(columns) * sizeof(float)) == 0);
      found.wrong += same ? 0 : 1;
      continue;
    }
    row_state start{{}, values(state, state + columns)};
    for (const bounded& each : decode(table, r)) {
      start.w.push_back(each.value);
    }
    auto [weights, states] = bounded_step(rule, gradient->second, start);
    found.include(compare_weights(std::move(weights), rule, after.weights, r));
    found.wrong += columns > 0 ? compare(states, after.state, r).wrong : 0;
  }
  return found;
}

}  // namespace rowpool::reference
