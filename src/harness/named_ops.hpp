#pragma once

// Calls the operator of a case from ops_cases.py, for the race and for the test of its recording.

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include <rowpool/lookup/vbe.hpp>
#include <rowpool/ops.hpp>

namespace rowpool::bench {

using bound_op = std::function<status()>;

struct op_arguments {
  std::vector<ops::any_view> in;
  std::vector<ops::any_mutable_view> out;
  std::vector<std::int64_t> numbers;
  ops::options options;
  std::span<std::int64_t> vbe_storage;

  /// Arguments past the end, and empty ones, are left out.
  [[nodiscard]] index_span ints(std::size_t i) const {
    return i < in.size() ? ints_of(in[i]) : index_span();
  }
  [[nodiscard]] ops::mutable_index_span out_ints(std::size_t i) const {
    return i < out.size() ? ints_of(out[i]) : ops::mutable_index_span();
  }

  /// The inputs from `first` on, as levels.
  [[nodiscard]] ops::jagged_offsets levels(std::size_t first) const {
    std::vector<index_span> all;
    for (std::size_t i = first; i < in.size(); ++i) {
      all.push_back(ints(i));
    }
    return ops::jagged_offsets(std::span<const index_span>(all));
  }

  /// Lengths, values and weights: from input `first` on, and from the first output on.
  [[nodiscard]] ops::sparse_data sparse(std::size_t first) const {
    return {ints(first), in[first + 1], out.size() > 2 ? in[first + 2] : ops::any_view()};
  }
  [[nodiscard]] ops::mutable_sparse_data out_sparse() const {
    return {out_ints(0), out[1], out.size() > 2 ? out[2] : ops::any_mutable_view()};
  }

  [[nodiscard]] std::vector<ops::device_matrix> matrices() const {
    std::vector<ops::device_matrix> all(in.size());
    std::ranges::transform(in, all.begin(),
                           [](const ops::any_view& each) { return ops::device_matrix{each}; });
    return all;
  }

