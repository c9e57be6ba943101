// The kernels that FBGEMM's wheel exports, called as a C++ engine would: one for each table.

#include <cstdint>
#include <functional>

#include <fmt/format.h>

#include "benchmarks/compare/kernels/contestants.hpp"

// The wheel has no headers, and those in PyTorch's are of another release.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" bool cpuinfo_initialize();

namespace fbgemm {

struct float16;

template <class In, class Index, class Offset, class Out>
class EmbeddingSpMDMKernelSignature {
 public:
  using Type = std::function<bool(std::int64_t results, std::int64_t index_count, std::int64_t rows,
                                  const In* table, const Index* indices, const Offset* offsets,
                                  const float* weights, Out* out)>;
};

template <class In, class Index, class Offset, class Out>
using kernel = EmbeddingSpMDMKernelSignature<In, Index, Offset, Out>::Type;

template <class In, class Index, class Offset, class Out, bool ThreadLocal>
kernel<In, Index, Offset, Out> GenerateEmbeddingSpMDMWithStrides(
    std::int64_t width, bool weighted, bool mean, int prefetch, bool positional, bool offsets,
    std::int64_t out_stride, std::int64_t in_stride, bool scales_last, bool no_bag, bool bf16_out,
    bool bf16_in);

template <class In, class Index, class Offset, class Out>
kernel<In, Index, Offset, Out> GenerateEmbeddingSpMDMWithStrides_autovec(
    std::int64_t width, bool weighted, bool mean, int prefetch, bool positional, bool offsets,
    std::int64_t out_stride, std::int64_t in_stride, bool scales_last, bool no_bag, bool bf16_out,
    bool bf16_in);

template <class Index, class Offset, class Out, bool ThreadLocal>
kernel<std::uint8_t, Index, Offset, Out> GenerateEmbeddingSpMDMNBitWithStrides(
    int bits, std::int64_t width, bool weighted, bool mean, int prefetch, bool positional,
    bool offsets, std::int64_t out_stride, std::int64_t in_stride, bool scales_last, bool bf16_out,
    bool no_bag, int out_bits);

template <class Index, class Offset, class Out>
kernel<std::uint8_t, Index, Offset, Out> GenerateEmbeddingSpMDMNBitWithStrides_autovec(
    int bits, std::int64_t width, bool weighted, bool mean, int prefetch, bool positional,
    bool offsets, std::int64_t out_stride, std::int64_t in_stride, bool scales_last, bool bf16_out,
    bool no_bag, int out_bits);

bool fbgemmHasAvx2Support();

}  // namespace fbgemm
// NOLINTEND(readability-identifier-naming)

namespace rowpool::bench {
namespace {

struct fbgemm_setting {
  int prefetch;
  bool compiled;  ///< The loops that its compiler vectorized, instead of its default kernels.
};

template <class In, class Out>
fbgemm::kernel<In, int, int, Out> generate(const traffic& load, const table_view& rows,
                                           const fbgemm_setting& setting) {
  const race_shape& shape = load.shape();
  const std::int64_t out_stride = load.out_stride() / std::int64_t{sizeof(Out)};
  if constexpr (std::is_same_v<In, std::uint8_t>) {
    if (rows.layout.format == row_format::int4) {
      const auto make = setting.compiled
                            ? fbgemm::GenerateEmbeddingSpMDMNBitWithStrides_autovec<int, int, Out>
                            : fbgemm::GenerateEmbeddingSpMDMNBitWithStrides<int, int, Out, false>;
      return make(4, rows.width, shape.weighted, false, setting.prefetch, false, true, out_stride,
                  rows.row_stride, false, false, shape.is_sequence(),
                  bits_per_value(load.out_layout().format));
    }
  }
  const auto make = setting.compiled
                        ? fbgemm::GenerateEmbeddingSpMDMWithStrides_autovec<In, int, int, Out>
                        : fbgemm::GenerateEmbeddingSpMDMWithStrides<In, int, int, Out, false>;
  return make(rows.width, shape.weighted, false, setting.prefetch, false, true, out_stride,
              rows.row_stride * 8 / bits_per_value(rows.layout.format), false, shape.is_sequence(),
              false, false);
}

template <class In, class Out = float>
contestant fbgemm_at(const traffic& load, const fbgemm_setting& setting) {
  std::vector<fbgemm::kernel<In, int, int, Out>> kernels;
  for (const table_view& rows : load.tables()) {
    kernels.push_back(generate<In, Out>(load, rows, setting));
  }
  return {setting.compiled ? "autovec" : fmt::format("prefetch {}", setting.prefetch),
          [&load, kernels](const race_request& request, std::byte* out) {
            const std::int32_t* offsets = request.offsets.data();
            for (std::size_t t = 0; t < kernels.size(); ++t, offsets += load.shape().batch) {
              const table_view& rows = load.tables()[t];
              const race_results to = load.results(request, t, out);
              if (!kernels[t](
                      to.count, to.indices, rows.rows, reinterpret_cast<const In*>(rows.data),
                      request.indices.data() + to.first_index, offsets,
                      request.weights.empty() ? nullptr : request.weights.data() + to.first_index,
                      reinterpret_cast<Out*>(to.data))) {
                throw error(errc::invalid_argument, "FBGEMM refused a request");
              }
            }
          }};
}

contestant fbgemm_for_format(const traffic& load, const fbgemm_setting& setting) {
  const row_format format = load.tables()[0].layout.format;
  if (!has_scales(format)) {
    return format == row_format::fp32 ? fbgemm_at<float>(load, setting)
                                      : fbgemm_at<fbgemm::float16>(load, setting);
  }
  return load.out_layout().format == format ? fbgemm_at<std::uint8_t, std::uint8_t>(load, setting)
                                            : fbgemm_at<std::uint8_t>(load, setting);
}

}  // namespace

void start_fbgemm() {
  if (!cpuinfo_initialize() || !fbgemm::fbgemmHasAvx2Support()) {
    throw error(errc::unsupported, "FBGEMM sees no AVX2, so it would run its slow reference loops");
  }
}

std::vector<contestant> fbgemm_contestants(const traffic& load) {
  std::vector<contestant> all{fbgemm_for_format(load, {16, true})};
  for (const int prefetch : {0, 2, 4, 8, 16, 32, 64}) {
    // Its unpooled kernels do not prefetch.
    if (prefetch == 0 || !load.shape().is_sequence()) {
      all.push_back(fbgemm_for_format(load, {prefetch, false}));
    }
  }
  return all;
}

}  // namespace rowpool::bench
