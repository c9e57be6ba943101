#include <array>
#include <functional>
#include <map>

#include <rowpool/borrowed_pool.hpp>
#include <rowpool/io/model.hpp>
#include <rowpool/live.hpp>

#include "surroundings.hpp"

void serve(const std::map<std::string, rp::feature_bags>& bags_by_name, float* out,
           std::int64_t batch) {
  const rp::cpu::executor exec;
  const rp::io::model model = rp::io::open_model(exec, "model.safetensors").value();

  std::vector<rp::feature_bags> request;
  for (const rp::io::named_feature& each : model.features()) {
    request.push_back(bags_by_name.at(each.input));
  }
  rp::pooled_lookup(exec, model.plan(), request, rp::view(out, batch, model.plan().width()))
      .throw_if_error();
}

void rank(const rp::cpu::executor& exec, const rp::plan& plan, rp::index_span history,
          rp::index_span candidates, float* out) {
  const std::array request{
      rp::feature_bags{.indices = history, .length = history.size(), .broadcast = true},
      rp::feature_bags{.indices = candidates, .length = 1}};
  rp::pooled_lookup(exec, plan, request, rp::view(out, candidates.size(), plan.width()))
      .throw_if_error();
}

void rank_from_one_buffer(const rp::cpu::executor& exec, const rp::plan& plan,
                          const std::vector<bool>& is_of_user, rp::index_span indices,
                          rp::index_span offsets, matrix_view out) {
  std::vector<rp::feature_bags> request;
  std::int64_t first = 0;
  for (const bool shared : is_of_user) {
    const std::int64_t count = shared ? 1 : out.shape[0];
    request.push_back(
        {.indices = indices, .offsets = offsets.subspan(first, count + 1), .broadcast = shared});
    first += count;
  }
  rp::pooled_lookup(exec, plan, request, out).throw_if_error();
}

void serve_live(const rp::cpu::executor& exec, const rp::request& request, matrix_view out,
                rp::index_span ids, matrix_view new_rows, rp::table& retrained) {
  const rp::io::model model = rp::io::open_model(exec, "model.safetensors").value();
  const rp::live_plan live = rp::io::make_live_plan(exec, model).value();

  // On any number of threads:
  rp::pooled_lookup(exec, live.plan(), request, out).throw_if_error();

  // Meanwhile, on another:
  live.update(exec, {{.table = 0, .ids = ids, .rows = new_rows}}).throw_if_error();
  live.swap(exec, {{.table = 1, .with = retrained.mutable_view()}}).throw_if_error();
  live.settle(exec).throw_if_error();  // No lookup reads the old table 1 any more.
}

struct engine_pool {
  std::function<void(std::function<void()>)> submit;
};

void borrow_threads(engine_pool& workers, const rp::plan& plan, const rp::request& request,
                    matrix_view out) {
  rp::cpu::borrowed_pool pool(8, [&](auto helper) { workers.submit(std::move(helper)); });
  rp::pooled_lookup(rp::cpu::executor(pool), plan, request, out).throw_if_error();
}
