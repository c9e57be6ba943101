// Lookups, conversions and training. Items are rows.

#include "benchmarks/kernels/fixture.hpp"

namespace rowpool::bench {
namespace {

/// All features share one table.
struct lookup_case {
  lookup_case(fixture& on, row_format format, std::int64_t width, pooling mode = pooling::sum)
      : plan(make_plan(on.device.exec, {on.random_table(width, {format})},
                       std::vector(fixture::features, feature{0, mode}))
                 .value()),
        requests(on.requests()),
        options(on.options_for(
            bounds_policy::fatal, 0,
            workspace_bytes(on.device.exec, plan, {on.ids(), on.ids(), 2}).value())) {}

  template <class Call>
  void time(fixture& on, const Call& call) const {
    on.time(on.ids(), options.first_fault,
            [&](std::size_t number) { return call(requests[number % requests.size()]); });
  }

  rowpool::plan plan;
  std::vector<bags> requests;
  lookup_options options;
};

void pooled(fixture& on, row_format format, std::int64_t width, pooling mode) {
  const lookup_case lookup(on, format, width, mode);
  const auto out = on.matrix(on.batch, lookup.plan.width());
  lookup.time(on, [&](const bags& input) {
    return pooled_lookup(on.device.exec, lookup.plan, input, out, lookup.options);
  });
}

void sequence(fixture& on, row_format format) {
  const lookup_case lookup(on, format, 64);
  const auto out = on.matrix(on.ids(), 64);
  lookup.time(on, [&](const bags& input) {
    return sequence_lookup(on.device.exec, lookup.plan, input, out, lookup.options);
  });
}

void variable_batch(fixture& on) {
  const lookup_case lookup(on, row_format::fp16, 64);
  const std::vector sizes(2 * fixture::features, on.batch / 2);
  const vbe_part part =
      make_vbe_layout({{lookup.plan.feature_widths(), view(sizes.data(), fixture::features, 2)}},
                      on.host_words(vbe_storage_size(fixture::features, 2)))
          .value()
          .part();
  const auto out = view(on.allocate<float>(part.output_size()).data(), part.output_size());
  lookup.time(on, [&](const bags& input) {
    return pooled_lookup(on.device.exec, lookup.plan, input, part, out, lookup.options);
  });
}

/// Half of the features are the user's, whose bag is the same for all candidates. It is either
/// declared as broadcast, or repeated. Items are the rows of the repeated form.
void ranking(fixture& on, bool broadcast) {
  const lookup_case lookup(on, row_format::fp16, 64);
  const std::int64_t candidates = std::min<std::int64_t>(on.batch, 500);
  const std::int64_t ids = candidates * fixture::bag_size;
  workload::generator source = workload::generator::make(on.config()).value();
  std::vector<std::vector<feature_bags>> requests(16);
  for (std::vector<feature_bags>& each : requests) {
    const io::stored_request drawn = source.next().value();
    for (std::int64_t f = 0; f < fixture::features; ++f) {
      const bool of_user = f < fixture::features / 2;
      std::vector<std::int64_t> own(
          static_cast<std::size_t>(of_user && broadcast ? fixture::bag_size : ids));
      for (std::int64_t i = 0; i < std::ssize(own); ++i) {
        own.data()[i] = drawn.view().indices[f * ids + (of_user ? i % fixture::bag_size : i)];
      }
      each.push_back({.indices = on.copy_of(own),
                      .length = fixture::bag_size,
                      .broadcast = of_user && broadcast});
    }
  }
  const auto out = on.matrix(candidates, lookup.plan.width());
  on.time(fixture::features * ids, lookup.options.first_fault, [&](std::size_t number) {
    return pooled_lookup(on.device.exec, lookup.plan, requests[number % requests.size()], out,
                         lookup.options);
  });
}

void convert(fixture& on, row_format from, row_format to) {
  const table_view source = on.random_table(64, {from});
  const mutable_table_view target = on.random_table(64, {to});
  fault_record* record = on.allocate<fault_record>(1).data();
  on.time(on.rows, record, [&](std::size_t /*number*/) {
    return quantize_into(on.device.exec, source, target, {record});
  });
}

/// The grouping, and then `then(grouping)`.
void backward(fixture& on, std::int64_t state_columns,
              const std::function<status(const grouping&)>& then) {
  const auto& exec = on.device.exec;
  const trainer trainer = make_trainer(exec,
                                       {trained_table(on.random_table(64, {row_format::fp32}),
                                                      on.matrix(on.rows, state_columns))},
                                       std::vector<feature>(fixture::features))
                              .value();
  const std::vector<bags> requests = on.requests();
  const auto gradient = on.matrix(on.batch, trainer.forward().width());
  const lookup_options options = on.options_for(
      bounds_policy::fatal, 0, grouping_bytes(exec, trainer, {on.ids(), on.ids()}).value());
  on.time(on.ids(), options.first_fault, [&](std::size_t number) {
    const result<grouping> rows =
        group_pooled(exec, trainer, requests[number % requests.size()], gradient, options);
    return rows.ok() ? then(*rows) : rows.status();
  });
}

}  // namespace

void add_lookups() {
  for (const row_format format :
       {row_format::fp32, row_format::fp16, row_format::bf16, row_format::fp8, row_format::int8,
        row_format::int4, row_format::int2}) {
    const std::string name(to_string(format));
    for (const std::int64_t width : {32, 128}) {
      add(detail::concat("pooled/", name, "/", width),
          [=](fixture& on) { pooled(on, format, width, pooling::sum); });
    }
    add("max/" + name, [=](fixture& on) { pooled(on, format, 64, pooling::max); });
    add("sequence/" + name, [=](fixture& on) { sequence(on, format); });
    add("quantize/" + name, [=](fixture& on) { convert(on, row_format::fp32, format); });
    add("dequantize/" + name, [=](fixture& on) { convert(on, format, row_format::fp32); });
  }
  add("vbe/fp16", variable_batch);
  add("ranking/repeated", [](fixture& on) { ranking(on, false); });
  add("ranking/broadcast", [](fixture& on) { ranking(on, true); });
}

void add_training() {
  add("group",
      [](fixture& on) { backward(on, 0, [](const grouping& /*rows*/) { return status{}; }); });
  for (int number = 0; number < std::ssize(detail::built_in_optimizers::names); ++number) {
    detail::built_in_optimizers::with(number, [](auto optimizer) {
      add(detail::concat("group_and_update/", optimizer.name), [=](fixture& on) {
        training_step* step = on.copy_of(std::vector{training_step{}}).data();
        backward(on, optimizer.state.columns(64), [&](const grouping& rows) {
          return update(on.device.exec, rows, optimizer, step);
        });
      });
    });
  }
}

}  // namespace rowpool::bench
