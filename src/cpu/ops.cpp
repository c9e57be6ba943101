// The bodies and the passes of the operators.

#include <rowpool/ops/detail/bucketize-inl.hpp>
#include <rowpool/ops/detail/devices-inl.hpp>
#include <rowpool/ops/detail/expand-inl.hpp>
#include <rowpool/ops/detail/jagged-inl.hpp>
#include <rowpool/ops/detail/pooled-inl.hpp>
#include <rowpool/ops/detail/regrouping-inl.hpp>
#include <rowpool/ops/detail/reorder-inl.hpp>
#include <rowpool/ops/detail/scans-inl.hpp>
#include <rowpool/ops/detail/select-inl.hpp>
#include <rowpool/ops/detail/unique-inl.hpp>
#include <rowpool/ops/detail/workspace-inl.hpp>
