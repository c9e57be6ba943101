#pragma once

// A store's tables at one moment, read in parts. Copies share the moment, and any number of threads
// may use them. All memory here is the host's.

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <rowpool/io/publish.hpp>
#include <rowpool/storage/row_store.hpp>
#include <rowpool/tables/table.hpp>

namespace rowpool::storage {

namespace detail {
class engine;
struct snapshot_access;
}  // namespace detail

/// Two values are close if they differ by at most `absolute + relative * |other's|`.
struct tolerance {
  float relative = 1e-5F;
  float absolute = 1e-8F;
};

/// The weights or the optimizer state of one table, as a matrix that is read on demand. Row i is
/// that of id i; a virtual table has a row for each of its `ids()`. It keeps its snapshot alive,
/// and any number of threads may use it.
class ROWPOOL_API stored_tensor {
 public:
  /// The table's rows, or a virtual table's stored ids.
  [[nodiscard]] std::int64_t rows() const { return spec().rows.value_or(std::ssize(ids())); }
  /// The values in a row.
  [[nodiscard]] std::int64_t width() const { return width_; }
  /// How a row is encoded.
  [[nodiscard]] const row_layout& layout() const { return layout_; }
  /// Whether its rows go by `ids()`.
  [[nodiscard]] bool is_virtual() const { return !spec().rows; }

  /// A virtual table's ids, ascending, and so grouped by bucket. Empty for any other.
  [[nodiscard]] std::span<const std::int64_t> ids() const { return *ids_; }

  /// Counts a virtual table's ids in each of `count` buckets from `first` on, where an id's bucket
  /// is `id / bucket_size`. An id outside those buckets is `index_out_of_range`.
  [[nodiscard]] result<std::vector<std::int64_t>> bucket_counts(std::int64_t bucket_size,
                                                                std::int64_t first,
                                                                std::int64_t count) const;

  /// Copies `count` rows from row `first` on into host memory, as they are encoded.
  [[nodiscard]] result<table> narrow(std::int64_t first, std::int64_t count) const;

  /// Copies all rows into host memory, as they are encoded.
  [[nodiscard]] result<table> read() const { return narrow(0, rows()); }

  /// Copies the rows of these ids into host memory, in that order and as they are encoded.
  [[nodiscard]] result<table> get(std::span<const std::int64_t> ids) const;

  /// Writes one row for each id to the tiered tables that the snapshot was taken of, which must
  /// still exist, and leaves the rest of each record alone. The snapshot itself does not change.
  status set(std::span<const std::int64_t> ids, const table_view& rows) const;

  /// Whether all decoded values are within a tolerance of those of `other`. It takes bounded
  /// memory. NaN matches nothing, and neither do other shapes or other ids.
  [[nodiscard]] result<bool> allclose(const stored_tensor& other,
                                      const tolerance& within = {}) const;
  [[nodiscard]] result<bool> allclose(const table_view& other, const tolerance& within = {}) const;

  /// Whether all decoded values equal those of `other`: `allclose` with no tolerance.
  [[nodiscard]] result<bool> equal(const stored_tensor& other) const {
    return allclose(other, {0, 0});
  }
  [[nodiscard]] result<bool> equal(const table_view& other) const {
    return allclose(other, {0, 0});
  }

 private:
  friend class snapshot;
  friend struct detail::snapshot_access;

  stored_tensor() = default;

  [[nodiscard]] const table_spec& spec() const { return rows_->schema().tables.data()[table_]; }
  /// Another part of the same records, as 4-byte values.
  [[nodiscard]] stored_tensor columns(std::int64_t offset, std::int64_t count) const;
  status copy_records(std::span<const std::int64_t> ids, std::byte* to) const;
  status copy_rows(std::int64_t first, std::int64_t count, std::byte* to) const;

  std::shared_ptr<const row_reader> rows_;
  std::weak_ptr<detail::engine> live_;
  std::shared_ptr<const std::vector<std::int64_t>> ids_;
  unseen_rows unseen_{};
  int table_ = 0;
  std::int64_t offset_ = 0;  ///< In a record.
  std::int64_t width_ = 0;
  row_layout layout_;
};

/// All tables of one commit, from `tiered_tables::snapshot` or from a store. Copies share the
/// commit, and any number of threads may use them.
class ROWPOOL_API snapshot {
 public:
  /// `rows`, which must not be null, is from `row_store::snapshot` or is a read-only store.
  explicit snapshot(std::shared_ptr<const row_reader> rows,
                    unseen_rows unseen = unseen_rows::seeded)
      : rows_(std::move(rows)), unseen_(unseen) {}

  /// Opens a `descriptor()`, in any process that can read the store's folder. It is sure to succeed
  /// while the snapshot is held somewhere.
  static result<snapshot> open(std::string_view descriptor,
                               unseen_rows unseen = unseen_rows::seeded);

  /// Text for `open`. Fails with `unsupported` unless the snapshot is of a file store.
  [[nodiscard]] result<std::string> descriptor() const { return rows_->descriptor(); }

  /// The tables, and what their unseen rows are.
  [[nodiscard]] const storage::schema& schema() const { return rows_->schema(); }

  /// The step that was committed with the rows.
  [[nodiscard]] training_step step() const { return rows_->last_commit().step; }

  /// A table's weights. For a virtual table, it reads the list of ids.
  [[nodiscard]] result<stored_tensor> weights(int table) const;

  /// A table's optimizer state, as FP32. Fails if the table has none.
  [[nodiscard]] result<stored_tensor> state(int table) const;

  /// Writes all tables as one checkpoint, atomically. It takes a few megabytes of memory, and 8
  /// bytes for each id of a virtual table.
  status save(const std::filesystem::path& path) const;

  /// Writes all tables as a model or a delta, atomically and without optimizer state. A virtual
  /// table gets a `key_index` of its ids. It takes a few megabytes of memory, and 24 bytes for each
  /// such id. The host converts the rows, on the executor's threads if it has any.
  status publish(const any_executor& exec, const std::filesystem::path& path,
                 const io::publish_options& options = {}) const;

 private:
  friend class tiered_tables;
  friend struct detail::snapshot_access;

  std::shared_ptr<const row_reader> rows_;
  unseen_rows unseen_;
  std::weak_ptr<detail::engine> live_;
};

}  // namespace rowpool::storage
