#pragma once

// A model that is published once, and follows its store by deltas whatever happens to that.

#include <rowpool/io.hpp>

#include "tests/stress/calls.hpp"

namespace rowpool::test::stress {

class following_subject {
 public:
  explicit following_subject(dice& random) : random_(random) {}

  void follow(const storage::snapshot& now, const plain_tables& expected) {
    const call own(home_, random_);
    const std::string path = root_ / std::to_string(files_++);
    require_ok(now.publish(own.exec, path, {.since = last_}));
    if (live_) {
      require_ok(io::apply_delta(own.exec, *live_, path));
    } else {
      live_ = io::make_live_plan(home_.exec, io::open_model(home_.exec, path).value()).value();
    }
    // The next delta may follow a fresh model instead.
    last_ = random_.one_in(3) ? root_ / "fresh" : path;
    require_ok(now.publish(own.exec, root_ / "fresh"));

    const samples all{bounded_rows, {from_to(0, bounded_rows), raw_ids(0, bounded_rows)}};
    device_arrays on;
    const std::array input{feature_bags{.indices = on.copy_of(all.ids[0]), .length = 1},
                           feature_bags{.indices = on.copy_of(all.ids[1]), .length = 1}};
    const floats found = served(on, live_->plan(), input, bounded_rows, bounded_rows);
    REQUIRE(are_close(found, expected.serve(all)));
    REQUIRE(found == served(on, io::open_model(on.device.exec, root_ / "fresh").value().plan(),
                            input, bounded_rows, bounded_rows));
  }

 private:
  dice& random_;
  tested_device home_;
  scratch root_;
  int files_ = 0;
  std::string last_;
  std::optional<live_plan> live_;
};

}  // namespace rowpool::test::stress
