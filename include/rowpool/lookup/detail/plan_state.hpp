#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <rowpool/backend/detail/device.hpp>
#include <rowpool/backend/faults.hpp>
#include <rowpool/formats/table_view.hpp>
#include <rowpool/lookup/detail/prefetch_style.hpp>
#include <rowpool/lookup/feature.hpp>

namespace rowpool {

class plan;
class request;

namespace detail {

struct row_patch;

/// The scale and bias behind each row of INT8 output.
inline constexpr std::int64_t int8_output_extra = 8;

/// What a plan says, whatever its back end.
struct plan_shape {
  std::vector<table_view> tables;
  std::vector<feature> features;  ///< With every `column` filled in.
  std::vector<std::int64_t> widths;
  std::vector<std::int64_t> int8_widths;
  std::vector<std::int64_t> int8_columns;
  std::int64_t width = 0;
  std::int64_t widest = 0;
  /// Empty unless the plan is a model's.
  std::vector<std::string> table_names;
  std::vector<std::string> feature_names;

  [[nodiscard]] int feature_count() const { return static_cast<int>(features.size()); }

  /// What a message calls a table, and a feature.
  [[nodiscard]] ROWPOOL_COLD std::string table_label(int table) const {
    return is_below(table, std::ssize(table_names))
               ? concat("table ", table, " ('", table_names.data()[table], "')")
               : concat("table ", table);
  }
  [[nodiscard]] ROWPOOL_COLD std::string feature_label(int number) const {
    return is_below(number, std::ssize(feature_names))
               ? concat("feature ", number, " ('", feature_names.data()[number], "', of table '",
                        table_names.data()[features.data()[number].table], "')")
               : concat("feature ", number);
  }

  /// `fault.to_status()`, with those labels.
  status explain(const fault_record& fault) const {
    return fault.kind == fault_kind::none ? status{}
                                          : fault.to_status(feature_label(fault.feature));
  }

  /// Puts a table's label in front of an error's message.
  status about_table(const status& found, int table) const {
    return found.ok() ? status{} : about(found, table_label(table));
  }
};

/// What calls ask of tiered tables, whose plan reads the slots of their cache.
class ROWPOOL_API slot_keeper {
 public:
  slot_keeper() = default;
  slot_keeper(const slot_keeper&) = delete;
  slot_keeper& operator=(const slot_keeper&) = delete;
  virtual ~slot_keeper() = default;

  /// The number of the held batch whose slots are the request's indices, or 0 if it has no indices.
  [[nodiscard]] virtual result<std::int64_t> batch_of(const request& input) const = 0;
  [[nodiscard]] virtual bool is_held(std::int64_t batch) const = 0;
  /// Whether the batch's prefetch has counted its ids in these counters.
  [[nodiscard]] virtual bool is_counted(std::int64_t batch, const void* counters) const = 0;
  /// Keeps the slots of the held batches until a device has run what it has queued.
  virtual status keep_for(const device& user) const = 0;
};

/// The two versions of a live plan. Lookups read the current one, and a writer changes the other.
class ROWPOOL_API live_versions {
 public:
  live_versions() = default;
  live_versions(const live_versions&) = delete;
  live_versions& operator=(const live_versions&) = delete;
  virtual ~live_versions() = default;

  /// Whether the last reader of the other version has left.
  [[nodiscard]] virtual result<bool> is_drained(const device& on) const = 0;

  /// Once drained, fills the other version in and makes it current. A list is empty if the tables
  /// stay, or if there is no patch.
  virtual status publish(const device& on, std::span<const table_view> new_tables,
                         std::span<const row_patch> patches) = 0;

  /// For a child of `fork`, which has none of the threads that were reading.
  virtual void forget_readers() {}
};

/// Each back end derives its prepared kernels from this.
struct plan_state {
  plan_state(plan_shape checked, int runs_on) : shape(std::move(checked)), device(runs_on) {}
  plan_state(const plan_state&) = delete;
  plan_state& operator=(const plan_state&) = delete;
  virtual ~plan_state() = default;

  /// Names the kernels chosen for a feature.
  [[nodiscard]] virtual std::string describe(std::size_t feature, prefetch_style style) const = 0;

  /// The workspace in which a call keeps the version of a live plan that it reads.
  [[nodiscard]] virtual std::int64_t version_bytes() const { return 0; }

  /// Refuses a call that would run anywhere else, or read where tables no longer are.
  [[nodiscard]] status check_device(int caller) const {
    if (is_outgrown) [[unlikely]] {
      return invalid(
          "a hashed table has moved in memory since this copy of the plan was taken; expected the "
          "trainer's forward() as it is now");
    }
    if (is_stale && *is_stale) [[unlikely]] {
      return invalid(
          "a live plan has changed the keys of this model's tables; expected that plan, or the "
          "model opened again");
    }
    return caller == device ? status{} : check_same_device("the plan", device, caller);
  }

  plan_shape shape;
  int device;
  mutable bool is_outgrown = false;
  std::shared_ptr<const std::atomic<bool>> is_stale;  ///< Null unless the plan is a model's own.
  std::shared_ptr<const slot_keeper> slots;           ///< Null unless the tables are tiered.
  std::unique_ptr<live_versions> versions;            ///< Null unless the plan is live.
};

/// Has a device choose the kernels of a plan.
struct plan_job {
  plan_shape shape;
  bool is_live;
  std::shared_ptr<plan_state> made{};
};

ROWPOOL_COMPILED status run_on_host(const cpu::executor& exec, plan_job& job);

/// Checks tables and features, and runs a `plan_job`.
ROWPOOL_COMPILED result<std::shared_ptr<plan_state>> prepare_plan(const device& on,
                                                                  std::vector<table_view> tables,
                                                                  std::vector<feature> features,
                                                                  bool is_live = false);

inline std::vector<feature> one_feature_each(std::size_t tables) {
  std::vector<feature> features(tables);
  for (std::size_t f = 0; f < tables; ++f) {
    features[f].table = static_cast<int>(f);
  }
  return features;
}

}  // namespace detail

}  // namespace rowpool
