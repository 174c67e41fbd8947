"""Files of tensors and plain values. Reading one checks it, and runs no code."""

import io
import zipfile
from pathlib import Path
from typing import Any

import torch

from rl_runner.core.errors import DamagedError
from rl_runner.runs.files import replacing


def write(path: Path, content: dict[str, Any]) -> None:
    # Through memory, because torch's own writer turns a full disk into an obscure RuntimeError.
    buffer = io.BytesIO()
    torch.save(content, buffer)
    with replacing(path, durable=True) as file:
        file.write(buffer.getbuffer())


def verify(path: Path) -> None:
    try:
        with zipfile.ZipFile(path) as archive:  # torch does not check the checksums that it writes
            if entry := archive.testzip():
                raise zipfile.BadZipFile(f"the checksum of {entry} is wrong")
    except Exception as error:  # a flipped byte can surface as almost any error
        raise DamagedError(f"{path} is missing or damaged ({error}).") from error


def read(path: Path) -> dict[str, Any]:
    verify(path)
    try:
        return torch.load(path, weights_only=True)
    except Exception as error:
        raise DamagedError(f"{path} holds more than tensors and plain values.") from error
