#include "src/c/store.hpp"

namespace rp = rowpool;
using rp::c::guarded;
using rp::c::require;

struct rowpool_snapshot {
  rp::storage::snapshot rows;
  rp::result<std::string> descriptor;
};

struct rowpool_stored_tensor {
  rp::storage::stored_tensor rows;
};

namespace {

rowpool_status take_tensor(const rowpool_snapshot* snapshot, std::int32_t table, bool of_state,
                           rowpool_stored_tensor** tensor) {
  return guarded([&]() -> rp::status {
    ROWPOOL_TRY(require(snapshot, "snapshot"));
    ROWPOOL_TRY(require(tensor, "tensor"));
    const auto made = of_state ? snapshot->rows.state(table) : snapshot->rows.weights(table);
    ROWPOOL_TRY(made.status());
    *tensor = new rowpool_stored_tensor{*made};
    return {};
  });
}

}  // namespace

rp::status rp::c::hand_over(const result<storage::snapshot>& made, rowpool_snapshot** snapshot) {
  ROWPOOL_TRY(made.status());
  *snapshot = new rowpool_snapshot{*made, made->descriptor()};
  return {};
}

rowpool_status rowpool_snapshot_open(const char* descriptor, int32_t unseen,
                                     rowpool_snapshot** snapshot) {
  return guarded([&]() -> rp::status {
    ROWPOOL_TRY(require(descriptor, "descriptor"));
    ROWPOOL_TRY(require(snapshot, "snapshot"));
    return rp::c::hand_over(
        rp::storage::snapshot::open(descriptor, rp::c::enum_of<rp::storage::unseen_rows>(unseen)),
        snapshot);
  });
}

void rowpool_snapshot_destroy(rowpool_snapshot* snapshot) { delete snapshot; }

rowpool_status rowpool_snapshot_descriptor(const rowpool_snapshot* snapshot,
                                           const char** descriptor) {
  return guarded([&]() -> rp::status {
    ROWPOOL_TRY(require(snapshot, "snapshot"));
    ROWPOOL_TRY(require(static_cast<const void*>(descriptor), "descriptor"));
    ROWPOOL_TRY(snapshot->descriptor.status());
    *descriptor = snapshot->descriptor->c_str();
    return {};
  });
}

rowpool_status rowpool_snapshot_save(const rowpool_snapshot* snapshot, const char* path) {
  return guarded([&]() -> rp::status {
    ROWPOOL_TRY(require(snapshot, "snapshot"));
    ROWPOOL_TRY(require(path, "path"));
    return snapshot->rows.save(path);
  });
}

rowpool_status rowpool_snapshot_weights(const rowpool_snapshot* snapshot, int32_t table,
                                        rowpool_stored_tensor** tensor) {
  return take_tensor(snapshot, table, false, tensor);
}

rowpool_status rowpool_snapshot_state(const rowpool_snapshot* snapshot, int32_t table,
                                      rowpool_stored_tensor** tensor) {
  return take_tensor(snapshot, table, true, tensor);
}

void rowpool_stored_tensor_destroy(rowpool_stored_tensor* tensor) { delete tensor; }

int64_t rowpool_stored_tensor_rows(const rowpool_stored_tensor* tensor) {
  return tensor != nullptr ? tensor->rows.rows() : 0;
}

const int64_t* rowpool_stored_tensor_ids(const rowpool_stored_tensor* tensor) {
  return tensor != nullptr && tensor->rows.is_virtual() ? tensor->rows.ids().data() : nullptr;
}

rowpool_status rowpool_stored_tensor_narrow(const rowpool_stored_tensor* tensor, int64_t first,
                                            int64_t count, rowpool_table** table) {
  return guarded([&]() -> rp::status {
    ROWPOOL_TRY(require(tensor, "tensor"));
    ROWPOOL_TRY(require(table, "table"));
    return rp::c::hand_over(tensor->rows.narrow(first, count), table);
  });
}

rowpool_status rowpool_stored_tensor_get(const rowpool_stored_tensor* tensor, const int64_t* ids,
                                         size_t count, rowpool_table** table) {
  return guarded([&]() -> rp::status {
    ROWPOOL_TRY(require(tensor, "tensor"));
    ROWPOOL_TRY(require(table, "table"));
    const auto given = rp::c::ids_of(ids, count);
    ROWPOOL_TRY(given.status());
    return rp::c::hand_over(tensor->rows.get(*given), table);
  });
}
