"""Writes ops.safetensors: the cases of the operators' race at a tiny size, with FBGEMM's results.

Run it as make_golden.py says. A tensor is named CASE/OPERATOR/ROLE, and its role is `numbers`, or
`in` or `out` with a number.
"""

from pathlib import Path

import torch
from safetensors.torch import save_file

import peer
from ops_cases import Size, cases

tensors = {}
for case in cases(
    Size("", features=4, batch=3, bag=2, history=2, width=4, ranks=3), rare_forms=True
):
    roles = {"numbers": torch.tensor(case.numbers, dtype=torch.int64)}
    roles |= {f"in{i}": each for i, each in enumerate(case.inputs)}
    roles |= {f"out{i}": each for i, each in enumerate(case.expected())}
    tensors |= {f"{case.name}/{case.op}/{role}": each.clone() for role, each in roles.items()}
save_file(tensors, Path(__file__).with_name("ops.safetensors"), {"made_by": peer.VERSION})
