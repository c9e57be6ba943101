#pragma once

// The memory of a `hashed_table`, and the changes to its keys.

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include <rowpool/tables/detail/growing_rows.hpp>
#include <rowpool/tables/detail/key_change.hpp>
#include <rowpool/train/detail/admission_filter.hpp>
#include <rowpool/train/detail/change_record.hpp>
#include <rowpool/train/detail/trainer_state.hpp>
#include <rowpool/train/hashed_spec.hpp>
#include <rowpool/train/trainer.hpp>

namespace rowpool::detail::train {

inline byte_rows as_bytes(const tensor_view<float, 2>& state) {
  return {reinterpret_cast<std::byte*>(state.data), state.shape[0], 4 * state.shape[1],
          4 * state.strides[0]};
}

class hashed_state : public moving_rows {
 public:
  /// New rows in host memory, packed. No state means zeros.
  struct contents {
    std::span<const std::int64_t> ids{};
    const std::byte* weights = nullptr;
    const std::byte* state = nullptr;
  };

  hashed_state(const hashed_spec& given, int on_device)
      : spec(given), filter(given.admission), device_number(on_device) {
    weights = {nullptr, 0, spec.width, {spec.format}};
    weights.remap = {remap_kind::keys, {}, int64_max, spec.unknown};
    state = view<float>(nullptr, 0, spec.state_columns);
  }

  hashed_spec spec;
  admission_filter filter;
  int device_number;
  change_record changes;

  [[nodiscard]] const key_directory& directory() const { return directory_; }
  [[nodiscard]] std::int64_t row_of(std::int64_t id) const {
    return directory_.buckets.on_host.find(id);
  }

  [[nodiscard]] std::vector<std::int64_t> ids() const {
    std::vector<std::int64_t> all;
    all.reserve(to_size(directory_.keys));
    directory_.buckets.on_host.buckets().for_each(
        [&](std::int64_t id, std::int64_t /*row*/) { all.push_back(id); });
    std::ranges::sort(all);
    return all;
  }

  /// Erases ids, and then writes distinct ones, which get a row if they have none. Returns how many
  /// it erased. If the table moves, its trainers refuse all calls until `follow_moves`.
  result<std::int64_t> change(const device& on, const index_span& erased, const contents& written) {
    key_change keys(directory_);
    ROWPOOL_TRY(keys.erase(erased, weights.remap));
    const auto rows = keys.place(written.ids, true);
    ROWPOOL_TRY(rows ? keys.finish(on) : rows.status());
    ROWPOOL_TRY(keys.end_row() > weights.rows || !rows_memory_ ? grow(on, keys.end_row())
                                                               : status{});
    ROWPOOL_TRY(changes.note(keys.erased_ids()));
    ROWPOOL_TRY(changes.note(written.ids));
    changes.row_ids.resize(to_size(keys.end_row()));
    std::vector<std::byte> zeros(
        written.state != nullptr ? 0 : rows->size() * to_size(4 * spec.state_columns));

    ROWPOOL_TRY(on.wait());
    ROWPOOL_TRY(move_rows_now(on, row_move::put, arrays_of(weights)[0], *rows,
                              const_cast<std::byte*>(written.weights)));
    ROWPOOL_TRY(move_rows_now(
        on, row_move::put, as_bytes(state), *rows,
        written.state != nullptr ? const_cast<std::byte*>(written.state) : zeros.data()));
    ROWPOOL_TRY(keys.copies().write_now(on, keys.buckets().on_device.get()));
    for (std::size_t i = 0; i < rows->size(); ++i) {
      changes.row_ids.data()[(*rows)[i]] = written.ids[i];
    }
    if (keys.buckets().on_device != directory_.buckets.on_device) {
      leave_trainers();
    }
    weights.remap = keys.buckets().remap(weights.remap);
    ROWPOOL_TRY(keys.commit());
    return std::ssize(keys.erased_ids());
  }

  /// Has the table's trainers read it where it is now. Returns whether any had to.
  result<bool> follow_moves(const device& on) {
    std::erase_if(trainers, std::mem_fn(&std::weak_ptr<trainer_state>::expired));
    bool moved = false;
    for (const std::weak_ptr<trainer_state>& each : trainers) {
      if (const std::shared_ptr<trainer_state> own = each.lock(); own && own->plan().is_outgrown) {
        ROWPOOL_TRY(prepare_again(on, *own));
        moved = true;
      }
    }
    return moved;
  }

  /// Comes first.
  status start(const device& on) {
    const result<key_map> empty = key_map::with_buckets(1);
    ROWPOOL_TRY(empty.status());
    const result<shared_buckets> shared = shared_buckets::share(on, *empty);
    ROWPOOL_TRY(shared.status());
    directory_.buckets = *shared;
    const std::vector<std::byte> zeros(to_size(weights.row_stride));
    return change(on, {},
                  {spec.default_id ? std::span(&*spec.default_id, 1) : std::span<std::int64_t>(),
                   zeros.data()})
        .status();
  }

 private:
  void leave_trainers() {
    for (const std::weak_ptr<trainer_state>& each : trainers) {
      if (const std::shared_ptr<trainer_state> own = each.lock()) {
        own->plan().is_outgrown = true;
        ++own->moves;
      }
    }
  }

  status grow(const device& on, std::int64_t rows) {
    const std::int64_t capacity = capacity_for(on, rows);
    const std::int64_t used = directory_.end_row;
    const auto larger = copy_with_room(on, weights.slice(0, used), capacity);
    ROWPOOL_TRY(larger.status());
    const auto state_memory =
        on.allocate(to_size(4 * spec.state_columns * capacity), allocation::zeroed_huge);
    ROWPOOL_TRY(about(state_memory.status(), "its optimizer state"));
    const auto bits = on.allocate(change_record::bytes_for(capacity), allocation::zeroed_huge);
    ROWPOOL_TRY(about(bits.status(), "its record of changes"));
    const auto larger_state =
        view(reinterpret_cast<float*>(state_memory->get()), capacity, spec.state_columns);
    ROWPOOL_TRY(copy_into(on, as_bytes(larger_state),
                          as_bytes(view(state.data, used, spec.state_columns))));
    ROWPOOL_TRY(rows_memory_ ? changes.fold(on) : status{});

    leave_trainers();
    changes.use(*bits, capacity);
    weights = table_view(larger->rows).with_remap(weights.remap);
    state = larger_state;
    rows_memory_ = larger->memory;
    state_memory_ = *state_memory;
    return {};
  }

  key_directory directory_;
  shared_bytes rows_memory_;
  shared_bytes state_memory_;
};

/// Null unless the table is hashed.
inline hashed_state* hashed_state_of(const trained_table& table) {
  return static_cast<hashed_state*>(internals::state_of(table).hashed.get());
}

}  // namespace rowpool::detail::train
