// Writes a model, or a delta of what has changed since one.

#include <algorithm>
#include <deque>

#include <rowpool/backend/detail/on_host.hpp>
#include <rowpool/tables/key_index.hpp>

#include "src/io/any_memory.hpp"
#include "src/io/converted_rows.hpp"
#include "src/io/memory.hpp"
#include "src/io/model_file.hpp"
#include "src/io/publication.hpp"
#include "src/support/checksum.hpp"

namespace rowpool::io {
namespace {

using namespace detail;

/// Never 0.
std::uint64_t hash_of(std::string_view text) { return checksum(text.data(), text.size()) | 1U; }

bool has_keys(const table_source& source) {
  return source.grows || source.shape.remap.kind == remap_kind::keys;
}

/// `entry` has its rule for unknown ids already.
void identify(published_table& entry, const table_source& source, const row_layout& layout) {
  entry.name = source.name;
  entry.grows = source.grows;
  entry.recipe = hash_of(concat(source.name, " ", source.grows ? -1 : source.shape.rows, " ",
                                source.shape.width, " ", source.recipe));
  entry.marks = source.marks.value_or(std::vector<change_mark>());
  std::string all = concat(entry.recipe, " ", to_string(layout.format), " ",
                           has_row_scales(layout.format) ? scale_bytes(layout) : 0, " ",
                           entry.unknown ? name_of(*entry.unknown, unknown_names) : "", " ",
                           entry.default_id.value_or(0));
  all += layout.format == row_format::fp8
             ? concat(" ", layout.exponent_bits, " ", layout.exponent_bias)
             : "";
  all += layout.table_scale != 1 ? concat(" ", to_bits(layout.table_scale)) : "";
  for (const change_mark& each : entry.marks) {
    all += concat(" ", each.epoch, " ", each.version);
  }
  entry.id = source.marks ? hash_of(all) : 0;
}

status check_publish_options(const publish_options& options, const table_sources& tables) {
  ROWPOOL_TRY(options.layout ? check_layout(*options.layout) : status{});
  if ((options.unknown == unknown_id::default_row) != options.default_id.has_value()) {
    return invalid("expected default_id together with unknown_id::default_row");
  }
  if (options.unknown &&
      std::ranges::none_of(tables, [](const auto& each) { return has_keys(*each); })) {
    return invalid("there is a rule for unknown ids, but no table has keys");
  }
  return {};
}

status write_published(const std::filesystem::path& path, converted_tables& file,
                       const publication& made) {
  const result<std::string> note = made.encode();
  ROWPOOL_TRY(about(note.status(), path.string()));
  file.notes.emplace(publication_key, *note);
  file.notes.emplace(version_key, format_version);
  return save_strided(path, std::move(file.tensors), file.notes, made.is_delta);
}

class model_writer {
 public:
  model_writer(const device& on, const publish_options& options)
      : options_(options), file_(on, options.saturate) {}

  status write(const std::filesystem::path& path, const table_sources& tables,
               std::vector<named_feature> features) {
    for (const auto& each : tables) {
      ROWPOOL_TRY(about(add(*each), path.string(), ": table '", each->name, "'"));
    }
    parts_.features = std::move(features);
    const result<std::string> description = describe_model(parts_, file_.tensors, file_.notes);
    ROWPOOL_TRY(about(description.status(), path.string()));
    made_.features = hash_of(*description);
    made_.saturate = options_.saturate;
    return write_published(path, file_, made_);
  }

