#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "src/c/lookup.hpp"
#include "src/c/trainer.hpp"

namespace rp = rowpool;
using namespace rp::c;

rowpool_status rowpool_hashed_table_create(const rowpool_executor* executor,
                                           const rowpool_hashed_args* args,
                                           rowpool_hashed_table** table) {
  return guarded([&] {
    require(table, "table");
    const rowpool_hashed_args given = checked(args, "args");
    rp::hashed_spec spec{
        given.width,
        enum_of<rp::row_format>(given.format),
        given.state_columns,
        admission_of(given.admit_count, given.admit_window),
        enum_of<rp::unknown_id>(given.unknown_id),
        if_given(given.unknown_id == ROWPOOL_UNKNOWN_DEFAULT_ROW ? &given.default_id : nullptr),
        given.seed};
    if (given.initial_range != 0) {
      spec.initial_range = static_cast<float>(given.initial_range);
    }
    *table = new rowpool_hashed_table{rp::hashed_table::make(executor_of(executor), spec).value()};
  });
}

void rowpool_hashed_table_destroy(rowpool_hashed_table* table) { delete table; }

int64_t rowpool_hashed_table_size(const rowpool_hashed_table* table) {
  return table != nullptr ? table->table.size() : 0;
}

rowpool_status rowpool_hashed_table_ids(const rowpool_hashed_table* table, int64_t* ids,
                                        size_t capacity) {
  return guarded([&] {
    const std::vector<std::int64_t> all = require(table, "table")->table.ids();
    if (all.size() > span_or_none(ids, capacity).size()) {
      refuse("ids has room for ", span_or_none(ids, capacity).size(), "; the table has ",
             all.size());
    }
    std::ranges::copy(all, ids);
  });
}

rowpool_status rowpool_hashed_table_get_view(const rowpool_hashed_table* table,
                                             rowpool_table_view* view) {
  return guarded([&] { fill_view(view, require(table, "table")->table.view()); });
}

rowpool_status rowpool_hashed_table_erase(const rowpool_executor* executor,
                                          rowpool_hashed_table* table, rowpool_ints ids,
                                          int64_t* erased) {
  return guarded([&] {
    give(erased,
         require(table, "table")->table.erase(executor_of(executor), span_of(ids, "ids")).value());
  });
}

rowpool_status rowpool_admit(const rowpool_executor* executor, const rowpool_trainer* trainer,
                             const rowpool_lookup_args* args, int64_t* rows, int32_t* moved) {
  return guarded([&] {
    const rp::trainer& trained = require(trainer, "trainer")->trainer;
    const lookup_arguments given(args, trained.forward());
    const rp::admitted done =
        (given.vbe ? rp::admit(executor_of(executor), trained, given.input, *given.vbe)
                   : rp::admit(executor_of(executor), trained, given.input))
            .value();
    give(rows, done.rows);
    give(moved, done.moved);
  });
}
