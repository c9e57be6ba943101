#pragma once

// One call of an operator: its arguments, its workspace and its passes, in that order.

#include <bit>

#include <rowpool/backend/detail/check_passes.hpp>
#include <rowpool/backend/detail/device.hpp>
#include <rowpool/ops/detail/arguments.hpp>
#include <rowpool/ops/detail/backend.hpp>

namespace rowpool {
namespace detail::ops {

template <class Executor>
class call : public arguments {
 public:
  using machine = backend<Executor>;

  call(const Executor& exec, const rowpool::ops::options& given)
      : exec_(exec), options_(given), parts_(given.workspace) {
    require(!given.measure_only || given.size != nullptr, "measure_only is set, but size is null");
    admit_array("workspace", given.workspace.data(), std::ssize(given.workspace), 1, access::write);
    admit_array("size", given.size, given.size != nullptr ? 1 : 0, sizeof(std::int64_t),
                access::write);
    admit_array("first_fault", given.first_fault,
                given.first_fault != nullptr ? sizeof(fault_record) / 8 : 0, 8, access::write);
    note(ok() ? machine::clear(exec, given.first_fault) : status{});
  }

  [[nodiscard]] const Executor& executor() const { return exec_; }
  [[nodiscard]] bool only_measures() const { return options_.measure_only; }

  void read(std::string_view name, const index_span& given) {
    admit_array(name, given.data(), given.size(), given.element_bytes(), access::read);
  }
  void write(std::string_view name, const mutable_index_span& given) {
    admit_array(name, given.data(), given.size(), given.element_bytes(), access::write);
  }

  rows_of_bytes read(std::string_view name, const any_view& given, access use = access::read) {
    const rows_of_bytes found = measure(name, given, use, false);
    admit_array(name, found.data, found.total(), 1, use);
    return found;
  }
  rows_of_bytes write(std::string_view name, const any_mutable_view& given) {
    return read(name, any_view(given), access::write);
  }

  void check_reach(std::string_view name, const void* data) {
    note(ok() ? machine::check_reach(exec_, name, data) : status{});
  }

  // The workspace. All of it must be taken before the first pass.

  template <class T>
  T* allocate(std::int64_t count) {
    uses_workspace_ = uses_workspace_ || count > 0;
    return parts_.allocate<T>(ok() ? count : 0);
  }

  for_sums take_sums(std::int64_t items) {
    return {items, allocate<std::int64_t>(ok() ? items + 1 : 0), take_own(items, false)};
  }

  /// For keys from 0 to `largest`.
  sort_keys take_sort(std::int64_t items, std::int64_t largest) {
    const auto bits = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(largest)));
    return {{allocate<std::uint64_t>(items), allocate<std::int64_t>(items),
             allocate<std::uint64_t>(items), allocate<std::int64_t>(items), nullptr,
             take_own(items, true)},
            items,
            std::max(bits, 1)};
  }

  [[nodiscard]] std::int64_t bytes_taken() const { return parts_.bytes(); }

  // Passes.

  template <class Pass>
  void run(const Pass& pass) {
    require(!uses_workspace_ || parts_.bytes() <= std::ssize(options_.workspace), "workspace has ",
            options_.workspace.size(), " bytes; this call needs ", parts_.bytes());
    require(!machine::is_device || !checks_data<Pass> || options_.first_fault != nullptr,
            "first_fault is null; on CUDA, nothing else can report bad data");
    if (ok() && !measured_) {
      note(machine::run(exec_, pass, options_.first_fault));
    }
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
    measured_ = options_.measure_only;
  }

 private:
  void admit_array(std::string_view name, const void* data, std::int64_t size, int element_bytes,
                   access use) {
    note(check_array(name, data, size, element_bytes));
    if (ok() && size > 0) {
      claim(name, data, size * element_bytes, use);
      check_reach(name, data);
    }
  }

  std::span<std::byte> take_own(std::int64_t items, bool sorts) {
    const result<std::int64_t> bytes = ok() ? machine::own_bytes(items, sorts) : 0;
    note(bytes.status());
    return ok() ? std::span(allocate<std::byte>(*bytes), static_cast<std::size_t>(*bytes))
                : std::span<std::byte>();
  }

  const Executor& exec_;
  const rowpool::ops::options& options_;
  workspace_allocator parts_;
  bool uses_workspace_ = false;
  bool measured_ = false;
};

}  // namespace detail::ops

namespace ops {

/// A workspace that is enough for any operator whose arrays of lengths, offsets, indices and
/// permutations, read or written, have up to `entries` each, and no more features. Values count
/// only where they are sorted, in `jagged_unique_indices`. A call that finds too little says how
/// much it needs, and changes no output.
template <executor Executor>
result<std::int64_t> workspace_bytes(const Executor& exec, std::int64_t entries) {
  const options none;
  detail::ops::call<Executor> most(exec, none);
  most.require(entries >= 0 && entries <= std::int64_t{1} << 48, "entries is ", entries,
               "; expected from 0 to 2^48");
  most.take_sort(entries, 0);
  most.take_sums(entries);
  most.take_sums(entries);
  most.template allocate<std::int64_t>(most.ok() ? 2 * entries : 0);
  ROWPOOL_TRY(most.finish());
  return most.bytes_taken();
}

}  // namespace ops
}  // namespace rowpool
