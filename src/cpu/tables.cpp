// The bodies of the calls that make and convert tables.

#include <rowpool/backend/detail/faults-inl.hpp>
#include <rowpool/tables/detail/quantize-inl.hpp>
#include <rowpool/tables/detail/table-inl.hpp>
