// A trainer's tables, as they are published.

#include <rowpool/io/detail/table_source.hpp>

#include "src/io/memory.hpp"
#include "src/io/trained_rows.hpp"

namespace rowpool::io {
namespace {

using namespace detail;

class trained_source final : public table_source {
 public:
  explicit trained_source(trained_table table)
      : table_(std::move(table)), hashed_(train::hashed_state_of(table_)) {}

  status open() {
    shape = table_.weights();
    if (hashed_ != nullptr) {
      grows = true;
      default_id = hashed_->spec.default_id;
    }
    if (shape.rows > 0) {
      any_memory memory;
      const auto place = memory.await("its rows", shape.data);
      const auto own = place ? (*place)->bind() : place.status();
      ROWPOOL_TRY(own.status());
      device_ = *own;
    }
    if (table_.is_frozen()) {
      marks.emplace();
    }
    return !tracks_changes(table_) ? status{}
                                   : with_changes(table_, [&](const train::change_record& record) {
                                       marks = {record.mark()};
                                       return status{};
                                     });
  }

  result<std::vector<std::int64_t>> ids() override { return hashed_->ids(); }

  result<std::vector<std::uint8_t>> has(std::span<const std::int64_t> some) override {
    std::vector<std::uint8_t> found(some.size());
    std::ranges::transform(some, found.begin(),
                           [&](std::int64_t id) { return hashed_->row_of(id) != pruned; });
    return found;
  }

  result<table_changes> changes_since(std::span<const change_mark> since) override {
    if (since.empty()) {
      return table_changes{};
    }
    const auto found = with_changes(table_, [&](const train::change_record& record) {
      return rowpool::detail::changes_since(record.log(), since[0], 1);
    });
    ROWPOOL_TRY(found.status());
    ROWPOOL_TRY(found->has_value() ? status{} : history_is_gone());
    table_changes made;
    for (const std::int64_t id : (**found)[0]) {
      if (hashed_ == nullptr && !is_below(id, shape.rows)) {
        return malformed("its record of changes is damaged: it has row ", id);
      }
      (hashed_ == nullptr || hashed_->row_of(id) != pruned ? made.written : made.erased)
          .push_back(id);
    }
    return made;
  }

  result<table_view> rows(std::span<const std::int64_t> some,
                          std::vector<std::byte>& room) override {
    const auto [codes, scales, biases] = arrays_of(shape);
    const std::int64_t count = std::ssize(some);
    room.resize(to_size(count * (codes.bytes + scales.bytes + biases.bytes)));
    mutable_table_view made(room.data(), count, shape.width, shape.layout);
    if (scales.bytes > 0) {
      made.scales = made.row(count);
      made.biases = biases.bytes > 0 ? made.scales + count * scales.bytes : nullptr;
      made.scale_stride = scales.bytes;
    }
    for (const auto& [from, to] :
         {std::pair(codes, made.data), {scales, made.scales}, {biases, made.biases}}) {
      ROWPOOL_TRY(count * from.bytes > 0 ? take_rows(table_, *device_, from, some, to) : status{});
    }
    return table_view(made);
  }

 private:
  trained_table table_;
  const train::hashed_state* hashed_;
  std::shared_ptr<device> device_;
};

}  // namespace

result<std::unique_ptr<table_source>> detail::source_of(const trained_table& table) {
  auto made = std::make_unique<trained_source>(table);
  ROWPOOL_TRY(made->open());
  return std::unique_ptr<table_source>(std::move(made));
}

status publish(const any_executor& exec, const std::filesystem::path& path, const trainer& from,
               std::span<const std::string> names, const publish_options& options) {
  if (names.size() != from.tables().size()) {
    return invalid(path.string(), ": there are ", names.size(), " names for ", from.tables().size(),
                   " tables");
  }
  if (const auto& state = internals::state_of(from);
      !names.empty() && (state->plan().slots || state->in_slots)) {
    const bool tiered = state->plan().slots != nullptr;
    return invalid(path.string(), ": the trainer is that of ", tiered ? "tiered" : "cached",
                   " tables, whose slots are not their rows; ",
                   tiered ? "publish their snapshot instead"
                          : "flush, and publish a trainer of the tables themselves");
  }
  return catch_out_of_memory(path.native(), [&]() -> status {
    table_sources tables;
    for (const trained_table& each : from.tables()) {
      auto source = source_of(each);
      ROWPOOL_TRY(about(source.status(), path.string(), ": table '", names[tables.size()], "'"));
      (*source)->name = names[tables.size()];
      tables.push_back(std::move(*source));
    }
    return publish_sources(exec, path, tables, name_features(from.forward().features(), tables),
                           options);
  });
}

}  // namespace rowpool::io
