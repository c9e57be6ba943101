#include "tests/support/mirror.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <rowpool/core/detail/checks.hpp>
#include <rowpool/rowpool.hpp>
#include <rowpool/tables/detail/convert_job.hpp>

#include "src/harness/cuda_runtime.hpp"

namespace rowpool {
namespace {

using detail::access;
using detail::internals;

/// Device copies of host arrays, each as aligned as its original.
class copies {
 public:
  [[nodiscard]] const cudart::stream& stream() const { return stream_; }

  /// Of `count` items of `bytes` each.
  template <class T>
  T* add(T* first, std::int64_t bytes, access use, std::int64_t count = 1,
         std::int64_t stride = 0) {
    if (first == nullptr || bytes == 0 || count == 0) {
      return nullptr;
    }
    const std::int64_t before = std::max<std::int64_t>(0, -stride * (count - 1));
    auto* start = const_cast<std::byte*>(reinterpret_cast<const std::byte*>(first)) - before;
    const auto size = static_cast<std::size_t>(std::abs(stride) * (count - 1) + bytes);
    const std::size_t skew = reinterpret_cast<std::uintptr_t>(start) % 16;
    const cudart::array<std::byte> memory(static_cast<std::int64_t>(skew + size));
    stream_.copy(memory.data() + skew, start, size);
    entries_.push_back({{start, size}, memory, skew, use});
    return reinterpret_cast<T*>(memory.data() + skew + before);
  }

  template <class T>
  std::span<T> add(std::span<T> values, access use) {
    return {add(values.data(), static_cast<std::int64_t>(values.size_bytes()), use), values.size()};
  }

  index_span add(const index_span& values) {
    const void* copy = add(values.data(), values.size() * values.element_bytes(), access::read);
    return values.moved_to(copy);
  }

  template <class Byte>
  basic_table_view<Byte> add(basic_table_view<Byte> table, access use) {
    table.data =
        add(table.data, row_bytes(table.layout, table.width), use, table.rows, table.row_stride);
    const std::int64_t bytes = detail::scale_bytes(table.layout, table.width);
    if (table.scales != nullptr && table.biases == table.scales + bytes &&
        table.scale_stride != bytes) {
      table.scales = add(table.scales, 2 * bytes, use, table.rows, table.scale_stride);
      table.biases = table.scales != nullptr ? table.scales + bytes : nullptr;
    } else {
      table.scales = add(table.scales, bytes, use, table.rows, table.scale_stride);
      table.biases = add(table.biases, bytes, use, table.rows, table.scale_stride);
    }
    table.remap.entries = add(table.remap.entries);
    return table;
  }

  feature_bags add(const feature_bags& given) {
    return {add(given.indices),
            add(given.offsets),
            add(given.lengths),
            given.length,
            add(given.weights, access::read),
            given.broadcast};
  }

  status copy_back() const {
    for (const entry& each : entries_) {
      const std::vector<std::byte> now = each.memory.read(stream_);
      if (each.use == access::write) {
        std::memcpy(each.original.data(), now.data() + each.skew, each.original.size());
      } else if (std::memcmp(each.original.data(), now.data() + each.skew, each.original.size()) !=
                 0) {
        return {errc::device_error, "the call wrote to one of its inputs"};
      }
    }
    return {};
  }

 private:
  struct entry {
    std::span<std::byte> original;
    cudart::array<std::byte> memory;
    std::size_t skew;
    access use;
  };

  cudart::stream stream_;
  std::vector<entry> entries_;
};

struct mirrored_plan final : detail::plan_state {
  explicit mirrored_plan(detail::plan_shape checked)
      : plan_state(std::move(checked), detail::host_device) {}
  [[nodiscard]] std::string describe(std::size_t feature,
                                     detail::prefetch_style style) const override {
    return internals::state_of(inner)->describe(feature, style);
  }

