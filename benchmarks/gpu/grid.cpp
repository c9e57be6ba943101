// The lookup grid on a GPU, beside the device's own copy bandwidth, and then training steps.
// Needs only the CUDA Toolkit.

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdio>
#include <fstream>
#include <string>
#include <vector>

#include <rowpool/rowpool.hpp>

#include "benchmarks/gpu/grid.hpp"
#include "src/harness/random.hpp"
#include "src/reference/reference.hpp"

namespace rowpool::bench {
namespace {

constexpr double target_share = 0.85;
constexpr std::int64_t least_judged_row_bytes = 128;

settings parse(std::span<char*> words) {
  settings options;
  for (std::size_t i = 1; i < words.size(); i += 2) {
    const std::string_view flag = words[i];
    const std::string_view text = i + 1 < words.size() ? words[i + 1] : "";
    std::int64_t* number = flag == "--batch"        ? &options.batch
                           : flag == "--mebibytes"  ? &options.mebibytes
                           : flag == "--iterations" ? &options.iterations
                                                    : nullptr;
    if (flag == "--json" && !text.empty()) {
      options.json_file = text;
    } else if (number == nullptr ||
               std::from_chars(text.begin(), text.end(), *number).ptr != text.end() ||
               text.empty() || *number < 1 || *number > 1 << 20) {
      throw error(errc::invalid_argument,
                  detail::concat("'", flag, " ", text,
                                 "'; expected --json FILE, or --batch, --mebibytes or --iterations "
                                 "with a number from 1 to 1048576"));
    }
  }
  return options;
}

/// Bytes read and written in a second.
double copy_bandwidth(const cudart::stream& stream, const settings& options) {
  const std::int64_t bytes = options.mebibytes << 20;
  const cudart::array<std::byte> from(bytes);
  const cudart::array<std::byte> to(bytes);
  cudart::require(cudaMemsetAsync(from.data(), 0x5A, from.size(), stream.get()));
  return 2 * static_cast<double>(bytes) /
         median_seconds(stream, options, [&](std::size_t /*call*/) {
           cudart::require(cudaMemcpyAsync(to.data(), from.data(), from.size(),
                                           cudaMemcpyDeviceToDevice, stream.get()));
         });
}

/// Tables that repeat one block of random rows, so that the host can check results from the block.
class repeating_tables {
 public:
  static constexpr std::int64_t period = 4099;

  repeating_tables(const cudart::stream& stream, const settings& options, row_format format,
                   std::int64_t width)
      : rows_((options.mebibytes << 20) / tables / row_bytes({format}, width)) {
    random_stream random(1, 0);
    std::vector<float> values(static_cast<std::size_t>(period * width));
    std::ranges::generate(values, [&] { return random.centred(); });
    block_ = quantize(view(values.data(), period, width), format).value();
    const table source = cuda::copy_to_device(stream.executor(), block_.view()).value();
    std::vector<table_view> views;
    for (table& each : tables_) {
      each = table::zeros(stream.executor(), rows_, width, {format}).value();
      for (std::int64_t first = 0; first < rows_; first += period) {
        const std::int64_t count = std::min(period, rows_ - first);
        quantize_into(stream.executor(), source.view().slice(0, count),
                      each.mutable_view().slice(first, count))
            .throw_if_error();
      }
      views.push_back(each.view());
    }
    plan_ = make_plan(stream.executor(), views).value();
  }

  [[nodiscard]] std::int64_t rows() const { return rows_; }
  [[nodiscard]] const plan& prepared() const { return plan_; }

  /// Checks some hundreds of bags, spread over all tables.
  [[nodiscard]] bool agrees(const cudart::stream& stream, std::span<const std::int32_t> indices,
                            tensor_view<float, 2> out) const {
    const std::int64_t batch = out.shape[0];
    const std::int64_t width = block_.view().width;
    std::vector<float> got(static_cast<std::size_t>(width));
    reference::verdict found;
    for (std::int64_t bag = tables * batch - 1; bag >= 0; bag -= batch / 64 + 1) {
      std::array<std::int64_t, bag_size> rows{};
      std::transform(indices.begin() + bag * bag_size, indices.begin() + (bag + 1) * bag_size,
                     rows.begin(), [](std::int32_t index) { return index % period; });
      stream.copy(got.data(), &out(bag % batch, bag / batch * width), got.size() * sizeof(float));
      found.include(reference::compare(reference::pool(block_.view(), {}, rows, {}, {}),
                                       view(got.data(), 1, width), 0));
    }
    return found.wrong == 0;
  }

