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
  const std::int64_t skipped_bits = part.first_column * bits_per_value(whole.layout.format);
  if (skipped_bits % 8 != 0) {
    return invalid("column ", part.first_column, " of ", to_string(whole.layout.format),
                   " rows starts inside a byte");
  }
  table_view made = all_rows ? whole : whole.slice(part.first_row, part.rows);
  made.width = part.columns;
  if (part.columns == whole.width || whole.rows == 0) {
    return made;
  }
  made.data = whole.codes(0) + made.row_stride * part.first_row + skipped_bits / 8;
  if (has_scales(whole.layout.format) && whole.layout.scales != scale_placement::separate) {
    // Every part of a row goes on using its one scale and bias, where they are.
    made.layout.scales = scale_placement::separate;
    made.scales = whole.scale(part.first_row);
    made.biases = whole.bias(part.first_row);
    made.scale_stride = whole.row_stride;
  }
  return made;
}

}  // namespace rowpool::dist
