import pytest
import torch

from rl_runner.engine.optimisers import Optimiser, clip_norm

REFERENCES = {
    "adam": lambda params: torch.optim.Adam(params, lr=0.01, eps=1e-3),
    "rmsprop": lambda params: torch.optim.RMSprop(params, lr=0.01, alpha=0.95, eps=1e-3, centered=True),
    "sgd": lambda params: torch.optim.SGD(params, lr=0.01),
}


@pytest.mark.parametrize("name", REFERENCES)
def test_it_follows_torch_optim(name):
    torch.manual_seed(0)
    theirs = torch.nn.Parameter(torch.randn(20))
    reference, optimiser, ours = REFERENCES[name]([theirs]), Optimiser(name, eps=1e-3), {"w": theirs.detach().clone()}
    moments = optimiser.initial_moments(ours)
    for step in range(1, 51):
        theirs.grad = torch.randn(20)
        reference.step()
        ours, moments = optimiser.step(ours, {"w": theirs.grad}, moments, torch.tensor(0.01), torch.tensor(float(step)))
    torch.testing.assert_close(ours["w"], theirs.detach())


@pytest.mark.parametrize(("limit", "expected"), [(1.0, [0.6, 0.8]), (10.0, [3.0, 4.0])])
def test_clipping_scales_all_gradients_together(limit, expected):
    clipped = clip_norm({"a": torch.tensor(3.0), "b": torch.tensor(4.0)}, torch.tensor(limit))
    assert [value.item() for value in clipped.values()] == pytest.approx(expected)
