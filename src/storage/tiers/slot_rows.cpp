#include "src/storage/tiers/slot_rows.hpp"

#include <algorithm>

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

result<slot_rows> slot_rows::make(const table_group& group, std::int64_t slots, mover& moves,
                                  store_lease& store) {
  slot_rows made(group, moves, store);
  const std::size_t chunk = std::min(to_size(slots), chunk_rows_of(group.record));
  made.slots_ = slots;
  made.chunk_rows_ = chunk;
  made.found_.resize(chunk);
  ROWPOOL_TRY(keep(made.rows_, moves.allocate(to_size(slots * made.stride_))));
  ROWPOOL_TRY(
      keep(made.ids_, moves.allocate(made.trained_ ? to_size(slots) * sizeof(std::int64_t) : 0)));
  ROWPOOL_TRY(
      keep(made.usage_,
           allocate_on_host(group.record.tracks_usage ? to_size(slots) * sizeof(usage) : 0, true)));
  ROWPOOL_TRY(keep(made.staged_rows_, moves.allocate_staging(chunk * to_size(made.record_bytes_))));
  ROWPOOL_TRY(keep(made.staged_ids_, moves.allocate_staging(chunk * sizeof(std::int64_t))));
  ROWPOOL_TRY(keep(made.staged_slots_, moves.allocate_staging(chunk * sizeof(std::int32_t))));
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

usage* slot_rows::usage_of(std::int32_t slot) const {
  return group_.record.tracks_usage ? array_in<usage>(usage_) + slot : nullptr;
}

slot_rows::rows_view slot_rows::cached() const {
  return view(rows_.get(), slots_, group_.record.usage_offset(), stride_);
}

slot_rows::rows_view slot_rows::staged(std::size_t count) const {
  return view(staged_rows_.get(), static_cast<std::int64_t>(count), group_.record.usage_offset(),
              record_bytes_);
}

/// The slots of one chunk, where the device can read them.
std::span<const std::int32_t> slot_rows::stage(const row_list& rows, std::size_t first) {
  const std::span slots(array_in<std::int32_t>(staged_slots_),
                        std::min(chunk_rows_, rows.slots.size() - first));
  std::copy_n(&rows.slots[first], slots.size(), slots.begin());
  return slots;
}

/// Stages a chunk's ids, and divides it into runs of one table.
std::vector<rows_to_read> slot_rows::by_table(const row_list& rows, std::size_t first,
                                              std::size_t count) {
  const std::span ids(array_in<std::int64_t>(staged_ids_), count);
  const std::span records(staged_rows_.get(), count * to_size(record_bytes_));
  std::vector<rows_to_read> runs;
  for (std::size_t i = 0, start = 0; i < count; ++i) {
    const table_group::member& owner = group_.member_of(rows.keys[first + i]);
    ids[i] = rows.keys[first + i] - owner.first_key;
    if (runs.empty() || runs.back().table != owner.table) {
      runs.emplace_back();
      start = i;
    }
    const std::size_t size = i + 1 - start;
    runs.back() = {owner.table, ids.subspan(start, size),
                   records.subspan(start * to_size(record_bytes_), size * to_size(record_bytes_)),
                   std::span(found_).subspan(start, size)};
  }
  return runs;
}

status slot_rows::save(const row_list& rows) {
  for (std::size_t first = 0; first < rows.keys.size(); first += chunk_rows_) {
    const std::span<const std::int32_t> slots = stage(rows, first);
    const rows_view records = staged(slots.size());
    ROWPOOL_TRY(mover_->select(records, cached(), slots));
    for (std::size_t i = 0; group_.record.tracks_usage && i < slots.size(); ++i) {
      store(&records(i, records.shape[1]), *usage_of(slots[i]));
    }
    for (const rows_to_read& run : by_table(rows, first, slots.size())) {
      ROWPOOL_TRY(store_->put({run.table, run.ids, run.records}));
    }
  }
  return {};
}

status slot_rows::load(const row_list& rows, unseen_rows unseen, row_list& absent) {
  const bool refuses = unseen == unseen_rows::error;
  for (std::size_t first = 0; first < rows.keys.size(); first += chunk_rows_) {
    const std::span<const std::int32_t> slots = stage(rows, first);
    const rows_view records = staged(slots.size());
    ROWPOOL_TRY(store_->store().get(by_table(rows, first, slots.size()),
                                    refuses ? unseen_rows::zeros : unseen));
    for (std::size_t i = 0; i < slots.size(); ++i) {
      if (refuses && found_[i] == 0) {
        absent.add(rows.keys[first + i], slots[i]);
      }
      if (usage* used = usage_of(slots[i])) {
        *used = rowpool::detail::load<usage>(&records(i, records.shape[1]));
      }
    }
    ROWPOOL_TRY(mover_->put(cached(), slots, records));
    if (constexpr std::int64_t id_bytes = sizeof(std::int64_t);
        trained_ && group_.record.layout.format != row_format::fp32) {
      ROWPOOL_TRY(mover_->put(view(ids_.get(), slots_, id_bytes), slots,
                              view(staged_ids_.get(), std::ssize(slots), id_bytes)));
    }
  }
  return {};
}

}  // namespace rowpool::storage::detail
