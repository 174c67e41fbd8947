import pytest

from rl_runner.core.errors import UserError
from tests.support import job, toy


@pytest.mark.parametrize(("limit", "gamma", "alpha"), [(5, 0.95, 0.2), (100, 0.98, 0.4), (1000, 0.995, 1)])
def test_the_discount_and_the_penalty_follow_the_time_limit(limit, gamma, alpha):
    algorithm = job(f"algo=cql {toy('Vector')} env.max_episode_steps={limit}").algorithm
    assert (algorithm.gamma, algorithm.alpha) == (gamma, alpha)


def test_the_continuous_penalty_follows_the_actions_dimensions():
    assert [job(f"algo=cql env={env}").algorithm.alpha for env in ("pendulum", "hopper", "walker2d")] == [0.25, 0.75, 3]


def test_a_logs_truncations_show_its_time_limit(tmp_path):
    rows = "".join(f"{i // 100},{i % 100},{i % 7},{i % 2},1,{i % 100 == 99}\n" for i in range(200))
    (tmp_path / "log.csv").write_text(f"episode,t,x,action,reward,truncated\n{rows}")
    assert job(f"algo=cql dataset.id={tmp_path / 'log.csv'}").algorithm.alpha == 0.4


def test_no_algorithm_gets_anothers_default():
    with pytest.raises(UserError, match="alpha needs a value"):
        job(f"algo=dqn {toy('Vector')} algo._target_=tests.toys.Weighted +algo.alpha=auto")


def test_the_textbook_has_the_papers_numbers():
    discrete, continuous = (job(f"algo=cql variant=textbook {toy(env)}").algorithm for env in ("Vector", "Lopsided"))
    assert (discrete.alpha, continuous.alpha, continuous.gradient_samples) == (1, 5, None)
