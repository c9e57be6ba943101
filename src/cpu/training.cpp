// The bodies of the training calls.

#include <rowpool/train/detail/grouping.ipp>
#include <rowpool/train/detail/hashed_table.ipp>
#include <rowpool/train/detail/trainer.ipp>
#include <rowpool/train/detail/update.ipp>
