from collections.abc import Callable

from faultgraph.models.ops.native import Call

cpu_variants: dict[str, Callable[[Call, int], None]]
dense: dict[str, dict[str, Callable[..., None]]]
has_cuda: bool
is_amd: bool

def cuda_obstacle(device: int, /) -> str | None: ...
def cuda_workspace_bytes(call: Call, device: int, /) -> int: ...
def run_cuda(call: Call, device: int, stream: int, workspace: int, /) -> None: ...
