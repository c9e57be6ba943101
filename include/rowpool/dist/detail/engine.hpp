#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string_view>
#include <vector>

#include <rowpool/dist/detail/update_rule.hpp>
#include <rowpool/dist/local_shards.hpp>
#include <rowpool/dist/model.hpp>
#include <rowpool/dist/transport.hpp>

namespace rowpool::dist {

class batch;
struct statistics;

namespace detail {

struct batch_state;

/// `sharded_tables` without its executor's type.
class ROWPOOL_API engine {
 public:
  engine() = default;
  engine(const engine&) = delete;
  engine& operator=(const engine&) = delete;
  virtual ~engine() = default;

  [[nodiscard]] virtual std::int64_t width() const = 0;
  [[nodiscard]] virtual const storage::tiered_tables* tiers() const = 0;
  [[nodiscard]] virtual dist::statistics statistics() const = 0;
  virtual result<batch> send(const request& input, std::int64_t samples,
                             const lookup_options& options) = 0;
  virtual void prefetch(const batch& sent) = 0;
  virtual void admit(const batch& sent) = 0;
  virtual status publish(const std::filesystem::path& path, const io::publish_options& options) = 0;
  virtual status lookup(const batch& sent, tensor_view<float, 2> out) = 0;
  virtual status backward(const batch& sent, tensor_view<const float, 2> gradient,
                          const update_rule& rule, training_step& step) = 0;
  virtual status save(const std::filesystem::path& folder, std::string_view optimizer,
                      state_layout state, const training_step& step) = 0;
  virtual result<training_step> load(const std::filesystem::path& folder,
                                     std::string_view optimizer, state_layout state) = 0;
};

ROWPOOL_API result<std::shared_ptr<engine>> make_engine(const any_executor& exec,
                                                        std::shared_ptr<transport> link,
                                                        const model& whole,
                                                        const std::vector<shard>& shards,
                                                        const local_shards& own);

}  // namespace detail

}  // namespace rowpool::dist
