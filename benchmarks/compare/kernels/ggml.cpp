// ggml's `get_rows` on one thread, through a graph that is built once.

#include "benchmarks/compare/kernels/decoded_rows.hpp"

#if defined(ROWPOOL_RACES_GGML)
#include <ggml-cpu.h>
#include <ggml.h>

#include <memory>
#include <stdexcept>
#endif

namespace rowpool::bench {

#if defined(ROWPOOL_RACES_GGML)
std::vector<contestant> ggml_contestants(const traffic& load) {
  const table_view rows = load.tables()[0];
  ggml_cpu_init();
  const std::shared_ptr<ggml_context> context(ggml_init({1 << 20, nullptr, true}), ggml_free);
  ggml_tensor* table = ggml_new_tensor_2d(
      context.get(), rows.layout.format == row_format::q8_0 ? GGML_TYPE_Q8_0 : GGML_TYPE_Q4_0,
      rows.width, rows.rows);
  table->data = const_cast<std::byte*>(rows.data);
  ggml_tensor* asked = ggml_new_tensor_1d(context.get(), GGML_TYPE_I32, 1);
  ggml_tensor* found = ggml_get_rows(context.get(), table, asked);
  ggml_cgraph* graph = ggml_new_graph(context.get());
  ggml_build_forward_expand(graph, found);
  ggml_threadpool_params one_thread = ggml_threadpool_params_default(1);
  const std::shared_ptr<ggml_threadpool> pool(ggml_threadpool_new(&one_thread),
                                              ggml_threadpool_free);
  const auto planned = std::make_shared<ggml_cplan>(ggml_graph_plan(graph, 1, pool.get()));
  return decoding_contestants(
      load, "ggml",
      [context, pool, planned, asked, found, graph](const std::int32_t* ids, std::int64_t count,
                                                    float* out) {
        asked->data = const_cast<std::int32_t*>(ids);
        asked->ne[0] = found->ne[1] = count;
        found->data = out;
        if (ggml_graph_compute(graph, planned.get()) != GGML_STATUS_SUCCESS) {
          throw std::runtime_error("ggml's graph failed");
        }
      });
}
#else
std::vector<contestant> ggml_contestants(const traffic& /*load*/) { return {}; }
#endif

}  // namespace rowpool::bench
