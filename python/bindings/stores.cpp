#include <algorithm>
#include <iterator>
#include <mutex>
#include <utility>

#include "python/bindings/objects.hpp"

namespace rowpool::python {
namespace {

class store_object {
 public:
  explicit store_object(std::shared_ptr<storage::row_store> opened) : rows_(std::move(opened)) {
    std::ranges::transform(rows_->schema().tables, std::back_inserter(names),
                           &storage::table_spec::name);
  }

  /// A call keeps its copy, so that another thread may close the store meanwhile.
  [[nodiscard]] std::shared_ptr<storage::row_store> rows() const {
    const std::lock_guard lock(*mutex_);
    if (!rows_) {
      refuse("the store is closed");
    }
    return rows_;
  }

  void close() {
    std::shared_ptr<storage::row_store> last;
    const std::lock_guard lock(*mutex_);
    last.swap(rows_);
  }

  std::vector<std::string> names;

 private:
  std::shared_ptr<storage::row_store> rows_;
  std::unique_ptr<std::mutex> mutex_ = std::make_unique<std::mutex>();
};

/// The records of some ids of a table.
struct record_batch {
  record_batch(const store_object& store, const table_key& key, nb::handle given)
      : table(find_table(key, store.names)), spec(store.rows()->schema().tables.data()[table]) {
    const auto listed = integers_of(given, "ids");
    ids.resize(detail::to_size(listed.view.size()));
    for (std::int64_t i = 0; i < listed.view.size(); ++i) {
      ids.data()[i] = listed.view[i];
    }
    records.resize(ids.size() * detail::to_size(spec.record_bytes()));
  }

  [[nodiscard]] mutable_table_view weights() {
    mutable_table_view rows(records.data(), std::ssize(ids), spec.width, spec.layout);
    rows.row_stride = spec.record_bytes();
    return rows;
  }

  int table;
  storage::table_spec spec;
  std::vector<std::int64_t> ids;
  std::vector<std::byte> records;
};

storage::unseen_rows unseen_named(std::string_view name) {
  constexpr std::array<std::string_view, 3> names{"seeded", "zeros", "error"};
  return detail::parse_name<storage::unseen_rows>(name, "rule for unseen rows", names).value();
}

numpy_array get_rows(const store_object& self, const table_key& key, nb::handle ids,
                     std::string_view unseen) {
  record_batch batch(self, key, ids);
  const mutable_table_view rows = batch.weights();
  const auto out = make_array<float>(nb::make_tuple(rows.rows, rows.width));
  without_gil([&] {
    self.rows()
        ->get({batch.table, batch.ids, batch.records}, unseen_named(unseen))
        .throw_if_error();
    return dequantize(cpu::executor(), rows, view(out.data, rows.rows, rows.width));
  }).throw_if_error();
  return out.object;
}

void put_rows(const store_object& self, const table_key& key, nb::handle ids, nb::handle rows) {
  record_batch batch(self, key, ids);
  const auto values = matrix_or_copy_of(rows, "rows");
  if (values.view.rows != std::ssize(batch.ids) || values.view.width != batch.spec.width) {
    refuse("rows is ", values.view.rows, " x ", values.view.width, "; expected ", batch.ids.size(),
           " x ", batch.spec.width, ", a row for each id");
  }
  without_gil([&] {
    // What else a record holds stays as it is.
    if (batch.spec.record_bytes() > batch.spec.state_offset()) {
      self.rows()
          ->get({batch.table, batch.ids, batch.records}, storage::unseen_rows::zeros)
          .throw_if_error();
    }
    quantize_into(cpu::executor(), values.view, batch.weights()).throw_if_error();
    return self.rows()->put({batch.table, batch.ids, batch.records});
  }).throw_if_error();
}

numpy_array stored_ids(const store_object& self, const table_key& key) {
  const auto ids =
      without_gil([&] { return self.rows()->ids(find_table(key, self.names)).value(); });
  const auto out = make_array<std::int64_t>(nb::make_tuple(ids.size()));
  std::ranges::copy(ids, out.data);
  return out.object;
}

store_object open_store(const path& folder,
                        const std::optional<std::vector<storage::table_spec>>& tables,
                        const std::optional<std::string>& optimizer, std::uint64_t seed,
                        bool read_only) {
  if (!tables) {
    if (optimizer || seed != 0) {
      refuse("optimizer or seed is given without tables; expected both of a schema, or neither");
    }
    return store_object(
        without_gil([&] { return storage::reopen_file_store(folder, {read_only}); }).value());
  }
  storage::schema wanted{*tables, optimizer.value_or(""), seed};
  const chosen_optimizer chosen(optimizer.value_or("sgd"), {});
  for (storage::table_spec& each : wanted.tables) {
    const bool is_trained =
        !has_scales(each.layout.format) && bits_per_value(each.layout.format) >= 16;
    each.state_columns = is_trained ? chosen.state_columns(each.width) : 0;
  }
  return store_object(
      without_gil([&] { return storage::open_file_store(folder, wanted, {read_only}); }).value());
}

struct tiered_object : plan_object {
  tiered_object(const store_object& store, const feature_list& features, std::int64_t cache_rows,
                std::int64_t batch_indices, const nb::kwargs& settings)
      : optimizer(
            store.rows()->schema().optimizer.empty() ? "sgd" : store.rows()->schema().optimizer,
            settings) {
    const storage::tier_options options{
        .cache_rows = cache_rows, .batch_indices = batch_indices, .waits_for_turn = true};
    tiers = without_gil([&] {
              return storage::make_tiered(cpu::executor(), store.rows(),
                                          features_of(features, store.names), options);
            }).value();
    plan = tiers->forward();
  }

