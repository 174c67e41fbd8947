import re


def test_only_overrides_that_differ_name_a_setting(make_job, report):
    make_job("algo=dqn", "algo.lr=1.0e-5", "train.steps=5", "seed=1", score=3)
    make_job("algo=ddqn", "train.steps=5", "seed=2", score=2, config={"algo.double": True})
    make_job("train.steps=5", "+variant=no_replay", score=1, config={"train.replay": 1})
    assert report().names == [
        "algo=dqn algo.lr=1e-05",
        "algo=ddqn algo.lr=0.01",
        "algo=dqn algo.lr=0.01 variant=no_replay",
    ]


def test_a_key_that_an_algorithm_lacks_stays_out_of_its_name(make_job, report):
    make_job("algo=cql", "algo.alpha=5", "algo.samples=3", score=3)
    make_job("algo=cql", "algo.alpha=1", "algo.samples=3", score=2)
    make_job(files={"overrides.json": ["algo=dqn", "algo.alpha=5", "algo.samples=3"]})
    assert report().names == ["algo=cql algo.alpha=5", "algo=cql algo.alpha=1", "algo=dqn"]


def test_a_searchs_long_numbers_are_shortened_while_they_stay_distinct(make_job, report):
    make_job("algo.lr=0.00123456789012", "algo.gamma=0.990000000001", score=2)
    make_job("algo.lr=0.00098765432109", "algo.gamma=0.990000000002", score=1)
    assert report().names == [
        "algo.lr=0.001235 algo.gamma=0.990000000001",
        "algo.lr=0.0009877 algo.gamma=0.990000000002",
    ]


def test_config_keys_are_added_only_as_needed(make_job, report):
    make_job(score=2, config={"algo.gamma": 0.9, "train.every": 1})
    make_job(score=1, config={"algo.gamma": 0.5, "train.every": 2})
    assert report().names == ["algo.gamma=0.9", "algo.gamma=0.5"]


def test_a_label_replaces_the_overrides_that_it_accounts_for(make_job, report):
    make_job("algo=cql", "algo.alpha=1", score=3, config={"label": "CQL"})
    make_job("algo=cql", "algo.alpha=5", score=2, config={"label": "CQL"})
    make_job("algo=bc", score=1, config={"label": "Cloning"})
    assert report().names == ["CQL algo.alpha=1", "CQL algo.alpha=5", "Cloning"]


def test_env_arguments_and_the_panels_key_split_tasks(make_job, report):
    for size, fraction in [(4, 1), (4, 0.1), (8, 1)]:
        make_job(f"env.kwargs.size={size}", f"dataset.fraction={fraction}", "report.panels=dataset.fraction")
    assert [(row["task"], row["setting"]) for row in report().settings] == [
        ("CartPole-v1 dataset.fraction=0.1 env.kwargs.size=4", "algo=dqn"),
        ("CartPole-v1 dataset.fraction=1 env.kwargs.size=4", "algo=dqn"),
        ("CartPole-v1 dataset.fraction=1 env.kwargs.size=8", "algo=dqn"),
    ]


def test_keys_that_cannot_change_a_result_make_no_setting(make_job, report):
    make_job("seed=0", "env.timeout=5", "env.workers=2", config={"callbacks": [{"_target_": "mine.Logger"}]})
    make_job("seed=1", "env.timeout=9", "env.workers=0")
    assert [(row["setting"], row["n"]) for row in report().settings] == [("algo=dqn", "2")]


def test_names_can_be_changed_at_launch_and_when_the_report_is_made(make_job, report):
    for algo, lr in [("dqn", 0.1), ("ddqn", 0.1), ("ddqn", 0.2)]:
        make_job(f"algo={algo}", f"algo.lr={lr}", "report.names={dqn: Old, ddqn: Older}")
    names = {"ddqn": "Ours", "algo.lr": "rate", "algo=ddqn algo.lr=0.2": "Fast", "CartPole-v1": "Pole", "dqnn": "X"}
    result = report(names=names)
    assert re.findall(r'"name">([^<]+)<small>', result.page) == ["Ours, rate=0.1", "Fast", "Old, rate=0.1"]
    assert "<h2>Pole</h2>" in result.page
    assert "dqnn in report.names is ignored" in result.terminal


def test_two_settings_given_one_name_stay_apart(make_job, rankings):
    make_job("algo=dqn")
    make_job("algo=ddqn")
    [ranking] = rankings(names={"dqn": "Q", "ddqn": "Q"})
    assert [setting.title for setting in ranking.settings] == ["Q (algo=ddqn)", "Q (algo=dqn)"]


def test_naming_the_default_env_does_not_rename_a_setting(make_job, report):
    make_job("algo=ddqn")
    make_job("algo=dqn", "env=cartpole")
    make_job("algo=dqn", "env=acrobot", config={"env.id": "Acrobot-v1"})
    assert report().names == ["algo=dqn", "algo=ddqn", "algo=dqn"]


def test_a_tasks_title_shows_its_wrappers_as_calls(make_job, rankings):
    make_job(config={"env.wrappers": []})
    make_job(config={"env.wrappers": [{"_target_": "mine.wrappers.Scale", "factor": 10}]})
    assert [ranking.title for ranking in rankings()] == ["CartPole-v1", "CartPole-v1 in Scale(factor=10)"]
