#pragma once

// What is done with a grouping on the host, from a checked call to its status.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include <rowpool/core/detail/tasks.hpp>
#include <rowpool/lookup/detail/host/plan.hpp>
#include <rowpool/train/detail/bag_steps.hpp>
#include <rowpool/train/detail/gradient_checks.hpp>
#include <rowpool/train/detail/host/gradient_sums.hpp>
#include <rowpool/train/detail/host/update_kernel.hpp>
#include <rowpool/train/detail/host/winners.hpp>
#include <rowpool/train/detail/jobs.hpp>

namespace rowpool::detail::host {

/// Takes one task's rows in batches. The next batch is listed first, so that its rows are fetched
/// while this one is worked on.
class row_walker {
 public:
  row_walker(const kernel_set& kernels, const gradient_kernels& own,
             const train::backward_call& call, const train::erased_optimizer& optimizer, int task)
      : kernels_(kernels),
        own_(own),
        call_(call),
        all_(call.all),
        optimizer_(optimizer.settings),
        update_(reinterpret_cast<update_kernel*>(const_cast<void*>(
            kernels.name.starts_with("avx") ? optimizer.kernels.wide : optimizer.kernels.general))),
        wide_rows_(all_.wide_rows != nullptr ? all_.wide_rows + 2 * all_.widest * task : nullptr) {}

  void walk(std::int64_t first, std::int64_t last) {
    next_ = first;
    last_ = last;
    list(batches_[0]);
    for (std::size_t turn = 0; batches_[turn].count > 0; turn ^= 1U) {
      list(batches_[turn ^ 1U]);
      run(batches_[turn], batches_[turn ^ 1U]);
    }
  }

 private:
  struct batch {
    const train::table_entry* table;
    std::int64_t first;  ///< The number of its first distinct row.
    std::int32_t count;
    std::array<std::int64_t, gradient_sums::most_rows> rows;
    gradient_sums sums;
  };

  [[nodiscard]] bool is_long(std::int64_t number) const {
    return all_.kind != train::gradient_kind::dense &&
           all_.starts[number + 1] - all_.starts[number] > chunk_rows;
  }

  /// The rows that stream through the cache leave the hardware too busy to follow these lists.
  static void prefetch_lists(const train::grouped& all, std::int64_t first, std::int64_t rows) {
    constexpr std::int64_t ahead = 256;
    const auto fetch = [](const auto* list, std::int64_t at, std::int64_t count) {
      prefetch_range(address_of(list) + sizeof *list * to_size(at + ahead),
                     sizeof *list * to_size(count));
    };
    fetch(all.starts, first, rows);
    fetch(all.sorted_keys, all.starts[first], 2 * rows);
    fetch(all.sorted_positions, all.starts[first], 2 * rows);
  }

  /// A long row, whose chunks are already summed, is a batch by itself.
  void list(batch& into) {
    const std::int64_t first = into.first = next_;
    into.count = 0;
    into.sums.clear();
    if (first == last_) {
      return;
    }
    const train::grouped all = all_;
    const train::table_entry& table = all.table_of(all.row_key(first));
    const std::int64_t width = table.weights.width;
    const std::int64_t most =
        width > train::narrow_width || is_long(first)
            ? 1
            : std::min<std::int64_t>(staging_floats / width, gradient_sums::most_rows);
    const bool dense = all.kind == train::gradient_kind::dense;
    if (!dense) {
      prefetch_lists(all, first, most);
    }
    std::int32_t count = 0;
    for (const std::int64_t end = std::min(last_ - first, most); count < end; ++count) {
      const auto row = static_cast<std::int64_t>(all.row_key(first + count) - table.first_key);
      if (row >= table.weights.rows ||
          (count > 0 && !dense && all.starts[first + count + 1] - all.starts[first] > chunk_rows)) {
        break;
      }
      into.rows.data()[count] = row;
    }
    if (dense) {
      into.sums.list(all.gradient + 4 * (table.first_value + into.rows[0] * width), width, count);
    } else if (!is_long(first)) {
      into.sums.list(all, all.starts + first, count);
    }
    into.table = &table;
    into.count = count;
    next_ += count;
  }

  void add_chunks(std::int64_t number, std::int64_t width, float* total) const {
    std::fill_n(total, width, 0.0F);
    for (std::int32_t start = all_.starts[number], chunk = start; chunk < all_.starts[number + 1];
         chunk += chunk_rows) {
      one_thread::for_each(width, [total, sums = train::host_chunks::sum_of(all_, start, chunk)](
                                      std::int64_t c) { total[c] += sums[c]; });
    }
  }

