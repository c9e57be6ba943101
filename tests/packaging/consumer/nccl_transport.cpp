#include <rowpool/dist/nccl.hpp>

int main() { return rowpool::dist::make_nccl_transport(nullptr).ok() ? 1 : 0; }
