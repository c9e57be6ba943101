#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>

#include <rowpool/ops/detail/block_passes.hpp>
#include <rowpool/ops/detail/call.hpp>

namespace rowpool::ops::detail {

/// The rows of a matrix that a `block_call` has checked.
inline byte_rows rows_in(const any_view& given) {
  const std::int64_t bytes = (given.rank == 2 ? given.shape[1] : 1) * given.type.bytes;
  return {const_cast<std::byte*>(given.data), given.rows(), bytes,
          given.rows() > 1 && bytes > 0 ? given.strides[0] * given.type.bytes : bytes};
}

/// A call on matrices whose rows may be apart.
class block_call : public call {
 public:
  using call::call;

  /// A vector is a matrix of one column. All of a call's have one type.
  byte_rows matrix(std::string_view name, std::size_t number, const any_view& given, access use,
                   bool must_reach = true) {
    if (!ok()) {
      return {};
    }
    pass_.type = typed_ ? pass_.type : given.type;
    typed_ = true;
    const byte_rows found = measure("it", given, use, true);
    require(given.rank <= 2 && given.type == pass_.type,
            "expected a matrix, of the same type as the others");
    check_reach("it", must_reach && found.total() > 0 ? found.data : nullptr);
    if (!ok()) {
      note(about(finish(), name, "[", number, "], which is ", describe(given)));
    }
    return found;
  }

  /// Matrices may interleave, as the columns of one do, but no byte may be in both.
  void require_apart(const byte_rows& in, const byte_rows& out) {
    const auto start = [](const byte_rows& each) {
      return static_cast<std::int64_t>(reinterpret_cast<std::intptr_t>(each.data));
    };
    const auto extent = [](const byte_rows& each) {
      return (each.rows - 1) * each.stride + each.bytes;
    };
    const std::int64_t gap = start(out) - start(in);
    if (in.total() > 0 && out.total() > 0 && gap < extent(in) && -gap < extent(out)) {
      const std::int64_t column =
          in.stride == out.stride ? (gap % in.stride + in.stride) % in.stride : 0;
      require(column >= in.bytes && column + out.bytes <= in.stride,
              "an output overlaps an input; it needs memory of its own");
    }
  }

  /// Starts a block of `bytes` columns from `first` on, which is zeros unless it gets sources.
  void add_block(const byte_rows& to, std::int64_t first, std::int64_t bytes) {
    skips_ = !ok() || to.rows == 0 || bytes == 0;
    if (!skips_) {
      start_block({to.data + first, to.stride}, to.rows, bytes);
    }
  }

  void add_source(const byte_rows& from, std::int64_t first) {
    if (skips_) {
      return;
    }
    if (pass_.first_sources[pass_.blocks] == sum_blocks::capacity) {
      // The sum so far is the first source of the rest.
      const sum_blocks::place target = pass_.targets[pass_.blocks - 1];
      const bool begun = pass_.first_sources[pass_.blocks - 1] < sum_blocks::capacity;
      start_block(target, pass_.segments, pass_.width - pass_.starts[pass_.blocks - 1], true);
      if (begun) {
        push_source(target);
      }
    }
    push_source({from.data + first, from.stride});
  }

  void flush() {
    const auto is_dense = [&](const sum_blocks::place& each) { return each.stride == pass_.width; };
    if (pass_.blocks == 1 && is_dense(pass_.targets[0]) &&
        std::all_of(pass_.sources, pass_.sources + pass_.first_sources[1], is_dense)) {
      pass_.starts[1] = pass_.width *= std::exchange(pass_.segments, 1);
    }
    if (pass_.blocks > 0) {
      run(pass_);
    }
    pass_.blocks = 0;
    pass_.width = 0;
    pass_.grain = 16;
  }

 private:
  void start_block(sum_blocks::place target, std::int64_t rows, std::int64_t bytes,
                   bool restarts = false) {
    if (restarts || pass_.blocks == sum_blocks::capacity || rows != pass_.segments) {
      flush();
    }
    pass_.segments = rows;
    pass_.grain = grain_of(pass_.grain, target.data, target.stride, bytes);
    pass_.targets[pass_.blocks++] = target;
    pass_.starts[pass_.blocks] = pass_.width += bytes;
    pass_.first_sources[pass_.blocks] = pass_.first_sources[pass_.blocks - 1];
  }

  void push_source(sum_blocks::place source) {
    pass_.grain = grain_of(pass_.grain, source.data, source.stride);
    pass_.sources[pass_.first_sources[pass_.blocks]++] = source;
  }

  sum_blocks pass_{};
  bool typed_ = false;
  bool skips_ = true;
};

}  // namespace rowpool::ops::detail