  copies tables;
  plan inner;
};

/// A layout in pinned memory that puts the same bags in the same places.
class pinned_layout {
 public:
  explicit pinned_layout(const vbe_part& given)
      : storage_(vbe_storage_size(given.features(), given.ranks()), cudart::memory::pinned) {
    std::vector<std::int64_t> widths;
    std::vector<std::int64_t> sizes;
    std::vector<std::int64_t> offsets;
    for (std::int64_t f = 0; f < given.features(); ++f) {
      widths.push_back(given.width(f));
      for (std::int64_t rank = 0; rank < given.ranks(); ++rank) {
        sizes.push_back(given.bags(f, rank));
        offsets.push_back(given.output_offset(rank, f));
      }
    }
    const tensor_view<const std::int64_t, 2> by_rank{
        offsets.data(), {given.ranks(), given.features()}, {1, given.ranks()}};
    part = make_vbe_layout({{widths, view(sizes.data(), given.features(), given.ranks()), by_rank}},
                           storage_.span())
               .value()
               .part();
  }

  vbe_part part;

 private:
  cudart::array<std::int64_t> storage_;
};

status mirror_plan(detail::plan_job& job) {
  const auto made = std::make_shared<mirrored_plan>(job.shape);
  for (table_view& table : job.shape.tables) {
    table = made->tables.add(table, access::read);
  }
  ROWPOOL_TRY(detail::device_of(made->tables.stream().executor()).run(job));
  made->inner = internals::make<plan>(job.made);
  job.made = made;
  return {};
}

status mirror_lookup(const detail::lookup_job& job, bool spreads) {
  const plan& inner = static_cast<const mirrored_plan&>(*job.plan).inner;
  copies arrays;
  const bags& all = job.request->all();
  const bags joined{arrays.add(all.indices), arrays.add(all.offsets),
                    arrays.add(all.weights, access::read)};
  std::vector<feature_bags> each;
  request_limits most{joined.indices.size(), 0, job.vbe != nullptr ? job.vbe->ranks() : 0};
  for (int f = 0; job.request->per_feature() && f < job.shape().feature_count(); ++f) {
    each.push_back(arrays.add(job.request->feature(f)));
    most.indices += each.back().indices.size();
    most.bags += each.back().lengths.size();
  }
  const request input = job.request->per_feature() ? request(each) : request(joined);
  most.indices = spreads ? most.indices : 0;
  const bool does_without = !spreads && !input.per_feature() && job.vbe == nullptr;
  const cuda::executor on_device = arrays.stream().executor();
  const cudart::array<std::byte> workspace(
      does_without ? 0 : rowpool::workspace_bytes(on_device, inner, most).value());
  const auto layout = job.vbe != nullptr ? std::make_unique<pinned_layout>(*job.vbe) : nullptr;

  fault_record own{.kind = fault_kind::bad_index};
  fault_record* first = job.options.first_fault != nullptr ? job.options.first_fault : &own;
  detail::lookup_job copy = job;
  copy.plan = internals::state_of(inner).get();
  copy.request = &input;
  copy.vbe = layout ? &layout->part : nullptr;
  copy.out.data = arrays.add(job.out.data, job.out.columns * job.out.element_bytes, access::write,
                             job.out.rows, job.out.row_stride_bytes());
  copy.options = {job.options.bounds, arrays.add(first, sizeof(fault_record), access::write),
                  arrays.add(job.options.fault_counts, access::write), workspace.span(),
                  arrays.add(job.options.counters, access::write)};
  ROWPOOL_TRY(detail::device_of(on_device).run(copy));
  ROWPOOL_TRY(arrays.copy_back());
  return first->to_status();
}

status mirror_convert(const detail::convert_job& job) {
  copies arrays;
  detail::convert_job copy{
      arrays.add(job.from, access::read), arrays.add(job.to, access::write), job.all_or_nothing,
      arrays.add(job.first_fault, sizeof(fault_record), access::write), job.saturate};
  const status queued = detail::device_of(arrays.stream().executor()).run(copy);
  ROWPOOL_TRY(arrays.copy_back());
  return queued.ok() && job.first_fault != nullptr ? job.first_fault->to_status() : queued;
}

}  // namespace

status detail::device_for<test::mirror>::run_job(const job_ref& job) const {
  if (auto* plan = job.as<plan_job>()) {
    return mirror_plan(*plan);
  }
  if (const auto* lookup = job.as<lookup_job>()) {
    return mirror_lookup(*lookup, spreads_);
  }
  if (const auto* convert = job.as<convert_job>()) {
    return mirror_convert(*convert);
  }
  return job.as<lookup_size_job>() != nullptr ? status{} : invalid("the mirror has no such call");
}

}  // namespace rowpool
