#pragma once

// A plain training step in double precision, which shares no arithmetic with the library.

#include <cstdint>
#include <map>
#include <span>
#include <string_view>
#include <vector>

#include <rowpool/train/detail/built_in_optimizers.hpp>
#include <rowpool/train/optimizers.hpp>

#include "src/reference/reference.hpp"

namespace rowpool::reference {

/// The gradients of one table's rows.
class row_gradients {
 public:
  /// `limit` clips the output's gradient, unless it is 0.
  row_gradients(const table_view& table, bounds_policy policy, float limit)
      : table_(table), policy_(policy), limit_(limit) {}

  void add_bag(const feature& feature, index_span indices, std::span<const float> weights,
               const row& gradient);

  /// One index of a sequence lookup.
  void add_index(const feature& feature, std::int64_t index, const row& gradient);

  [[nodiscard]] const std::map<std::int64_t, row>& rows() const { return rows_; }

 private:
  void add(std::int64_t stored_row, std::size_t column, double coefficient, double gradient);

  table_view table_;
  bounds_policy policy_;
  double limit_;
  std::map<std::int64_t, row> rows_;
};

struct training_rule {
  std::string_view optimizer;
  detail::optimizer_settings settings;
  training_step step;  ///< With this update counted.
  bool stochastic;
};

/// A table with its optimizer state, which has no columns if there is none.
struct trained {
  table_view weights;
  tensor_view<const float, 2> state;
};

/// Judges every row of `after`: those with a gradient must be updated once, and the rest unchanged.
verdict compare_step(const trained& before, const std::map<std::int64_t, row>& gradients,
                     const training_rule& rule, const trained& after);

}  // namespace rowpool::reference
