#pragma once

#include "src/support/disk/reserve.hpp"

namespace rowpool::detail {

/// Stops a store's writer at the first change that fails or throws, since the state of its files is
/// unknown from then on. The caller makes one call at a time.
class write_guard {
 public:
  [[nodiscard]] bool is_stopped() const { return stopped_; }

  /// Refuses a writer that has stopped, with the store's folder and the cause.
  [[nodiscard]] status check(const directory& folder) const {
    return !stopped_ ? status{}
                     : fail(errc::io_error, folder.path().string(),
                            ": the store stopped writing after an error (",
                            cause_ ? "out of memory" : cause_.message(),
                            "); open it again to go on from its last commit");
  }

  /// Returns `change()`, unless the writer has stopped. A full disk is noted for the next writer.
  template <class Change>
  status run(const directory& folder, disk& drive, const Change& change) {
    ROWPOOL_TRY(check(folder));
    stopped_ = true;
    cause_ = change();
    stopped_ = !cause_;
    reserve(folder, drive).note_if_full(cause_);
    return cause_;
  }

 private:
  bool stopped_ = false;
  status cause_;
};

}  // namespace rowpool::detail
