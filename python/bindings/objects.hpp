#pragma once

// What the package's classes hold, where more than one file needs it.

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include <rowpool/formats/detail/table_checks.hpp>
#include <rowpool/io.hpp>
#include <rowpool/storage.hpp>
#include <rowpool/train/detail/built_in_optimizers.hpp>

#include "python/bindings/arrays.hpp"

namespace rowpool::python {

using namespace nb::literals;
using path = std::filesystem::path;

/// Rows, with what keeps them alive.
struct shared_table {
  table_view rows;
  std::shared_ptr<const void> owner;
};

/// A `Table`, or a matrix of floats that is viewed as one.
shared_table table_of(nb::handle given, std::string_view name);

/// The entries of a dict, or those of a list under the names "table0" and so on.
struct listed_tables {
  explicit listed_tables(nb::handle given);

  std::vector<std::string> names;
  std::vector<nb::object> objects;
};

/// A table's number or its name.
using table_key = std::variant<int, std::string>;

int find_table(const table_key& key, std::span<const std::string> names);

struct feature_spec {
  table_key table;
  io::named_feature named;
};

using feature_list = std::optional<std::vector<feature_spec>>;

/// With no list, one summed feature for each table. One with no name is named as `io::publish`
/// would.
std::vector<io::named_feature> named_features_of(const feature_list& given,
                                                 std::span<const std::string> tables);
std::vector<feature> features_of(const feature_list& given, std::span<const std::string> tables);

/// Null is the calling thread.
inline cpu::executor executor_of(cpu::thread_pool* pool) {
  return pool != nullptr ? cpu::executor(*pool) : cpu::executor();
}

struct borrowed_request {
  borrowed_request(nb::handle given_indices, nb::handle given_offsets, nb::handle given_weights);

  [[nodiscard]] bags input() const { return {indices.view, offsets.view, weights.view}; }

  borrowed<index_span> indices;
  borrowed<index_span> offsets;
  borrowed<std::span<const float>> weights;
};

/// The base of all that can look rows up.
struct plan_object {
  rowpool::plan plan;
  std::vector<std::shared_ptr<const void>> owners{};
  std::optional<storage::tiered_tables> tiers{};  ///< If requests must be prefetched.
};

/// A built-in optimizer with its settings.
struct chosen_optimizer {
  chosen_optimizer(std::string_view name, const nb::kwargs& given);

  [[nodiscard]] std::string_view name() const {
    return detail::built_in_optimizers::names.data()[number];
  }
  [[nodiscard]] std::int64_t state_columns(std::int64_t width) const;

  /// Returns `use(optimizer)`, a status.
  template <class Use>
  status with(const Use& use) const {
    status outcome;
    detail::built_in_optimizers::with(number,
                                      [&](auto kind) { outcome = use(settings.applied_to(kind)); });
    return outcome;
  }

  int number;
  detail::optimizer_settings settings;
};

/// Groups a step's request in a workspace that is kept for the next one.
grouping group_step(const cpu::executor& exec, const trainer& model, const request& input,
                    const borrowed_request& sizes, const mutable_table_view& gradient,
                    bool is_sequence, std::vector<std::byte>& workspace);

/// The method `step`, which has the same arguments in each class that trains.
template <class Step>
struct step_method : nb::def_visitor<step_method<Step>> {
  explicit step_method(Step* given) : step(given) {}

  template <class Class>
  void execute(Class& bound) const {
    bound.def("step", step, "indices"_a.none(), "offsets"_a.none(), "gradient"_a.none(),
              "learning_rate"_a, "weights"_a = nb::none(), nb::kw_only(), "sequence"_a = false,
              "max_gradient"_a = 0.0F, "stochastic_rounding"_a = true, "seed"_a = 0,
              "pool"_a = nb::none(),
              "Updates each row of a lookup once, from the gradient of its output. A refused step "
              "changes no row.");
  }

  Step* step;
};

io::publish_options publish_options_of(const std::optional<std::string>& format,
                                       const std::optional<path>& since);

// Each adds its classes and functions to the module, and needs those before it.
void bind_tables(nb::module_& package);
void bind_plans(nb::module_& package);
void bind_models(nb::module_& package);
void bind_training(nb::module_& package);
void bind_stores(nb::module_& package);

}  // namespace rowpool::python
