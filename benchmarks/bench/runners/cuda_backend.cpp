#include <rowpool/tables/detail/table_scale.hpp>

#include "benchmarks/bench/runners/backend.hpp"

#if !defined(ROWPOOL_HAS_CUDA)

std::unique_ptr<rowpool::bench::backend> rowpool::bench::open_cuda(int /*threads*/) {
  throw error(errc::unsupported,
              "this build has no CUDA back end; build with -DROWPOOL_CUDA=ON, or use the CPU");
}

#else

#include "benchmarks/bench/runners/device_backend.hpp"
#include "src/harness/cuda_device.hpp"

namespace rowpool::bench {
namespace {

class cuda_backend final : public device_backend<cuda_device> {
 public:
  using device_backend::device_backend;

  [[nodiscard]] std::string name() const override {
    return detail::concat("cuda-sm", info_.architecture);
  }
  [[nodiscard]] std::string description() const override { return info_.name; }

  result<table> quantize(const table_view& from, const row_layout& layout, quantize_options how,
                         double& seconds) const override {
    const cudart::stream stream;
    const cuda::executor exec = stream.executor();
    const table source = cuda::copy_to_device(exec, from).value();
    const row_layout fitted =
        detail::fit_table_scale(detail::device_of(exec), source.view(), layout).value();
    table encoded = table::zeros(exec, from.rows, from.width, fitted).value();
    const mutable_table_view rows = encoded.mutable_view().with_remap(source.view().remap);
    const cudart::array<fault_record> record(1);
    seconds += stream.seconds([&] {
      quantize_into(exec, source.view(), rows, {record.data(), how.saturate, how.search})
          .throw_if_error();
    });
    ROWPOOL_TRY(record.read(stream)[0].to_status());
    return cuda::copy_to_host(exec, rows);
  }

 private:
  [[nodiscard]] cuda_device new_device() const override { return {}; }

  cuda::device_info info_ = cuda::current_device().value();
};

}  // namespace

std::unique_ptr<backend> open_cuda(int threads) { return std::make_unique<cuda_backend>(threads); }

}  // namespace rowpool::bench

#endif
