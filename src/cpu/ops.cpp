// The bodies and the passes of the operators.

#include <rowpool/ops/detail/bucketize.ipp>
#include <rowpool/ops/detail/concat.ipp>
#include <rowpool/ops/detail/devices.ipp>
#include <rowpool/ops/detail/expand.ipp>
#include <rowpool/ops/detail/jagged.ipp>
#include <rowpool/ops/detail/pooled.ipp>
#include <rowpool/ops/detail/regrouping.ipp>
#include <rowpool/ops/detail/reorder.ipp>
#include <rowpool/ops/detail/scans.ipp>
#include <rowpool/ops/detail/score.ipp>
#include <rowpool/ops/detail/select.ipp>
#include <rowpool/ops/detail/strings.ipp>
#include <rowpool/ops/detail/unique.ipp>
#include <rowpool/ops/detail/workspace.ipp>
