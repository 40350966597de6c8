"""Users' modules: compiled they match eager, and otherwise they run eagerly and say why."""

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete
from torch import nn

import torchpg
from tests.helpers import assert_identical, feed, learned, ready

FLAT, IMAGE, TOKEN = Box(-1, 1, (12,)), Box(0, 1, (2, 6, 6)), Discrete(7)


class Net(nn.Module):
    """`function(self, x)` over the given parts, then a linear head."""

    def __init__(self, function, width, outputs, **parts):
        super().__init__()
        self.function = function
        for name, part in parts.items():
            setattr(self, name, part)
        self.head = nn.Linear(width, outputs)

    def forward(self, x):
        return self.head(self.function(self, x))


class Cube(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x**3

    @staticmethod
    def backward(ctx, upstream):
        return 3 * ctx.saved_tensors[0] ** 2 * upstream


def counting(self, x):
    self.calls.add_(1)
    return x * (1 + self.calls / 1000)


def convolutional(_, outputs):
    first, second = nn.Conv2d(2, 4, 3, stride=2, padding=1), nn.Conv2d(4, 3, 2, bias=False)
    return nn.Sequential(first, nn.ELU(), second, nn.Flatten(), nn.Linear(12, outputs))


def pooled(_, outputs):
    layers = nn.Conv2d(2, 4, 3, groups=2), nn.GroupNorm(2, 4), nn.MaxPool2d(2), nn.Flatten()
    return nn.Sequential(*layers, nn.Linear(16, outputs))


def attention(_, outputs):
    layer = nn.TransformerEncoderLayer(4, 2, 8, dropout=0.0, batch_first=True)
    return Net(lambda m, x: m.layer(x.view(1, 3, 4)).flatten(1), 12, outputs, layer=layer)


def frozen_encoder(inputs, outputs):
    encoder = nn.Sequential(
        nn.Linear(inputs, 8), nn.BatchNorm1d(8), nn.Dropout(), nn.ReLU(inplace=True)
    )
    return nn.Sequential(encoder.requires_grad_(False).eval(), nn.Linear(8, outputs))


COMPILES = {
    "float64": (
        FLAT,
        lambda i, o: nn.Sequential(nn.Linear(i, 40), nn.SiLU(), nn.Linear(40, o)).double(),
    ),
    "residual": (
        FLAT,
        lambda i, o: Net(
            lambda m, x: x + m.block(x),
            i,
            o,
            block=nn.Sequential(nn.LayerNorm(i), nn.Linear(i, i), nn.GELU()),
        ),
    ),
    "frozen encoder": (FLAT, frozen_encoder),
    "embedding": (
        TOKEN,
        lambda i, o: Net(lambda m, x: m.table(x.argmax(1)), 5, o, table=nn.Embedding(i, 5)),
    ),
    "convolutions": (IMAGE, convolutional),
    "grouped and pooled": (IMAGE, pooled),
    "attention": (FLAT, attention),
    "recurrent over a window": (
        FLAT,
        lambda i, o: Net(lambda m, x: m.gru(x.view(2, 1, 6))[1][0], 4, o, gru=nn.GRU(6, 4)),
    ),
    "weight norm": (FLAT, lambda i, o: nn.utils.parametrizations.weight_norm(nn.Linear(i, o))),
    "custom function, plain tensor": (
        FLAT,
        lambda i, o: Net(
            lambda m, x: Cube.apply(m.first(x @ m.mix).tanh()),
            6,
            o,
            mix=torch.randn(i, 5),
            first=nn.Linear(5, 6),
        ),
    ),
    "writes a buffer": (FLAT, lambda i, o: Net(counting, i, o, calls=nn.Buffer(torch.zeros(())))),
    "built-in conv": (Box(0, 255, (2, 5, 5, 3), np.uint8), torchpg.Conv(channels=[4], hidden=[16])),
}


def agent_for(space, model, compiled, seed=0):
    rule = torchpg.SGD(1e-3, 1e-3)
    return torchpg.Agent(
        space, Discrete(3), model=model, optimizer=rule, seed=seed, compile=compiled
    )


@pytest.mark.parametrize("name", COMPILES)
def test_a_compiled_module_matches_eager_over_200_steps(name):
    ready(agent_for(*COMPILES[name], True, seed=1), True)  # Its constants must not be reused.
    eager, native = (ready(agent_for(*COMPILES[name], c), c) for c in (False, True))
    start = learned(eager)
    assert feed(native, 200) == feed(eager, 200)
    assert max((x - start[k]).abs().max() for k, x in learned(eager).items()) > 1e-3
    torch.testing.assert_close(learned(native), learned(eager), rtol=1e-4, atol=2e-5)


@pytest.mark.parametrize("name", COMPILES)
def test_without_a_compiler_a_module_is_replayed_and_matches_eager(name, monkeypatch, tmp_path):
    monkeypatch.setenv("CXX", "no-such-compiler")
    monkeypatch.setenv("TORCHPG_CACHE", str(tmp_path))
    space, model = COMPILES[name]
    eager, asked = (
        torchpg.Agent(
            space, Box(-1, 1, (2,)), model=model, optimizer=torchpg.SGD(1e-3, 1e-3), compile=c
        )
        for c in (False, True)
    )
    with pytest.warns(UserWarning, match="not compiled.*no C.. compiler"):
        np.testing.assert_allclose(feed(asked, 20), feed(eager, 20), atol=1e-4)
    torch.testing.assert_close(learned(asked), learned(eager), rtol=1e-4, atol=2e-5)


def warming_up(self, x):
    self.calls += 1
    return x * (self.calls > 30)


def remembering(self, x):
    self.history.append(x.detach())
    return x + self.history[max(0, len(self.history) - 3)]


STAYS_EAGER = {
    "branch": (lambda m, x: x if x.sum() > 0 else -x, "branches on a tensor's value"),
    "numpy": (lambda m, x: torch.from_numpy(np.sin(x.numpy())), "Tensor.numpy"),
    "list": (lambda m, x: torch.tensor(x.tolist()), "Tensor.tolist"),
    "selection": (lambda m, x: x * len(x[x > 0]), "shape depends on data"),
    "counter": (warming_up, "changes Net.calls"),
    "history": (remembering, "changes Net.history"),
}


@pytest.mark.parametrize("name", STAYS_EAGER)
def test_what_cannot_compile_gives_the_eager_result_and_one_message(name):
    function, reason = STAYS_EAGER[name]
    eager, asked = (
        agent_for(FLAT, lambda i, o: Net(function, i, o, calls=0, history=[]), c)
        for c in (False, True)
    )
    assert (asked.critic.calls, asked.critic.history) == (0, [])
    with pytest.warns(UserWarning, match=reason) as caught:
        assert feed(asked, 40) == feed(eager, 40)
    assert len(caught) == 1 and not asked.compiled
    assert_identical(learned(asked), learned(eager))


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        (nn.Dropout(), "dropout"),
        (nn.BatchNorm1d(12), "BatchNorm1d in training mode"),
        (nn.Linear(5, 12), "fails on an input of shape"),
    ],
)
def test_a_module_whose_score_would_be_wrong_is_refused(layer, message):
    with pytest.raises(ValueError, match=message):
        torchpg.Agent(FLAT, Discrete(3), policy=nn.Sequential(layer, nn.Linear(12, 3)))


