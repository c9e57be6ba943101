#pragma once

// Converts a table a few megabytes at a time, as its file is written.

#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

#include <rowpool/backend/detail/host_device.hpp>
#include <rowpool/formats/detail/table_checks.hpp>
#include <rowpool/io/detail/table_source.hpp>
#include <rowpool/tables/detail/convert_job.hpp>
#include <rowpool/tables/detail/growing_rows.hpp>
#include <rowpool/tables/detail/table_scale.hpp>

#include "src/io/format.hpp"

namespace rowpool::io::detail {

/// Host memory for some rows, which is used again for the next.
class row_buffer {
 public:
  result<mutable_table_view> resize(std::int64_t rows, std::int64_t width,
                                    const row_layout& layout) {
    const table_options dense{.row_alignment = 1};
    const auto bytes = table_bytes(rows, width, layout, dense);
    ROWPOOL_TRY(bytes.status());
    memory_.resize(to_size(*bytes));
    return place_table(memory_, rows, width, layout, dense);
  }

 private:
  std::vector<std::byte> memory_;
};

/// The tensors and the metadata of a file of tables. It must outlive the writing.
class converted_tables {
 public:
  converted_tables(const device& on, bool saturate)
      : converter_(on.is_host() ? on : host_), saturate_(saturate) {}

  std::vector<strided_tensor> tensors;
  metadata notes;

  /// Adds a table of `shape`'s rows, layout and remapping. Row i is that of `ids[i]`, or with no
  /// `ids` of i.
  result<table_view> add(table_source& source, table_view shape,
                         std::span<const std::int64_t> ids) {
    const bool is_apart = keeps_scales(shape.layout, scale_placement::separate);
    // Checks want data, and do not read it.
    static constexpr std::byte unmade{};
    shape.data = &unmade;
    shape.scales = is_apart ? &unmade : nullptr;
    shape.biases = is_apart && has_biases(shape.layout.format) ? &unmade : nullptr;
    shape.scale_stride = arrays_of(shape)[1].bytes;
    ROWPOOL_TRY(check_table(shape));
    const std::size_t first = tensors.size();
    describe_table({source.name, shape}, tensors, notes);
    for (std::size_t array = 0; array < 3 && arrays_of(shape).at(array).bytes > 0; ++array) {
      tensors[first + array].make = [=, this, &source](std::int64_t row, std::span<std::byte> to) {
        return about(fill(source, shape, ids, array, row, to), "table '", source.name, "'");
      };
    }
    return shape;
  }

  /// The layout in which to `add` such a table.
  result<row_layout> fit(table_source& source, const table_view& shape,
                         std::span<const std::int64_t> ids) {
    const table_view stored(nullptr, shape.rows, shape.width, source.shape.layout);
    return fit_table_scale(converter_, stored, shape.layout,
                           [&](std::int64_t first, std::int64_t count) {
                             return source.rows(ids_at(ids, first, count), fetched_);
                           });
  }

 private:
  std::span<const std::int64_t> ids_at(std::span<const std::int64_t> ids, std::int64_t first,
                                       std::int64_t count) {
    numbers_.resize(ids.empty() ? to_size(count) : 0);
    std::iota(numbers_.begin(), numbers_.end(), first);
    return ids.empty() ? numbers_ : ids.subspan(to_size(first), to_size(count));
  }

  /// Makes one array's entries from row `first` on.
  status fill(table_source& source, const table_view& shape, std::span<const std::int64_t> ids,
              std::size_t array, std::int64_t first, std::span<std::byte> to) {
    const std::int64_t bytes = arrays_of(shape).at(array).bytes;
    const std::int64_t most = ceil_div(std::int64_t{1} << 20, shape.width + 4);
    while (!to.empty()) {
      const std::int64_t count = std::min(most, std::ssize(to) / bytes);
      const std::span<const std::int64_t> some = ids_at(ids, first, count);
      const result<table_view> rows = source.rows(some, fetched_);
      ROWPOOL_TRY(rows.status());
      const auto converted = converted_.resize(count, shape.width, shape.layout);
      ROWPOOL_TRY(converted.status());
      fault_record fault;
      if (status done = run_convert(converter_, {*rows, *converted, false, &fault, saturate_});
          !done) {
        fault.position = some[to_size(fault.position)];
        return fault.kind != fault_kind::none ? fault.to_status() : done;
      }
      ROWPOOL_TRY(
          copy_into(host_, {to.data(), count, bytes, bytes}, arrays_of(*converted).at(array)));
      first += count;
      to = to.subspan(to_size(count * bytes));
    }
    return {};
  }

  device_for<cpu::executor> host_;
  const device& converter_;
  bool saturate_;
  std::vector<std::int64_t> numbers_;
  std::vector<std::byte> fetched_;
  row_buffer converted_;
};

}  // namespace rowpool::io::detail
