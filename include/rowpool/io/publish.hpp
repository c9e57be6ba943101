#pragma once

// Turns what has been trained into a model for serving, and keeps a served model up to date by
// deltas. docs/publishing.md describes it.

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <rowpool/io/model.hpp>
#include <rowpool/train/trainer.hpp>

namespace rowpool::io {

/// What a published model is to have.
struct publish_options {
  /// Of all tables. By default each keeps its own.
  std::optional<row_layout> layout{};
  /// Whether a finite value beyond a float format's range becomes the nearest that it holds.
  bool saturate = false;
  /// By default a trainer's own features, and for a snapshot one summed feature for each table.
  std::vector<named_feature> features{};
  /// For all tables that have keys. By default those in memory keep their rule, and virtual ones
  /// skip.
  std::optional<unknown_id> unknown{};
  /// With `unknown_id::default_row`, the id whose row unknown ids read. Each such table must have
  /// it.
  std::optional<std::int64_t> default_id{};
  /// A model or a delta that was published from the same tables. If given, only a delta is written:
  /// what has changed since. It takes its other options from that file, and refuses different ones.
  std::filesystem::path since{};
};

/// Writes a trainer's tables, with their remappings and without optimizer state, as a model or a
/// delta. It is atomic, and takes a few megabytes of memory. No step may run meanwhile. The host
/// converts the rows, on the executor's threads if it has any. `names` has one name for each table.
/// Deltas need tables that are hashed, frozen or from `track_changes`.
ROWPOOL_API status publish(const any_executor& exec, const std::filesystem::path& path,
                           const trainer& from, std::span<const std::string> names,
                           const publish_options& options = {});

/// Changes all tables of a live plan as a delta says, in one update. They must be a model's, in its
/// order, and at the publication that the delta follows. A delta that is refused changes nothing:
/// `bad_file` if it is damaged, and `invalid_argument` if it is not the next one.
ROWPOOL_API status apply_delta(const any_executor& exec, const live_plan& live,
                               const std::filesystem::path& path);

}  // namespace rowpool::io
