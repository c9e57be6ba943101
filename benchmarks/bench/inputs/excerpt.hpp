#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include <rowpool/formats/table_view.hpp>
#include <rowpool/storage/row_store.hpp>

namespace rowpool::bench {

/// Some rows of a stored table, remapped so that a reference can read them by their ids.
class excerpt {
 public:
  excerpt() = default;

  /// Takes those of `ids` that are below `rows`, and row 0, which some policies read instead.
  excerpt(const storage::row_reader& store, int table, std::int64_t rows,
          std::vector<std::int64_t> ids);

  /// Reads this excerpt's rows again, as the store has them now.
  [[nodiscard]] excerpt reread(const storage::row_reader& store) const {
    return {store, table_, rows_, ids_};
  }

  [[nodiscard]] table_view weights() const;
  [[nodiscard]] tensor_view<const float, 2> state() const;

 private:
  int table_ = 0;
  storage::table_spec spec_;
  std::int64_t rows_ = 0;
  std::vector<std::int64_t> ids_;
  std::vector<std::int64_t> slots_;
  std::vector<std::byte> records_;
};

}  // namespace rowpool::bench
