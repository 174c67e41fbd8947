"""What the machine has, and the process-wide settings that make small networks fast on it."""

import ctypes
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch

from rl_runner.core.errors import UserError
from rl_runner.engine import torch_internals

M_MXFAST, M_TRIM_THRESHOLD, M_MMAP_MAX = 1, -1, -4  # glibc's malloc.h


def can_fork() -> bool:
    """A fork survives neither macOS nor a GPU's driver, and torch refuses one after autograd has seen a GPU."""
    return sys.platform == "linux" and not torch.accelerator.is_available()


def widest_dtype(dtype: Any, device: torch.device) -> Any:
    """`dtype`, unless the device lacks it."""
    return np.float32 if device.type == "mps" and dtype == np.float64 else dtype


@cache
def cpu_model() -> tuple[str, ...]:
    """Its name and instruction sets. Compiled code is for this very CPU, and a cache can be shared."""
    info = Path("/proc/cpuinfo")
    lines = info.read_text().partition("\n\n")[0].splitlines() if info.exists() else []
    values = [line.partition(":")[2].strip() for line in lines if line.startswith(("model name", "flags", "Features"))]
    return (*values, platform.machine())


def require_device(kind: str, index: int | None) -> None:
    count = {"cuda": torch.cuda.device_count, "mps": torch.mps.device_count}.get(kind, lambda: 1)()
    if not count:
        raise UserError(f"torch {torch.__version__} finds no {kind} device here. Use device=cpu or device=auto.")
    if (index or 0) >= count:
        raise UserError(f"device.index={index} names no {kind} device: there are {count}, numbered from 0.")


def chosen_device(type: str, index: int | None) -> torch.device:
    """For work outside a sweep's plan, where auto is the GPU if there is one."""
    kind = type if type != "auto" else "cuda" if torch.cuda.is_available() else "cpu"
    require_device(kind, index)
    return torch.device(kind, index or 0) if kind == "cuda" else torch.device(kind)


def describe(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else cpu_model()[0]


@contextmanager
def one_thread() -> Iterator[None]:
    """Small forward passes gain nothing from more."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def prepare(device: torch.device, precision: str, threads: int) -> None:
    """For a process of our own: some of these settings can't be undone."""
    torch.set_default_dtype(torch.float32)
    torch.set_float32_matmul_precision("highest")
    torch.set_flush_denormal(True)  # before the thread pool starts, so that its threads inherit it
    torch.set_num_threads(threads)
    if device.type == "cuda":
        torch.cuda.set_device(device)
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = precision != "fp32"
        torch.backends.cudnn.deterministic = True
    elif device.type == "cpu":
        _prefer_onednn()
    if platform.libc_ver()[0] == "glibc":
        # By default a large temporary goes back to the kernel after each update, and is faulted in again.
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_MAX, 0)
        libc.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
        libc.mallopt(M_MXFAST, 0)  # small blocks that are set aside would be merged again before each large one


def _prefer_onednn() -> None:
    """On AMD's AVX-512 cores, oneDNN multiplies fp32 matrices twice as fast as MKL, torch's default.

    Torch hands a product to oneDNN when oneDNN is *allowed* to round its inputs to bf16. Only AMX units
    take that up; elsewhere on x86 it computes in full fp32, which the probe confirms.
    """
    if torch_internals.has_avx512_bf16_without_amx():
        matmul = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
        matmul.fp32_precision = "bf16"
        probe = torch.full((256, 256), 1 + 2**-20)
        if not torch.equal(probe @ torch.eye(256), probe):
            matmul.fp32_precision = "ieee"
