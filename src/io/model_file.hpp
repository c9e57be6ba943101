#pragma once

// A model as its file describes it.

#include <algorithm>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <rowpool/io/model.hpp>

#include "src/io/format.hpp"

namespace rowpool::io::detail {

struct model_parts {
  std::vector<named_table> tables;
  std::vector<named_feature> features;

  /// The tables and the features without their names, for a plan.
  [[nodiscard]] std::vector<table_view> bare_tables() const;
  [[nodiscard]] std::vector<feature> bare_features() const;
};

/// Checked, with every column and input filled in. The tables lie in the file's mapping.
result<model_parts> read_model(const tensor_file& file);

/// Adds what makes a file of these tables a model, if a plan would accept them. Returns the model's
/// description.
result<std::string> describe_model(model_parts parts, std::vector<strided_tensor>& tensors,
                                   metadata& notes);

/// The place of each name. It borrows the names.
using name_index = std::unordered_map<std::string_view, std::size_t>;

template <class Named>
name_index index_names(const std::vector<Named>& all) {
  name_index places(all.size());
  for (std::size_t i = 0; i < all.size(); ++i) {
    places.emplace(all[i].name, i);
  }
  return places;
}

/// The place of the table or feature of that name. `kind` says which, for the error.
template <class Named>
result<std::size_t> find_named(const std::vector<Named>& all, const name_index& places,
                               std::string_view kind, std::string_view name) {
  if (const auto found = places.find(name); found != places.end()) {
    return found->second;
  }
  return rowpool::detail::invalid("there is no ", kind, " '", name, "'; the model has ",
                                  list_names(all, &Named::name));
}

}  // namespace rowpool::io::detail
