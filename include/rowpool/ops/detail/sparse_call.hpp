#pragma once

#include <cstdint>
#include <string_view>

#include <rowpool/ops/detail/call.hpp>

namespace rowpool::ops::detail {

struct sparse_arrays {
  moved_rows values;
  moved_rows weights;
  std::int64_t in_rows;
  std::int64_t out_rows;
};

/// A call from one `sparse_data` to another.
class sparse_call : public call {
 public:
  using call::call;

  /// Checks all but the input's lengths. To be measured, the output may be left out.
  sparse_arrays admit(const sparse_data& in, const mutable_sparse_data& out,
                      std::int64_t out_lengths, std::string_view why) {
    const byte_rows values = read("values", in.values);
    if (only_measures()) {
      return {{}, {}, values.rows, 0};
    }
    write("out.lengths", out.lengths);
    require_size("out.lengths", out.lengths, out_lengths, why);
    require(out.lengths.empty() || in.lengths.empty() ||
                out.lengths.element_bytes() == in.lengths.element_bytes(),
            "lengths and out.lengths differ in width; expected one type");
    const byte_rows to = write("out.values", out.values);
    require_like("out.values", out.values, "values", in.values, 1);
    sparse_arrays found{{values.data, to.data, values.bytes}, {}, values.rows, to.rows};
    if (in.weights.is_given() || out.weights.is_given()) {
      const byte_rows weights = read("weights", in.weights);
      const byte_rows out_weights = write("out.weights", out.weights);
      require_like("out.weights", out.weights, "weights", in.weights, 1);
      require(weights.rows == values.rows && out_weights.rows == to.rows, "weights has ",
              weights.rows, " rows and out.weights ", out_weights.rows, "; expected ", values.rows,
              " and ", to.rows, ", as their values have");
      found.weights = {weights.data, out_weights.data, weights.bytes};
    }
    return found;
  }
};

}  // namespace rowpool::ops::detail
