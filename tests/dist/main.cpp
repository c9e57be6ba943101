// Every rank runs the same test cases. The first failure ends them all, since the others would
// otherwise wait for the rank that has left its case.

#include <mpi.h>

#include <vector>

int run_tests(int argc, char** argv);

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  std::vector<char*> arguments(argv, argv + argc);
  char stop_at_once[] = "--abort";
  arguments.push_back(stop_at_once);
  if (run_tests(argc + 1, arguments.data()) != 0) {
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  MPI_Finalize();
}
