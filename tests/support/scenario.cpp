#include "tests/support/scenario.hpp"

#include <algorithm>
#include <numeric>

namespace rowpool::test {
namespace {

constexpr std::byte untouched{0xA5};

/// Keeps copies of arrays in the width that a run asks for.
class index_arrays {
 public:
  index_span add(const std::vector<std::int64_t>& values, bool wide) {
    return wide ? index_span(wide_.emplace_back(values))
                : index_span(narrow_.emplace_back(values.begin(), values.end()));
  }

 private:
  std::deque<std::vector<std::int32_t>> narrow_;
  std::deque<std::vector<std::int64_t>> wide_;
};

row_layout output_layout(const run_options& how) {
  return how.output == row_format::int8 ? fused_layout(row_format::int8) : row_layout{how.output};
}

std::int64_t element_bytes(const run_options& how) { return bits_per_value(how.output) / 8; }

}  // namespace

scenario::scenario(std::uint64_t seed, std::int64_t most_samples)
    : dice_(seed),
      policy_(dice_.pick({bounds_policy::fatal, bounds_policy::fatal, bounds_policy::skip,
                          bounds_policy::warn, bounds_policy::ignore, bounds_policy::none})),
      ranks_(dice_.one_in(3) ? dice_.between(1, 3) : 0) {
  for (std::int64_t count = dice_.between(1, 4); count > 0; --count) {
    add_table();
  }
  const bool weighted = dice_.one_in(2);
  const std::int64_t batch = dice_.between(0, most_samples);
  for (std::int64_t count = dice_.between(1, 5); count > 0; --count) {
    add_feature();
    for (std::int64_t rank = 0; rank < std::max<std::int64_t>(ranks_, 1); ++rank) {
      batch_sizes_.push_back(ranks_ > 0 ? dice_.between(0, most_samples) : batch);
      add_bags(features_.size() - 1, batch_sizes_.back(), weighted);
    }
  }
}

void scenario::add_table() {
  const std::int64_t wanted =
      dice_.one_in(12)  ? dice_.pick({1023, 1024, 1025, 1030, 2051})
      : dice_.one_in(2) ? dice_.between(1, 70)
                        : dice_.pick({4, 16, 32, 64, 96, 127, 128, 129, 200, 256, 257, 300, 512});
  const std::int64_t rows = dice_.one_in(15) ? 0 : dice_.between(1, 40);
  const row_layout layout = dice_.pick(all_layouts());
  const std::int64_t width = width_for(layout, wanted);
  const std::int64_t offset = dice_.pick({0, 0, 1, 4});
  const std::int64_t padding = dice_.pick({0, 0, 3, 8});
  const mutable_table_view stored =
      storage_.emplace_back(rows, width, layout, offset, padding).view();
  fill(stored, dice_.reals(rows * width));
  tables_.emplace_back(stored);
  if (dice_.one_in(4)) {
    std::vector<std::int32_t>& array = remaps_.emplace_back(dice_.between(1, 60));
    std::ranges::generate(array, [&] {
      return static_cast<std::int32_t>(dice_.one_in(3) ? pruned : dice_.between(-1, rows - 1));
    });
    tables_.back().remap = remap_by_array(array);
    if (dice_.one_in(2)) {
      std::vector<std::int32_t>& slots = remaps_.emplace_back(remap_hash_size(std::ssize(array)));
      fill_remap_hash(slots, array).throw_if_error();
      tables_.back().remap = remap_by_hash(slots, std::ssize(array));
    }
  }
}

void scenario::add_feature() {
  feature made{static_cast<int>(dice_.between(0, std::ssize(tables_) - 1)),
               dice_.pick({pooling::sum, pooling::mean, pooling::max})};
  if (dice_.one_in(3)) {
    made.weighting = made.pooling == pooling::mean && !dice_.one_in(3) ? weighting::normalize
                                                                       : weighting::ignore;
  }
  if (dice_.one_in(4)) {
    made.padding_index = dice_.between(-1, 2);
  }
  features_.push_back(made);
  data_.emplace_back();
}

void scenario::add_bags(std::size_t f, std::int64_t count, bool weighted) {
  feature_data& own = data_[f];
  const std::int64_t ids = table_of(f).ids();
  const std::int64_t longest = dice_.pick({1, 3, 25});
  const bool some_pruned = dice_.one_in(3);
  const bool some_bad = detail::is_lenient(policy_) && dice_.one_in(2);
  for (std::int64_t bag = 0; bag < count; ++bag) {
    const std::int64_t length = dice_.one_in(10 + count) ? dice_.pick({255, 256, 257, 512, 700})
                                                         : dice_.between(0, longest);
    for (std::int64_t i = 0; i < length; ++i) {
      std::int64_t index =
          ids == 0 || (some_pruned && dice_.one_in(4)) ? pruned : dice_.between(0, ids - 1);
      if (some_bad && dice_.one_in(8)) {
        index = dice_.pick<std::int64_t>({ids, ids + 1, -2, 2'000'000'000, -2'000'000'000});
        own.bad_indices += index == features_[f].padding_index ? 0 : 1;
      }
      own.indices.push_back(index);
      if (weighted) {
        // A sum of weights near zero would make any error look large.
        own.weights.push_back(dice_.real() +
                              (features_[f].weighting == weighting::normalize ? 1.5F : 0));
      }
    }
    own.offsets.push_back(std::ssize(own.indices));
  }
}

run_options scenario::random_options() {
  return {dice_.one_in(4),
          dice_.pick({request_form::concatenated, request_form::offsets, request_form::lengths}),
          dice_.one_in(2),
          dice_.one_in(2),
          dice_.pick({row_format::fp32, row_format::fp32, row_format::fp16, row_format::bf16,
                      row_format::int8}),
          dice_.pick({0, 0, 1, 5})};
}

const table_view& scenario::table_of(std::size_t f) const {
  return tables_[static_cast<std::size_t>(features_[f].table)];
}

std::int64_t scenario::result_bytes(std::size_t f, const run_options& how) const {
  return row_bytes(output_layout(how), table_of(f).width);
}

std::int64_t scenario::row_stride(const run_options& how) const {
  std::int64_t bytes = 0;
  for (std::size_t f = 0; f < features_.size(); ++f) {
    bytes = how.sequence ? std::max(bytes, result_bytes(f, how)) : bytes + result_bytes(f, how);
  }
  return bytes + how.out_padding * element_bytes(how);
}

std::int64_t scenario::out_rows(const run_options& how) const {
  const auto add = [](std::int64_t total, const feature_data& own) {
    return total + std::ssize(own.indices);
  };
  return how.sequence ? std::accumulate(data_.begin(), data_.end(), std::int64_t{0}, add)
                      : batch_sizes_[0];
}

std::vector<std::vector<std::int64_t>> scenario::pooled_starts(const run_options& how,
                                                               std::int64_t& size) const {
  std::vector<std::vector<std::int64_t>> starts(features_.size());
  const auto ranks = static_cast<std::size_t>(std::max<std::int64_t>(ranks_, 1));
  std::int64_t next = 0;
  for (std::size_t rank = 0; rank < ranks; ++rank) {
    for (std::size_t f = 0; f < features_.size(); ++f) {
      const std::int64_t count = batch_sizes_[f * ranks + rank];
      for (std::int64_t bag = 0; bag < count; ++bag) {
        starts[f].push_back(next + bag * (ranks_ > 0 ? result_bytes(f, how) : row_stride(how)));
      }
      next += (ranks_ > 0 ? count : 1) * result_bytes(f, how);
    }
  }
  size = ranks_ > 0 && !how.sequence ? next : out_rows(how) * row_stride(how);
  return starts;
}

template <class T>
status scenario::run_as(const back_end& exec, const request& input, const run_options& how,
                        outcome& got) const {
  const plan made = make_plan(exec, tables_, features_).value();
  const lookup_options options{.bounds = policy_, .fault_counts = got.fault_counts};
  T* out = reinterpret_cast<T*>(got.out.data());
  const std::int64_t stride = row_stride(how) / element_bytes(how);
  const auto matrix = view(out, out_rows(how), stride - how.out_padding, stride);
  if (ranks_ == 0) {
    return how.sequence ? sequence_lookup(exec, made, input, matrix, options)
                        : pooled_lookup(exec, made, input, matrix, options);
  }
  std::vector<std::int64_t> storage(
      static_cast<std::size_t>(vbe_storage_size(std::ssize(features_), ranks_)));
  const vbe_lookup sizes{sizeof(T) == 1 ? made.int8_feature_widths() : made.feature_widths(),
                         view(batch_sizes_.data(), std::ssize(features_), ranks_)};
  const vbe_part part = make_vbe_layout({sizes}, storage).value().part();
  return how.sequence ? sequence_lookup(exec, made, input, part, matrix, options)
                      : pooled_lookup(exec, made, input, part,
                                      view(out, std::ssize(got.out) / element_bytes(how)), options);
}

outcome scenario::run(const back_end& exec, const run_options& how) const {
  index_arrays arrays;
  feature_data all;
  std::vector<feature_bags> each;
  for (const feature_data& own : data_) {
    std::vector<std::int64_t> lengths;
    for (std::size_t bag = 1; bag < own.offsets.size(); ++bag) {
      lengths.push_back(own.offsets[bag] - own.offsets[bag - 1]);
      all.offsets.push_back(all.offsets.back() + lengths.back());
    }
    all.indices.insert(all.indices.end(), own.indices.begin(), own.indices.end());
    all.weights.insert(all.weights.end(), own.weights.begin(), own.weights.end());
    feature_bags& bags = each.emplace_back(
        feature_bags{.indices = arrays.add(own.indices, how.wide_indices), .weights = own.weights});
    if (how.form == request_form::lengths) {
      bags.lengths = arrays.add(lengths, how.wide_offsets);
    } else {
      bags.offsets = arrays.add(own.offsets, how.wide_offsets);
    }
  }
  const bags joined{arrays.add(all.indices, how.wide_indices),
                    arrays.add(all.offsets, how.wide_offsets), all.weights};
  const request input = how.form == request_form::concatenated ? request(joined) : request(each);

  std::int64_t size = 0;
  static_cast<void>(pooled_starts(how, size));
  outcome got{std::vector(static_cast<std::size_t>(size), untouched),
              std::vector<std::int64_t>(features_.size(), -1)};
  switch (how.output) {
    case row_format::fp32: run_as<float>(exec, input, how, got).throw_if_error(); break;
    case row_format::fp16: run_as<float16>(exec, input, how, got).throw_if_error(); break;
    case row_format::bf16: run_as<bfloat16>(exec, input, how, got).throw_if_error(); break;
    default: run_as<std::uint8_t>(exec, input, how, got).throw_if_error();
  }
  return got;
}

reference::verdict scenario::check(const outcome& got, const run_options& how) const {
  reference::verdict found;
  std::vector<std::byte> rest = got.out;
  const auto judge = [&](const reference::row& expected, std::size_t f, std::int64_t start,
                         std::int64_t owned) {
    found.include(reference::compare(
        expected, {got.out.data() + start, 1, table_of(f).width, output_layout(how)}, 0));
    const auto first = rest.begin() + start;
    found.wrong += std::count_if(first + result_bytes(f, how), first + owned,
                                 [](std::byte b) { return b != std::byte{0}; });
    std::fill_n(first, owned, untouched);
  };
  std::int64_t size = 0;
  const auto starts = pooled_starts(how, size);
  std::int64_t next_row = 0;
  for (std::size_t f = 0; f < features_.size(); ++f) {
    const feature_data& own = data_[f];
    for (std::size_t i = 0; how.sequence && i < own.indices.size(); ++i) {
      judge(reference::select(table_of(f), features_[f], own.indices[i], policy_), f,
            next_row++ * row_stride(how), row_stride(how) - how.out_padding * element_bytes(how));
    }
    for (std::size_t bag = 0; !how.sequence && bag < starts[f].size(); ++bag) {
      const std::int64_t begin = own.offsets[bag];
      const std::int64_t length = own.offsets[bag + 1] - begin;
      const auto weights = own.weights.empty() ? std::span<const float>{}
                                               : std::span(own.weights.data() + begin,
                                                           static_cast<std::size_t>(length));
      judge(reference::pool(table_of(f), features_[f], {own.indices.data() + begin, length},
                            weights, policy_),
            f, starts[f][bag], result_bytes(f, how));
    }
  }
  found.wrong += std::ssize(rest) - std::ranges::count(rest, untouched);
  return found;
}

std::vector<std::int64_t> scenario::expected_fault_counts() const {
  std::vector<std::int64_t> counts;
  counts.reserve(data_.size());
  for (const feature_data& own : data_) {
    counts.push_back(
        policy_ == bounds_policy::skip || policy_ == bounds_policy::warn ? own.bad_indices : 0);
  }
  return counts;
}

}  // namespace rowpool::test
