// The bodies of the training calls.

#include <rowpool/train/detail/grouping-inl.hpp>
#include <rowpool/train/detail/trainer-inl.hpp>
#include <rowpool/train/detail/update-inl.hpp>
