#include <algorithm>
#include <mutex>
#include <utility>

#include "python/bindings/objects.hpp"

namespace rowpool::python {
namespace {

struct trainer_object : plan_object {
  trainer_object(nb::handle given, std::string_view optimizer_name,
                 const feature_list& listed_features, bool tracks, const nb::kwargs& settings)
      : optimizer(optimizer_name, settings) {
    const listed_tables listed(given);
    names = listed.names;
    std::vector<trained_table> tables;
    for (const nb::object& each : listed.objects) {
      const trained_table made = adopt(each, names[tables.size()]);
      tables.push_back(tracks && !made.is_frozen() ? track_changes(cpu::executor(), made).value()
                                                   : made);
    }
    model = make_trainer(cpu::executor(), tables, features_of(listed_features, names)).value();
    plan = model.forward();
    features = listed_features ? named_features_of(listed_features, names) : features;
  }

  /// A `Table` is frozen. A matrix gets an optimizer's state.
  trained_table adopt(nb::handle given, const std::string& name) {
    if (nb::isinstance<shared_table>(given)) {
      const shared_table fixed = table_of(given, name);
      owners.push_back(fixed.owner);
      return trained_table::frozen(fixed.rows);
    }
    const auto weights = matrix_of(given, name, use::write);
    detail::about(detail::check_table(weights.view), name).throw_if_error();
    owners.push_back(std::make_shared<array>(weights.owner));
    const std::int64_t columns = optimizer.state_columns(weights.view.width);
    if (columns == 0) {
      return weights.view;
    }
    const auto state =
        std::make_shared<table>(table::zeros(weights.view.rows, columns, {}).value());
    owners.push_back(state);
    return {weights.view,
            view(reinterpret_cast<float*>(state->mutable_view().data), weights.view.rows, columns)};
  }

  [[nodiscard]] std::vector<io::named_trained_table> named_tables() const {
    std::vector<io::named_trained_table> named;
    for (const trained_table& each : model.tables()) {
      named.push_back({names[named.size()], each});
    }
    return named;
  }

  /// Returns `work()`, which runs without the GIL and takes turns with steps.
  template <class Work>
  auto in_turn(const Work& work) {
    return without_gil([&] {
      const std::lock_guard lock(turn);
      return work();
    });
  }

