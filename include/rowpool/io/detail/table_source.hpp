#pragma once

// What is published: a trainer's tables, a snapshot's, or sharded ones.

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <rowpool/io/publish.hpp>
#include <rowpool/tables/detail/change_log.hpp>

namespace rowpool::io::detail {

using rowpool::detail::change_mark;

/// Both are ascending.
struct table_changes {
  std::vector<std::int64_t> written;
  std::vector<std::int64_t> erased;
};

/// A table's *ids* are its row numbers, unless it grows.
class ROWPOOL_API table_source {
 public:
  table_source() = default;
  table_source(const table_source&) = delete;
  table_source& operator=(const table_source&) = delete;
  virtual ~table_source() = default;

  /// Those of a table that grows, ascending.
  virtual result<std::vector<std::int64_t>> ids() = 0;
  /// Whether a table that grows has each of some ascending ids, as 0 or 1.
  virtual result<std::vector<std::uint8_t>> has(std::span<const std::int64_t> some) = 0;
  /// `since` has as many entries as `marks`.
  virtual result<table_changes> changes_since(std::span<const change_mark> since) = 0;
  /// The rows of some ascending ids, which it puts in `room`.
  virtual result<table_view> rows(std::span<const std::int64_t> some,
                                  std::vector<std::byte>& room) = 0;

  std::string name;
  /// Its data is not read. A table that grows has no rows here, and only a rule in its remapping.
  table_view shape;
  bool grows = false;
  std::optional<std::int64_t> default_id;
  std::string recipe;  ///< Whatever else than its changes decides its rows.
  /// One for each log of its changes: none for a frozen table, and null if they are not tracked.
  std::optional<std::vector<change_mark>> marks;
};

using table_sources = std::vector<std::unique_ptr<table_source>>;

/// `features` are used unless the options have some.
ROWPOOL_API status publish_sources(const any_executor& exec, const std::filesystem::path& path,
                                   const table_sources& tables,
                                   const std::vector<named_feature>& features,
                                   const publish_options& options);

/// No step may run while the source is in use.
ROWPOOL_API result<std::unique_ptr<table_source>> source_of(const trained_table& table);

/// A feature has its table's name, unless it shares the table.
ROWPOOL_API std::vector<named_feature> name_features(std::span<const feature> features,
                                                     const table_sources& tables);

}  // namespace rowpool::io::detail
