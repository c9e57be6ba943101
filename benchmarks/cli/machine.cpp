#include "benchmarks/cli/machine.hpp"

#include <unistd.h>

#include <algorithm>

#include "benchmarks/cli/errors.hpp"
#include "benchmarks/cli/report.hpp"
#include "benchmarks/cli/tiered_runners.hpp"

namespace rowpool::bench {
namespace {

class cpu_runner final : public runner {
 public:
  cpu_runner(const cpu::executor& exec, const lookup_setup& setup)
      : exec_(exec),
        setup_(setup),
        vbe_storage_(static_cast<std::size_t>(setup.vbe_words())),
        vbe_(setup.vbe_in(vbe_storage_)),
        out_(table::zeros(setup.elements(), 1, {setup.given.output_format}).value()),
        counts_(setup.on_host.features().size()) {}

  result<double> run(const io::stored_request& request) override {
    const lookup_options how{.bounds = setup_.given.bounds, .fault_counts = counts_};
    status done;
    const double seconds = seconds_of([&] {
      done =
          setup_.call(exec_, setup_.on_host, request.view(), vbe_, out_.mutable_view().data, how);
    });
    ROWPOOL_TRY(done);
    return seconds;
  }

  table_view output() override { return out_.view(); }
  [[nodiscard]] std::vector<std::int64_t> fault_counts() const override { return counts_; }

 private:
  cpu::executor exec_;
  const lookup_setup& setup_;
  std::vector<std::int64_t> vbe_storage_;
  std::optional<vbe_part> vbe_;
  table out_;  ///< For its aligned memory.
  std::vector<std::int64_t> counts_;
};

struct cpu_device {
  cpu::executor exec;
  std::vector<std::int64_t> words;

  static void copy(void* to, const void* from, std::size_t bytes) {
    std::copy_n(static_cast<const std::byte*>(from), bytes, static_cast<std::byte*>(to));
  }
  template <class Calls>
  static double seconds(const Calls& calls) {
    return seconds_of(calls);
  }

  /// The copy borrows the remapping.
  [[nodiscard]] table take(const table_view& from) const {
    auto made = std::make_shared<table>(quantize(exec, from, from.layout).value());
    const mutable_table_view rows = made->mutable_view();
    return detail::table_access::adopt({std::move(made), rows.data}, rows.with_remap(from.remap));
  }
  [[nodiscard]] table bring(const table_view& from) const { return take(from); }

  std::span<std::int64_t> vbe_storage(std::int64_t count) {
    words.resize(static_cast<std::size_t>(count));
    return words;
  }
};

class cpu_machine final : public machine {
 public:
  using machine::machine;

  [[nodiscard]] std::string backend() const override {
    return fmt::format("cpu-{}", cpu::to_string(set_));
  }
  [[nodiscard]] std::string device() const override {
    return counted(threads(), "thread", "threads");
  }

  [[nodiscard]] std::unique_ptr<runner> prepare(const lookup_setup& setup) const override {
    if (setup.load.store) {
      return std::make_unique<tiered_lookup<cpu_device>>(cpu_device{executor(), {}}, setup);
    }
    return std::make_unique<cpu_runner>(executor(), setup);
  }

  [[nodiscard]] std::unique_ptr<training_runner> prepare(
      const training_setup& setup) const override {
    return prepare_training(cpu_device{executor(), {}}, setup);
  }

  result<table> quantize(const table_view& from, const row_layout& layout,
                         double& seconds) const override {
    result<table> made = table();
    seconds += seconds_of([&] { made = rowpool::quantize(executor(), from, layout); });
    return made;
  }

 private:
  cpu::isa set_ = executor().instruction_set().value();
};

}  // namespace

std::unique_ptr<machine> machine::open(const options& given) {
  return given.device == "cuda" ? open_cuda(given.threads)
                                : std::make_unique<cpu_machine>(given.threads);
}

void require_memory(double bytes, std::string_view what) {
  const double installed =
      static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  if (bytes > installed) {
    refuse("{} would take {:.1f} GB of memory; this machine has {:.1f}", what, bytes / 1e9,
           installed / 1e9);
  }
}

}  // namespace rowpool::bench
