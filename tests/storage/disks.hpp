#pragma once

// Disks that go wrong.

#include <cerrno>
#include <functional>
#include <map>
#include <mutex>

#include "src/storage/file/log_store.hpp"
#include "tests/storage/records.hpp"

namespace rowpool::test {

namespace fs = std::filesystem;

/// Asks `hook` before each call, which fails it by returning an error number. A write then fails
/// halfway. It also keeps what a power cut could leave.
class watched_disk final : public detail::disk {
 public:
  using file = detail::file;
  using directory = detail::directory;

  std::function<int(std::string_view action)> hook = [](std::string_view /*action*/) { return 0; };

  /// For when a write may be under way.
  void set_hook(std::function<int(std::string_view)> next) {
    const std::lock_guard lock(mutex_);
    hook = std::move(next);
  }

  status create(const directory& folder, const std::string& name) override {
    return call("create", folder.path() / name, [&] {
      unsynced_names_.push_back({{}, name, names_[name] = std::make_shared<inode>()});
      return disk::create(folder, name);
    });
  }

  status write(const file& to, std::span<const std::byte> data, std::int64_t offset) override {
    const std::size_t half = data.size() / 8192 * 4096;
    ROWPOOL_TRY(disk::write(to, data.first(half), offset));
    return call("write", to.path(), [&] {
      inode_of(to).unsynced.push_back(
          {offset, {reinterpret_cast<const char*>(data.data()), data.size()}});
      return disk::write(to, data, offset);
    });
  }

  status truncate(const file& which, std::int64_t size) override {
    return call("truncate", which.path(), [&] {
      inode_of(which).unsynced.push_back({size, {}});
      return disk::truncate(which, size);
    });
  }

  status sync(const file& which) override {
    return call("sync", which.path(), [&] {
      inode& own = inode_of(which);
      own = {own.after([] { return true; }), {}};
      return status{};
    });
  }

  status rename(const directory& folder, const std::string& from, const std::string& to) override {
    return call("replace", folder.path() / to, [&] {
      unsynced_names_.push_back({from, to, names_[to] = names_[from]});
      return disk::rename(folder, from, to);
    });
  }

  status remove(const directory& folder, const std::string& name) override {
    return call("remove", folder.path() / name, [&] {
      unsynced_names_.push_back({name, {}, nullptr});
      return disk::remove(folder, name);
    });
  }

  status sync_folder(const directory& folder) override {
    return call("sync", folder.path(), [&] {
      synced_names_ = names_after([] { return true; });
      unsynced_names_.clear();
      return status{};
    });
  }

  /// Writes a folder in which each unsynced sector, and change of name, has survived by chance.
  /// It is for `hook`, or for when the store is idle.
  void cut_power(const fs::path& into, dice& random) const {
    const auto odds = random.pick<std::int64_t>({2, 10, 1000});
    fs::create_directory(into);
    for (const auto& [name, own] : names_after([&] { return random.one_in(2); })) {
      std::ofstream(into / name, std::ios::binary)
          << own->after([&] { return random.one_in(odds); });
    }
  }

 private:
  struct inode {
    std::string synced;
    std::vector<std::pair<std::int64_t, std::string>> unsynced;  ///< No bytes is a truncation.

    template <class Survives>
    [[nodiscard]] std::string after(const Survives& survives) const {
      std::string left = synced;
      for (const auto& [offset, data] : unsynced) {
        const auto start = static_cast<std::size_t>(offset);
        if (data.empty() && survives()) {
          left.resize(start);
        }
        for (std::size_t sector = 0; sector < data.size(); sector += 512) {
          if (const std::string part = data.substr(sector, 512); survives()) {
            left.resize(std::max(left.size(), start + sector + part.size()), '?');
            left.replace(start + sector, part.size(), part);
          }
        }
      }
      return left;
    }
  };

  using listing = std::map<std::string, std::shared_ptr<inode>>;

  struct name_change {
    std::string removed;
    std::string added;
    std::shared_ptr<inode> own;
  };

  template <class Survives>
  [[nodiscard]] listing names_after(const Survives& survives) const {
    listing left = synced_names_;
    for (const name_change& each : unsynced_names_) {
      if (survives()) {
        left.erase(each.removed);
        if (each.own) {
          left[each.added] = each.own;
        }
      }
    }
    return left;
  }

  inode& inode_of(const file& which) {
    std::shared_ptr<inode>& own = names_[which.path().filename()];
    own = own ? own : std::make_shared<inode>();
    return *own;
  }

  template <class Body>
  status call(std::string_view action, const fs::path& path, const Body& body) {
    const std::lock_guard lock(mutex_);
    const int error_number = hook(action);
    return error_number != 0 ? detail::cannot(action, path, error_number) : body();
  }

  std::mutex mutex_;
  listing names_;
  listing synced_names_;
  std::vector<name_change> unsynced_names_;
};

/// Holds so many bytes, over all the files of a folder.
class small_disk final : public detail::disk {
 public:
  explicit small_disk(std::string folder) : folder_(std::move(folder)) {}

  status write(const detail::file& to, std::span<const std::byte> bytes,
               std::int64_t offset) override {
    return offset + std::ssize(bytes) - to.size().value() > room()
               ? detail::cannot("write", to.path(), ENOSPC)
               : disk::write(to, bytes, offset);
  }
  status sync(const detail::file& /*which*/) override { return {}; }
  std::int64_t free_bytes(const detail::directory& /*folder*/) override { return room(); }

  std::atomic<std::int64_t> capacity = 1 << 30;

 private:
  [[nodiscard]] std::int64_t room() const {
    return std::max<std::int64_t>(capacity - bytes_in(folder_), 0);
  }

  std::string folder_;
};

inline result<std::shared_ptr<storage::file_store>> open_on(
    const std::shared_ptr<watched_disk>& disk, const std::string& folder,
    const storage::schema& tables = two_tables()) {
  return storage::detail::open_log_store(folder, &tables, small_segments, disk);
}

}  // namespace rowpool::test
