"""A traced graph as native code."""

import os
import shutil
import sys
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.fx import GraphModule

from rl_runner.cache import cache_folder, digest, file_lock

CPU_OPTIONS: dict[str, Any] = {
    "cpp.vec_isa_ok": True,  # trust the CPU's own flags; the trial builds take seconds
    "cpp.enable_floating_point_contract_flag": "fast",
    "realize_reads_threshold": 0,  # else a scalar, such as Adam's bias correction, is recomputed for each weight
}
CUDA_OPTIONS: dict[str, Any] = {"deterministic": True}  # no choice by timing that would change the rounding


def has_compiler() -> bool:
    default = {"darwin": "clang++", "win32": "cl"}.get(sys.platform, "g++")
    return shutil.which(os.environ.get("CXX", default)) is not None


def compile_graph(graph: GraphModule, tensors: list[Tensor]) -> Callable[[], Any]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the compiler's own deprecations are no concern of a user's
        if tensors[0].is_cuda:
            return _for_cuda(graph, tensors)
        runner = torch._C._aoti.AOTIModelContainerRunnerCpu(str(_cpu_library(graph, tensors)), 1)
        return partial(runner.run, tensors)


def _for_cuda(graph: GraphModule, tensors: list[Tensor]) -> Callable[[], Any]:
    from torch._inductor import standalone_compile

    compiled = standalone_compile(
        graph, [*tensors], dynamic_shapes="from_example_inputs", options={"config_patches": CUDA_OPTIONS}
    )
    return partial(compiled, *tensors)


def _cpu_library(graph: GraphModule, tensors: list[Tensor]) -> Path:
    """Compiled ahead of time and kept, so that a later run needs neither the compiler nor its imports."""
    machine = (torch.__version__, np.show_config("dicts")["SIMD Extensions"], torch.get_num_threads())
    constants = [getattr(graph, node.target).tolist() for node in graph.graph.find_nodes(op="get_attr")]
    layout = [(tensor.shape, tensor.stride(), tensor.dtype) for tensor in tensors]
    key = digest((graph.code, constants, layout, machine, CPU_OPTIONS))
    library = cache_folder() / "compiled" / f"{key}.so"
    with file_lock(key, "the same compiled step"):
        if not library.exists():
            from torch._inductor import aot_compile

            library.parent.mkdir(parents=True, exist_ok=True)
            built = aot_compile(graph, tuple(tensors), options=dict(CPU_OPTIONS))
            with tempfile.TemporaryDirectory(dir=library.parent) as scratch:
                Path(shutil.copy(str(built), scratch)).replace(library)
    return library
