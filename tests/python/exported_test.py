"""Exports many kinds of model with PyTorch's gradients, and has the program given check lamina against them."""

import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from torch import nn
from torch.export import Dim


class Lambda(nn.Module):
    """`f(self, *inputs)`, with the given modules, parameters and buffers as attributes."""

    def __init__(self, f, **parts):
        super().__init__()
        self.f = f
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, x, y=None):
        return self.f(self, x) if y is None else self.f(self, x, y)


def weight(*shape):
    return nn.Parameter(torch.randn(shape))


def floats(*shape):
    return lambda: (torch.randn(shape),)


def tokens(length):
    return lambda: (torch.randint(0, 20, (1, length)),)


def unet(m, x):
    skip = m.down(x)
    deep = m.middle(F.max_pool2d(skip, 2))
    ups = [m.up(deep), F.interpolate(deep, scale_factor=2), F.interpolate(deep, size=(8, 8), mode="bilinear")]
    return F.pixel_shuffle(m.last(F.pad(torch.cat([skip, *ups], 1), (1, 1, 1, 1), mode="reflect")), 2)


def mobile_block(m, x):
    y = m.expand(x)
    return x + m.project(y * m.gate(y.mean((2, 3), keepdim=True)))


def writes_through_views(m, x):
    y = m.layer(x)
    first, row = y[:, :2], y[0]
    y[:, 1::2] *= 2
    y.t().reshape(-1).add_(1)  # A copy, so that y stays as it is.
    y.view(-1)[3] = 7
    y.to(torch.float32).sub_(0.5)
    y.to(torch.float64).add_(100)
    y.narrow(1, 2, 2).copy_(x[:, :2])
    y[torch.tensor([0, 2]), torch.tensor([1, 0])] += x[0, :2]
    z = y.clone().unsqueeze_(0)
    z.masked_fill_(z > 1, 0.5)
    return z[0] + first.sum() + row


def writes_after_detach(m, x):
    y = m.layer(x)
    doubled = 2 * y
    alias = doubled.detach()
    row = alias[1]
    alias += y
    alias[0] = y[2].sin()
    doubled[2] += 1
    z = y.clone()
    z[z > 0.1] = 0
    z[y[:, 0] > 0] = 1.5
    return torch.cat([alias, doubled, row[None], z, y.index_fill(1, torch.tensor([2]), 3.0)]).moveaxis(0, 1).ravel()


def resized(m, x):
    y = m.norm(x)
    sizes = [F.interpolate(y, size=(44, 22), mode=mode) for mode in ("nearest", "nearest-exact", "bicubic")]
    return torch.cat([z.flatten() for z in [*sizes, F.interpolate(y, scale_factor=(2.01, 1.7))]])


def mixture_of_experts(m, x):
    shares, chosen = m.router(x).softmax(-1).topk(2)
    mask = torch.zeros(1, 5, 4).scatter(-1, chosen, shares)
    return torch.einsum("bte,eio,bti->bto", mask, m.experts, x)


def graph_network(m, x):
    sources, targets = m.edges
    messages = m.message(torch.cat([x[sources], x[targets]], -1)).tanh()
    return F.normalize(torch.zeros_like(x).index_add_(0, targets, messages) + x)


def activations(m, x):
    y = 3 * m.layer(x)
    all_of_them = [F.relu6, F.hardswish, F.hardsigmoid, F.elu, F.selu, F.celu, F.logsigmoid, F.mish, F.softplus]
    all_of_them += [F.hardshrink, F.softshrink, F.softsign, F.tanhshrink, F.leaky_relu, m.prelu, torch.erf, torch.frac]
    return torch.cat(
        [f(y) for f in all_of_them] + [F.glu(y), F.gelu(y, approximate="tanh"), 1 - y, 2**y, 1 / (9 + y)], -1
    )


def statistics(m, x):
    y = m.layer(x)
    with torch.no_grad():
        scale = y.abs().max()
    y = y / scale + y.detach()
    parts = [y.var(), y.std(1, unbiased=False), y.norm(), y.max(1).values, y.min(), y.logsumexp(0), y.cumsum(1)]
    parts += [y.sort().values, y.roll(1), y.flip(0), y.tile(2), y.T.diff(), *torch.var_mean(y, 0), y.clamp(max=0.1)]
    parts += [*y.tensor_split(3, 1), *y.tensor_split([1, -1])]
    return torch.cat([part.flatten() for part in parts])


