#include "benchmarks/bench/inputs/request_shape.hpp"

#include <algorithm>
#include <numeric>

namespace rowpool::bench {
namespace {

std::int64_t position(const bags& input, std::int64_t bag, std::int64_t least = 0) {
  return input.offsets.empty() ? 0 : std::clamp(input.offsets[bag], least, input.indices.size());
}

std::string describe_lookup(const command_options& options, const io::stored_request& request) {
  return fmt::format(
      "{}{}{}, {} output", options.pooling && !request.weights.empty() ? "weighted " : "",
      !options.pooling                 ? "sequence"
      : options.model_features.empty() ? detail::name_of(*options.pooling, detail::pooling_names)
                                       : "as the model pools",
      request.ranks > 0 ? ", variable batch" : "", to_string(options.output_format));
}

}  // namespace

request_shape::request_shape(const cpu::executor& exec, const loaded_workload& load,
                             const command_options& options)
    : load_(load),
      options_(options),
      plan_(make_plan(exec, load.views(), load.features).value()),
      setup_{options, load, plan_, load.requests[0], {}},
      vbe_storage_(static_cast<std::size_t>(setup_.vbe_words())),
      vbe_(setup_.vbe_in(vbe_storage_)) {
  const bags input = setup_.first.view();
  std::vector<std::int64_t>& shape = setup_.shape;
  if (!options.pooling) {
    shape = {position(input, input.offsets.size() - 1), plan_.sequence_width()};
  } else if (vbe_) {
    shape = {vbe_->output_size()};
  } else {
    shape = {load.bags_by_feature()[0], plan_.width()};
  }
  require_memory(std::accumulate(shape.begin(), shape.end(), 4.0, std::multiplies{}), "the output");
}

void request_shape::for_each_bag(const bags& input, std::size_t feature,
                                 const bag_visitor& visit) const {
  const rowpool::feature& settings = plan_.features()[feature];
  const table_view& rows = plan_.tables()[static_cast<std::size_t>(settings.table)];
  const auto f = static_cast<std::int64_t>(feature);
  const std::int64_t batch = vbe_ ? 0 : (input.offsets.size() - 1) / std::ssize(plan_.features());
  for (std::int64_t rank = 0; rank < (vbe_ ? vbe_->ranks() : 1); ++rank) {
    const std::int64_t first = vbe_ ? vbe_->first_bag(f, rank) : f * batch;
    for (std::int64_t bag = 0; bag < (vbe_ ? vbe_->bags(f, rank) : batch); ++bag) {
      const std::int64_t begin = position(input, first + bag);
      const std::int64_t size = position(input, first + bag + 1, begin) - begin;
      const std::int64_t bits =
          size * bits_per_value(rows.layout.format) +
          (options_.pooling ? 1 : size) * bits_per_value(options_.output_format);
      const std::int64_t element = !options_.pooling ? begin * plan_.sequence_width()
                                   : vbe_ ? vbe_->output_offset(rank, f) + bag * vbe_->width(f)
                                          : bag * plan_.width() + settings.column.value_or(0);
      visit({feature, input.indices.subspan(begin, size),
             input.weights.empty() ? std::span<const float>()
                                   : input.weights.subspan(static_cast<std::size_t>(begin),
                                                           static_cast<std::size_t>(size)),
             element, static_cast<double>(bits * rows.width) / 8});
    }
  }
}

void request_shape::for_each_bag(const bags& input, const bag_visitor& visit) const {
  for (std::size_t f = 0; f < plan_.features().size(); ++f) {
    for_each_bag(input, f, visit);
  }
}

double request_shape::checked(const result<double>& seconds) const {
  const std::string& source = options_.requests.file();
  (source.empty() ? seconds.status() : detail::about(seconds.status(), source)).throw_if_error();
  return *seconds;
}

report request_shape::summary(const checked_request& found,
                              const std::vector<std::int64_t>& fault_counts,
                              std::string_view then) const {
  if (!options_.saved_request_file.empty()) {
    io::stored_request request = load_.mapped_request();
    request.indices = load_.virtual_ids.value_or(request.indices);
    io::save_request(options_.saved_request_file, request).throw_if_error();
  }
  const std::vector<std::int64_t> bags = load_.bags_by_feature();
  const std::int64_t faults = std::reduce(fault_counts.begin(), fault_counts.end());
  report out;
  if (!load_.log_reading.empty()) {
    out.line("log", load_.log_reading);
  }
  out.line("tables", load_.tables.summary());
  out.add_request(std::ssize(bags), std::reduce(bags.begin(), bags.end()), found.indices);
  out.line("lookup", describe_lookup(options_, setup_.first).append(then));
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
