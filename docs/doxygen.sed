# Shows Doxygen a header's opening comment, and the plain comments of the C headers.
2s|^$|/// @file|
3,/^#include/s|^//\($\| \)|///\1|
s|^/\* \(NOLINT\|----\).*||
1s|^/\* |/** @file\n|
s|^\( *\)/\* |\1/** |
s|; */\* |; /**< |
