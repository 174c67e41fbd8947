"""Only like is compared with like."""

import pytest


def estimated(make_job, algo, estimate, **changes):
    record = {"dataset": "logs", "gamma": 0.9, "time_limit": 50, "step": 100, "estimate": estimate} | changes
    make_job(f"algo={algo}", score=None, step=100, files={"off_policy.json": record})


def ranked(result):
    return [row["setting"] for row in result.settings if row["rank"]]


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"step": 50}, "stale"),
        ({"step": None}, "unknown step"),
        ({"checkpoint": "best"}, "of the best checkpoint"),
        ({"gamma": 0.99}, "gamma=0.99"),
        ({"dataset": "other"}, "dataset=other"),
        ({"time_limit": None}, "time_limit=null"),
    ],
)
def test_only_current_estimates_on_like_terms_are_ranked(make_job, report, changes, reason):
    estimated(make_job, "dqn", 99, **changes)
    estimated(make_job, "bc", 1)
    estimated(make_job, "cql", 2)
    result = report()
    assert ranked(result) == ["algo=cql", "algo=bc"]
    assert reason in result.terminal


def test_a_new_estimate_of_an_earlier_releases_run_is_current(make_job, report):
    files = {"off_policy.json": {"step": 130, "estimate": 2}}
    make_job("dataset.id=logs", "train.steps=100", "finetune.steps=30", score=None, env_steps=30, files=files)
    assert report().settings[0]["mean"] == "2.0"


def test_changed_code_is_named_and_makes_a_setting(make_job, report):
    for seed, version, commit, score in [(0, "a", "1", 1), (1, "a", "2", 3), (0, "b", "2", 9)]:
        code = {"hashes": {"my_network": version, "my_env": "same"}, "commit": commit}
        make_job(f"seed={seed}", score=score, files={"code.json": code})
    result = report()
    assert [(row["n"], row["mean"], row["repeats"]) for row in result.settings] == [
        ("1", "9.0", "0"),
        ("2", "2.0", "0"),
    ]
    assert len(set(result.names)) == 2
    assert "The code of my_network differs" in result.terminal


@pytest.mark.parametrize("key", ["env.max_episode_steps", "eval.max_steps"])
def test_another_time_limit_is_another_task(make_job, rankings, key):
    make_job(f"{key}=100")
    make_job(f"{key}=200")
    assert [ranking.task for ranking in rankings()] == [f"CartPole-v1 {key}=100", f"CartPole-v1 {key}=200"]


@pytest.mark.parametrize(
    ("source", "names"), [("old", ["checkpoint.use=best", "checkpoint.use=final"]), ("null", ["algo=dqn"])]
)
def test_the_checkpoint_makes_a_setting_only_if_training_starts_from_it(make_job, report, source, names):
    for use in ("best", "final"):
        make_job(f"train.init_from={source}", f"checkpoint.use={use}")
    assert report().names == names


def test_a_line_that_was_cut_off_costs_a_curve_one_point(make_job, rankings):
    lines = ['{"step": 1, "return_mean": 4}', '{"step": 2, "retu', '{"step": 3, "return_mean": 6}']
    (make_job() / "evaluations.jsonl").write_text("\n".join(lines))
    [ranking] = rankings()
    assert ranking.curve(ranking.settings[0], "return_mean")["mean"].to_dict() == {1: 4, 3: 6}


@pytest.mark.parametrize("ending", [{"status": "failed", "score": None}, {"score": float("nan")}])
@pytest.mark.parametrize(("random_return", "with_failures"), [(10, 40), (None, 280 / 3)])
def test_losing_seeds_does_not_raise_a_settings_rank(make_job, report, ending, random_return, with_failures):
    for seed in range(3):
        make_job("algo=dqn", f"seed={seed}", random_return=random_return, **(ending if seed else {"score": 100}))
        make_job("algo=ddqn", f"seed={seed}", random_return=random_return, score=90)
    result = report()
    assert ranked(result) == ["algo=ddqn", "algo=dqn"]
    lossy = [float(result.settings[1][key]) for key in ("mean", "mean_with_failures", "p_beats_best")]
    assert lossy == pytest.approx([100, with_failures, 1 / 3])


def test_a_setting_that_is_better_despite_a_failure_ranks_first(make_job, report):
    for seed in range(3):
        make_job("algo=dqn", f"seed={seed}", random_return=10, score=500, status="finished" if seed else "failed")
        make_job("algo=ddqn", f"seed={seed}", random_return=10, score=90)
    assert ranked(report()) == ["algo=dqn", "algo=ddqn"]


def test_a_seed_that_failed_and_then_finished_is_not_lost(make_job, rankings):
    make_job(status="failed")
    make_job(score=5)
    [ranking] = rankings()
    assert ranking.scores(ranking.settings[0]) == [5]
