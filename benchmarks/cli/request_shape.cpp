#include "benchmarks/cli/request_shape.hpp"

#include <algorithm>
#include <numeric>

namespace rowpool::bench {
namespace {

std::int64_t position(const bags& input, std::int64_t bag, std::int64_t least = 0) {
  return input.offsets.empty() ? 0 : std::clamp(input.offsets[bag], least, input.indices.size());
}

std::string describe_lookup(const options& given, const io::stored_request& request) {
  return fmt::format(
      "{}{}{}, {} output", given.pooling && !request.weights.empty() ? "weighted " : "",
      given.pooling ? detail::name_of(*given.pooling, detail::pooling_names) : "sequence",
      request.ranks > 0 ? ", variable batch" : "", to_string(given.output_format));
}

}  // namespace

request_shape::request_shape(const cpu::executor& exec, const loaded_workload& load,
                             const options& given)
    : load_(load),
      given_(given),
      plan_(make_plan(exec, load.views(), load.features).value()),
      setup_{given, load, plan_, load.requests[0], {}},
      vbe_storage_(static_cast<std::size_t>(setup_.vbe_words())),
      vbe_(setup_.vbe_in(vbe_storage_)) {
  const bags input = setup_.first.view();
  std::vector<std::int64_t>& shape = setup_.shape;
  if (!given.pooling) {
    shape = {position(input, input.offsets.size() - 1), plan_.sequence_width()};
  } else if (vbe_) {
    shape = {vbe_->output_size()};
  } else {
    shape = {load.bags_by_feature()[0], plan_.width()};
  }
  require_memory(std::accumulate(shape.begin(), shape.end(), 4.0, std::multiplies{}), "the output");
}

std::int64_t request_shape::pooled_start(std::size_t feature, std::int64_t bag) const {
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

void request_shape::for_each_bag(const bags& input,
                                 const std::function<void(const bag_place&)>& visit) const {
  const std::vector<std::int64_t> counts = load_.bags_by_feature();
  std::int64_t number = 0;
  for (std::size_t f = 0; f < counts.size(); ++f) {
    const table_view& rows = plan_.tables()[static_cast<std::size_t>(plan_.features()[f].table)];
    for (std::int64_t bag = 0; bag < counts[f]; ++bag, ++number) {
      const std::int64_t begin = position(input, number);
      const std::int64_t size = position(input, number + 1, begin) - begin;
      const std::int64_t bits = size * bits_per_value(rows.layout.format) +
                                (given_.pooling ? 1 : size) * bits_per_value(given_.output_format);
      visit({f, input.indices.subspan(begin, size),
             input.weights.empty() ? input.weights
                                   : input.weights.subspan(static_cast<std::size_t>(begin),
                                                           static_cast<std::size_t>(size)),
             given_.pooling ? pooled_start(f, bag) : begin * plan_.sequence_width(),
             static_cast<double>(bits * rows.width) / 8});
    }
  }
}

double request_shape::checked(const result<double>& seconds) const {
  const std::string& source = given_.requests.file();
  (source.empty() ? seconds.status() : detail::about(seconds.status(), source)).throw_if_error();
  return *seconds;
}

report request_shape::summary(const audit& found, const std::vector<std::int64_t>& fault_counts,
                              std::string_view then) const {
  if (!given_.saved_request_file.empty()) {
    io::save_request(given_.saved_request_file, load_.mapped_request()).throw_if_error();
  }
  const std::vector<std::int64_t> bags = load_.bags_by_feature();
  const std::int64_t faults = std::reduce(fault_counts.begin(), fault_counts.end());
  report out;
  if (!load_.log_reading.empty()) {
    out.line("log", load_.log_reading);
  }
  out.line("tables", load_.tables.summary());
  out.add_request(std::ssize(bags), std::reduce(bags.begin(), bags.end()), found.indices);
  out.line("lookup", describe_lookup(given_, setup_.first).append(then));
  if (faults > 0) {
    out.line("faults", counted(faults, "bad index or bag", "bad indices or bags"));
  }
  out.field("tables", std::ssize(load_.tables.named()));
  out.field("rows", load_.tables.rows());
  out.field("faults", faults);
  out.field("fault_counts", fault_counts);
  return out;
}

}  // namespace rowpool::bench
