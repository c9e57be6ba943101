#pragma once

#include <memory>

#include <rowpool/storage/detail/checks.hpp>

namespace rowpool::storage::detail {

/// A `Store` that refuses changes, and so is its own snapshot.
template <class Store>
// NOLINTNEXTLINE(misc-multiple-inheritance)
class read_only : public Store, public std::enable_shared_from_this<read_only<Store>> {
 public:
  using Store::Store;

  // NOLINTBEGIN(portability-template-virtual-member-function): each is instantiated.
  [[nodiscard]] bool is_read_only() const final { return true; }

 private:
  status write(const rows_to_write& /*batch*/) final { return check_writable(*this); }
  status remove(int /*table*/, std::span<const std::int64_t> /*ids*/) final {
    return check_writable(*this);
  }
  status persist(const training_step& /*step*/) final { return check_writable(*this); }
  result<std::shared_ptr<const row_reader>> freeze(const training_step& /*step*/) override {
    return std::shared_ptr<const row_reader>(this->shared_from_this());
  }
  // NOLINTEND(portability-template-virtual-member-function)
};

}  // namespace rowpool::storage::detail
