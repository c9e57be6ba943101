#!/usr/bin/env bash
# Runs a program as RANKS processes on this machine alone. Usage: local_ranks.sh RANKS PROGRAM [ARGS]
set -euo pipefail

# For Open MPI: shared memory and loopback only, as any user, and with more ranks than cores.
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_oob_tcp_if_include=lo
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
export OMPI_MCA_hwloc_base_binding_policy=none OMPI_MCA_mpi_yield_when_idle=1
# Asking hwloc for devices can load every driver that is installed.
export HWLOC_COMPONENTS=-opencl,-gl
exec "${MPIEXEC:-mpiexec}" -n "$@"
