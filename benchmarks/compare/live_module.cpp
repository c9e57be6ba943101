// A live plan with a thread that writes to it, for serving.py.

#include <rowpool/rowpool.h>

#include <atomic>
#include <chrono>
#include <thread>

#include <rowpool/live.hpp>
#include <rowpool/rowpool.hpp>

#include "src/harness/random.hpp"

namespace rowpool::bench {

class live_race {
 public:
  explicit live_race(const std::vector<live_table>& tables)
      : tables_(tables), live_(make_live_plan(exec_, tables).value()) {
    for (const live_table& each : tables) {
      rows_ += static_cast<double>(each.view().rows);
    }
    std::ranges::generate(values_, [&] { return random_.centred(); });
  }

  status look_up(const bags& input, float* out) const {
    const std::int64_t batch = (input.offsets.size() - 1) / std::ssize(tables_);
    return pooled_lookup(exec_, live_.plan(), input, view(out, batch, live_.plan().width()));
  }

  void start_writing(double share_a_second) {
    writer_ = std::jthread([this, rate = share_a_second * rows_](const std::stop_token& stop) {
      const clock::time_point start = clock::now();
      for (written_ = 0; !stop.stop_requested();
           std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
        write_until(rate * std::chrono::duration<double>(clock::now() - start).count());
      }
    });
  }

  /// Returns the rows written.
  std::int64_t stop_writing() {
    writer_ = {};
    return written_;
  }

 private:
  using clock = std::chrono::steady_clock;
  static constexpr std::int64_t rows_at_once = 128;

  /// Floats for random rows of the tables in turn, in one update.
  void write_until(double due) {
    std::vector<row_update> updates;
    for (; static_cast<double>(written_) < due && updates.size() < tables_.size();
         written_ += rows_at_once) {
      next_table_ = (next_table_ + 1) % tables_.size();
      const table_view& table = tables_[next_table_].view();
      std::array<std::int64_t, rows_at_once>& ids = ids_[updates.size()];
      std::ranges::generate(ids, [&] { return random_.below(table.rows); });
      updates.push_back(
          {static_cast<int>(next_table_), ids, view(values_.data(), rows_at_once, table.width)});
    }
    live_.update(exec_, updates).throw_if_error();
  }

  cpu::executor exec_;
  std::vector<live_table> tables_;
  live_plan live_;
  double rows_ = 0;
  random_stream random_{1, 0};
  std::vector<float> values_ =
      std::vector<float>(static_cast<std::size_t>(rows_at_once * live_.plan().sequence_width()));
  std::vector<std::array<std::int64_t, rows_at_once>> ids_{tables_.size()};
  std::size_t next_table_ = 0;
  std::int64_t written_ = 0;
  std::jthread writer_;
};

}  // namespace rowpool::bench

using rowpool::bench::live_race;

extern "C" {

/// The tables have FBGEMM's layouts.
ROWPOOL_API live_race* live_race_create(const rowpool_table_view* const* views, std::size_t count) {
  std::vector<rowpool::live_table> tables;
  for (std::size_t t = 0; t < count; ++t) {
    const rowpool_table_view& each = *views[t];
    tables.emplace_back(
        rowpool::mutable_table_view(const_cast<void*>(each.data), each.rows, each.width,
                                    {static_cast<rowpool::row_format>(each.format)}));
  }
  return new live_race(tables);
}

ROWPOOL_API void live_race_destroy(live_race* race) { delete race; }

ROWPOOL_API int live_race_look_up(const live_race* race, const std::int32_t* indices,
                                  const std::int32_t* offsets, std::int64_t bags, float* out) {
  return race->look_up({{indices, offsets[bags]}, {offsets, bags + 1}}, out).ok() ? 0 : 1;
}

ROWPOOL_API void live_race_start_writing(live_race* race, double share_a_second) {
  race->start_writing(share_a_second);
}

ROWPOOL_API std::int64_t live_race_stop_writing(live_race* race) { return race->stop_writing(); }
}