  void run(batch& ready, const batch& next) {
    const table_view& weights = ready.table->weights;
    const bool wide = weights.width > train::narrow_width;
    float* gradients = wide ? wide_rows_ : gradients_.data();
    if (is_long(ready.first)) {
      add_chunks(ready.first, weights.width, gradients);
    } else {
      ready.sums.run(kernels_, own_, call_, weights.width, gradients, next.sums);
    }
    if (call_.what != train::backward_call::kind::update) {
      for (std::int32_t i = 0; i < ready.count; ++i) {
        call_.add_row(one_thread(), ready.first + i, *ready.table, ready.rows.data()[i],
                      gradients + i * weights.width);
      }
      return;
    }
    float* decoded = weights.layout.format == row_format::fp32 ? nullptr
                     : wide                                    ? wide_rows_ + all_.widest
                                                               : decoded_.data();
    if (decoded != nullptr) {
      decode(ready, decoded);
    }
    update_(optimizer_, call_, {ready.table, ready.rows.data(), ready.count, gradients, decoded},
            {next.count > 0 ? next.table : ready.table, next.rows.data(), next.count});
    if (decoded != nullptr) {
      encode(ready, decoded);
    }
  }

  void encode(const batch& ready, float* copies) const {
    const table_view& weights = ready.table->weights;
    own_.of(weights.layout.format)
        ->narrow(call_, *ready.table, ready.rows.data(), ready.count, copies);
    for (std::int32_t i = 0; i < ready.count; ++i) {
      kernels_.of(weights.layout.format)
          .encode({copies + i * weights.width, 0, 1, weights.width}, nullptr, weights.layout,
                  {const_cast<std::byte*>(weights.row(ready.rows.data()[i])), 0, nullptr, 0});
    }
  }

  void decode(const batch& ready, float* out) const {
    const table_view& weights = ready.table->weights;
    panel(kernels_, weights, reduction::single)
        .run({.indices = {ready.rows.data(), ready.count},
              .ends = one_row_each(ready.count),
              .out = reinterpret_cast<std::byte*>(out),
              .out_stride = weights.width * std::int64_t{sizeof(float)},
              .rows = {address_of(weights.data), static_cast<address>(weights.row_stride)}});
  }

