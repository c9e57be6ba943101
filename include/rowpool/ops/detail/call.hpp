#pragma once

// One call of an operator, with the checks of data that operators share.

#include <algorithm>
#include <cstdint>
#include <string_view>

#include <rowpool/backend/any_executor.hpp>
#include <rowpool/ops/detail/arguments.hpp>
#include <rowpool/ops/detail/check_passes.hpp>

namespace rowpool::ops::detail {

class call : public arguments {
 public:
  call(const any_executor& exec, const ops::options& given)
      : arguments(device_of(exec), given.workspace, given.first_fault), options_(given) {
    require(!given.measure_only || given.size != nullptr, "measure_only is set, but size is null");
    admit_array("size", given.size, given.size != nullptr ? 1 : 0, sizeof(std::int64_t),
                access::write);
  }

  [[nodiscard]] bool only_measures() const { return options_.measure_only; }

  using arguments::read;
  void write(std::string_view name, const mutable_index_span& given) {
    admit_array(name, given.data(), given.size(), given.element_bytes(), access::write);
  }

  byte_rows read(std::string_view name, const any_view& given, access use = access::read) {
    const byte_rows found = measure(name, given, use, false);
    admit_array(name, found.data, found.total(), 1, use);
    return found;
  }
  byte_rows write(std::string_view name, const any_mutable_view& given) {
    return read(name, any_view(given), access::write);
  }

  void check_below(operand name, const index_span& values, std::int64_t end) {
    run(check_range{{values.size(), check_cost}, name, values, end - 1});
  }

  /// At least one, and none above `most`.
  void check_offsets(operand name, const index_span& values, std::int64_t most) {
    require(!values.empty(), name_of(name, operand_names),
            " is empty; expected one entry more than there are segments");
    if (values.size() == 1) {
      run(check_range{{1}, name, values, most});
    } else {
      run(check_rising{{values.size() - 1, check_cost}, name, values, most});
    }
  }

  /// Lengths whose sum cannot overflow, even if each is chosen `repeats` times.
  void check_lengths(const index_span& lengths, std::int64_t repeats = 1) {
    const std::int64_t terms = std::max({lengths.size(), repeats, std::int64_t{1}});
    run(check_range{{lengths.size(), check_cost},
                    operand::lengths,
                    lengths,
                    std::min(largest_of(lengths), int64_max / terms)});
  }

  static index_span offsets_in(const for_sums& room) { return {room.sums, room.items + 1}; }

  /// Checks the lengths of an input, and returns their offsets.
  index_span offsets_of(const index_span& lengths, const for_sums& room, std::int64_t repeats = 1) {
    check_lengths(lengths, repeats);
    run(sum_lengths{room, lengths});
    return offsets_in(room);
  }

  void check_input(operand name, const index_span& offsets, std::int64_t rows) {
    run(check_room{{1}, name, offsets, rows, nullptr});
  }

  /// Also answers a request for the size.
  void check_output(const index_span& offsets, std::int64_t rows, operand name = operand::out) {
    run(check_room{{1}, name, offsets, options_.measure_only ? int64_max : rows, options_.size});
    if (options_.measure_only) {
      stop();
    }
  }

 private:
  const ops::options& options_;
};

}  // namespace rowpool::ops::detail
