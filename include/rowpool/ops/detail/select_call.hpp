#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>

#include <rowpool/ops/detail/select_passes.hpp>
#include <rowpool/ops/detail/sparse_call.hpp>

namespace rowpool::ops::detail {

/// Lengths as [groups][choices][run]. What is chosen is a run of lengths, in every group alike.
struct select_shape {
  operand name;  ///< Of the array that chooses.
  std::int64_t groups = 1;
  std::optional<std::int64_t>
      choices{};  ///< If given, the runs are what is left to divide; else they are 1.
};

class select_call : public sparse_call {
 public:
  select_call(const any_executor& exec, const ops::options& given, const select_shape& shape,
              index_span chosen, index_span lengths)
      : sparse_call(exec, given),
        name_(shape.name),
        lengths_(lengths),
        by_runs_(shape.choices.has_value()) {
    read(name_of(name_, operand_names), chosen);
    read("lengths", lengths);
    const std::int64_t each =
        share("lengths", lengths.size(), shape.choices.value_or(shape.groups), "features");
    run_ = by_runs_ ? each : 1;
    picks_ = {chosen, shape.choices.value_or(each), shape.groups};
    in_ = allocate_sums(times(picks_.groups, picks_.choices));
    out_ = allocate_sums(times(picks_.groups, chosen.size()));
    totals_ = allocate<std::int64_t>(by_runs_ ? in_.items : 0);
    // A run of 4096 or more would keep one team busy while the others idle.
    part_shift_ = std::min(static_cast<int>(std::bit_width(to_size(run_ / 4096))), 8);
    part_totals_ = allocate<std::int64_t>(part_shift_ > 0 ? in_.items << part_shift_ : 0);
  }

  status forward(const sparse_data& in, const mutable_sparse_data& out) {
    const sparse_arrays arrays =
        admit(in, out, times(out_.items, run_), "one for each that is chosen");
    find_offsets();
    check_input(operand::values, offsets_in(in_), arrays.in_rows);
    check_output(offsets_in(out_), arrays.out_rows);
    if (by_runs_) {
      const std::int64_t bytes = run_ * lengths_.element_bytes();
      const auto* from = static_cast<const std::byte*>(lengths_.data());
      run(copy_chosen_rows{{out_.items, bytes, grain_of(from, out.lengths.data(), bytes)},
                           picks_.chosen,
                           from,
                           writable<std::byte>(out.lengths)});
    } else {
      run(write_lengths{{out_.items, 24}, out_.sums, out.lengths});
    }
    for (const moved_rows& each : {arrays.values, arrays.weights}) {
      if (each.bytes > 0) {
        run(copy_chosen{{out_.items, arrays.out_rows * each.bytes, each.grain()},
                        picks_,
                        in_.sums,
                        out_.sums,
                        each.bytes,
                        each.from,
                        each.to});
      }
    }
    return finish();
  }

  status backward(const any_view& gradient, const any_mutable_view& of_values) {
    const byte_rows from = read("gradient", gradient);
    const byte_rows to = write("out", of_values);
    require_like("out", of_values, "gradient", gradient, 1);
    require_arithmetic("gradient", gradient);
    const sort_keys sorting = allocate_sort(picks_.chosen.size(), picks_.choices);
    find_offsets();
    check_input(operand::gradient, offsets_in(out_), from.rows);
    check_output(offsets_in(in_), to.rows);
    run(list_keys{{sorting.items}, picks_.chosen, sorting.room});
    run(sorting);
    run(sum_copies{{in_.items + 1, to.total(), grain_of(from.data, to.data, to.bytes)},
                   picks_,
                   sorting.room,
                   in_.sums,
                   out_.sums,
                   gradient.type,
                   to.bytes,
                   from.data,
                   to.data});
    return finish();
  }

 private:
  void find_offsets() {
    check_lengths(lengths_, times(out_.items, run_));
    if (picks_.groups > 0) {
      check_below(name_, picks_.chosen, picks_.choices);
    }
    if (part_shift_ > 0) {
      const index_span parts(part_totals_, in_.items << part_shift_);
      run(total_lengths{
          {parts.size(), 4 * run_ >> part_shift_}, lengths_, run_, part_totals_, part_shift_});
      run(total_lengths{{in_.items, 8 << part_shift_}, parts, 1 << part_shift_, totals_});
    } else if (by_runs_) {
      run(total_lengths{{in_.items, 4 * run_}, lengths_, run_, totals_});
    }
    const index_span sizes = by_runs_ ? index_span(totals_, in_.items) : lengths_;
    run(sum_lengths{in_, sizes});
    run(sum_chosen{out_, picks_, sizes});
  }

  operand name_;
  index_span lengths_;
  bool by_runs_;
  std::int64_t run_ = 1;
  selection picks_{};
  for_sums in_{};
  for_sums out_{};
  std::int64_t* totals_ = nullptr;
  int part_shift_ = 0;
  std::int64_t* part_totals_ = nullptr;
};

}  // namespace rowpool::ops::detail
