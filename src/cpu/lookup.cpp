// The bodies of the calls that make, change and run plans.

#include <rowpool/lookup/detail/live_plan.ipp>
#include <rowpool/lookup/detail/lookup.ipp>
#include <rowpool/lookup/detail/plan.ipp>
#include <rowpool/lookup/detail/tune.ipp>
#include <rowpool/lookup/detail/vbe.ipp>
