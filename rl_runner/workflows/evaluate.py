"""Evaluate the runs under a folder: in an env, or from a dataset with no env at all."""

import logging
from contextlib import closing

from rl_runner.build.loading import load_for_rollouts, with_checkpoints
from rl_runner.build.request import Request
from rl_runner.build.tasks import Tasks
from rl_runner.core.errors import UserError
from rl_runner.core.text import number
from rl_runner.engine import hardware
from rl_runner.policies.measures import constant_action, measure
from rl_runner.policies.rollouts import Evaluator
from rl_runner.policies.video import record_video
from rl_runner.reports import statistics
from rl_runner.runs.folder import RunFolder, require_runs, short_path
from rl_runner.runs.records import FreshEvaluation
from rl_runner.scheduling.context import Context
from rl_runner.workflows import ope

log = logging.getLogger(__name__)
FRESH_EPISODES = 0  # the step that keys the episodes: training never evaluates at 0, so it saw none of these


def evaluate(request: Request, context: Context) -> None:
    runs = with_checkpoints(require_runs(*request.runs()))
    if request.config["dataset"]["id"]:
        ope.estimate(request, runs, context)
        return
    tasks, unsaved = Tasks(), []
    for folder in runs:
        try:
            with hardware.one_thread():
                _roll_out(request, folder, tasks)
        except OSError as error:  # the other scores are still worth printing
            unsaved.append(error)
    for problem in unsaved:
        raise problem


def _roll_out(request: Request, folder: RunFolder, tasks: Tasks) -> None:
    trained, task, settings = load_for_rollouts(folder, request, tasks)
    policy = trained.policy
    if not settings.eval.episodes:
        raise UserError("command=evaluate needs eval.episodes above 0.")
    assert task.source
    which, device = settings.checkpoint.use, hardware.chosen_device(**settings.device.model_dump())
    with closing(Evaluator(task.source, settings.eval, device)) as evaluator:
        rollouts = evaluator.roll_out(policy, settings.seed, FRESH_EPISODES)
    if not all(rollout.ending for rollout in rollouts):
        log.warning("%s", evaluator.cap_notice)

    returns = [rollout.episode_return for rollout in rollouts]
    spread = statistics.summarise(returns)
    record = FreshEvaluation(
        **measure(rollouts, policy, task.reference_scores).model_dump(),
        **trained.identity.model_dump(),
        env=settings.env.model_dump(),
        epsilon=settings.eval.epsilon,
        max_steps=evaluator.max_steps,
        seed=settings.seed,
        constant_action=constant_action(rollouts, policy),
        interval_95=None if spread.low is None or spread.high is None else (spread.low, spread.high),
        returns=returns,
    )
    span = " (95% interval {} to {})".format(*map(number, record.interval_95)) if record.interval_95 else ""
    log.info(
        "%s: %s returns %s%s over %d episodes of %s.",
        *(short_path(folder.path), trained, number(record.return_mean), span),
        *(len(returns), task.env.id),
    )
    played, learnt = (own.env.model_dump(exclude={"workers", "timeout"}) for own in (settings, trained.settings))
    name = f"evaluation-{which}" + ("-other-env" if played != learnt else "")
    folder.write(f"{name}.json", record)
    log.info("Saved as %s.json", name)
    if settings.eval.video:
        record_video(policy, task.source, settings.seed, evaluator.max_steps, folder, name)
