#include <rowpool/rocksdb.hpp>

int main() {
  const auto store = rowpool::storage::open_rocksdb_store("rows.rocksdb", {{{"t", 4, 2}}});
  return store && (*store)->commit().ok() ? 0 : 1;
}
