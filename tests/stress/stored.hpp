#pragma once

// Tiered tables over one store, with all that can happen to the store and its folder.

#include "tests/storage/disks.hpp"
#include "tests/stress/victim.hpp"
#include "tests/support/limit.hpp"

namespace rowpool::test::stress {

class stored_subject {
 public:
  stored_subject(std::string kind, dice& random) : kind_(std::move(kind)), random_(random) {
    open();
  }

  [[nodiscard]] bool has_folder() const { return kind_ != "memory"; }
  [[nodiscard]] const plain_tables& expected() const { return now_; }

  void change_rows() { require_ok(apply(random_change(random_))); }

  void set_rate() {
    now_.step.learning_rate = random_.pick({0.5F, 0.25F, 0.125F});
    require_ok(tables_->tiers().set_step(now_.step));
  }

  void refuse_a_step() {
    training bad = training::random(random_, 2);
    bad.gradient.data()[random_.between(0, std::ssize(bad.gradient) - 1)] =
        random_.pick({nan, infinity, -infinity});
    check_error(tables_->apply(bad), errc::not_representable, {"gradient"});
  }

  void commit() {
    require_ok(tables_->tiers().commit());
    committed_ = now_;
    require_same(*store_, committed_);
  }

  storage::snapshot snapshot() {
    storage::snapshot taken = tables_->tiers().snapshot().value();
    committed_ = now_;
    snapshots_.emplace_back(store_->snapshot().value(), now_);
    if (snapshots_.size() > 2) {
      require_same(*snapshots_.front().first, snapshots_.front().second);
      snapshots_.erase(snapshots_.begin());
    }
    return taken;
  }

  void remake() {
    tables_.reset();
    resume();
  }

  void reopen() {
    close();
    open();
  }

  void read_beside() {
    snapshots_.emplace_back(open_store(kind_, folder_, both_tables(), true).value(), committed_);
    require_same(*snapshots_.back().first, committed_);
  }

  void follow() {
    if (!follower_) {
      follower_ = open_store(kind_, folder_, both_tables(), true).value();
      served_.emplace(follower_, random_);
    }
    require_ok(follower_->refresh().status());
    require_ok(follower_->verify());
    require_same(*follower_, committed_);
    const samples input = samples::random(random_, 2);
    REQUIRE(are_close(served_->look_up(input), committed_.look_up(input)));
  }

  /// Goes on in the original or the copy. The other must stay as it is.
  void copy_folder() {
    std::string other = new_folder();
    copy_store(folder_, other,
               random_.one_in(3) ? fs::copy_options::none : fs::copy_options::create_hard_links);
    if (random_.one_in(2)) {
      close();
      std::swap(other, folder_);
      served_.reset();
      follower_.reset();
      open();
    }
    left_behind_.emplace_back(other, committed_);
  }

  /// Another store takes its path.
  void move_folder() {
    const std::string old = std::exchange(folder_, new_folder());
    fs::rename(old, folder_);
    require_ok(open_store(kind_, old, both_tables()).status());
    left_behind_.emplace_back(old, plain_tables());
  }

  /// A commit that reports an error may yet have been made.
  void fail_the_disk() {
    const std::int64_t commits = store_->last_commit().number;
    const status outcome = with_failing_disk([&] {
      ROWPOOL_TRY(apply(random_change(random_)));
      ROWPOOL_TRY(apply(random_change(random_)));
      return tables_->tiers().commit();
    });
    INFO(outcome.message());
    REQUIRE((outcome.ok() || outcome.code() == errc::io_error));
    failures += outcome ? 0 : 1;
    tables_.reset();
    if (outcome || random_.one_in(2)) {
      close();
      store_ = open_writer();
    }
    const std::int64_t made = store_->last_commit().number - commits;
    REQUIRE((made == 1 || (made == 0 && !outcome)));
    committed_ = made == 1 ? now_ : committed_;
    resume();
  }

  void kill_a_writer() {
    const std::int64_t commits = store_->last_commit().number;
    close();
    const victim writer{kind_, folder_, static_cast<std::uint64_t>(random_.between(0, 1 << 30))};
    const std::int64_t reported = writer.start_and_kill(random_);
    store_ = open_writer();
    const std::int64_t made = store_->last_commit().number - commits;
    REQUIRE((made == reported || made == reported + 1));
    for (std::int64_t commit = 0; commit < made; ++commit) {
      for (const change& each : writer.changes(commit)) {
        committed_.apply(each);
      }
    }
    resume();
  }

