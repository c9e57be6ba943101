#include "src/dist/routed_feature.hpp"

#include <limits>

#include <rowpool/lookup/detail/feature_rules.hpp>
#include <rowpool/storage/detail/staged_request.hpp>

namespace rowpool::dist::detail {

status routed_feature::route(const topology& all, int number, const bag_source& source,
                             const storage::detail::staged_request::feature_keys& keys) {
  const std::int64_t first = source.start(0);
  lengths_.resize(to_size(source.bags));
  for (std::int64_t bag = 0, position = first; bag < source.bags; ++bag) {
    const bag_range range = source.bag(bag, position);
    if (constexpr auto most = std::numeric_limits<std::int32_t>::max(); range.size() > most) {
      return invalid("feature ", number, ", bag ", bag, " has ", range.size(),
                     " indices; a sharded lookup takes up to ", most, " in a bag");
    }
    at(lengths_, bag) = static_cast<std::int32_t>(range.size());
    position = range.end;
  }
  const bool sequence = all.whole.sequence;
  const bool weighted = source.weights != nullptr && !sequence;
  marks_ = keys.slots;
  whole_ = {lengths_, keys.keys, weighted ? source.weights + first : nullptr, nullptr};
  factors_.clear();
  absent_.clear();
  const feature& spec = at(all.whole.features, number);
  if (all.divides_rows(spec.table)) {
    if (spec.pooling == pooling::mean && !sequence) {
      find_factors(spec);
    }
    divide_by_rows(all, spec.table);
  }
  return {};
}

void routed_feature::find_factors(const feature& spec) {
  const bool by_weight = spec.weighting == weighting::normalize && whole_.weights != nullptr;
  std::int64_t i = 0;
  for (const std::int32_t length : lengths_) {
    double divisor = 0;
    for (const std::int64_t end = i + length; i < end; ++i) {
      if (marks_[i] != storage::detail::padding_slot) {
        divisor += by_weight ? whole_.weights[i] : 1;
      }
    }
    factors_.push_back(mean_factor(divisor));
  }
}

void routed_feature::divide_by_rows(const topology& all, int table) {
  std::vector<std::int64_t> first_rows;
  for (const int s : all.shards_of(table)) {
    first_rows.push_back(at(all.shards, s).first_row);
  }
  parts_.resize(first_rows.size());
  for (id_lists& each : parts_) {
    each.lengths.assign(lengths_.size(), 0);
    each.ids.clear();
    each.weights.clear();
    each.positions.clear();
  }
  const auto first_row = [&](std::int64_t part) { return at(first_rows, part); };
  const bool sequence = all.whole.sequence;
  const table_spec& spec = at(all.whole.tables, table);
  for (std::int64_t bag = 0, i = 0; bag < std::ssize(lengths_); ++bag) {
    for (const std::int64_t end = i + at(lengths_, bag); i < end; ++i) {
      if (const std::int64_t id = at(whole_.ids, i); marks_[i] == 0) {
        const std::int64_t part = last_at_most(std::ssize(first_rows), row_of(spec, id), first_row);
        id_lists& to = at(parts_, part);
        ++at(to.lengths, bag);
        to.ids.push_back(spec.hashed ? id : id - first_row(part));
        if (sequence) {
          to.positions.push_back(i);
        } else if (whole_.weights != nullptr) {
          to.weights.push_back(whole_.weights[i]);
        }
      } else if (sequence) {
        absent_.push_back(i);
      }
    }
  }
}

routed_feature::share routed_feature::share_of(int part) const {
  if (parts_.empty()) {
    return whole_;
  }
  const id_lists& own = at(parts_, part);
  return {own.lengths, own.ids, own.weights.empty() ? nullptr : own.weights.data(),
          own.positions.empty() ? nullptr : own.positions.data()};
}

}  // namespace rowpool::dist::detail
