"""What each JSON file of a run holds."""

import math
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict

# One NaN or infinity would erase the statistics of every other seed, so it counts as not measured.
Number = Annotated[float | None, AfterValidator(lambda x: x if x is not None and math.isfinite(x) else None)]
INFO = "info/"  # starts the key of a number from the env's `info`
MIN_COVERAGE = 0.9  # below this, a policy strays from the data that it is estimated on


class Measures(BaseModel):
    """Means over the episodes of one evaluation."""

    model_config = ConfigDict(extra="allow")

    return_mean: Number = None
    return_std: Number = None
    normalized_score: Number = None
    episode_length: Number = None
    discounted_return: Number = None
    value_estimate: Number = None
    value_bias: Number = None
    value_predicted: Number = None
    value_obtained: Number = None

    @property
    def info(self) -> dict[str, float]:
        """The numbers that the env's `info` held at the ends of episodes, by their keys in the file."""
        extra = self.model_extra or {}
        return {key: value for key, value in extra.items() if key.startswith(INFO) and isinstance(value, int | float)}


class Evaluation(Measures):
    """A line of evaluations.jsonl."""

    step: int


class Result(Measures):
    """result.json. Its measures are the final evaluation's, and null until the job has finished."""

    status: str = "running"
    error: str | None = None
    seed: int | None = None
    unit: str | None = None
    step: int | None = None  # reached, in `unit`
    env_steps: int | None = None
    updates: int | None = None
    dataset_return: Number = None
    random_return: Number = None  # of uniformly random actions
    constant_action: Any = None  # the action, if the final policy took no other
    setup_seconds: Number = None
    train_seconds: Number = None
    wall_seconds: Number = None


def is_like_random(results: list[Result], episodes: float) -> bool:
    """Whether the lead over a random policy is within two standard errors of the episodes' noise."""
    leads, variance = [], 0.0
    for result in results:
        if result.return_mean is not None and result.random_return is not None:
            leads.append(result.return_mean - result.random_return)
            variance += (result.return_std or 0) ** 2 / episodes
    return bool(leads) and sum(leads) <= 2 * math.sqrt(variance)


class Code(BaseModel):
    """code.json: the user's own code that the config names, as it was when the run began."""

    hashes: dict[str, str] = {}  # of each module's source
    commit: str | None = None  # of the git repository that holds it


class Estimate(BaseModel):
    """off_policy.json: a policy's discounted return, estimated from a dataset."""

    model_config = ConfigDict(extra="allow")

    # Which policy
    checkpoint: str = "final"
    step: int | None = None
    code: Code | None = None  # as it was when the estimate was made
    epsilon: Number = None  # the chance of a random action
    # On which terms. Estimates are comparable only if they agree in these.
    dataset: str | None = None
    gamma: Number = None
    time_limit: int | None = None
    # How it was made
    time_limit_from: str | None = None
    steps: int | None = None
    alpha: Number = None
    penalty: str | None = None
    seed: int | None = None
    fingerprint: str | None = None  # of all the above, the policy's weights and the data
    # The outcome
    estimate: Number = None
    low: Number = None
    high: Number = None
    lower_bound: Number = None
    coverage: Number = None  # the share of the policy's steps that are like a logged one


class StateValues(BaseModel):
    """state_values.json, of a tabular task."""

    true: list[Number] = []
    learned: list[Number] = []
    theory: list[Number] | None = None


class OfPolicy(BaseModel):
    """Which policy a stored result or an export is of."""

    checkpoint: str
    step: int
    code: Code  # as it was when the result was made


class FreshEvaluation(OfPolicy, Measures):
    """evaluation-*.json: what `command=evaluate` measured, and on which terms."""

    env: dict[str, Any]
    epsilon: float
    max_steps: int
    seed: int
    constant_action: Any
    interval_95: tuple[float, float] | None
    returns: list[float]
