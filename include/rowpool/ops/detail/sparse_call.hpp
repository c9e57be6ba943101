#pragma once

#include <optional>

#include <rowpool/ops/detail/call.hpp>

namespace rowpool::detail::ops {

/// An input and the output that its rows go to. One that is left out has no bytes.
struct moved_rows {
  const std::byte* from = nullptr;
  std::byte* to = nullptr;
  std::int64_t bytes = 0;

  [[nodiscard]] std::int64_t grain() const { return grain_of(from, to, bytes); }
};

struct sparse_arrays {
  moved_rows values;
  moved_rows weights;
  std::int64_t in_rows;
  std::int64_t out_rows;
};

/// A call from one `sparse_data` to another.
template <class Executor>
class sparse_call : public call<Executor> {
 public:
  using call<Executor>::call;

  /// Checks all but the input's lengths. To be measured, the output may be left out.
  sparse_arrays admit(const rowpool::ops::sparse_data& in,
                      const rowpool::ops::mutable_sparse_data& out, std::int64_t out_lengths,
                      std::string_view why) {
    const rows_of_bytes values = this->read("values", in.values);
    if (this->only_measures()) {
      return {{}, {}, values.rows, 0};
    }
    this->write("out.lengths", out.lengths);
    this->require_size("out.lengths", out.lengths, out_lengths, why);
    this->require(out.lengths.empty() || in.lengths.empty() ||
                      out.lengths.element_bytes() == in.lengths.element_bytes(),
                  "lengths and out.lengths differ in width; expected one type");
    const rows_of_bytes to = this->write("out.values", out.values);
    this->require_like("out.values", out.values, "values", in.values, 1);
    sparse_arrays found{{values.data, to.data, values.bytes}, {}, values.rows, to.rows};
    if (in.weights.is_given() || out.weights.is_given()) {
      const rows_of_bytes weights = this->read("weights", in.weights);
      const rows_of_bytes out_weights = this->write("out.weights", out.weights);
      this->require_like("out.weights", out.weights, "weights", in.weights, 1);
      this->require(weights.rows == values.rows && out_weights.rows == to.rows, "weights has ",
                    weights.rows, " rows and out.weights ", out_weights.rows, "; expected ",
                    values.rows, " and ", to.rows, ", as their values have");
      found.weights = {weights.data, out_weights.data, weights.bytes};
    }
    return found;
  }
};

}  // namespace rowpool::detail::ops
