#include <set>

#include <rowpool/formats/detail/table_checks.hpp>
#include <rowpool/storage/detail/checks.hpp>
#include <rowpool/train/detail/seeded_row.hpp>

namespace rowpool::storage::detail {
namespace {

constexpr std::int64_t largest_record = std::int64_t{1} << 24;
constexpr std::size_t most_tables = std::size_t{1} << 16;
constexpr std::size_t longest_name = 4096;

std::string describe(const table_origin& origin) {
  return concat("row ", origin.first_row, " and column ", origin.first_column, " of table ",
                origin.table);
}

status check_spec(const table_spec& given) {
  ROWPOOL_TRY(check_layout(given.layout));
  ROWPOOL_TRY(check_shape(given.rows.value_or(0), given.width, given.layout.format));
  if (given.name.empty() || given.name.size() > longest_name) {
    return invalid("its name has ", given.name.size(), " bytes; expected from 1 to ", longest_name);
  }
  if (given.hashed && given.rows) {
    return invalid("it is hashed and has ", *given.rows, " rows; expected no rows");
  }
  if (keeps_scales(given.layout, scale_placement::separate)) {
    return invalid("it keeps its scales separately; expected them in front of or behind each row");
  }
  if (const table_origin at = given.origin.value_or(table_origin{});
      at.table < 0 || at.first_row < 0 || at.first_column < 0) {
    return invalid("its origin is ", describe(at), "; expected 0 or more of each");
  }
  if (given.state_columns < 0 || given.state_columns > largest_record ||
      given.record_bytes() > largest_record) {
    return invalid("it has width ", given.width, " and ", given.state_columns,
                   " columns of state; expected a record of up to ", largest_record, " bytes");
  }
  return {};
}

std::string describe(const table_spec& table) {
  const row_layout& layout = table.layout;
  std::string format(to_string(layout.format));
  if (layout.table_scale != 1) {
    format += concat(" times ", layout.table_scale);
  }
  if (has_scales(layout.format)) {
    format += concat(
        " (", has_blocks(layout.format) ? "block" : name_of(layout.scale_type, scale_type_names),
        " scales, ", name_of(layout.scales, placement_names), ")");
  } else if (layout.format == row_format::fp8) {
    format +=
        concat(" (", layout.exponent_bits, " exponent bits, bias ", layout.exponent_bias, ")");
  }
  return concat("'", table.name, "', ",
                table.rows     ? concat(*table.rows)
                : table.hashed ? "hashed"
                               : "virtual",
                " x ", table.width, " ", format, " with ", table.state_columns, " columns of state",
                table.tracks_usage ? " and usage" : "");
}

}  // namespace

status check_schema(const schema& given) {
  if (given.tables.size() > most_tables || given.optimizer.size() > longest_name) {
    return invalid("there are ", given.tables.size(), " tables, and ", given.optimizer.size(),
                   " bytes in the optimizer's name; expected up to ", most_tables, " and ",
                   longest_name);
  }
  ROWPOOL_TRY(check_initial_range(given.initial_range));
  std::set<std::string_view> names;
  for (const table_spec& each : given.tables) {
    ROWPOOL_TRY(about(check_spec(each), "table ", names.size()));
    if (!names.insert(each.name).second) {
      return invalid("the name '", each.name, "' is used twice");
    }
  }
  return {};
}

status check_same(const schema& stored, const schema& expected) {
  if (stored.tables.size() != expected.tables.size()) {
    return invalid("it has ", stored.tables.size(), " tables; expected ", expected.tables.size());
  }
  for (std::size_t t = 0; t < stored.tables.size(); ++t) {
    if (describe(stored.tables[t]) != describe(expected.tables[t])) {
      return invalid("its table ", t, " is ", describe(stored.tables[t]), "; expected ",
                     describe(expected.tables[t]));
    }
    const table_origin origin = origin_of(stored, static_cast<int>(t));
    if (const std::optional<table_origin>& wanted = expected.tables[t].origin;
        wanted && *wanted != origin) {
      return invalid("its table ", t, " starts at ", describe(origin), "; expected ",
                     describe(*wanted));
    }
  }
  if (stored.optimizer != expected.optimizer) {
    return invalid("its optimizer is '", stored.optimizer, "'; expected '", expected.optimizer,
                   "'");
  }
  if (stored.seed != expected.seed || stored.initial_range != expected.initial_range) {
    return invalid("it has seed ", stored.seed, " and initial_range ", stored.initial_range,
                   "; expected ", expected.seed, " and ", expected.initial_range);
  }
  return {};
}

status check_table_number(const schema& tables, int table) {
  return table >= 0 && table < std::ssize(tables.tables)
             ? status{}
             : invalid("table is ", table, ", but the store has ", tables.tables.size(), " tables");
}

status check_ids(const schema& tables, int table, std::span<const std::int64_t> ids) {
  ROWPOOL_TRY(check_table_number(tables, table));
  ROWPOOL_TRY(check_array("ids", ids.data(), std::ssize(ids), sizeof(std::int64_t)));
  const table_spec& spec = spec_of(tables, table);
  for (const std::int64_t& id : ids) {
    if (!spec.has_id(id)) {
      return fail(errc::index_out_of_range, "table '", spec.name, "', position ", &id - ids.data(),
                  ": id ", id, " is out of range; ",
                  spec.rows ? concat("the table has ", *spec.rows, " rows") : "expected 0 or more");
    }
  }
  return {};
}

status check_step(const training_step& step) {
  return step.count >= 0 && step.count < int64_max && is_finite(step.learning_rate) &&
                 step.learning_rate >= 0
             ? status{}
             : invalid("the step has count ", step.count, " and learning rate ", step.learning_rate,
                       "; expected both 0 or more, a finite rate and a count that can still grow");
}

status check_writable(const row_store& store) {
  return store.is_read_only() ? invalid("the store is open read-only") : status{};
}

status check_not_inherited(const fork_detector& opened) {
  return opened.in_child() ? fail(errc::unsupported,
                                  "the store was opened for writing before a fork, and belongs to "
                                  "the parent; open it read-only in this process")
                           : status{};
}

status check_optimizer_name(const schema& tables, std::string_view optimizer) {
  return tables.optimizer.empty() || tables.optimizer == optimizer
             ? status{}
             : invalid("the store keeps the state of ", tables.optimizer, "; this update is with ",
                       optimizer);
}

status unseen_error(const table_spec& table, std::int64_t id) {
  return fail(errc::index_out_of_range, "table '", table.name, "' has stored no row with id ", id);
}

}  // namespace rowpool::storage::detail
