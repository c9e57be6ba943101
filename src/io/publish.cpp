// Converts tables a few megabytes at a time, as their model is written.

#include <algorithm>
#include <cstring>

#include <rowpool/formats/detail/table_checks.hpp>
#include <rowpool/io/detail/streamed.hpp>

#include "src/io/any_memory.hpp"
#include "src/io/format.hpp"
#include "src/io/memory.hpp"
#include "src/io/model_file.hpp"

namespace rowpool::io {
namespace {

using namespace detail;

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

/// A table's arrays, in the order of their tensors: its rows, and any separate scales and biases.
template <class Byte>
std::array<std::pair<Byte*, std::int64_t>, 3> strided_arrays(const basic_table_view<Byte>& table) {
  return {{{table.data, table.row_stride},
           {table.scales, table.scale_stride},
           {table.biases, table.scale_stride}}};
}

std::size_t array_count(const row_layout& layout) {
  return keeps_scales(layout, scale_placement::separate) ? 3 : 1;
}

std::int64_t entry_bytes(const table_view& table, std::size_t array) {
  return array == 0 ? row_bytes(table.layout, table.width) : scale_bytes(table.layout);
}

/// Copies a table's rows to the host, from wherever they are.
result<table_view> fetch_rows(any_memory& memory, const table_view& from, row_buffer& buffer) {
  const auto to = buffer.resize(from.rows, from.width, from.layout);
  ROWPOOL_TRY(to.status());
  for (std::size_t array = 0; array < array_count(from.layout); ++array) {
    const auto [source, source_stride] = strided_arrays(from).at(array);
    const auto [target, target_stride] = strided_arrays(*to).at(array);
    const auto place = memory.await("its rows", source);
    ROWPOOL_TRY(place.status());
    ROWPOOL_TRY(copy_now(**place, {target, target_stride, source, source_stride, from.rows,
                                   entry_bytes(from, array)}));
  }
  return table_view(*to);
}

class publisher {
 public:
  publisher(const any_executor& exec, const publish_options& options)
      : converter_(device_of(exec).is_host() ? device_of(exec) : host_), options_(options) {}

  status add(const published_table& source) {
    table_view shape(&stand_in_, source.shape.rows, source.shape.width,
                     options_.layout.value_or(source.shape.layout));
    if (array_count(shape.layout) > 1) {
      shape.scales = shape.biases = &stand_in_;
      shape.scale_stride = scale_bytes(shape.layout);
    }
    shape.remap = source.shape.remap;
    if (shape.remap.kind == remap_kind::keys && options_.unknown) {
      ROWPOOL_TRY(set_unknown(shape.remap));
    }
    const std::size_t first = tensors_.size();
    ROWPOOL_TRY(check_table(shape));
    describe_table(tables_.emplace_back(named_table{source.name, shape}), tensors_, notes_);
    for (std::size_t array = 0; array < array_count(shape.layout); ++array) {
      tensors_[first + array].make = [=, this, &source](std::int64_t row, std::span<std::byte> to) {
        return about(fill(source, shape, array, row, to), "table '", source.name, "'");
      };
    }
    return {};
  }

  status describe(std::vector<named_feature> features) {
    if ((options_.unknown == unknown_id::default_row) != options_.default_id.has_value()) {
      return invalid("expected default_id together with unknown_id::default_row");
    }
    if (options_.unknown && std::ranges::none_of(tables_, [](const named_table& each) {
          return each.table.remap.kind == remap_kind::keys;
        })) {
      return invalid("there is a rule for unknown ids, but no table has keys");
    }
    auto model = describe_model({tables_, std::move(features)});
    ROWPOOL_TRY(model.status());
    notes_.merge(*model);
    notes_.emplace(version_key, format_version);
    return {};
  }

  status write(const std::filesystem::path& path) {
    return save_strided(path, std::move(tensors_), notes_);
  }

