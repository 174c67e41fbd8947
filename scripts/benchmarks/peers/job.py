"""What the benchmark tells a peer's script."""

import json
import sys
from dataclasses import asdict, dataclass

from benchmarks.workloads import Workload

REPORT_PREFIX = "benchmark report: "  # marks the script's answer among whatever the peer prints


@dataclass(frozen=True)
class Job:
    workload: Workload
    seed: int
    lr: float
    device: str
    precision: str
    arrays: str  # the offline transitions' file

    def to_argument(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_argument(cls) -> "Job":
        fields = json.loads(sys.argv[1])
        return cls(Workload(**fields.pop("workload")), **fields)
