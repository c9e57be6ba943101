// The bodies and the passes of the cache's calls.

#include <rowpool/cache/detail/directory-inl.hpp>
#include <rowpool/cache/detail/primitives-inl.hpp>
