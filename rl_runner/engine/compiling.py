"""A traced graph as native code."""

import logging
import multiprocessing
import os
import platform
import shutil
import signal
import sys
import tempfile
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.fx import GraphModule

from rl_runner import interrupts
from rl_runner.cache import cache_folder, digest, file_lock
from rl_runner.engine import hardware

Run = Callable[[], Any]
CPU_OPTIONS: dict[str, Any] = {
    "cpp.vec_isa_ok": True,  # trust the CPU's own flags; the trial builds take seconds
    "cpp.enable_floating_point_contract_flag": "fast",
    "aot_inductor.enable_line_tables": False,
    "layout_optimization": False,  # the traced graph has chosen the layouts
    "realize_reads_threshold": 0,  # else a scalar, such as Adam's bias correction, is recomputed for each weight
}
CUDA_OPTIONS: dict[str, Any] = {"deterministic": True}  # no choice by timing that would change the rounding
# What compiling saves, roughly, and what it must save to be worth its wait.
SAVED_PER_UPDATE, SAVED_PER_ACTION, SAVED_PER_FLOP, COMPILE_SECONDS = 6e-4, 8e-5, 3e-12, 10.0


def chosen_mode(asked: str, device_type: str, updates: int, update_flops: int, actions: int = 0) -> str:
    """From the amount of work and never from a timing, so that one command always gives one result."""
    if asked != "auto":
        return asked
    saved = updates * (SAVED_PER_UPDATE + SAVED_PER_FLOP * update_flops) + actions * SAVED_PER_ACTION
    if device_type == "cuda":
        saved /= 3  # a CUDA graph already removes the traced graph's Python
    return "compiled" if device_type != "mps" and has_compiler() and saved > COMPILE_SECONDS else "traced"


def has_compiler() -> bool:
    default = {"darwin": "clang++", "win32": "cl"}.get(sys.platform, "g++")
    return shutil.which(os.environ.get("CXX", default)) is not None


def begin_compiling(graph: GraphModule, tensors: list[Tensor]) -> Callable[[], Run]:
    """Calling the result waits for the compiler, so that two graphs can be compiled at once."""
    if tensors[0].is_cuda:
        return partial(_for_cuda, graph, tensors)
    # Kept between runs, so that a later one needs neither the compiler nor its imports.
    options = CPU_OPTIONS | {"cpp.threads": torch.get_num_threads()}
    machine = (torch.__version__, hardware.cpu_model(), platform.libc_ver(), options)
    constants = [getattr(graph, node.target).tolist() for node in graph.graph.find_nodes(op="get_attr")]
    layout = [(tensor.shape, tensor.stride(), tensor.dtype) for tensor in tensors]
    library = cache_folder() / "compiled" / f"{digest((graph.code, constants, layout, machine))}.so"
    build = partial(_build_library, graph, tensors, options, library)
    helper = None
    if sys.platform == "linux" and not library.exists():
        helper = multiprocessing.get_context("fork").Process(target=_quietly, args=(build,), daemon=True)
        with suppress(AssertionError), _no_warnings():  # another launcher's worker may not start processes
            helper.start()

    def finish() -> Run:
        if helper and helper.pid:
            helper.join()
            interrupts.check()
        build()  # with no helper, or to meet its error here
        return partial(torch._C._aoti.AOTIModelContainerRunnerCpu(str(library), 1).run, tensors)

    return finish


def _for_cuda(graph: GraphModule, tensors: list[Tensor]) -> Run:
    from torch._inductor import standalone_compile

    with _no_warnings():
        options = {"config_patches": CUDA_OPTIONS}
        return partial(
            standalone_compile(graph, [*tensors], dynamic_shapes="from_example_inputs", options=options), *tensors
        )


def _build_library(graph: GraphModule, tensors: list[Tensor], options: dict[str, Any], library: Path) -> None:
    if library.exists():
        return
    with file_lock(library.name, "the same compiled step"), _no_warnings():
        if not library.exists():
            from torch._inductor import aot_compile, config

            known = config.get_config_copy()  # older releases lack some of the options
            library.parent.mkdir(parents=True, exist_ok=True)
            built = aot_compile(graph, tuple(tensors), options={k: v for k, v in options.items() if k in known})
            with tempfile.TemporaryDirectory(dir=library.parent) as scratch:
                Path(shutil.copy(str(built), scratch)).replace(library)


def _quietly(build: Callable[[], None]) -> None:
    torch.set_num_threads(1)  # the parent's thread pool does not survive the fork
    logging.disable()
    for number in interrupts.SIGNALS:
        signal.signal(number, signal.SIG_DFL)
    interrupts.die_with_parent()
    with suppress(Exception):
        build()


def _no_warnings() -> warnings.catch_warnings:
    """The compiler's own deprecations are no concern of a user's."""
    return warnings.catch_warnings(action="ignore")
