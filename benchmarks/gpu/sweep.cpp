#include <array>

#include <rowpool/kernels/cuda/detail/tuning.hpp>

#include "benchmarks/gpu/cases.hpp"

namespace rowpool::gpu_cases {
namespace {

using detail::gpu::launch_choices;

struct choice {
  std::string_view name;
  int launch_choices::*member;
  int least;
  int most;
  std::string_view values;  ///< Tried beside the default, unless the user gives others.
  const char* affects;      ///< A pattern of cases.
};

constexpr std::array choices{
    choice{"run_work", &launch_choices::run_work, 1, 1 << 16, "44,88,352,704",
           "^(one-hot-(16|128)|bags-(32|128)|uneven-32|int4-128|dlrm-v2)$"},
    choice{"update_rows", &launch_choices::update_rows, 1, 32, "4,8,16", "^(update-.*|step-zipf)$"},
    choice{"uses_lean", &launch_choices::uses_lean, 0, 1, "0",
           "^(one-hot-32|bags-(32|128)|(fp8|int8|int4)-128|sequence-128|dlrm-v2)$"},
    choice{"busy_warps", &launch_choices::busy_warps, 1, 1024, "8,32,64",
           "^small-(64|512|step)-graph$"},
    choice{"least_batches", &launch_choices::least_batches, 1, 64, "1,4,8",
           "^small-(1|64|512|step)-graph$"},
    choice{"bag_work", &launch_choices::bag_work, 1, 64, "1,4,8",
           "^(one-hot-(16|128)|uneven-32|dlrm-v2)$"},
    choice{"sequence_rows", &launch_choices::sequence_rows, 1, 1 << 16, "32,64,256,512",
           "^sequence-"},
    choice{"grouping_work", &launch_choices::grouping_work, 1, 1 << 16, "64,128,512,1024",
           "^step-(32|one-hot)$"},
    choice{"small_sort_tiles", &launch_choices::small_sort_tiles, 0, 512, "0,512",
           "^(step-(dlrm-v2|few-rows)|small-step-graph)$"},
    choice{"hot_places", &launch_choices::hot_places, 1, 128, "2,4,16",
           "^(step-(16|zipf|dlrm-v2|few-rows)|small-(zipf-)?step-graph)$"},
    choice{"long_bag_rows", &launch_choices::long_bag_rows, 1, 1 << 30, "1024,8192", "^long-bags-"},
};
static_assert(sizeof(launch_choices) == choices.size() * sizeof(int), "list each choice above");

/// The choices of the plans that are made while it lives.
class overridden {
 public:
  explicit overridden(const launch_choices& chosen) { detail::gpu::override_choices(chosen); }
  overridden(const overridden&) = delete;
  overridden& operator=(const overridden&) = delete;
  ~overridden() { detail::gpu::override_choices(std::nullopt); }
};

const choice& choice_named(std::string_view name) {
  std::string known;
  for (const choice& each : choices) {
    if (each.name == name) {
      return each;
    }
    known += detail::concat(known.empty() ? "" : ", ", each.name);
  }
  throw error(errc::invalid_argument,
              detail::concat("--vary names '", name, "'; expected one of ", known));
}

/// The default comes first, to compare the others with.
std::vector<int> values_to_try(const choice& varied, std::string_view list) {
  std::vector<int> values{launch_choices{}.*varied.member};
  for (std::size_t first = 0; first <= list.size();) {
    const std::string_view text = list.substr(first, list.find(',', first) - first);
    const auto value = static_cast<int>(parse_number(varied.name, text, varied.least, varied.most));
    if (std::ranges::count(values, value) == 0) {
      values.push_back(value);
    }
    first += text.size() + 1;
  }
  return values;
}

gpu_case with_choice(const gpu_case& base, const choice& varied, int value) {
  return {detail::concat(base.name, "/", varied.name, "=", value), [=](rig& on, record& out) {
            launch_choices chosen;
            out.text("choice", varied.name);
            out.number("value", value);
            out.number("default", chosen.*varied.member);
            chosen.*varied.member = value;
            const overridden scope(chosen);
            base.run(on, out);
          }};
}

}  // namespace

std::vector<gpu_case> swept_cases(const settings& given) {
  std::vector<std::string_view> wanted(given.varied.begin(), given.varied.end());
  if (wanted.empty()) {
    std::ranges::transform(choices, std::back_inserter(wanted), &choice::name);
  }
  const std::vector<gpu_case> timed = timed_cases(given);
  std::vector<gpu_case> swept;
  for (const std::string_view text : wanted) {
    const std::size_t equals = text.find('=');
    const choice& varied = choice_named(text.substr(0, equals));
    const std::vector<int> values = values_to_try(
        varied, equals == std::string_view::npos ? varied.values : text.substr(equals + 1));
    for (const gpu_case& base : timed) {
      if (matches(varied.affects, base.name)) {
        for (const int value : values) {
          swept.push_back(with_choice(base, varied, value));
        }
      }
    }
  }
  return swept;
}

}  // namespace rowpool::gpu_cases
