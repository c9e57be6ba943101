// The bodies of the calls that make and convert tables.

#include <rowpool/backend/detail/faults.ipp>
#include <rowpool/tables/detail/key_index.ipp>
#include <rowpool/tables/detail/quantize.ipp>
#include <rowpool/tables/detail/table.ipp>
