#include "src/storage/tiers/slot_rows.hpp"
#include "src/support/catching.hpp"

#include <algorithm>
#include <cstring>

#include <rowpool/backend/detail/workspace_allocator.hpp>
#include <rowpool/storage/detail/checks.hpp>

namespace rowpool::storage::detail {
namespace {

template <class T>
T* array_in(const shared_bytes& memory) {
  return reinterpret_cast<T*>(memory.get());
}

status keep(shared_bytes& owner, const result<shared_bytes>& memory) {
  ROWPOOL_TRY(about(memory.status(), "the cache"));
  owner = *memory;
  return {};
}

}  // namespace

slot_rows::slot_rows(const table_group& group, mover& moves, store_lease& store)
    : group_(group),
      mover_(&moves),
      store_(&store),
      trained_(!store.store().is_read_only() && takes_any_value(group.record.layout.format)),
      record_bytes_(group.record.record_bytes()),
      // A GPU's widest loads need 16.
      stride_(round_up(group.record.usage_offset(), moves.is_device() ? 16 : 4)) {}

result<slot_rows> slot_rows::make(const table_group& group, std::int64_t slots,
                                  cache::policy policy, mover& moves, store_lease& store) {
  slot_rows made(group, moves, store);
  const std::size_t most = std::min(to_size(slots), chunk_rows_of(group.record));
  made.slots_ = slots;
  made.chunk_rows_ = most;
  made.found_.resize(most);
  ROWPOOL_TRY(keep(made.rows_, moves.allocate(to_size(slots * made.stride_))));
  ROWPOOL_TRY(
      keep(made.ids_, moves.allocate(made.trained_ ? to_size(slots) * sizeof(std::int64_t) : 0)));
  ROWPOOL_TRY(keep(made.usage_,
                   moves.allocate(group.record.tracks_usage ? to_size(slots) * sizeof(usage) : 0)));
  made.chunks_.resize(moves.is_device() ? 2 : 1);
  for (chunk& each : made.chunks_) {
    const auto lay_out = [&, rows = static_cast<std::int64_t>(most)](workspace_allocator parts) {
      each.records = parts.allocate<std::byte>(rows * made.record_bytes_);
      each.ids = parts.allocate<std::int64_t>(rows);
      each.slots = parts.allocate<std::int32_t>(rows);
      return to_size(parts.bytes());
    };
    const std::size_t bytes = lay_out({});
    ROWPOOL_TRY(keep(made.staging_.emplace_back(), moves.allocate_staging(bytes)));
    lay_out(workspace_allocator({made.staging_.back().get(), bytes}));
  }
  if (group.host_cache_rows > 0) {
    result<host_cache> copies = host_cache::make(group.host_cache_rows, made.record_bytes_, policy);
    ROWPOOL_TRY(about(copies.status(), "the host's cache"));
    made.copies_ = std::move(*copies);
  }
  return made;
}

trained_table slot_rows::as_table() const {
  const table_spec& record = group_.record;
  mutable_table_view weights(rows_.get(), slots_, record.width, record.layout);
  weights.row_stride = stride_;
  if (!trained_) {
    return trained_table::frozen(weights);
  }
  auto* state = reinterpret_cast<float*>(rows_.get() + record.state_offset());
  trained_table made(weights, view(state, slots_, record.state_columns, stride_ / 4));
  internals::state_of(made).slot_ids = array_in<std::int64_t>(ids_);
  return made;
}

/// Takes the chunk that starts at row `first`, into memory that the one before does not have.
slot_rows::chunk& slot_rows::stage(const row_list& rows, std::size_t first) {
  chunk& own = chunks_[first / chunk_rows_ % chunks_.size()];
  const std::size_t count = std::min(chunk_rows_, rows.slots.size() - first);
  own.keys.assign(&rows.keys[first], &rows.keys[first] + count);
  std::copy_n(&rows.slots[first], count, own.slots);
  return own;
}

/// Writes a chunk's ids, and divides its first rows into runs of one table.
std::vector<rows_to_read> slot_rows::by_table(const chunk& own, std::size_t count) {
  const std::size_t bytes = to_size(record_bytes_);
  std::vector<rows_to_read> runs;
  for (std::size_t i = 0, start = 0; i < own.keys.size(); ++i) {
    const table_group::member& owner = group_.member_of(own.keys[i]);
    own.ids[i] = own.keys[i].key - owner.first_key;
    if (i >= count) {
      continue;
    }
    if (runs.empty() || runs.back().table != owner.table) {
      runs.emplace_back();
      start = i;
    }
    const std::size_t size = i + 1 - start;
    runs.back() = {owner.table,
                   {own.ids + start, size},
                   {own.records + start * bytes, size * bytes},
                   std::span(found_).subspan(start, size)};
  }
  return runs;
}

/// Moves the rows that the host's cache has to the end of a chunk, with their records. Returns how
/// many others there are.
std::size_t slot_rows::take_copies(chunk& own) {
  std::size_t lacking = own.keys.size();
  for (std::size_t i = lacking; copies_ && i-- > 0;) {
    if (const std::byte* copy = copies_->find(own.keys[i])) {
      --lacking;
      std::swap(own.keys[i], own.keys[lacking]);
      std::swap(own.slots[i], own.slots[lacking]);
      std::memcpy(own.records + lacking * to_size(record_bytes_), copy, to_size(record_bytes_));
    }
  }
  return lacking;
}

status slot_rows::queue_move(const chunk& own, bool puts) const {
  const auto count = std::ssize(own.keys);
  const std::span<const std::int32_t> slots(own.slots, own.keys.size());
  const auto move = [&](const shared_bytes& array, std::int64_t array_stride, void* staged,
                        std::int64_t staged_stride, std::int64_t bytes) {
    const rows_view cached = view(array.get(), slots_, bytes, array_stride);
    const rows_view listed = view(static_cast<std::byte*>(staged), count, bytes, staged_stride);
    return puts ? mover_->put(cached, slots, listed) : mover_->select(listed, cached, slots);
  };
  const table_spec& record = group_.record;
  ROWPOOL_TRY(move(rows_, stride_, own.records, record_bytes_, record.usage_offset()));
  if (record.tracks_usage) {
    ROWPOOL_TRY(move(usage_, sizeof(usage), own.records + record.usage_offset(), record_bytes_,
                     sizeof(usage)));
  }
  constexpr std::int64_t id_bytes = sizeof(std::int64_t);
  return puts && trained_ && record.layout.format != row_format::fp32
             ? move(ids_, id_bytes, own.ids, id_bytes, id_bytes)
             : status{};
}

status slot_rows::set_uses(std::span<const std::int32_t> slots, std::span<const usage> values) {
  const chunk& own = chunks_[0];
  for (std::size_t first = 0; first < slots.size(); first += chunk_rows_) {
    const std::size_t count = std::min(chunk_rows_, slots.size() - first);
    std::copy_n(&slots[first], count, own.slots);
    std::memcpy(own.records, &values[first], count * sizeof(usage));
    ROWPOOL_TRY(mover_->put(view(usage_.get(), slots_, sizeof(usage)), {own.slots, count},
                            view(own.records, static_cast<std::int64_t>(count), sizeof(usage))));
    ROWPOOL_TRY(mover_->wait());
  }
  return {};
}

status slot_rows::save(const row_list& rows) {
  const auto write = [&](const chunk& own) -> status {
    for (const rows_to_read& run : by_table(own, own.keys.size())) {
      ROWPOOL_TRY(store_->put({run.table, run.ids, run.records}));
    }
    return copies_ ? copies_->keep(own.keys, own.records) : status{};
  };
  const chunk* arrived = nullptr;
  for (std::size_t first = 0; first < rows.keys.size(); first += chunk_rows_) {
    const chunk& own = stage(rows, first);
    ROWPOOL_TRY(queue_move(own, false));
    const status written = arrived != nullptr ? write(*arrived) : status{};
    ROWPOOL_TRY(mover_->wait());
    ROWPOOL_TRY(written);
    // The host has moved it already, and so needs no second chunk.
    ROWPOOL_TRY(mover_->is_device() ? status{} : write(own));
    arrived = mover_->is_device() ? &own : nullptr;
  }
  return arrived != nullptr ? write(*arrived) : status{};
}

result<std::int64_t> slot_rows::load(const row_reader& from, const row_list& rows,
                                     unseen_rows unseen, row_list& absent) {
  const bool refuses = unseen == unseen_rows::error;
  std::size_t copied = 0;
  const auto read = [&](chunk& own) -> status {
    const std::size_t lacking = take_copies(own);
    copied += own.keys.size() - lacking;
    ROWPOOL_TRY(from.get(by_table(own, lacking), refuses ? unseen_rows::zeros : unseen));
    for (std::size_t i = 0; i < lacking; ++i) {
      if (found_[i] == 0 && refuses) {
        absent.add(own.keys[i], own.slots[i]);
      }
      own.keys[i].key = found_[i] != 0 ? own.keys[i].key : cache::none;
    }
    return copies_ ? copies_->keep(std::span(own.keys).first(lacking), own.records) : status{};
  };
  for (std::size_t first = 0; first < rows.keys.size(); first += chunk_rows_) {
    chunk& own = stage(rows, first);
    const status arrived = catching([&] { return read(own); });
    ROWPOOL_TRY(first > 0 ? mover_->wait() : status{});
    ROWPOOL_TRY(arrived ? queue_move(own, true) : arrived);
  }
  ROWPOOL_TRY(rows.keys.empty() ? status{} : mover_->wait());
  return static_cast<std::int64_t>(copied);
}

void slot_rows::forget_copies(std::span<const std::int64_t> keys, std::uint16_t space) {
  if (copies_) {
    copies_->forget(keys, space);
  }
}

}  // namespace rowpool::storage::detail