 private:
  status add(table_source& source) {
    table_view shape(nullptr, source.shape.rows, source.shape.width,
                     options_.layout.value_or(source.shape.layout));
    shape.remap = source.shape.remap;
    std::vector<std::int64_t>& ids = ids_.emplace_back();
    if (source.grows) {
      auto listed = source.ids();
      ROWPOOL_TRY(listed.status());
      ids = std::move(*listed);
      result<key_index> index = key_index::of(ids);
      ROWPOOL_TRY(index.status());
      shape.rows = std::ssize(ids);
      shape.remap = indexes_.emplace_back(std::move(*index)).remap(source.shape.remap.unknown);
    }
    published_table& entry = made_.tables.emplace_back();
    if (has_keys(source)) {
      entry.unknown = options_.unknown.value_or(shape.remap.unknown);
      entry.default_id = options_.unknown ? options_.default_id : source.default_id;
      ROWPOOL_TRY(set_rule(shape.remap, *entry.unknown, entry.default_id));
    }
    const result<row_layout> fitted = file_.fit(source, shape, ids);
    ROWPOOL_TRY(fitted.status());
    shape.layout = *fitted;
    identify(entry, source, shape.layout);
    const result<table_view> described = file_.add(source, shape, ids);
    ROWPOOL_TRY(described.status());
    parts_.tables.push_back({source.name, *described});
    return {};
  }

  static status set_rule(row_remap& keys, unknown_id unknown,
                         std::optional<std::int64_t> default_id) {
    if (unknown != keys.unknown) {
      keys = {keys.kind,
              keys.entries.subspan(
                  0, keys.entries.size() - std::int64_t{key_bucket<>::words} * keys.rule_lines),
              keys.ids, unknown};
    }
    if (!default_id) {
      return {};
    }
    any_memory memory;
    const auto place = memory.await("its keys", keys.entries.data());
    ROWPOOL_TRY(place.status());
    std::vector<std::byte> room;
    const result<row_remap> readable = on_host(**place, keys, room);
    ROWPOOL_TRY(readable.status());
    const std::int64_t row = key_buckets(*readable).row_of(*default_id);
    keys.default_row = static_cast<std::uint32_t>(row);
    return row != pruned ? status{} : invalid("it has no row for the default id ", *default_id);
  }

  const publish_options& options_;
  converted_tables file_;
  model_parts parts_;
  publication made_;
  std::deque<std::vector<std::int64_t>> ids_;
  std::vector<key_index> indexes_;
};

class delta_writer {
 public:
  delta_writer(const device& on, const publish_options& options, const tensor_file& parent,
               publication since)
      : options_(options),
        parent_(parent),
        made_(std::move(since)),
        file_(on, options.saturate || made_.saturate) {
    made_.is_delta = true;
    made_.saturate = made_.saturate || options.saturate;
  }

  status write(const std::filesystem::path& path, const table_sources& tables) {
    if (tables.size() != made_.tables.size()) {
      return invalid(options_.since.string(), ": it has ", made_.tables.size(),
                     " tables; expected the ", tables.size(), " that are being published");
    }
    for (std::size_t t = 0; t < tables.size(); ++t) {
      ROWPOOL_TRY(about(add(*tables[t], made_.tables[t]), options_.since.string(), ": table '",
                        tables[t]->name, "'"));
    }
    ROWPOOL_TRY(about(check_features(), options_.since.string()));
    return write_published(path, file_, made_);
  }

 private:
  status check_features() const {
    std::vector<strided_tensor> tensors;
    metadata notes;
    const auto description = options_.features.empty()
                                 ? std::string()
                                 : describe_model({tables_, options_.features}, tensors, notes);
    ROWPOOL_TRY(description.status());
    return description->empty() || hash_of(*description) == made_.features
               ? status{}
               : invalid("its model has other features, which a delta cannot change");
  }

  /// The layout that the parent's rows have, in which a row holds its own scale and bias.
  result<row_layout> layout_after(const published_table& before) const {
    const result<table_view> rows = view_stored_rows(parent_, before.name);
    ROWPOOL_TRY(rows.status());
    row_layout layout = rows->layout;
    row_layout asked = options_.layout.value_or(layout);
    asked.table_scale = asked.table_scale == 1 ? layout.table_scale : asked.table_scale;
    if (!same_encoding(asked, layout)) {
      return invalid("it is encoded as ", to_string(layout.format),
                     " in another way than is asked for now, which a delta cannot change");
    }
    if (options_.unknown && before.unknown &&
        (options_.unknown != before.unknown || options_.default_id != before.default_id)) {
      return invalid("it has another rule for unknown ids, which a delta cannot change");
    }
    layout.scales =
        keeps_scales(layout, scale_placement::separate) ? scale_placement::back : layout.scales;
    return layout;
  }

