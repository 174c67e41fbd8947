import pytest
import torch
from torch.func import functional_call, grad, vmap

from rl_runner.engine.rewrites import split_product
from rl_runner.engine.tracing import trace
from rl_runner.networks.standard import Network


def assert_unchanged(function, *tensors):
    rewritten = trace(function, tensors, for_compiler=True)
    torch.testing.assert_close(rewritten(*tensors), function(*tensors), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("shape", [(1, 20, 3, 20), (2, 20, 20, 3), (2, 3, 20, 20), (1, 20, 20, 20)])
@pytest.mark.parametrize("transposed", [(False, False), (True, False), (False, True)])
def test_products(shape, transposed):
    members, rows, inner, columns = shape
    pair = [torch.randn(members, rows, inner), torch.randn(members, inner, columns)]
    pair = [matrix.mT.contiguous().mT if flip else matrix for matrix, flip in zip(pair, transposed, strict=True)]
    torch.testing.assert_close(trace(torch.bmm, pair, for_compiler=True)(*pair), torch.bmm(*pair))


@pytest.mark.parametrize(("members", "inner"), [(1, 2048), (2, 7936), (12, 2050)])
def test_split_products(members, inner):
    left, right = torch.rand(members, inner, 9).mT, torch.rand(members, inner, 10)
    torch.testing.assert_close(split_product(left, right), left @ right, rtol=1e-4, atol=0)


@pytest.mark.parametrize("rows", [1024, 1030])
@pytest.mark.parametrize("keepdim", [False, True])
def test_long_sums(rows, keepdim):
    assert_unchanged(lambda values: values.sum(1, keepdim), torch.randn(2, rows, 5))


@pytest.mark.parametrize("members", [1, 2])
@pytest.mark.parametrize("batch", [1, 3])
@pytest.mark.parametrize(
    ("image", "convolutions"),
    [
        ((4, 20, 16), [(6, 8, 4), (5, 2, 1)]),
        ((1, 4, 4), [(1, 4, 4)]),
        ((2, 17, 32), [(3, 2, 2), (2, 4, 4)]),
        ((4, 12, 9), [(6, 4, 2), (5, 2, 1)]),
        ((1, 6, 6), [(1, 3, 1), (4, 4, 1)]),
        ((3, 5, 5), [(4, 1, 1), (1, 2, 2)]),
    ],
)
def test_convolutions_and_their_gradients(members, batch, image, convolutions):
    inputs = image[0] * image[1] * image[2] + 2
    network = Network(inputs, 3, [4], convolutions, activation="tanh", image=image)
    names, params = zip(*network.named_parameters(), strict=True)

    def loss(params, features):
        return functional_call(network, dict(zip(names, params, strict=True)), features).square().sum()

    params = [0.3 * torch.randn(members, *param.shape) for param in params]
    features = torch.randn(members, batch, inputs)
    assert_unchanged(lambda x, *params: vmap(grad(loss))(params, x), features, *params)


@pytest.mark.parametrize("stride", [1, 4])
def test_a_network_may_rely_on_the_layout_of_a_convolutions_result(stride):
    def loss(weight, images):
        maps = torch.conv2d(images, weight, stride=stride)
        return maps.view(len(maps), -1).square().mean() + torch.group_norm(maps, 2).tanh().mean()

    assert_unchanged(vmap(grad(loss)), torch.randn(1, 4, 3, 4, 4), torch.randn(1, 2, 3, 12, 12))