  /// In a child of `fork`.
  bool use_inherited() {
    const bool reads = std::ranges::all_of(snapshots_, [](const auto& each) {
      return each.second.difference_from(*each.first).empty();
    });
    const bool refuses = tables_->tiers().commit().code() == errc::unsupported &&
                         (!has_folder() || !store_->commit());
    if (tested_device::is_host) {
      tables_.reset();
    }
    store_.reset();
    snapshots_.clear();
    return reads && refuses;
  }

  void check_lookup() {
    const samples input = samples::random(random_, 2);
    REQUIRE(are_close(tables_->look_up(input), now_.look_up(input)));
    REQUIRE(tables_->tiers().step().value().count == now_.step.count);
  }

  void check_snapshots() const {
    for (const auto& [rows, then] : snapshots_) {
      require_same(*rows, then);
    }
  }

  void check_all() {
    commit();
    check_snapshots();
    snapshots_.clear();
    for (const auto& [folder, then] : left_behind_) {
      require_same(*open_store(kind_, folder, both_tables(), random_.one_in(2)).value(), then);
    }
    has_folder() ? reopen() : remake();
  }

  std::int64_t failures = 0;

 private:
  static void require_same(const storage::row_reader& rows, const plain_tables& expected) {
    const std::string difference = expected.difference_from(rows);
    INFO(difference);
    REQUIRE(difference.empty());
  }

  std::string new_folder() { return root_ / std::to_string(folders_++); }

  /// A store may be reclaiming in the background, and a copy that lacks a file is no copy.
  static void copy_store(const fs::path& from, const fs::path& to, fs::copy_options how) {
    const auto listing = [&] {
      std::map<fs::path, std::uintmax_t> sizes;
      std::error_code gone;
      for (const fs::directory_entry& each : fs::directory_iterator(from)) {
        sizes[each.path()] = each.file_size(gone);
      }
      return sizes;
    };
    for (bool whole = false; !whole;) {
      fs::remove_all(to);
      const auto before = listing();
      std::error_code failure;
      fs::copy(from, to, how | fs::copy_options::recursive, failure);
      whole = listing() == before;
      REQUIRE(!(whole && failure));
    }
  }

  status apply(const change& next) {
    now_.apply(next);
    return tables_->apply(next);
  }

  store_pointer open_writer() {
    if (kind_ != "file") {
      return open_store(kind_, folder_, both_tables()).value();
    }
    disk_ = std::make_shared<watched_disk>();
    disk_->hook = [this](std::string_view /*action*/) {
      return calls_left_-- == 0 ? error_number_.load() : 0;
    };
    return open_on(disk_, folder_, both_tables()).value();
  }

  /// Fails one call of the file store, or every write past some size in any other's files.
  template <class Body>
  status with_failing_disk(const Body& body) {
    if (disk_) {
      error_number_ = random_.pick({ENOSPC, EIO});
      calls_left_ = random_.between(0, 9);
      status outcome = body();
      calls_left_ = -1;
      return outcome;
    }
    static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
    const lowered_limit small(RLIMIT_FSIZE, static_cast<rlim_t>(4096 * random_.between(0, 8)));
    return body();
  }

  void open() {
    store_ = open_writer();
    resume();
  }

  void close() {
    tables_.reset();
    store_.reset();
  }

  void resume() {
    now_ = committed_;
    require_same(*store_, committed_);
    tables_.emplace(store_, random_);
  }

  std::string kind_;
  dice& random_;
  scratch root_;
  int folders_ = 0;
  std::string folder_ = new_folder();
  std::atomic<std::int64_t> calls_left_ = -1;
  std::atomic<int> error_number_ = 0;
  std::shared_ptr<watched_disk> disk_;
  store_pointer store_;
  std::optional<driven_tables> tables_;
  store_pointer follower_;
  std::optional<driven_tables> served_;
  plain_tables now_;
  plain_tables committed_;
  std::vector<std::pair<std::shared_ptr<const storage::row_reader>, plain_tables>> snapshots_;
  std::vector<std::pair<std::string, plain_tables>> left_behind_;
};

}  // namespace rowpool::test::stress