 private:
  static ops::mutable_index_span ints_of(const ops::any_view& given) {
    const std::int64_t size = given.rows() * (given.rank == 2 ? given.shape[1] : 1);
    auto* data = const_cast<std::byte*>(given.data);
    return given.type.bytes == 8
               ? ops::mutable_index_span(reinterpret_cast<std::int64_t*>(data), size)
               : ops::mutable_index_span(reinterpret_cast<std::int32_t*>(data), size);
  }
};

/// `numbers` has the widths of the keys, which are dealt evenly to `inputs` in order, and then as
/// many keys, which are dealt so to `outputs`.
inline ops::regrouping regrouping_of(const std::vector<std::int64_t>& numbers, std::size_t inputs,
                                     std::size_t outputs) {
  const std::size_t keys = numbers.size() / 2;
  std::vector<std::vector<ops::keyed_block>> blocks(inputs);
  std::vector<std::vector<std::string>> groups(outputs);
  for (std::size_t k = 0; k < keys; ++k) {
    blocks[k * inputs / keys].push_back({std::to_string(k), numbers[k]});
    groups[k * outputs / keys].push_back(std::to_string(numbers[keys + k]));
  }
  return ops::make_regrouping(blocks, groups).value();
}

/// `numbers` has the features' widths, and then their bags.
inline ops::vbe_expansion expansion_of(const op_arguments& a) {
  const std::span widths = std::span(a.numbers).first(a.numbers.size() / 2);
  const auto bags = view(a.numbers.data() + widths.size(), std::ssize(widths), 1);
  return {make_vbe_layout({{widths, bags}}, a.vbe_storage).value().part(), 0, a.ints(1)};
}

/// `a` must outlive the result, which is empty for an unknown name.
template <class Executor>
bound_op bind_scan(const Executor& exec, std::string_view name, const op_arguments& a) {
  using namespace ops;
  const std::map<std::string_view, bound_op> all = {
      {"complete_cumsum",
       [exec, &a] { return complete_cumsum(exec, a.ints(0), a.out_ints(0), a.options); }},
      {"inclusive_cumsum",
       [exec, &a] { return inclusive_cumsum(exec, a.ints(0), a.out_ints(0), a.options); }},
      {"exclusive_cumsum",
       [exec, &a] { return exclusive_cumsum(exec, a.ints(0), a.out_ints(0), a.options); }},
      {"batched_complete_cumsum",
       [exec, &a] {
         return batched_complete_cumsum(exec, a.in[0].rows(), a.ints(0), a.out_ints(0), a.options);
       }},
      {"offsets_range",
       [exec, &a] { return offsets_range(exec, a.ints(0), a.out_ints(0), a.options); }},
      {"lengths_range",
       [exec, &a] { return lengths_range(exec, a.ints(0), a.out_ints(0), a.options); }},
      {"segment_sum_csr", [exec, &a] {
         return segment_sum_csr(exec, a.numbers[0], a.ints(0), a.in[1], a.out[0], a.options);
       }}};
  return all.contains(name) ? all.at(name) : bound_op();
}

template <class Executor>
bound_op bind_jagged(const Executor& exec, std::string_view name, const op_arguments& a) {
  using namespace ops;
  const auto with_levels = [&](std::size_t first, auto call) -> bound_op {
    return [call, levels = a.levels(first)] { return call(levels); };
  };
  const std::map<std::string_view, bound_op> all = {
      {"jagged_to_padded_dense", with_levels(1,
                                             [exec, &a](const auto& levels) {
                                               return jagged_to_padded_dense(exec, a.in[0], levels,
                                                                             a.out[0], a.options,
                                                                             a.numbers[0]);
                                             })},
      {"dense_to_jagged", with_levels(1,
                                      [exec, &a](const auto& levels) {
                                        return dense_to_jagged(exec, a.in[0], levels, a.out[0],
                                                               a.options);
                                      })},
      {"add", with_levels(2,
                          [exec, &a](const auto& levels) {
                            return jagged_dense_elementwise_add(exec, a.in[0], levels, a.in[1],
                                                                a.out[0], a.options);
                          })},
      {"add_jagged_output", with_levels(2,
                                        [exec, &a](const auto& levels) {
                                          return jagged_dense_elementwise_add_jagged_output(
                                              exec, a.in[0], levels, a.in[1], a.out[0], a.options);
                                        })},
      {"mul", with_levels(2,
                          [exec, &a](const auto& levels) {
                            return jagged_dense_elementwise_mul(exec, a.in[0], levels, a.in[1],
                                                                a.out[0], a.options);
                          })},
      {"mul_backward", with_levels(3, [exec, &a](const auto& levels) {
         return jagged_dense_elementwise_mul_backward(exec, a.in[0], a.in[1], levels, a.in[2],
                                                      a.out[0], a.out[1], a.options);
       })}};
  return all.contains(name) ? all.at(name) : bound_op();
}

template <class Executor>
bound_op bind_ids(const Executor& exec, std::string_view name, const op_arguments& a) {
  using namespace ops;
  const auto ads = [&a] {
    return batched_ads{a.ints(0), a.numbers[0], a.numbers[1], a.numbers[2] != 0};
  };
  const std::map<std::string_view, bound_op> all = {
      {"jagged_index_select",
       [exec, &a] {
         return jagged_index_select(exec, a.ints(0), a.sparse(1), a.out_sparse(), a.options);
       }},
      {"jagged_index_select_backward",
       [exec, &a] {
         return jagged_index_select_backward(exec, a.ints(0), a.ints(1), a.in[2], a.out[0],
                                             a.options);
       }},
      {"permute_1d",
       [exec, &a] {
         return permute_1d_sparse_data(exec, a.ints(0), a.sparse(1), a.out_sparse(), a.options);
       }},
      {"permute_2d",
       [exec, &a] {
         return permute_2d_sparse_data(exec, a.ints(0), a.in[1].rows(), a.sparse(1), a.out_sparse(),
                                       a.options);
       }},
      {"invert_permute",
       [exec, &a] { return invert_permute(exec, a.ints(0), a.out_ints(0), a.options); }},
      {"expand_into_jagged_permute",
       [exec, &a] {
         return expand_into_jagged_permute(exec, a.ints(0), a.ints(1), a.ints(2), a.out_ints(0),
                                           a.options);
       }},
      {"block_bucketize",
       [exec, &a] {
         return block_bucketize_sparse_features(
             exec,
             {a.numbers[0], a.ints(3), a.ints(4), a.ints(5), a.ints(6), a.numbers[1] != 0,
              a.ints(7)},
             a.sparse(0), {a.out_sparse(), a.out_ints(3), a.out_ints(4), a.out_ints(5)}, a.options);
       }},
      {"reorder_lengths",
       [exec, &a, ads] {
         return reorder_batched_ad_lengths(exec, ads(), a.ints(1), a.out_ints(0), a.options);
       }},
      {"reorder_indices", [exec, &a, ads] {
         return reorder_batched_ad_indices(exec, ads(), a.ints(1), a.in[2], a.ints(3), a.out[0],
                                           a.options);
       }}};
  return all.contains(name) ? all.at(name) : bound_op();
}

template <class Executor>
bound_op bind_pooled(const Executor& exec, std::string_view name, const op_arguments& a) {
  using namespace ops;
  if (name == "regroup") {
    return [exec, &a, plan = regrouping_of(a.numbers, a.in.size(), a.out.size())] {
      return regroup(exec, plan, a.in, a.out);
    };
  }
  if (name == "regroup_backward") {
    return [exec, &a, plan = regrouping_of(a.numbers, a.out.size(), a.in.size())] {
      return regroup_backward(exec, plan, a.in, a.out);
    };
  }
  if (name == "expand_vbe_output") {
    return [exec, &a, expansion = expansion_of(a)] {
      return expand_vbe_output(exec, expansion, a.in[0], a.out[0], a.options);
    };
  }
  if (name == "expand_vbe_output_backward") {
    return [exec, &a, expansion = expansion_of(a)] {
      return expand_vbe_output_backward(exec, expansion, a.in[0], a.out[0], a.options);
    };
  }
  if (name == "merge_pooled_embeddings") {
    return [exec, &a, inputs = a.matrices()] {
      return merge_pooled_embeddings(exec, inputs, a.out[0], static_cast<int>(a.numbers[0]));
    };
  }
  if (name == "sum_reduce_to_one") {
    return [exec, &a, inputs = a.matrices()] { return sum_reduce_to_one(exec, inputs, a.out[0]); };
  }
  return {};
}

template <class Executor>
bound_op bind_op(const Executor& exec, std::string_view name, const op_arguments& a) {
  for (const auto bind :
       {bind_scan<Executor>, bind_jagged<Executor>, bind_ids<Executor>, bind_pooled<Executor>}) {
    if (bound_op found = bind(exec, name, a)) {
      return found;
    }
  }
  throw error(errc::invalid_argument, detail::concat("there is no operator '", name, "'"));
}

/// A dense tensor whose type has this name in safetensors.
inline ops::any_mutable_view tensor_of(std::string_view type, void* data,
                                       std::span<const std::int64_t> shape) {
  ops::any_mutable_view made =
      type == "I32"   ? ops::any_mutable_view(view(static_cast<std::int32_t*>(data), 0))
      : type == "I64" ? ops::any_mutable_view(view(static_cast<std::int64_t*>(data), 0))
                      : ops::any_mutable_view(view(static_cast<float*>(data), 0));
  made.rank = static_cast<int>(shape.size());
  std::int64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0; stride *= shape[axis]) {
    made.shape[axis] = shape[axis];
    made.strides[axis] = stride;
  }
  return made;
}

}  // namespace rowpool::bench
