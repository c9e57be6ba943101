// The bodies of the calls that make, change and run plans.

#include <rowpool/lookup/detail/live_plan-inl.hpp>
#include <rowpool/lookup/detail/lookup-inl.hpp>
#include <rowpool/lookup/detail/plan-inl.hpp>
#include <rowpool/lookup/detail/vbe-inl.hpp>
