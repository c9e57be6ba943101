#include <rowpool/formats/detail/table_checks.hpp>

#include "src/dist/topology.hpp"

namespace rowpool::dist {

using namespace detail;

result<table_view> view_shard(const table_view& whole, const shard& part) {
  ROWPOOL_TRY(about(check_table(whole), "the table"));
  if (part.first_row < 0 || part.rows < 0 || part.rows > whole.ids() - part.first_row ||
      part.first_column < 0 || part.columns < 1 || part.columns > whole.width - part.first_column) {
    return invalid("the shard is ", part.rows, " x ", part.columns, " from row ", part.first_row,
                   " and column ", part.first_column, "; expected it within the table's ",
                   whole.ids(), " x ", whole.width);
  }
  const bool all_rows = part.rows == whole.ids() || whole.remap.kind == remap_kind::keys;
  if (!all_rows && whole.remap.kind != remap_kind::none) {
    return invalid("the table is remapped; expected a shard with all its rows");
  }
  const row_format format = whole.layout.format;
  if (part.first_column % listed_formats::block_values(format) != 0 ||
      part.columns % block_width(format) != 0) {
    return invalid(part.columns, " columns from column ", part.first_column, " of ",
                   to_string(format), " rows ",
                   has_blocks(format) ? "cut a block" : "start inside a byte");
  }
  table_view made = all_rows ? whole : whole.slice(part.first_row, part.rows);
  made.width = part.columns;
  if (part.columns == whole.width || whole.rows == 0) {
    return made;
  }
  made.data = whole.codes(part.first_row) + code_bytes(format, part.first_column);
  if (has_scales(format)) {
    // Every part of a row goes on using its scales and bias, where they are.
    const bool was_apart = whole.layout.scales == scale_placement::separate;
    made.layout.scales = scale_placement::separate;
    made.scales =
        whole.scale(part.first_row) + listed_formats::scales_beside(format, part.first_column);
    made.biases = has_biases(format) ? whole.bias(part.first_row) : nullptr;
    made.scale_stride = was_apart ? whole.scale_stride : whole.row_stride;
  }
  return made;
}

}  // namespace rowpool::dist