  status add(table_source& source, published_table& entry) {
    const published_table before = entry;
    if (!source.marks || before.id == 0) {
      return invalid("its changes ", before.id == 0 ? "were" : "are",
                     " not tracked; expected a hashed table, one from track_changes(), or one of "
                     "Rowpool's own stores");
    }
    const result<row_layout> layout = layout_after(before);
    ROWPOOL_TRY(layout.status());
    identify(entry, source, *layout);
    entry.parent = before.id;
    if (entry.recipe != before.recipe || entry.marks.size() != before.marks.size()) {
      return invalid("it was published from other tables");
    }
    result<table_changes> found = source.changes_since(before.marks);
    ROWPOOL_TRY(found.status());
    const table_changes& changes = changes_.emplace_back(std::move(*found));
    if (source.grows && entry.default_id &&
        std::ranges::binary_search(changes.erased, *entry.default_id)) {
      return invalid("it has no row for the default id ", *entry.default_id, " any more");
    }
    const auto described =
        file_.add(source, {nullptr, std::ssize(changes.written), source.shape.width, *layout},
                  changes.written);
    ROWPOOL_TRY(described.status());
    tables_.push_back({source.name, *described});
    for (const auto& [suffix, ids] :
         {std::pair(".ids", &changes.written), std::pair(".erased", &changes.erased)}) {
      file_.tensors.push_back(
          {{source.name + suffix, "I64", {std::ssize(*ids)}, std::as_bytes(std::span(*ids))}});
    }
    return {};
  }

  const publish_options& options_;
  const tensor_file& parent_;
  publication made_;
  converted_tables file_;
  std::deque<table_changes> changes_;
  std::vector<named_table> tables_;
};

status publish_delta(const device& on, const std::filesystem::path& path,
                     const table_sources& tables, const publish_options& options) {
  const result<safetensors_file> parent = safetensors_file::map(options.since);
  ROWPOOL_TRY(parent.status());
  if (std::error_code missing; std::filesystem::equivalent(path, options.since, missing)) {
    return invalid(path.string(),
                   ": it is the file that the delta follows, which a server needs too; expected "
                   "another path for the delta");
  }
  auto since = publication::of(*parent);
  ROWPOOL_TRY(about(since.status(), options.since.string()));
  if (!*since) {
    return invalid(options.since.string(),
                   ": it was not written by publishing, so no delta can follow it");
  }
  return delta_writer(on, options, *parent, std::move(**since)).write(path, tables);
}

}  // namespace

status detail::publish_sources(const any_executor& exec, const std::filesystem::path& path,
                               const table_sources& tables,
                               const std::vector<named_feature>& features,
                               const publish_options& options) {
  return catch_out_of_memory(path.native(), [&]() -> status {
    ROWPOOL_TRY(about(check_publish_options(options, tables), path.string()));
    return options.since.empty()
               ? model_writer(device_of(exec), options)
                     .write(path, tables, options.features.empty() ? features : options.features)
               : publish_delta(device_of(exec), path, tables, options);
  });
}

std::vector<named_feature> detail::name_features(std::span<const feature> features,
                                                 const table_sources& tables) {
  std::vector<int> readers(tables.size());
  for (const feature& each : features) {
    ++readers[to_size(each.table)];
  }
  std::vector<named_feature> named;
  for (const feature& each : features) {
    const std::string& table = tables[to_size(each.table)]->name;
    named.push_back(
        {readers[to_size(each.table)] == 1 ? table : concat(table, "@", named.size()), each});
  }
  return named;
}

}  // namespace rowpool::io
