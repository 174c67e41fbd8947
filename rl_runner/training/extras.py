"""What a finished job leaves besides its result."""

from rl_runner.policy import Policy
from rl_runner.training.member import Member


def after_training(member: Member, policy: Policy, step: int) -> None:
    pass
