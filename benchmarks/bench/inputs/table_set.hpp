#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include <rowpool/backend/executors.hpp>
#include <rowpool/io/tables.hpp>
#include <rowpool/tables/table.hpp>
#include <rowpool/workload/config.hpp>

#include "benchmarks/bench/flags/options.hpp"
#include "benchmarks/bench/inputs/table_file.hpp"

namespace rowpool::bench {

/// Named tables, with the file or the memory that holds them. Failures throw `error`.
class table_set {
 public:
  using converter = std::function<result<table>(const table_view&, const row_layout&)>;

  table_set() = default;

  /// Maps the tables that the flags pick, as they are stored.
  static table_set open(const table_flags& flags);

  /// Tables whose views have no data.
  static table_set shapes(std::vector<io::named_table> tables);
  static table_set shapes(std::span<const workload::table_shape> sizes, const row_layout& layout);

  /// Seeded random tables.
  static table_set generate(const cpu::executor& exec, std::span<const workload::table_shape> sizes,
                            const row_layout& layout, std::uint64_t seed);

  /// These tables in the layout that the flags ask for, which may borrow from this set. Those
  /// that are already in it are copied only if `always`.
  [[nodiscard]] table_set converted(const table_flags& flags, bool always,
                                    const converter& convert) const;

  [[nodiscard]] const std::optional<table_file>& file() const { return file_; }
  [[nodiscard]] std::span<const io::named_table> named() const { return named_; }
  [[nodiscard]] std::vector<table_view> views() const;
  /// With the ids that each table takes as its rows, or the number of its keys.
  [[nodiscard]] std::vector<workload::table_shape> sizes() const;
  [[nodiscard]] std::int64_t rows() const;
  [[nodiscard]] std::int64_t bytes() const;

  /// Such as "8 of int4, 64 wide, 800,000 rows, 28.8 MB".
  [[nodiscard]] std::string summary() const;

 private:
  std::optional<table_file> file_;
  std::vector<table> owned_;
  std::vector<io::named_table> named_;
};

/// Writes tables, along with all else that the file they came from has.
inline void save_like(const std::optional<table_file>& source, const std::string& path, change kind,
                      const table_file::saver& save_tables) {
  source ? source->save_with(path, kind, save_tables) : save_tables(path).throw_if_error();
}

/// Ascending, and so the same wherever deltas have put their rows. Empty for a table without keys.
std::vector<std::int64_t> keys_of(const table_view& table);

/// `stored`, with whatever the flags change.
row_layout requested_layout(const table_flags& flags, const row_layout& stored = {});

}  // namespace rowpool::bench
