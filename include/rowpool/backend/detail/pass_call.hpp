#pragma once

// One call that is made of passes: its arguments, its workspace and its passes, in that order.

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>

#include <rowpool/backend/detail/pass_list.hpp>
#include <rowpool/backend/detail/run_pass.hpp>
#include <rowpool/backend/detail/workspace_allocator.hpp>
#include <rowpool/core/detail/checks.hpp>

namespace rowpool::detail {

/// Keeps the first error. After one, no pass runs, and whatever the members return is harmless and
/// unspecified. The fault record is cleared before the first pass, so a refused call leaves it
/// alone. For a GPU, passes that join others are collected, and queued before the next that does
/// not.
class pass_call {
 public:
  explicit pass_call(const detail::device& on, std::span<std::byte> workspace = {},
                     fault_record* record = nullptr)
      : device_(on), workspace_bytes_(std::ssize(workspace)), parts_(workspace), record_(record) {
    admit_array("workspace", workspace.data(), std::ssize(workspace), 1, access::write);
    admit_array("first_fault", record, record != nullptr ? sizeof(fault_record) / 8 : 0, 8,
                access::write);
  }

  [[nodiscard]] const detail::device& device() const { return device_; }
  [[nodiscard]] bool ok() const { return outcome_.ok(); }

  /// Ends the call.
  [[nodiscard]] status finish() {
    catch_up();
    return std::exchange(outcome_, {});
  }

  // Arguments.

  void note(status found) {
    if (ok()) {
      std::swap(outcome_, found);
    }
  }

  void require(bool holds, const auto&... message) {
    if (!holds && ok()) {
      note(invalid(message...));
    }
  }

  void check_reach(std::string_view name, const void* data) {
    note(ok() ? device_.check_reach(name, data) : status{});
  }

  /// Checks an array's alignment, that the device can reach it, and that no output overlaps it.
  void admit_array(std::string_view name, const void* data, std::int64_t size, int element_bytes,
                   access use) {
    note(check_array(name, data, size, element_bytes));
    if (ok() && size > 0) {
      claim(name, data, size * element_bytes, use);
      check_reach(name, data);
    }
  }

  void read(std::string_view name, const index_span& values) {
    admit_array(name, values.data(), values.size(), values.element_bytes(), access::read);
  }

  // The workspace. All of it must be allocated before the first pass.

  template <class T>
  T* allocate(std::int64_t count) {
    uses_workspace_ = uses_workspace_ || count > 0;
    return parts_.allocate<T>(ok() ? count : 0);
  }

  for_sums allocate_sums(std::int64_t items) {
    return {items, allocate<std::int64_t>(ok() ? items + 1 : 0), allocate_scan(items).own};
  }

  /// For a scan that takes its totals itself.
  for_sums allocate_scan(std::int64_t items) {
    return {items, nullptr, reinterpret_cast<std::uint64_t*>(allocate_own(items, false).data())};
  }

  /// For keys from 0 to `largest`.
  sort_keys allocate_sort(std::int64_t items, std::int64_t largest) {
    return {
        {allocate<std::uint64_t>(items), allocate<std::int64_t>(items),
         allocate<std::uint64_t>(items), allocate<std::int64_t>(items), allocate_own(items, true)},
        items,
        std::max(static_cast<int>(std::bit_width(static_cast<std::uint64_t>(largest))), 1)};
  }

  /// Ends a call that only measures a workspace.
  result<std::int64_t> bytes_allocated() {
    ROWPOOL_TRY(finish());
    return parts_.bytes();
  }

  // Passes.

  template <class Pass>
  void run(const Pass& pass) {
    if (!may_run()) {
      return;
    }
    if constexpr (joins_others<Pass>) {
      if (!device_.is_host()) {
        if (!waiting_.has_room_for<Pass>()) {
          catch_up();
        }
        if (ok()) {
          waiting_.add(pass);
        }
        return;
      }
    }
    catch_up();
    note(ok() ? run_pass(device_, pass, record_) : status{});
  }

  /// A job among the passes, which heeds the fault record as they do.
  template <class Job>
  void run_job(Job& job) {
    if (may_run()) {
      catch_up();
      note(ok() ? device_.run(job) : status{});
    }
  }

  /// Skips all later passes, without an error.
  void stop() { stopped_ = true; }

 private:
  struct claimed {
    std::string_view name;
    std::uintptr_t first;
    std::uintptr_t end;
    access use;
  };

  bool may_run() {
    require(!uses_workspace_ || parts_.bytes() <= workspace_bytes_, "workspace has ",
            workspace_bytes_, " bytes; this call needs ", parts_.bytes());
    return ok() && !stopped_;
  }

  /// Refuses memory that an earlier argument has too, unless neither is written.
  void claim(std::string_view name, const void* data, std::int64_t bytes, access use) {
    const auto first = reinterpret_cast<std::uintptr_t>(data);
    const claimed own{name, first, first + static_cast<std::uintptr_t>(bytes), use};
    for (const claimed& other : std::span(claims_).first(claim_count_)) {
      require(own.first >= other.end || other.first >= own.end ||
                  (use == access::read && other.use == access::read),
              name, " overlaps ", other.name, "; an output needs memory of its own");
    }
    if (claim_count_ < claims_.size()) {
      claims_[claim_count_++] = own;
    }
  }

  std::span<std::byte> allocate_own(std::int64_t items, bool sorts) {
    scratch_size_job size{items, sorts};
    note(ok() ? device_.run(size) : status{});
    return ok() ? std::span(allocate<std::byte>(size.bytes), to_size(size.bytes))
                : std::span<std::byte>();
  }

  /// Clears the record if that is still to do, and queues the passes that have been collected.
  void catch_up() {
    const bool clears = ok() && record_ != nullptr && !std::exchange(cleared_, true);
    if (ok() && waiting_.count > 0) {
      waiting_.record = record_;
      waiting_.clears_record = clears;
      note(device_.run(waiting_));
      waiting_.count = waiting_.used_words = 0;
    } else if (clears) {
      note(device_.clear("first_fault", record_, sizeof(fault_record)));
    }
  }

  const detail::device& device_;
  status outcome_;
  std::array<claimed, 20> claims_;
  std::size_t claim_count_ = 0;
  std::int64_t workspace_bytes_;
  workspace_allocator parts_;
  fault_record* record_;
  pass_list waiting_;
  bool uses_workspace_ = false;
  bool cleared_ = false;
  bool stopped_ = false;
};

}  // namespace rowpool::detail
