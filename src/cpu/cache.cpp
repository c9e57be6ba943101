// The bodies and the passes of the cache's calls.

#include <rowpool/cache/detail/directory.ipp>
#include <rowpool/cache/detail/primitives.ipp>
