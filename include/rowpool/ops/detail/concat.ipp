#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include <rowpool/ops/concat.hpp>  // NOLINT(misc-header-include-cycle)
#include <rowpool/ops/detail/call.hpp>
#include <rowpool/ops/detail/concat_passes.hpp>

namespace rowpool::ops {

namespace detail {

class concat_call : public call {
 public:
  concat_call(const any_executor& exec, const ops::options& given, const concat_layout& layout,
              const any_view& left, const any_view& right, const any_view& joined, bool splits)
      : call(exec, given), layout_(layout), splits_(splits) {
    const std::string_view name = splits ? "joined" : "out";
    left_ = read("left", left, splits ? access::write : access::read);
    right_ = read("right", right, splits ? access::write : access::read);
    joined_ = read(name, joined, splits ? access::read : access::write);
    require_like("right", right, "left", left, 1);
    if (!only_measures() || joined.rows() > 0) {
      require_like(name, joined, "left", left, 1);
    }
    require(layout.prefix >= 0, "prefix is ", layout.prefix, "; expected 0 or more");
    batch_ = !layout.left.offsets.empty()    ? layout.left.offsets.size() - 1
             : !layout.right.offsets.empty() ? layout.right.offsets.size() - 1
             : layout.left.length > 0        ? left_.rows / layout.left.length
             : layout.right.length > 0       ? right_.rows / layout.right.length
                                             : 0;
    admit("left", layout.left, left_.rows);
    admit("right", layout.right, right_.rows);
  }

  status move(const mutable_index_span& out_offsets, std::int64_t* size) {
    write("out_offsets", out_offsets);
    if (!out_offsets.empty()) {
      require_size("out_offsets", out_offsets, batch_ + 1, "one more than the batch");
    }
    const joined_starts starts{layout_.left.offsets, layout_.right.offsets, layout_.left.length,
                               layout_.right.length};
    check_side(operand::left_offsets, layout_.left.offsets, left_.rows);
    check_side(operand::right_offsets, layout_.right.offsets, right_.rows);
    const std::int64_t room = only_measures() ? int64_max
                              : out_offsets.empty()
                                  ? joined_.rows
                                  : std::min(joined_.rows, largest_of(out_offsets));
    run(check_joined{{1}, splits_ ? operand::values : operand::out, starts, batch_, room, size});
    if (only_measures()) {
      stop();
    }
    run(write_joined_offsets{{out_offsets.size()}, starts, out_offsets});
    run(move_joined{
        {4 * batch_, joined_.total(), grain_of(left_.data, right_.data, joined_.data, left_.bytes)},
        starts,
        layout_.prefix,
        left_.bytes,
        splits_,
        left_.data,
        right_.data,
        joined_.data});
    return finish();
  }

 private:
  void admit(std::string_view name, const segments& own, std::int64_t rows) {
    read(name == "left" ? "left_offsets" : "right_offsets", own.offsets);
    if (own.offsets.empty()) {
      require(times(batch_, own.length) <= rows, name, " has ", rows, " rows; expected ",
              own.length, " for each of ", batch_, " samples");
    } else {
      require(own.length == 0, name, " has both offsets and a length; expected one of them");
      require(own.offsets.size() == batch_ + 1, name, " has ", own.offsets.size(),
              " offsets; expected ", batch_ + 1, ", as the other side has");
    }
  }

  void check_side(operand name, const index_span& offsets, std::int64_t rows) {
    if (!offsets.empty()) {
      check_offsets(name, offsets, rows);
      run(check_ends{{1}, name, offsets, 0, rows});
    }
  }

  const concat_layout& layout_;
  bool splits_;
  byte_rows left_;
  byte_rows right_;
  byte_rows joined_;
  std::int64_t batch_ = 0;
};

}  // namespace detail

ROWPOOL_COMPILED status jagged_concat(const any_executor& exec, const any_view& left,
                                      const any_view& right, const concat_layout& layout,
                                      const any_mutable_view& out,
                                      const mutable_index_span& out_offsets,
                                      const options& options) {
  return detail::concat_call(exec, options, layout, left, right, out, false)
      .move(out_offsets, options.size);
}

ROWPOOL_COMPILED status jagged_split(const any_executor& exec, const any_view& joined,
                                     const concat_layout& layout, const any_mutable_view& left,
                                     const any_mutable_view& right, const options& options) {
  return detail::concat_call(exec, options, layout, left, right, joined, true)
      .move({}, options.size);
}

}  // namespace rowpool::ops