 private:
  status set_unknown(row_remap& remap) const {
    remap.unknown = *options_.unknown;
    remap.default_row = 0;
    if (remap.unknown != unknown_id::default_row || !options_.default_id) {
      return {};
    }
    any_memory memory;
    const auto place = memory.await("its keys", remap.entries.data());
    ROWPOOL_TRY(place.status());
    index_span entries = remap.entries;
    std::vector<std::int64_t> copy((*place)->is_host() ? 0 : to_size(entries.size()));
    if (!copy.empty()) {
      ROWPOOL_TRY((*place)->copy_and_wait(copy.data(), entries.data(), 8 * copy.size()));
      entries = copy;
    }
    const std::int64_t row = key_buckets<>(entries).row_of(*options_.default_id);
    remap.default_row = static_cast<std::uint32_t>(row);
    return row != pruned ? status{}
                         : invalid("it has no row for the default id ", *options_.default_id);
  }

  /// Makes one array's entries from row `first` on.
  status fill(const published_table& source, const table_view& shape, std::size_t array,
              std::int64_t first, std::span<std::byte> to) {
    const std::int64_t bytes = entry_bytes(shape, array);
    const std::int64_t most = ceil_div(std::int64_t{1} << 20, shape.width);
    while (!to.empty()) {
      const std::int64_t count = std::min(most, std::ssize(to) / bytes);
      const result<table_view> rows = source.rows(first, count);
      ROWPOOL_TRY(rows.status());
      const auto converted = converted_.resize(count, shape.width, shape.layout);
      ROWPOOL_TRY(converted.status());
      fault_record fault;
      if (status done =
              run_convert(converter_, {*rows, *converted, false, &fault, options_.saturate});
          !done) {
        fault.position += first;
        return fault.kind != fault_kind::none ? fault.to_status() : done;
      }
      const auto [from, stride] = strided_arrays(*converted).at(array);
      for (std::int64_t row = 0; row < count; ++row) {
        std::memcpy(to.data() + row * bytes, from + row * stride, to_size(bytes));
      }
      first += count;
      to = to.subspan(to_size(count * bytes));
    }
    return {};
  }

  /// For the data of a table that is yet to be made, which checks want and do not read.
  static constexpr std::byte stand_in_{};

  device_for<cpu::executor> host_;
  const device& converter_;
  const publish_options& options_;
  std::vector<named_table> tables_;
  std::vector<strided_tensor> tensors_;
  metadata notes_;
  row_buffer converted_;
};

/// A feature has its table's name, unless it shares the table.
std::vector<named_feature> name_features(std::span<const feature> features,
                                         std::span<const std::string> tables) {
  std::vector<int> readers(tables.size());
  for (const feature& each : features) {
    ++readers[to_size(each.table)];
  }
  std::vector<named_feature> named;
  for (const feature& each : features) {
    const std::string& table = tables[to_size(each.table)];
    named.push_back(
        {readers[to_size(each.table)] == 1 ? table : concat(table, "@", named.size()), each});
  }
  return named;
}

}  // namespace

status detail::publish_streamed(const any_executor& exec, const std::filesystem::path& path,
                                std::span<const published_table> tables,
                                std::vector<named_feature> features,
                                const publish_options& options) {
  return catch_out_of_memory(path.native(), [&]() -> status {
    if (!options.features.empty()) {
      features = options.features;
    }
    ROWPOOL_TRY(about(options.layout ? check_layout(*options.layout) : status{}, path.string()));
    publisher made(exec, options);
    for (const published_table& each : tables) {
      ROWPOOL_TRY(about(made.add(each), path.string(), ": table '", each.name, "'"));
    }
    ROWPOOL_TRY(about(made.describe(std::move(features)), path.string()));
    return made.write(path);
  });
}

status publish(const any_executor& exec, const std::filesystem::path& path, const trainer& from,
               std::span<const std::string> names, const publish_options& options) {
  const std::span<const table_view> views = from.forward().tables();
  if (names.size() != views.size()) {
    return invalid(path.string(), ": there are ", names.size(), " names for ", views.size(),
                   " tables");
  }
  if (!views.empty() && internals::state_of(from)->in_slots) {
    return invalid(path.string(),
                   ": the trainer is that of tiered tables, whose slots are not their rows; "
                   "publish their snapshot instead");
  }
  any_memory memory;
  row_buffer fetched;
  std::vector<published_table> tables;
  for (const table_view& each : views) {
    tables.push_back({names[tables.size()], each, [&](std::int64_t first, std::int64_t count) {
                        return fetch_rows(memory, each.slice(first, count), fetched);
                      }});
  }
  return publish_streamed(exec, path, tables, name_features(from.forward().features(), names),
                          options);
}

}  // namespace rowpool::io
