#include "src/c/model.hpp"
#include "src/c/store.hpp"

namespace rp = rowpool;
using namespace rp::c;

struct rowpool_stored_tensor {
  rp::storage::stored_tensor rows;
};

namespace {

rowpool_status take_tensor(const rowpool_snapshot* snapshot, std::int32_t table, bool of_state,
                           rowpool_stored_tensor** tensor) {
  return guarded([&] {
    const rp::storage::snapshot& rows = require(snapshot, "snapshot")->rows;
    require(tensor, "tensor");
    *tensor =
        new rowpool_stored_tensor{(of_state ? rows.state(table) : rows.weights(table)).value()};
  });
}

}  // namespace

rowpool_status rowpool_snapshot_open(const char* descriptor, int32_t unseen,
                                     rowpool_snapshot** snapshot) {
  return guarded([&] {
    require(descriptor, "descriptor");
    require(snapshot, "snapshot");
    const auto policy = enum_of<rp::storage::unseen_rows>(unseen);
    *snapshot = new rowpool_snapshot(rp::storage::snapshot::open(descriptor, policy).value());
  });
}

void rowpool_snapshot_destroy(rowpool_snapshot* snapshot) { delete snapshot; }

rowpool_status rowpool_snapshot_descriptor(const rowpool_snapshot* snapshot,
                                           const char** descriptor) {
  return guarded([&] {
    require(snapshot, "snapshot");
    require(descriptor, "descriptor");
    *descriptor = snapshot->descriptor.value().c_str();
  });
}

rowpool_status rowpool_snapshot_save(const rowpool_snapshot* snapshot, const char* path) {
  return guarded([&] { return require(snapshot, "snapshot")->rows.save(require(path, "path")); });
}

rowpool_status rowpool_snapshot_publish(const rowpool_executor* executor,
                                        const rowpool_snapshot* snapshot, const char* path,
                                        const rowpool_publish_args* args) {
  return guarded([&] {
    return require(snapshot, "snapshot")
        ->rows.publish(executor_of(executor), require(path, "path"), publish_options_of(args));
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
  return guarded([&] {
    require(tensor, "tensor");
    require(table, "table");
    *table = new_handle(tensor->rows.narrow(first, count).value());
  });
}

rowpool_status rowpool_stored_tensor_get(const rowpool_stored_tensor* tensor, const int64_t* ids,
                                         size_t count, rowpool_table** table) {
  return guarded([&] {
    require(tensor, "tensor");
    require(table, "table");
    *table = new_handle(tensor->rows.get(ids_of(ids, count)).value());
  });
}