  chosen_optimizer optimizer;
  std::mutex turn;
  std::vector<std::byte> workspace;
};

void train_tiers(tiered_object& self, nb::handle indices, nb::handle offsets, nb::handle gradient,
                 float learning_rate, nb::handle weights, bool is_sequence, float max_gradient,
                 bool stochastic_rounding, std::uint64_t seed, cpu::thread_pool* pool) {
  const borrowed_request given(indices, offsets, weights);
  const auto values = matrix_or_copy_of(gradient, "gradient");
  without_gil([&] {
    const std::lock_guard lock(self.turn);
    const storage::tiered_tables& tiers = *self.tiers;
    const cpu::executor exec = executor_of(pool);
    const storage::batch held = tiers.prefetch(given.input()).value();
    const grouping rows = group_step(exec, tiers.model(), held.wait().value(), given, values.view,
                                     is_sequence, self.workspace);
    tiers.set_step({tiers.step().value().count, learning_rate}).throw_if_error();
    return self.optimizer.with([&](const auto& chosen) {
      return tiers.update(exec, held, rows, chosen, {max_gradient, stochastic_rounding, seed});
    });
  }).throw_if_error();
}

}  // namespace

void bind_stores(nb::module_& package) {
  const nb::call_guard<gil_released> released;

  nb::class_<storage::table_spec>(package, "StoredTable",
                                  "A table of a store. Without `rows` it takes any 64-bit id.")
      .def(
          "__init__",
          [](storage::table_spec* self, const std::string& name, std::int64_t width,
             std::optional<std::int64_t> rows, std::string_view format) {
            if (width < 1 || width > table_view::max_width) {
              refuse("width is ", width, "; expected from 1 to ", table_view::max_width);
            }
            new (self) storage::table_spec{.name = name,
                                           .rows = rows,
                                           .width = width,
                                           .layout = {parse_row_format(format).value()},
                                           .hashed = !rows};
          },
          "name"_a, "width"_a, "rows"_a = nb::none(), "format"_a = "fp32");

  nb::class_<store_object>(package, "Store",
                           "Rows on disk, by table and id. Changes last from the next commit on.")
      .def_ro("tables", &store_object::names, "The tables' names.")
      .def("get", get_rows, "table"_a, "ids"_a.none(), nb::kw_only(), "unseen"_a = "seeded",
           "Decodes rows into float32. One that was never stored is 'seeded', 'zeros' or an "
           "'error'.")
      .def("put", put_rows, "table"_a, "ids"_a.none(), "rows"_a.none(),
           "Encodes and stores rows. Their optimizer state stays.")
      .def(
          "erase",
          [](const store_object& self, const table_key& key, nb::handle ids) {
            const record_batch batch(self, key, ids);
            without_gil([&] {
              return self.rows()->erase(batch.table, batch.ids);
            }).throw_if_error();
          },
          "table"_a, "ids"_a.none(), "Makes ids unseen again.")
      .def("close", &store_object::close, released,
           "Drops what is not committed, and frees the folder once no Tiered has the store.")
      .def(
          "__enter__", [](store_object& self) -> store_object& { return self; },
          nb::rv_policy::none)
      .def("__exit__", [](store_object& self,
                          const nb::args& /*exception*/) { without_gil([&] { self.close(); }); })
      .def("ids", stored_ids, "table"_a, "The ids that a table has stored, ascending.")
      .def(
          "commit", [](const store_object& self) { self.rows()->commit().throw_if_error(); },
          released, "Makes all changes so far last.")
      .def(
          "refresh", [](const store_object& self) { return self.rows()->refresh().value(); },
          released,
          "Moves a read-only store to the newest commit, and returns whether there was one.")
      .def(
          "verify", [](const store_object& self) { self.rows()->verify().throw_if_error(); },
          released, "Reads all that is stored, and raises the first damage.")
      .def(
          "publish",
          [](const store_object& self, const path& file, const std::optional<std::string>& format,
             const std::optional<path>& since) {
            const io::publish_options options = publish_options_of(format, since);
            storage::snapshot(self.rows()->snapshot().value())
                .publish(cpu::executor(), file, options)
                .throw_if_error();
          },
          "path"_a, "format"_a = nb::none(), nb::kw_only(), "since"_a = nb::none(), released,
          "Commits, and writes a model, or a delta of what has changed `since` an earlier "
          "publication.");

  package.def("open_store", open_store, "folder"_a, "tables"_a = nb::none(), nb::kw_only(),
              "optimizer"_a = nb::none(), "seed"_a = 0, "read_only"_a = false,
              "Opens the store in a folder. Given `tables`, it makes one if there is none, with "
              "room for the optimizer's state.");
  package.def(
      "open_in_place",
      [](const path& file, const std::optional<std::vector<std::string>>& tables) {
        return store_object(
            storage::open_in_place(file, {tables.value_or(std::vector<std::string>{})}).value());
      },
      "path"_a, "tables"_a = nb::none(), released,
      "Opens a read-only store over a checkpoint's own files.");

  nb::class_<tiered_object, plan_object>(
      package, "Tiered",
      "A store's tables behind a cache. Steps that are not committed are dropped with it.")
      .def(nb::init<const store_object&, const feature_list&, std::int64_t, std::int64_t,
                    const nb::kwargs&>(),
           "store"_a, "features"_a = nb::none(),
           "cache_rows"_a = storage::tier_options{}.cache_rows,
           "batch_indices"_a = storage::tier_options{}.batch_indices, "settings"_a,
           "`batch_indices` is the most in a request. `settings` are those of the store's "
           "optimizer.")
      .def(step_method(train_tiers))
      .def(
          "commit", [](const tiered_object& self) { self.tiers->commit().throw_if_error(); },
          released, "Writes every changed row, and commits the store.");
}

}  // namespace rowpool::python
