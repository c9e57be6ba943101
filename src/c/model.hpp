#pragma once

#include <vector>

#include <rowpool/train.h>

#include <rowpool/io.hpp>

#include "src/c/boundary.hpp"

struct rowpool_model {
  explicit rowpool_model(const rowpool::io::model& opened);

  rowpool::io::model model;
  rowpool_plan plan;
  std::vector<rowpool::live_table> tables = model.live_tables();
  std::vector<rowpool_feature> features;  ///< What a `rowpool_named_feature` points at.
};

namespace rowpool::c {

std::vector<io::named_table> named_tables_of(const char* const* names,
                                             const rowpool_table_view* tables, std::size_t count);

io::publish_options publish_options_of(const rowpool_publish_args* args);

}  // namespace rowpool::c