  alignas(cache_line) std::array<float, staging_floats> gradients_;
  alignas(cache_line) std::array<float, staging_floats> decoded_;
  const kernel_set& kernels_;
  const gradient_kernels& own_;
  const train::backward_call& call_;
  const train::grouped& all_;
  const void* optimizer_;
  update_kernel* update_;
  float* wide_rows_;
  std::int64_t next_ = 0;
  std::int64_t last_ = 0;
  std::array<batch, 2> batches_;
};

/// Calls `work(task, first, last)` for even shares of `count` items, in at most `most` tasks.
template <class Work>
void share_out(cpu::scheduler* threads, std::int64_t count, double work_bytes, int most,
               const Work& work) {
  const int tasks = std::min(most, task_count(work_bytes, concurrency_of(threads)));
  const std::int64_t share = ceil_div(count, tasks);
  run_tasks(threads, tasks, [&](int task) {
    work(task, std::min(count, task * share), std::min(count, (task + 1) * share));
  });
}

/// Sums the chunks of rows that have many occurrences, so that one hot row keeps all threads busy.
inline void sum_long_rows(const kernel_set& kernels, const gradient_kernels& own,
                          const train::backward_call& call, std::int64_t first, std::int64_t last) {
  gradient_sums sums;
  for (auto place = static_cast<std::int32_t>(first); place < last; ++place) {
    const std::int32_t* starts = call.all.starts;
    const std::int64_t row =
        last_at_most(call.all.progress->rows, train::host_chunks::owner_of(place),
                     [&](std::int64_t r) { return starts[r]; });
    if (const auto part = train::host_chunks::at(place, starts[row], starts[row + 1]);
        part.begin < part.end) {
      sums.list(call.all, std::array{part.begin, part.end}.data(), 1);
      const train::table_entry& table = call.all.table_of(call.all.sorted_keys[part.begin]);
      sums.run(kernels, own, call, table.weights.width,
               train::host_chunks::sum_of(call.all, part.row_start, part.begin), sums);
    }
  }
}

/// Leaves what it finds in the grouping's progress, for `backward_call::begin`.
inline void check_gradient(const train::backward_call& call, cpu::scheduler* threads) {
  const train::grouped& all = call.all;
  const train::gradient_scan scan(all);
  const std::int64_t items = train::gradient_scan::items(all);
  const auto row_bytes = static_cast<double>(4 * all.widest + item_overhead);
  std::array<bool, max_tasks> suspect{};
  share_out(threads, items, static_cast<double>(items) * row_bytes, max_tasks,
            [&](int task, std::int64_t first, std::int64_t last) {
              // One feature's bags are too far apart in the gradient for the hardware to follow.
              constexpr std::int64_t ahead = 8;
              const std::size_t fetched = std::min(
                  to_size(code_bytes(all.gradient_format, all.widest)), max_prefetch_bytes);
              bool found = false;
              for (std::int64_t item = first; item < last && !found; ++item) {
                if (all.kind == train::gradient_kind::pooled && item + ahead < last) {
                  prefetch_lines(address_of(all.bags[item + ahead].gradient), fetched);
                }
                found = scan.is_suspect(item);
              }
              suspect.data()[task] = found;
            });
  if (std::ranges::count(suspect, true) == 0) {
    return;
  }

  std::array<std::uint64_t, max_tasks> bad;
  bad.fill(train::no_entry);
  const std::int64_t rows = all.progress->rows;
  share_out(threads, rows, static_cast<double>(all.positions + rows) * row_bytes, max_tasks,
            [&](int task, std::int64_t first, std::int64_t last) {
              for (std::int64_t number = first; number < last; ++number) {
                bad.data()[task] =
                    std::min(bad.data()[task],
                             train::first_bad_entry(one_thread(), call, all.row_at(number)));
              }
            });
  all.progress->first_bad_entry = std::ranges::min(bad);
}

inline status backward(const train::backward_job& job, cpu::scheduler* threads) {
  ROWPOOL_TRY(job.trainer.plan().check_device(host_device));
  const train::backward_call& call = job.call;
  const train::grouped& all = call.all;
  if (call.checks_finite && !all.progress->refused) {
    check_gradient(call, threads);
  }
  if (const fault_record found = call.begin(); !all.progress->proceeds) {
    if (found.kind == fault_kind::none) {
      return invalid("the grouping's workspace has been used for another, which failed");
    }
    return (job.record != nullptr ? *job.record = found : found).to_status();
  }
  if (call.what == train::backward_call::kind::check) {
    return {};
  }
  const kernel_set& kernels = *static_cast<const prepared_plan&>(job.trainer.plan()).kernels;
  const gradient_kernels& own =
      job.host_kernels != nullptr ? job.host_kernels(kernels.name) : portable_gradient_kernels;
  const std::int64_t rows = all.progress->rows;
  const double bytes = static_cast<double>(all.positions + rows) *
                       static_cast<double>(4 * all.widest + item_overhead);
  const auto for_each_bag = [&](const auto& step) {
    share_out(threads, all.bag_count, bytes, max_tasks,
              [&](int /*task*/, std::int64_t first, std::int64_t last) {
                std::for_each(all.bags + first, all.bags + last, step);
              });
  };
  const bool of_weights = call.what == train::backward_call::kind::weight_gradient;
  if (all.winners != nullptr) {
    // The winners in a frozen table matter only to the gradient of the weights.
    const train::key end_key = of_weights ? all.all_keys : all.trained_keys;
    for_each_bag([&](const train::bag_entry& bag) { mark_winners(own, all, bag, end_key); });
  }
  if (of_weights) {
    std::fill_n(call.values, all.positions, 0.0F);
    for_each_bag([&](const train::bag_entry& bag) {
      train::differentiate_weights(one_thread(), all, bag, call.limit, call.values);
    });
    return {};
  }
  if (rows > 0 && all.positions - rows >= chunk_rows) {
    share_out(threads, train::host_chunks::places(all.starts[rows]), bytes, max_tasks,
              [&](int /*task*/, std::int64_t first, std::int64_t last) {
                sum_long_rows(kernels, own, call, first, last);
              });
  }
  share_out(threads, rows, bytes, all.wide_teams > 0 ? all.wide_teams : max_tasks,
            [&](int task, std::int64_t first, std::int64_t last) {
              row_walker(kernels, own, call, job.optimizer, task).walk(first, last);
            });
  return {};
}

}  // namespace rowpool::detail::host