def test_a_wrong_number_of_outputs_is_named():
    with pytest.raises(ValueError, match=r"to \(1, 4\), but its output is \(1, 2\)"):
        torchpg.Agent(FLAT, Box(-1, 1, (2,)), policy=nn.Linear(12, 2))


class Laplace(torchpg.Policy):
    """A user's own distribution, with a parameter outside its network."""

    def __init__(self):
        super().__init__()
        self.log_scale = nn.Parameter(torch.zeros(()))

    def bind(self, space):
        return space.shape[0]

    def noise(self, rng, rows, outputs):
        return rng.laplace(size=(rows, outputs))

    def sample(self, output, noise):
        return output + self.log_scale.exp() * noise

    def mode(self, output):
        return output

    def log_prob(self, output, action):
        return (-(action - output).abs() / self.log_scale.exp() - self.log_scale - np.log(2)).sum()

    def entropy(self, output):
        return len(output) * (self.log_scale + 1 + np.log(2))


def test_a_users_distribution_learns_its_own_parameters(compiled):
    space = Box(-np.inf, np.inf, (1,))
    agent = torchpg.Agent(TOKEN, space, policy=Laplace(), model=torchpg.Linear(), compile=compiled)
    action = ready(agent, compiled).act(2)[0]
    agent.update(1.0, 3)
    assert agent.traces["policy.network.weight"][0, 2] == np.sign(action)
    assert agent.traces["policy.log_scale"].item() == pytest.approx(abs(action) - 1, abs=1e-6)
