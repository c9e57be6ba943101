#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include <rowpool/io/tables.hpp>

#include "benchmarks/bench/flags/options.hpp"

namespace rowpool::bench {

/// What has happened to tables since they were read.
enum class change : std::uint8_t { converted, trained };

/// The file that --tables names. Copies share its mapping. Failures throw `error`.
class table_file {
 public:
  /// Writes a file of tables to the path that it is given.
  using saver = std::function<status(const std::string&)>;

  explicit table_file(const table_flags& flags);

  [[nodiscard]] const io::tensor_file& contents() const { return file_; }

  /// The names of the tensors that --table picks, or else all tables. If there is none, those that
  /// might have been.
  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }

  /// Whether it can be read, or is one that should be: described, cut into shards or in a missing
  /// file.
  [[nodiscard]] bool is_table(const std::string& name) const;

  /// The stored rows' shape and layout, without joining any shards.
  [[nodiscard]] table_view shape(const std::string& name) const;

  /// The stored rows. Those of a virtual table's snapshot are in the order of its `ids`. Shards are
  /// joined in memory.
  [[nodiscard]] table_view rows(const std::string& name) const;

  [[nodiscard]] bool has_ids(const std::string& name) const {
    const io::tensor* ids = file_.find(name + ".ids");
    return ids != nullptr && ids->shape.size() == 1;
  }
  [[nodiscard]] std::vector<std::int64_t> ids(const std::string& name) const;

  /// Writes this file again, with the tables of `save_tables` in place of those that were picked.
  void save_with(const std::string& path, change kind, const saver& save_tables) const;

 private:
  [[nodiscard]] const std::string* note(const std::string& key) const;
  [[nodiscard]] std::pair<std::vector<io::tensor>, io::metadata> rest(change kind) const;

  io::tensor_file file_;
  std::vector<std::string> names_;
  std::shared_ptr<std::map<std::string, table>> joined_ =
      std::make_shared<std::map<std::string, table>>();
  bool is_part_;  ///< Whether only the picked tables are to be written.
};

}  // namespace rowpool::bench
