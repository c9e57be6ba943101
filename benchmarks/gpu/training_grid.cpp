// Whole training steps on a GPU: the lookup, the grouping and the update, on one stream.

#include <cmath>
#include <cstdio>
#include <type_traits>

#include "benchmarks/gpu/grid.hpp"

namespace rowpool::bench {
namespace {

constexpr float learning_rate = 1.0F / 1024;

/// From zeros and a gradient of ones, SGD moves a row once for each occurrence, and Adagrad once.
void check_first_step(const cudart::stream& stream, const table_view& first_table,
                      std::span<const std::int32_t> its_indices, bool each_occurrence) {
  for (const std::int32_t row : its_indices.first(bag_size)) {
    const table copy = cuda::copy_to_host(stream.executor(), first_table.slice(row, 1)).value();
    std::vector<float> got(static_cast<std::size_t>(first_table.width));
    dequantize(portable::executor{}, copy.view(), view(got.data(), 1, first_table.width))
        .throw_if_error();
    const float moved =
        learning_rate *
        static_cast<float>(each_occurrence ? std::ranges::count(its_indices, row) : 1);
    if (!std::ranges::all_of(got,
                             [&](float value) { return std::abs(value + moved) <= moved / 500; })) {
      throw error(errc::device_error, detail::concat("a training step left row ", row, " at ",
                                                     got[0], "; expected ", -moved));
    }
  }
}

template <optimizer Optimizer>
double time_step(const cudart::stream& stream, const settings& options, row_format format,
                 std::int64_t width, double zipf) {
  const cuda::executor exec = stream.executor();
  const std::int64_t rows = (options.mebibytes << 20) / tables / row_bytes({format}, width);
  const std::int64_t columns = Optimizer::state.columns(width);
  const cudart::array<float> state(tables * rows * columns);
  cudart::require(cudaMemsetAsync(state.data(), 0, state.size() * sizeof(float), stream.get()));
  std::array<table, tables> weights;
  std::vector<trained_table> trained;
  for (table& each : weights) {
    each = table::zeros(exec, rows, width, {format}).value();
    trained.emplace_back(each.mutable_view(),
                         view(state.data() + std::ssize(trained) * rows * columns, rows, columns));
  }
  const trainer trainer = make_trainer(exec, trained).value();

  const grid_requests input(stream, options, rows, zipf);
  const std::int64_t out_width = trainer.forward().width();
  const cudart::array<float> out(options.batch * out_width);
  const cudart::array gradient(stream, std::vector<float>(out.size(), 1));
  const cudart::array step(stream, std::vector<training_step>{{0, learning_rate}});
  const cudart::array<fault_record> record(1);
  const cudart::array<std::byte> workspace(
      grouping_bytes(exec, trainer, {std::ssize(input.first_indices()), tables * options.batch})
          .value());
  const auto call = [&](std::size_t number) {
    pooled_lookup(exec, trainer.forward(), input[number],
                  view(out.data(), options.batch, out_width), {.first_fault = record.data()})
        .throw_if_error();
    const grouping grouped =
        group_pooled(exec, trainer, input[number], view(gradient.data(), options.batch, out_width),
                     {.first_fault = record.data(), .workspace = workspace.span()})
            .value();
    update(exec, grouped, Optimizer{}, step.data()).throw_if_error();
  };
  call(0);
  record.read(stream)[0].to_status().throw_if_error();
  check_first_step(stream, weights[0].view(),
                   input.first_indices().first(static_cast<std::size_t>(options.batch * bag_size)),
                   std::is_same_v<Optimizer, sgd>);
  return median_seconds(stream, options, call);
}

template <optimizer Optimizer>
void time_cases(const cudart::stream& stream, const settings& options, row_format format,
                std::string& json) {
  for (const std::int64_t width : {32, 128}) {
    for (const double zipf : {0.0, 1.05}) {
      const double seconds = time_step<Optimizer>(stream, options, format, width, zipf);
      const std::string name = detail::concat(Optimizer::name, "-", to_string(format), "-", width,
                                              zipf == 0 ? "-uniform" : "-zipf");
      std::printf("%-34s%9.3f ms a training step\n", name.c_str(), seconds * 1e3);
      json += detail::concat(json.empty() ? "" : ",\n", R"({"name": ")", name,
                             R"(", "rowpool_us": )", seconds * 1e6, "}");
    }
  }
}

}  // namespace

std::string time_training(const cudart::stream& stream, const settings& options) {
  std::string json;
  time_cases<sgd>(stream, options, row_format::fp32, json);
  time_cases<rowwise_adagrad>(stream, options, row_format::fp32, json);
  time_cases<rowwise_adagrad>(stream, options, row_format::fp16, json);
  return json;
}

}  // namespace rowpool::bench