  chosen_optimizer optimizer;
  std::vector<std::string> names;
  std::vector<io::named_feature> features;  ///< Empty if none were given.
  trainer model;
  std::mutex turn;
  training_step step;
  std::vector<std::byte> workspace;
};

void train_step(trainer_object& self, nb::handle indices, nb::handle offsets, nb::handle gradient,
                float learning_rate, nb::handle weights, bool is_sequence, float max_gradient,
                bool stochastic_rounding, std::uint64_t seed, cpu::thread_pool* pool) {
  const borrowed_request given(indices, offsets, weights);
  const auto values = matrix_or_copy_of(gradient, "gradient");
  self.in_turn([&] {
    const cpu::executor exec = executor_of(pool);
    const grouping rows = group_step(exec, self.model, given.input(), given, values.view,
                                     is_sequence, self.workspace);
    training_step next{self.step.count, learning_rate};
    self.optimizer
        .with([&](const auto& chosen) {
          return update(exec, rows, chosen, &next, {max_gradient, stochastic_rounding, seed});
        })
        .throw_if_error();
    self.step = next;
  });
}

numpy_array copy_of_state(trainer_object& self, const table_key& key) {
  const trained_table& found = self.model.tables().data()[find_table(key, self.names)];
  const auto out = make_array<float>(nb::make_tuple(found.weights().rows, found.state().shape[1]));
  self.in_turn([&] { std::copy_n(found.state().data, found.state().size(), out.data); });
  return out.object;
}

void publish_tables(trainer_object& self, const path& file,
                    const std::optional<std::string>& format, const std::optional<path>& since,
                    cpu::thread_pool* pool) {
  io::publish_options options = publish_options_of(format, since);
  options.features = self.features;
  self.in_turn(
          [&] { return io::publish(executor_of(pool), file, self.model, self.names, options); })
      .throw_if_error();
}

}  // namespace

chosen_optimizer::chosen_optimizer(std::string_view name, const nb::kwargs& given)
    : number(
          detail::parse_name<int>(name, "optimizer", detail::built_in_optimizers::names).value()) {
  std::size_t known = 0;
  std::string expected;
  detail::built_in_optimizers::with(number, [&](auto kind) {
    for (const auto& [text, setting] : detail::named_settings) {
      const nb::str key(text.data(), text.size());
      if (detail::optimizer_settings::has(kind, setting)) {
        expected += detail::concat(expected.empty() ? "" : ", ", text);
        known += given.contains(key) && nb::try_cast(given[key], settings.*setting) ? 1U : 0U;
      }
    }
  });
  if (known != given.size()) {
    refuse("the settings are ", nb::repr(given).c_str(), "; ", name,
           expected.empty() ? " has none" : " takes numbers for ", expected);
  }
}

std::int64_t chosen_optimizer::state_columns(std::int64_t width) const {
  std::int64_t columns = 0;
  detail::built_in_optimizers::with(number,
                                    [&](auto kind) { columns = kind.state.columns(width); });
  return columns;
}

grouping group_step(const cpu::executor& exec, const trainer& model, const request& input,
                    const borrowed_request& sizes, const mutable_table_view& gradient,
                    bool is_sequence, std::vector<std::byte>& workspace) {
  if (std::ranges::all_of(model.tables(), &trained_table::is_frozen)) {
    refuse(
        "every table is frozen, as a Table or a quantized one is; expected a matrix, or a stored "
        "table of fp32, fp16 or bf16");
  }
  if (is_sequence && gradient.rows != sizes.indices.view.size()) {
    refuse("gradient has ", gradient.rows, " rows; expected ", sizes.indices.view.size(),
           ", one for each index");
  }
  const std::int64_t width =
      is_sequence ? model.forward().sequence_width() : model.forward().width();
  if (gradient.width != width) {
    refuse("gradient has ", gradient.width, " columns; expected ", width, ", as the lookup gives");
  }
  const request_limits limits{sizes.indices.view.size(), sizes.offsets.view.size()};
  workspace.resize(
      std::max(workspace.size(), detail::to_size(grouping_bytes(exec, model, limits).value())));
  const auto kind = is_sequence ? detail::lookup_kind::sequence : detail::lookup_kind::pooled;
  return detail::train::group_lookup(detail::device_of(any_executor(exec)), model, kind, input,
                                     nullptr, output_of(gradient), {.workspace = workspace})
      .value();
}

io::publish_options publish_options_of(const std::optional<std::string>& format,
                                       const std::optional<path>& since) {
  return {.layout =
              format ? std::optional(row_layout{parse_row_format(*format).value()}) : std::nullopt,
          .since = since.value_or("")};
}

void bind_training(nb::module_& package) {
  nb::class_<trainer_object, plan_object>(
      package, "Trainer", "A plan that trains its matrices in place. A Table among them is frozen.")
      .def(nb::init<nb::handle, std::string_view, const feature_list&, bool, const nb::kwargs&>(),
           "tables"_a.none(), "optimizer"_a = "sgd", "features"_a = nb::none(),
           "track_changes"_a = false, "settings"_a,
           "`settings` are the optimizer's, such as epsilon. Deltas need `track_changes`.")
      .def(step_method(train_step))
      .def_prop_ro(
          "steps",
          [](trainer_object& self) { return self.in_turn([&] { return self.step.count; }); },
          "The steps so far.")
      .def("state", copy_of_state, "table"_a, "Copies a table's optimizer state.")
      .def(
          "save_checkpoint",
          [](trainer_object& self, const path& file) {
            self.in_turn([&] {
                  return io::save_checkpoint(file, self.named_tables(), self.optimizer.name(),
                                             self.step);
                })
                .throw_if_error();
          },
          "path"_a, "Writes the weights, the optimizer's state and the step, atomically.")
      .def(
          "load_checkpoint",
          [](trainer_object& self, const path& file) {
            self.in_turn([&] {
              self.step =
                  io::load_checkpoint(file, self.named_tables(), self.optimizer.name()).value();
            });
          },
          "path"_a, "Copies a checkpoint into tables of the same names and shapes.")
      .def("publish", publish_tables, "path"_a, "format"_a = nb::none(), nb::kw_only(),
           "since"_a = nb::none(), "pool"_a = nb::none(),
           "Writes a model, or a delta of what has changed `since` an earlier publication.");
}

}  // namespace rowpool::python
