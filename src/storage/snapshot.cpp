#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include <rowpool/formats/detail/table_checks.hpp>
#include <rowpool/storage/detail/tiers_access.hpp>
#include <rowpool/storage/snapshot.hpp>
#include <rowpool/tables/quantize.hpp>

#include "src/storage/tiers/engine.hpp"

namespace rowpool::storage {
namespace {

using namespace detail;

result<bool> values_close(const table_view& ours, const table_view& theirs,
                          const tolerance& within) {
  const result<table> a = quantize(ours, row_format::fp32);
  ROWPOOL_TRY(a.status());
  const result<table> b = quantize(theirs, row_format::fp32);
  ROWPOOL_TRY(b.status());
  const auto* first = reinterpret_cast<const float*>(a->view().data);
  return std::equal(first, first + ours.rows * ours.width,
                    reinterpret_cast<const float*>(b->view().data), [&](double x, double y) {
                      return x == y ||
                             (std::isfinite(y) &&
                              std::abs(x - y) <= within.absolute + within.relative * std::abs(y));
                    });
}

/// `theirs(first, rows)` compares some rows with those of the other side.
template <class Compare>
result<bool> all_close(const stored_tensor& ours, const tolerance& within, const Compare& theirs) {
  ROWPOOL_TRY(check_settings({{"relative", within.relative}, {"absolute", within.absolute}}));
  const std::int64_t chunk = ceil_div(std::int64_t{1} << 19, ours.width());
  for (std::int64_t first = 0; first < ours.rows(); first += chunk) {
    const result<table> some = ours.narrow(first, std::min(chunk, ours.rows() - first));
    ROWPOOL_TRY(some.status());
    if (result<bool> same = theirs(first, some->view()); !same || !*same) {
      return same;
    }
  }
  return true;
}

}  // namespace

result<std::vector<std::int64_t>> stored_tensor::bucket_counts(std::int64_t bucket_size,
                                                               std::int64_t first,
                                                               std::int64_t count) const {
  constexpr std::int64_t most = std::int64_t{1} << 28;
  if (!is_virtual() || spec().hashed) {
    return invalid("table '", spec().name,
                   "' has no buckets; expected a virtual one that is not hashed");
  }
  if (bucket_size < 1 || first < 0 || count < 0 || count > most) {
    return invalid("there are to be ", count, " buckets of ", bucket_size, " ids from bucket ",
                   first, "; expected up to ", most, " of 1 or more, from 0 or later");
  }
  std::vector<std::int64_t> counts(to_size(count));
  for (const std::int64_t id : ids()) {
    const std::int64_t bucket = id / bucket_size - first;
    if (bucket < 0 || bucket >= count) {
      return fail(errc::index_out_of_range, "id ", id, " is in bucket ", id / bucket_size,
                  "; expected one of the ", count, " from ", first);
    }
    ++counts[to_size(bucket)];
  }
  return counts;
}

stored_tensor stored_tensor::columns(std::int64_t offset, std::int64_t count) const {
  stored_tensor part = *this;
  part.offset_ = offset;
  part.width_ = count;
  part.layout_ = {row_format::fp32};
  return part;
}

status stored_tensor::copy_records(std::span<const std::int64_t> ids, std::byte* to) const {
  const std::size_t record_bytes = to_size(spec().record_bytes());
  const std::size_t bytes = to_size(row_bytes(layout_, width_));
  std::vector<std::byte> records;
  while (!ids.empty()) {
    const std::span<const std::int64_t> some =
        ids.first(std::min(chunk_rows_of(spec()), ids.size()));
    records.resize(some.size() * record_bytes);
    ROWPOOL_TRY(rows_->get({table_, some, records}, unseen_));
    for (std::size_t i = 0; i < some.size(); ++i, to += bytes) {
      std::memcpy(to, &records[i * record_bytes] + offset_, bytes);
    }
    ids = ids.subspan(some.size());
  }
  return {};
}

status stored_tensor::copy_rows(std::int64_t first, std::int64_t count, std::byte* to) const {
  if (is_virtual()) {
    return copy_records(ids().subspan(to_size(first), to_size(count)), to);
  }
  std::vector<std::int64_t> some;
  for (std::int64_t done = 0; done < count; done += std::ssize(some)) {
    some.resize(std::min(chunk_rows_of(spec()), to_size(count - done)));
    std::iota(some.begin(), some.end(), first + done);
    ROWPOOL_TRY(copy_records(some, to + done * row_bytes(layout_, width_)));
  }
  return {};
}

result<table> stored_tensor::narrow(std::int64_t first, std::int64_t count) const {
  if (first < 0 || count < 0 || count > rows() - first) {
    return invalid(count, " rows from row ", first, " were asked for; table '", spec().name,
                   "' has ", rows());
  }
  result<table> made = table::zeros(count, width_, layout_);
  ROWPOOL_TRY(made.status());
  ROWPOOL_TRY(copy_rows(first, count, made->mutable_view().data));
  return made;
}

result<table> stored_tensor::get(std::span<const std::int64_t> ids) const {
  ROWPOOL_TRY(check_ids(rows_->schema(), table_, ids));
  result<table> made = table::zeros(std::ssize(ids), width_, layout_);
  ROWPOOL_TRY(made.status());
  ROWPOOL_TRY(copy_records(ids, made->mutable_view().data));
  return made;
}

status stored_tensor::set(std::span<const std::int64_t> ids, const table_view& rows) const {
  const std::shared_ptr<engine> live = live_.lock();
  const record_part part{offset_, rows, layout_, width_};
  return live
             ? live->overwrite(table_, ids, {&part, 1})
             : invalid("the snapshot is read-only; expected one of tiered tables that still exist");
}

result<bool> stored_tensor::allclose(const stored_tensor& other, const tolerance& within) const {
  if (rows() != other.rows() || width_ != other.width_ || !std::ranges::equal(ids(), other.ids())) {
    return false;
  }
  return all_close(*this, within, [&](std::int64_t first, const table_view& ours) -> result<bool> {
    const result<table> theirs = other.narrow(first, ours.rows);
    ROWPOOL_TRY(theirs.status());
    return values_close(ours, theirs->view(), within);
  });
}

result<bool> stored_tensor::allclose(const table_view& other, const tolerance& within) const {
  ROWPOOL_TRY(about(check_table(other), "other"));
  ROWPOOL_TRY(check_not_remapped("other", other));
  if (rows() != other.rows || width_ != other.width) {
    return false;
  }
  return all_close(*this, within, [&](std::int64_t first, const table_view& ours) {
    return values_close(ours, other.slice(first, ours.rows), within);
  });
}

result<stored_tensor> snapshot::weights(int table) const {
  ROWPOOL_TRY(check_table_number(schema(), table));
  const table_spec& spec = spec_of(schema(), table);
  auto ids = spec.rows ? std::vector<std::int64_t>() : rows_->ids(table);
  ROWPOOL_TRY(ids.status());
  stored_tensor made;
  made.rows_ = rows_;
  made.live_ = live_;
  made.ids_ = std::make_shared<const std::vector<std::int64_t>>(std::move(*ids));
  made.unseen_ = unseen_;
  made.table_ = table;
  made.width_ = spec.width;
  made.layout_ = spec.layout;
  return made;
}

result<stored_tensor> snapshot::state(int table) const {
  result<stored_tensor> made = weights(table);
  ROWPOOL_TRY(made.status());
  const table_spec& spec = made->spec();
  if (spec.state_columns == 0) {
    return invalid("table '", spec.name, "' has no optimizer state");
  }
  return made->columns(spec.state_offset(), spec.state_columns);
}

result<io::detail::streamed_table> snapshot_access::stream(const snapshot& from, int table) {
  const auto maker = [](const stored_tensor& part) {
    return [part](std::int64_t first, std::span<std::byte> to) {
      // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): a part has a column or more.
      return part.copy_rows(first, std::ssize(to) / row_bytes(part.layout(), part.width()),
                            to.data());
    };
  };
  const result<stored_tensor> rows = from.weights(table);
  ROWPOOL_TRY(rows.status());
  const table_spec& spec = rows->spec();
  if (!product_fits(rows->rows(), 16 * spec.record_bytes())) {
    return invalid("table '", spec.name, "' has ", rows->rows(), " rows, which no file could hold");
  }
  std::vector<io::detail::streamed_part> parts;
  if (spec.state_columns > 0) {
    parts.push_back({".state", "F32", spec.state_columns,
                     maker(rows->columns(spec.state_offset(), spec.state_columns))});
  }
  if (spec.tracks_usage) {
    parts.push_back({".usage", "U32", 2, maker(rows->columns(spec.usage_offset(), 2))});
  }
  if (rows->is_virtual()) {
    parts.push_back(
        {".ids", "I64", 1, [ids = rows->ids_](std::int64_t first, std::span<std::byte> to) {
           std::memcpy(to.data(), ids->data() + first, to.size());
           return status{};
         }});
  }
  return io::detail::streamed_table{
      spec.name, {nullptr, rows->rows(), spec.width, spec.layout}, maker(*rows), std::move(parts)};
}

status snapshot::save(const std::filesystem::path& path) const {
  std::vector<io::detail::streamed_table> tables;
  for (int table = 0; table < std::ssize(schema().tables); ++table) {
    result<io::detail::streamed_table> made = snapshot_access::stream(*this, table);
    ROWPOOL_TRY(made.status());
    tables.push_back(std::move(*made));
  }
  return io::detail::save_streamed(path, tables, schema().optimizer, step());
}

}  // namespace rowpool::storage
