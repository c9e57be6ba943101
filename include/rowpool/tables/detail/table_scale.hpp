#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include <rowpool/formats/detail/row_geometry.hpp>
#include <rowpool/tables/detail/convert_job.hpp>

namespace rowpool::detail {

/// For a table with no values yet. Later ones that are too large are refused, but those too small
/// would vanish.
inline constexpr float empty_table_scale = 0x1p-8F;

/// The sizes of a table's finite values other than 0.
class magnitudes {
 public:
  void add(const std::vector<float>& values) {
    for (const float value : values) {
      if (const double size = std::abs(value); size > 0 && std::isfinite(size)) {
        sum_ += size;
        peak_ = std::max(peak_, size);
        ++count_;
      }
    }
  }

  /// NVFP4 loses precision below a tenth of its scale, and holds up to 2688 times it. A scale near
  /// the mean is well inside both, and the peak keeps room to grow 16-fold in later deltas.
  [[nodiscard]] float table_scale() const {
    if (count_ == 0) {
      return empty_table_scale;
    }
    const double mean = sum_ / static_cast<double>(count_);
    if (mean >= 1.0 / 32) {
      return 1;
    }
    return std::ldexp(1.0F, std::clamp(std::ilogb(std::max(mean, peak_ / 84)), -60, 0));
  }

 private:
  double sum_ = 0;
  double peak_ = 0;
  std::int64_t count_ = 0;
};

/// Returns `layout`, with a table scale that suits the values if it is NVFP4 and leaves that at 1.
/// `rows_at(first, count)` gives rows of a table like `shape`, which `on` can read.
template <class Rows>
result<row_layout> fit_table_scale(const device& on, const table_view& shape, row_layout layout,
                                   const Rows& rows_at) {
  if (layout.format != row_format::nvfp4 || layout.table_scale != 1 ||
      same_encoding(shape.layout, layout)) {
    return layout;
  }
  if (shape.rows == 0 || shape.width == 0) {
    layout.table_scale = empty_table_scale;
    return layout;
  }
  const std::int64_t most = std::min(shape.rows, ceil_div(std::int64_t{1} << 20, shape.width));
  const auto room = on.allocate(to_size(most * shape.width) * sizeof(float), allocation::zeroed);
  ROWPOOL_TRY(room.status());
  std::vector<float> values;
  magnitudes seen;
  for (std::int64_t first = 0; first < shape.rows; first += most) {
    const result<table_view> rows = rows_at(first, std::min(most, shape.rows - first));
    ROWPOOL_TRY(rows.status());
    const mutable_table_view floats(room->get(), rows->rows, shape.width, {});
    ROWPOOL_TRY(run_convert(on, {*rows, floats, false}));
    values.resize(to_size(rows->rows * shape.width));
    ROWPOOL_TRY(on.copy_and_wait(values.data(), room->get(), values.size() * sizeof(float)));
    seen.add(values);
  }
  layout.table_scale = seen.table_scale();
  return layout;
}

inline result<row_layout> fit_table_scale(const device& on, const table_view& from,
                                          const row_layout& layout) {
  return fit_table_scale(on, from, layout, [&](std::int64_t first, std::int64_t count) {
    return from.slice(first, count);
  });
}

}  // namespace rowpool::detail
