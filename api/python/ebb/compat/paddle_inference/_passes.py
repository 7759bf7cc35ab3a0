"""Paddle's passes as Ebb's, which are fewer and so each do more."""

import re
from collections.abc import Iterable

from ebb.compat._shared import ignore

# Paddle's names vary with the release, the IR and the device. The first pattern to match counts.
_COUNTERPARTS = {
    r"(depthwise_)?conv\w*_(bn|affine_channel)_\w*pass": "fold-batch-norm",
    r"conv\w*_(add2?|act|activation|bias|relu6?)_\w*pass": "fuse-conv-epilogue",
    r"(fc|fc_act|fc_activation|matmul_(\w+_)?(add|act|activation))_(\w+_)?fuse_pass"
    r"|fused_gemm_epilogue_pass": "fuse-matmul-epilogue",
    r"(multihead_matmul|(self|vit)_attention|fused_flash_attn)_\w*pass(_v\d)?": "fuse-attention",
    r"layer_norm_fuse_pass": "fuse-layer-norm",
    r"elementwise_act_\w*pass": "fuse-elementwise",
    r"constant_folding_pass": "fold-constants",
    r"dead_code_elimination_pass|identity_op_clean_pass": "remove-dead-code",
    r"transfer_layout_pass|auto_layout_pass": "channels-last",
}


def counterparts(names: Iterable[str]) -> set[str]:
    found = set()
    for name in names:
        own = [own for pattern, own in _COUNTERPARTS.items() if re.fullmatch(pattern, name)]
        if own:
            found.add(own[0])
        else:
            ignore(f"Paddle's pass '{name}'")
    return found
