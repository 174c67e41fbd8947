"""A virtual environment for each peer, because their pins conflict: d3rlpy needs Gymnasium 1.0."""

import subprocess
import sys
import venv
from importlib.metadata import version

from benchmarks import ROOT

# Pinned, because the scripts rely on what these releases do in an update.
REQUIREMENTS = {
    "sb3": ["stable-baselines3==2.9.2", "ale-py", "opencv-python-headless", "gymnasium[box2d]"],
    "sbx": ["sbx-rl==0.28.0", "gymnasium[mujoco]"],
    "d3rlpy": ["d3rlpy==2.8.1"],
    "torchrl": ["torchrl==0.15.0"],
}


def install(peer: str, device: str) -> str:
    """The peer's interpreter. Its torch is the same release as ours."""
    requirements = [*REQUIREMENTS[peer], f"torch=={version('torch').partition('+')[0]}"]
    if peer == "sbx" and device == "cuda":
        requirements.append("jax[cuda13]")
    folder = ROOT / ".venv-peers" / peer
    python, stamp = folder / "bin" / "python", folder / "installed.txt"
    if not (python.exists() and stamp.exists() and set(requirements) <= set(stamp.read_text().split())):
        print(f"Installing {' '.join(requirements)} in {folder}", file=sys.stderr)
        venv.create(folder, symlinks=True, with_pip=True)
        if subprocess.run([python, "-m", "pip", "install", "-q", *requirements], stdout=sys.stderr).returncode:
            sys.exit(f"Could not install {peer}. Leave it out with --peers, or use --peer-python.")
        stamp.write_text("\n".join(requirements))
    return str(python)