def tied_decoder(m, ids):
    length = ids.shape[1]
    x = m.embed(ids) + m.positions[:length]
    mask = torch.full((length, length), -torch.inf).triu(1)
    return m.head(m.layer(x, src_mask=mask)).reshape(1, length * 2, -1)[:, length // 2 :]


def with_tied_head(model):
    model.head.weight = model.embed.weight
    return model


def encoder_layer():
    return nn.TransformerEncoderLayer(8, 2, 16, batch_first=True, norm_first=True)


def models():
    """Each has a name, a module, and a function that draws inputs."""
    conv = nn.Conv2d
    yield (
        "mlp",
        nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.ReLU(True), nn.Dropout(), nn.Linear(8, 3)),
        floats(1, 4),
    )
    down = nn.Sequential(conv(2, 4, 3, padding="same"), nn.GroupNorm(2, 4), nn.SiLU())
    middle = nn.Sequential(conv(4, 4, 3, padding=1), nn.InstanceNorm2d(4, affine=True), nn.Dropout2d())
    yield (
        "unet",
        Lambda(unet, down=down, middle=middle, up=nn.ConvTranspose2d(4, 4, 2, 2), last=conv(16, 4, 3)),
        floats(1, 2, 8, 8),
    )
    expand = nn.Sequential(conv(3, 6, 1), nn.ReLU6(True), conv(6, 6, 3, padding=1, groups=6), nn.Hardswish(True))
    gate = nn.Sequential(conv(6, 6, 1), nn.Hardsigmoid())
    yield "mobile", Lambda(mobile_block, expand=expand, gate=gate, project=conv(6, 3, 1)), floats(1, 3, 5, 5)
    normed = nn.utils.parametrizations.weight_norm(nn.Conv1d(2, 4, 3, dilation=2))
    yield (
        "temporal",
        nn.Sequential(normed, nn.ELU(), nn.AvgPool1d(2), nn.AdaptiveAvgPool1d(2), nn.Flatten()),
        floats(1, 2, 16),
    )
    yield (
        "video",
        nn.Sequential(nn.Conv3d(1, 2, 2), nn.MaxPool3d(2), nn.Upsample(scale_factor=2.0)),
        floats(1, 1, 5, 5, 5),
    )
    yield (
        "patches",
        nn.Sequential(nn.PixelUnshuffle(2), nn.Unfold((2, 3), (1, 2), 1, (2, 1)), nn.RMSNorm(6)),
        floats(1, 1, 8, 8),
    )
    for name, kind in {"gru": nn.GRU, "lstm": nn.LSTM, "rnn": nn.RNN}.items():
        layers = kind(3, 4, num_layers=2, bidirectional=True, batch_first=name != "rnn", bias=name != "gru")
        yield name, Lambda(lambda m, x: m.layers(x)[0], layers=layers), floats(1, 5, 3)
    transformer = nn.Transformer(8, 2, 1, 1, 16, batch_first=True)
    yield (
        "transformer",
        Lambda(lambda m, x, y: m.both(x, y), both=transformer),
        lambda: (torch.randn(1, 5, 8), torch.randn(1, 3, 8)),
    )
    yield "detached", Lambda(writes_after_detach, layer=nn.Linear(4, 4)), floats(3, 4)
    yield "resized", Lambda(resized, norm=nn.BatchNorm2d(2, track_running_stats=False)), floats(1, 2, 26, 26)
    attention = nn.MultiheadAttention(8, 2, batch_first=True)
    yield "attention", Lambda(lambda m, x: m.attend(x, x, x)[1], attend=attention), floats(1, 4, 8)
    parts = {
        "embed": nn.Embedding(20, 8, padding_idx=3),
        "positions": weight(12, 8),
        "head": nn.Linear(8, 20, bias=False),
    }
    yield "decoder", with_tied_head(Lambda(tied_decoder, layer=encoder_layer(), **parts)), tokens(6)
    yield "experts", Lambda(mixture_of_experts, router=nn.Linear(3, 4), experts=weight(4, 3, 2)), floats(1, 5, 3)
    edges = nn.Buffer(torch.randint(0, 5, (2, 12)))
    yield "graph", Lambda(graph_network, message=nn.Linear(6, 3), edges=edges), floats(5, 3)
    yield "views", Lambda(writes_through_views, layer=nn.Linear(4, 4)), floats(3, 4)
    yield "activations", Lambda(activations, layer=nn.Linear(4, 6), prelu=nn.PReLU(6)), floats(3, 4)
    yield "statistics", Lambda(statistics, layer=nn.Linear(4, 4)), floats(3, 4)
    branches = Lambda(
        lambda m, x: torch.cond(x.sum() > 0, lambda y: m.a(y), lambda y: m.b(y).sin(), (x,)),
        a=nn.Linear(3, 3),
        b=nn.Linear(3, 3),
    )
    yield "branches", branches, floats(1, 3)
    losses = Lambda(lambda m, x, y: F.cross_entropy(m.layer(x), y) + F.mse_loss(m.layer(x), x), layer=nn.Linear(4, 4))
    yield "losses", losses, lambda: (torch.randn(3, 4), torch.randint(0, 4, (3,)))


def save_gradients(path, model, draw):
    """Three examples, as in the other models' files. Later inputs are named input2 and so on."""
    rows = []
    for _ in range(3):
        inputs = draw()
        output = model(*inputs)
        cotangent = torch.randn(output.shape)
        names, parameters = zip(*model.named_parameters(), strict=True)
        gradients = torch.autograd.grad(output, parameters, cotangent, allow_unused=True, materialize_grads=True)
        row = {f"input{i + 1 if i else ''}": x for i, x in enumerate(inputs)}
        row |= {"output": output.detach(), "cotangent": cotangent}
        rows.append(row | {f"gradient.{name}": gradient for name, gradient in zip(names, gradients, strict=True)})
    save_file({key: torch.stack([row[key] for row in rows]).contiguous() for key in rows[0]}, path)


def write_models(folder):
    for name, model, draw in models():
        program = torch.export.export(model.eval(), draw())
        versions = {name: (program, draw)}
        if name in ("unet", "transformer", "views", "mlp"):
            versions[f"{name}_decomposed"] = (program.run_decompositions(), draw)
        if name == "decoder":
            dynamic = torch.export.export(model, draw(), dynamic_shapes=({1: Dim.DYNAMIC},))
            versions["decoder_dynamic"] = (dynamic, tokens(9))
        for version, (exported, draw_inputs) in versions.items():
            torch.export.save(exported, folder / f"{version}.pt2")
            save_gradients(folder / f"{version}.safetensors", model, draw_inputs)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    torch.backends.mha.set_fastpath_enabled(False)
    with tempfile.TemporaryDirectory() as temporary:
        write_models(Path(temporary))
        command = [sys.argv[1], "--gtest_brief=1", "--gtest_filter=ExportedModels.*"]
        sys.exit(subprocess.run(command, env=os.environ | {"LAMINA_MODELS_DIR": temporary}, check=False).returncode)
