#include "benchmarks/cli/replay.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

#include <rowpool/io/safetensors.hpp>

#include "benchmarks/cli/errors.hpp"
#include "benchmarks/cli/machine.hpp"

namespace rowpool::bench {
namespace {

std::int64_t position(const bags& input, std::int64_t bag, std::int64_t least = 0) {
  return input.offsets.empty() ? 0 : std::clamp(input.offsets[bag], least, input.indices.size());
}

std::int64_t elements_of(const std::vector<std::int64_t>& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies{});
}

}  // namespace

replay::replay(const cpu::executor& exec, const workload& load, const options& given)
    : exec_(exec),
      load_(load),
      given_(given),
      plan_(make_plan(exec, load.tables.views(), load.features).value()),
      fault_counts_(load.features.size()) {
  const io::stored_request& request = load.requests[0];
  const std::int64_t features = std::ssize(load.features);
  if (request.ranks > 0) {
    vbe_storage_.resize(static_cast<std::size_t>(vbe_storage_size(features, request.ranks)));
    const vbe_lookup sizes{plan_.feature_widths(),
                           view(request.batch_sizes.data(), features, request.ranks)};
    vbe_ = make_vbe_layout({sizes}, vbe_storage_).value().part();
  }
  const bags input = request.view();
  if (!given.pooling) {
    shape_ = {position(input, input.offsets.size() - 1), plan_.sequence_width()};
  } else if (vbe_) {
    shape_ = {vbe_->output_size()};
  } else {
    shape_ = {load.bags_by_feature()[0], plan_.width()};
  }
  require_memory(std::accumulate(shape_.begin(), shape_.end(), 4.0, std::multiplies{}),
                 "the output");
  out_ = table::zeros(elements_of(shape_), 1, {given.output_format}).value();
}

template <class T>
status replay::run_into(const bags& input) {
  T* out = reinterpret_cast<T*>(out_.mutable_view().data);
  const lookup_options how{.bounds = given_.bounds, .fault_counts = fault_counts_};
  if (vbe_ && given_.pooling) {
    return pooled_lookup(exec_, plan_, input, *vbe_, view(out, shape_[0]), how);
  }
  const auto matrix = view(out, shape_[0], shape_[1]);
  if (given_.pooling) {
    return pooled_lookup(exec_, plan_, input, matrix, how);
  }
  return vbe_ ? sequence_lookup(exec_, plan_, input, *vbe_, matrix, how)
              : sequence_lookup(exec_, plan_, input, matrix, how);
}

void replay::run(const io::stored_request& request) {
  const bags input = request.view();
  const status done = given_.output_format == row_format::fp32   ? run_into<float>(input)
                      : given_.output_format == row_format::fp16 ? run_into<float16>(input)
                                                                 : run_into<bfloat16>(input);
  const std::string& source =
      given_.requests.log_file.empty() ? given_.requests.request_file : given_.requests.log_file;
  (source.empty() ? done : detail::about(done, source)).throw_if_error();
}

table_view replay::result_at(std::int64_t element, std::int64_t width) const {
  return {out_.view().row(element), 1, width, {given_.output_format}};
}

std::int64_t replay::pooled_start(std::size_t feature, std::int64_t bag) const {
  if (!vbe_) {
    return bag * plan_.width() + plan_.features()[feature].column.value_or(0);
  }
  const auto f = static_cast<std::int64_t>(feature);
  std::int64_t rank = 0;
  for (; bag >= vbe_->bags(f, rank); ++rank) {
    bag -= vbe_->bags(f, rank);
  }
  return vbe_->output_offset(rank, f) + bag * vbe_->width(f);
}

void replay::check_bag(std::size_t feature, std::int64_t bag, std::int64_t begin, std::int64_t end,
                       const bags& input, audit& found) const {
  const rowpool::feature& how = plan_.features()[feature];
  const table_view& rows = plan_.tables()[static_cast<std::size_t>(how.table)];
  const auto count = static_cast<std::size_t>(end - begin);
  if (given_.pooling) {
    const auto weights = input.weights.empty()
                             ? input.weights
                             : input.weights.subspan(static_cast<std::size_t>(begin), count);
    const reference::row expected = reference::pool(
        rows, how, input.indices.subspan(begin, end - begin), weights, given_.bounds);
    found.check.include(
        reference::compare(expected, result_at(pooled_start(feature, bag), rows.width), 0));
  }
  for (std::int64_t i = begin; !given_.pooling && i < end; ++i) {
    const reference::row expected = reference::select(rows, how, input.indices[i], given_.bounds);
    found.check.include(reference::compare(expected, result_at(i * shape_[1], rows.width), 0));
  }
  const std::int64_t bits =
      (end - begin) * bits_per_value(rows.layout.format) +
      (given_.pooling ? 1 : end - begin) * bits_per_value(given_.output_format);
  found.indices += end - begin;
  found.bytes += static_cast<double>(bits * rows.width) / 8;
}

audit replay::check(const io::stored_request& request) const {
  const bags input = request.view();
  const std::vector<std::int64_t> counts = load_.bags_by_feature();
  audit found;
  std::int64_t number = 0;
  for (std::size_t f = 0; f < counts.size(); ++f) {
    for (std::int64_t bag = 0; bag < counts[f]; ++bag, ++number) {
      const std::int64_t begin = position(input, number);
      check_bag(f, bag, begin, position(input, number + 1, begin), input, found);
    }
  }
  return found;
}

void replay::save_output(const std::string& path) const {
  table floats = quantize(exec_, out_.view(), {row_format::fp32}).value();
  const auto bytes = static_cast<std::size_t>(elements_of(shape_)) * sizeof(float);
  const io::tensor output{"output", "F32", shape_, {floats.view().data, bytes}};
  io::save_tensors(path, std::span(&output, 1)).throw_if_error();
}

}  // namespace rowpool::bench
