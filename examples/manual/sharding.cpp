#include <rowpool/dist.hpp>

#include "surroundings.hpp"

rp::dist::local_shards rows_of(const std::vector<rp::dist::shard>& shards, int rank);

void train_sharded(const rp::cpu::executor& exec, const rp::dist::model& model,
                   const rp::request& request, std::int64_t samples, matrix_view out,
                   matrix_view gradient, rp::training_step& step) {
  const auto link = rp::dist::make_mpi_transport(MPI_COMM_WORLD).value();
  const auto shards = rp::dist::plan_shards(model, {.ranks = link->ranks()}).value();
  const rp::dist::local_shards own = rows_of(shards, link->rank());  // yours to allocate
  const auto tables = rp::dist::make_sharded(exec, link, model, shards, own).value();

  const rp::dist::batch sent = tables.send(request, samples).value();
  tables.lookup(sent, out).throw_if_error();
  // Your dense layers read `out` and fill `gradient`.
  tables.backward(sent, gradient, rp::rowwise_adagrad{}, step).throw_if_error();
}