 private:
  std::int64_t rows_;
  table block_;
  std::array<table, tables> tables_;
  plan plan_;
};

/// The median seconds of a checked lookup, with a record and a workspace as an engine would give.
double time_case(const cudart::stream& stream, const settings& options,
                 const repeating_tables& rows, double zipf) {
  const cuda::executor exec = stream.executor();
  const plan& plan = rows.prepared();
  const grid_requests input(stream, options, rows.rows(), zipf);
  const cudart::array<float> memory(options.batch * plan.width());
  const auto out = view(memory.data(), options.batch, plan.width());
  const cudart::array<fault_record> record(1);
  const cudart::array<std::byte> workspace(
      workspace_bytes(exec, plan, {std::ssize(input.first_indices())}).value());
  const auto call = [&](std::size_t number) {
    pooled_lookup(exec, plan, input[number], out,
                  {.first_fault = record.data(), .workspace = workspace.span()})
        .throw_if_error();
  };
  call(0);
  record.read(stream)[0].to_status().throw_if_error();
  if (!rows.agrees(stream, input.first_indices(), out)) {
    throw error(errc::device_error, "a result differs from the double-precision reference");
  }
  return median_seconds(stream, options, call);
}

void run_grid(const settings& options) {
  const cuda::device_info gpu = cuda::current_device().value();
  const cudart::stream stream;
  const double copy = copy_bandwidth(stream, options);
  std::printf("%s (sm_%d) copies %.0f GB/s, read and written\n", gpu.name.c_str(), gpu.architecture,
              copy / 1e9);
  std::string json;
  int missed = 0;
  using enum row_format;
  for (const row_format format : {fp32, fp16, int8, int4}) {
    for (const std::int64_t width : {32, 64, 128, 256}) {
      const repeating_tables rows(stream, options, format, width);
      for (const double zipf : {0.0, 1.05}) {
        const double seconds = time_case(stream, options, rows, zipf);
        const std::int64_t row = detail::code_bytes(format, width);
        const auto bytes =
            static_cast<double>(tables * options.batch * (bag_size * row + 4 * width));
        const bool judged = zipf == 0 && row >= least_judged_row_bytes;
        const bool met = bytes / seconds >= target_share * copy;
        missed += judged && !met ? 1 : 0;
        const std::string name =
            detail::concat(to_string(format), "-", width, zipf == 0 ? "-uniform" : "-zipf");
        std::printf("%-18s%9.3f ms%8.0f GB/s%6.0f%% of copy%s\n", name.c_str(), seconds * 1e3,
                    bytes / seconds / 1e9, 100 * bytes / seconds / copy,
                    !judged ? ""
                    : met   ? "  met"
                            : "  MISSED");
        json +=
            detail::concat(json.empty() ? "" : ",\n", R"({"name": ")", name, R"(", "format": ")",
                           to_string(format), R"(", "width": )", width, R"(, "zipf": )", zipf,
                           R"(, "rows": )", rows.rows(), R"(, "rowpool_us": )", seconds * 1e6, "}");
      }
    }
  }
  std::printf("%d cases missed the target of %.0f%% of copy\n", missed, 100 * target_share);
  const std::string training = time_training(stream, options);
  if (!options.json_file.empty()) {
    std::ofstream file(options.json_file);
    file << R"({"device": ")" << gpu.name << R"(", "copy_gb_per_s": )" << copy / 1e9
         << R"(, "tables": )" << tables << R"(, "batch": )" << options.batch << R"(, "bag_size": )"
         << bag_size << R"(, "iterations": )" << options.iterations << ", \"cases\": [\n"
         << json << "], \"training\": [\n"
         << training << "]}\n";
    if (!file.flush()) {
      throw error(errc::io_error, "cannot write " + options.json_file);
    }
  }
}

}  // namespace
}  // namespace rowpool::bench

int main(int argc, char** argv) {
  try {
    rowpool::bench::run_grid(rowpool::bench::parse({argv, static_cast<std::size_t>(argc)}));
    return 0;
  } catch (const std::exception& failure) {
    static_cast<void>(std::fprintf(stderr, "rowpool-gpu-grid: %s\n", failure.what()));
    return 1;
  }
}
