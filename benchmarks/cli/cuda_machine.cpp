#include "benchmarks/cli/machine.hpp"

#if !defined(ROWPOOL_HAS_CUDA)

std::unique_ptr<rowpool::bench::machine> rowpool::bench::open_cuda(int /*threads*/) {
  throw error(errc::unsupported,
              "this build has no CUDA back end; build with -DROWPOOL_CUDA=ON, or use the CPU");
}

#else

#include "benchmarks/cli/tiered_runners.hpp"
#include "benchmarks/cuda/device.hpp"

namespace rowpool::bench {
namespace {

class cuda_runner final : public runner {
 public:
  explicit cuda_runner(const lookup_setup& setup)
      : setup_(setup),
        vbe_storage_(setup.vbe_words(), device::memory::pinned),
        vbe_(setup.vbe_in(vbe_storage_.span())),
        out_(table::zeros(exec_, setup.elements(), 1, {setup.given.output_format}).value()),
        counts_(std::ssize(setup.on_host.features())) {
    std::vector<table_view> views;
    for (const table_view& rows : setup.on_host.tables()) {
      views.push_back(tables_.emplace_back(cuda::copy_to_device(exec_, rows).value()).view());
    }
    const auto features = setup.on_host.features();
    plan_ = make_plan(exec_, views, {features.begin(), features.end()}).value();
    const request_limits most{.indices = setup.first.view().indices.size(),
                              .ranks = setup.first.ranks};
    workspace_ = device::array<std::byte>(workspace_bytes(exec_, plan_, most).value());
  }

  result<double> run(const io::stored_request& request) override {
    std::vector<std::shared_ptr<void> > copies;
    const auto copy = [&]<class T>(const std::vector<T>& values) {
      const auto made = std::make_shared<device::array<T> >(stream_, values);
      copies.push_back(made);
      return made->span();
    };
    const auto copy_indices = [&](const auto& values) { return index_span(copy(values)); };
    const bags input{std::visit(copy_indices, request.indices),
                     std::visit(copy_indices, request.offsets), copy(request.weights)};
    const lookup_options how{setup_.given.bounds, record_.data(), counts_.span(),
                             workspace_.span()};
    status queued;
    const double seconds = stream_.seconds(
        [&] { queued = setup_.call(exec_, plan_, input, vbe_, out_.mutable_view().data, how); });
    ROWPOOL_TRY(queued);
    ROWPOOL_TRY(record_.read(stream_)[0].to_status());
    return seconds;
  }

  table_view output() override {
    host_out_ = table::zeros(setup_.elements(), 1, {setup_.given.output_format}).value();
    const mutable_table_view to = host_out_.mutable_view();
    stream_.copy(to.data, out_.view().data, static_cast<std::size_t>(to.rows * to.row_stride));
    return to;
  }

  [[nodiscard]] std::vector<std::int64_t> fault_counts() const override {
    return counts_.read(stream_);
  }

 private:
  const lookup_setup& setup_;
  device::stream stream_;
  cuda::executor exec_ = stream_.executor();
  device::array<std::int64_t> vbe_storage_;
  std::optional<vbe_part> vbe_;
  table out_;
  table host_out_;
  device::array<std::int64_t> counts_;
  device::array<fault_record> record_{1};
  device::array<std::byte> workspace_;
  std::vector<table> tables_;
  plan plan_;
};

struct cuda_device : device::stream {
  cuda::executor exec = executor();
  device::array<std::int64_t> words;

  [[nodiscard]] table take(const table_view& from) const {
    return cuda::copy_to_device(exec, from).value();
  }
  [[nodiscard]] table bring(const table_view& from) const {
    return cuda::copy_to_host(exec, from).value();
  }

  std::span<std::int64_t> vbe_storage(std::int64_t count) {
    words = device::array<std::int64_t>(count, device::memory::pinned);
    return words.span();
  }
};

class cuda_machine final : public machine {
 public:
  using machine::machine;

  [[nodiscard]] std::string backend() const override {
    return detail::concat("cuda-sm", info_.architecture);
  }
  [[nodiscard]] std::string device() const override { return info_.name; }

  [[nodiscard]] std::unique_ptr<runner> prepare(const lookup_setup& setup) const override {
    if (setup.load.store) {
      return std::make_unique<tiered_lookup<cuda_device> >(cuda_device(), setup);
    }
    return std::make_unique<cuda_runner>(setup);
  }

  [[nodiscard]] std::unique_ptr<training_runner> prepare(
      const training_setup& setup) const override {
    return prepare_training(cuda_device(), setup);
  }

  result<table> quantize(const table_view& from, const row_layout& layout,
                         double& seconds) const override {
    const device::stream stream;
    const cuda::executor exec = stream.executor();
    const table source = cuda::copy_to_device(exec, from).value();
    table encoded = table::zeros(exec, from.rows, from.width, layout).value();
    const device::array<fault_record> record(1);
    seconds += stream.seconds([&] {
      quantize_into(exec, source.view(), encoded.mutable_view(), {record.data()}).throw_if_error();
    });
    ROWPOOL_TRY(record.read(stream)[0].to_status());
    return cuda::copy_to_host(exec, encoded.view());
  }

 private:
  cuda::device_info info_ = cuda::current_device().value();
};

}  // namespace

std::unique_ptr<machine> open_cuda(int threads) { return std::make_unique<cuda_machine>(threads); }

}  // namespace rowpool::bench

#endif
