"""The work that both sides do. Every number that must match between them is here."""

from dataclasses import dataclass, replace

LEARNING_RATE = 3e-4
SWEEP_LEARNING_RATES = (1e-4, 3e-4)
GAMMA = 0.99

# Online. The warm-up is short, because our clock runs during it.
WARMUP = 128
EPSILON_END = 0.05
EPSILON_FRACTION = 0.1

# Offline.
EPISODES, EPISODE_STEPS = 100, 1_000
ALPHA = 1.0
ACTOR_LEARNING_RATE = 1e-4  # the temperature's too
SAMPLES = 10

# A peer's clock starts after this many updates, which covers its JIT and CUDA graph capture.
SETTLING_UPDATES = 20


@dataclass(frozen=True)
class Workload:
    name: str
    peers: tuple[str, ...]
    steps: int  # env steps online, updates offline
    hidden: tuple[int, ...]
    batch_size: int
    target_every: int  # in updates
    tau: float = 1.0

    env: str | None = None  # set: DQN or SAC online; unset: CQL offline
    envs: int = 1
    every: int = 1
    updates: int = 1
    replay_size: int = 0

    observations: int = 0
    actions: int = 0
    continuous: bool = False

    @property
    def pixels(self) -> bool:
        return self.env is not None and self.env.startswith("ALE/")

    @property
    def unit(self) -> str:
        return "env steps/s" if self.env else "updates/s"

    @property
    def warmup(self) -> int:
        return WARMUP if self.env else 0

    @property
    def settled(self) -> int:
        """The step at which a peer's clock starts."""
        return self.warmup + self.steps_for(SETTLING_UPDATES)

    def steps_for(self, updates: int) -> int:
        return updates * self.every // self.updates

    def scaled(self, scale: float) -> "Workload":
        """Never so short that a peer has nothing left to time."""
        shortest = self.settled + self.steps_for(SETTLING_UPDATES)
        return replace(self, steps=max(round(self.steps * scale), shortest))


WORKLOADS = {
    workload.name: workload
    for workload in (
        Workload(
            "dqn-light", ("sb3", "sbx"), steps=200_000, hidden=(120, 84), batch_size=128, target_every=50,
            env="CartPole-v1", every=10, updates=1, replay_size=10_000,
        ),
        Workload(
            "dqn-heavy", ("sb3", "sbx"), steps=30_000, hidden=(256, 256), batch_size=128, target_every=252,
            env="Acrobot-v1", every=4, updates=4, replay_size=50_000,
        ),
        Workload(
            "cql-discrete", ("d3rlpy", "torchrl"), steps=30_000, hidden=(256, 256), batch_size=256,
            target_every=1_000, observations=8, actions=4,
        ),
        Workload(
            "cql-continuous", ("d3rlpy", "torchrl"), steps=1_000, hidden=(256, 256, 256), batch_size=256,
            target_every=1, tau=0.005, observations=11, actions=3, continuous=True,
        ),
        Workload(
            "dqn-pixels", ("sb3",), steps=10_000, hidden=(512,), batch_size=32, target_every=250,
            env="ALE/Pong-v5", every=4, updates=1, replay_size=10_000,
        ),
        Workload(
            "sac", ("sbx",), steps=10_000, hidden=(256, 256), batch_size=256, target_every=1, tau=0.005,
            env="HalfCheetah-v5", replay_size=10_000, continuous=True,
        ),
        *(
            Workload(
                f"slow-envs-{kind.lower()}", ("sb3",), steps=200_000, hidden=(64, 64), batch_size=128, target_every=50,
                env=f"benchmarks.slow_env:{kind}-v0", envs=8, every=4, updates=1, replay_size=10_000,
            )
            for kind in ("Waiting", "Busy")
        ),
    )
}  # fmt: skip
