"""Ways to train with PyTorch: `python torch_trainings.py NAME [fault]`.

Each is deterministic. With "fault", one value is disturbed in one step.
"""

import collections
import copy
import hashlib
import multiprocessing
import sys
import weakref

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

FAULTY = sys.argv[2:] == ["fault"]
STEPS = range(1, 6)
Batch = collections.namedtuple("Batch", "items")


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Tanh(), nn.Dropout(0.1))
        self.head = nn.Linear(8, 1)

    def forward(self, x):
        return self.head(self.body(x))


def disturb(tensor, now):
    if FAULTY and now:
        tensor.data.view(-1)[0] += 0.25


def loss_of(model):
    return model(torch.randn(6, 4)).square().mean()


def show(tensors):
    print("digest", hashlib.sha256(repr([t.tolist() for t in tensors]).encode()).hexdigest())


def train(model, optimizer, loss_function=loss_of):
    for step in STEPS:
        optimizer.zero_grad()
        loss_function(model).backward()
        disturb(next(p for n, p in model.named_parameters() if "head.bias" in n).grad, step == 3)
        optimizer.step()
    show(model.parameters())


def shuffled_parameters():
    model, large = Net(), torch.zeros(1)
    watched = weakref.ref(large)
    train(model, torch.optim.AdamW(list(set(model.parameters()))))
    del large
    assert watched() is None, "what the script deletes must be freed"


def two_optimizers():
    generator, critic = nn.Linear(4, 4), nn.Linear(4, 1)
    optimizers = [torch.optim.Adam(module.parameters()) for module in (critic, generator)]
    for step in range(1, 7):
        optimizer = optimizers[step % 2]
        optimizer.zero_grad()
        critic(generator(torch.randn(3, 4))).mean().backward()
        disturb(critic.weight.grad, step == 4)
        optimizer.step()
    show(generator.parameters())


def closure():
    model = Net()
    optimizer = torch.optim.LBFGS(model.parameters(), lr=0.1, max_iter=3)

    def evaluate():
        optimizer.zero_grad()
        loss = loss_of(model)
        loss.backward()
        return loss

    for step in STEPS:
        disturb(model.head.bias, step == 3)
        optimizer.step(evaluate)
    show(model.parameters())


def nested_optimizers():
    class Lookahead(torch.optim.Optimizer):
        def __init__(self, parameters):
            super().__init__(parameters, {})
            self.inner = torch.optim.SGD(self.param_groups[0]["params"], lr=0.1)

        def step(self):
            self.inner.step()

    model = Net()
    train(model, Lookahead(model.parameters()))


def accumulation_with_amp():
    model = Net()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    scaler = torch.amp.GradScaler("cpu", init_scale=4.0)
    for step in STEPS:
        for _ in range(3):
            with torch.autocast("cpu", dtype=torch.bfloat16):
                loss = loss_of(model)
            scaler.scale(loss).backward()
        disturb(model.head.bias.grad, step == 3)
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()
    show(model.parameters())


def manual():
    model = Net()
    for step in STEPS:
        for _ in range(2):
            loss_of(model).backward()
        with torch.no_grad():
            for parameter in model.parameters():
                parameter.data -= 0.1 * parameter.grad
        disturb(model.head.bias, step == 3)
        model.zero_grad()
    show(model.parameters())


def manual_after_an_optimizer():
    model = nn.ModuleDict({"body": nn.Linear(4, 4), "head": nn.Linear(4, 1)})
    optimizer = torch.optim.SGD(model["body"].parameters(), lr=0.1)
    for _ in range(8):
        loss_of(model["body"]).backward()
        optimizer.step()
    for step in range(6):
        loss_of(model["head"]).backward()
        for parameter in model["head"].parameters():
            parameter.data -= 0.1 * parameter.grad
        disturb(model["head"].bias, step == 3)


def folds():
    """Only the first fold's model is edited, after its last update."""

    def fold(index):
        model = nn.Linear(4, 1)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        for _ in range(2):
            loss_of(model).backward()
            optimizer.step()
        disturb(model.bias, index == 0)

    for index in range(3):
        fold(index)


def replaced_tensors():
    weights = torch.randn(4, requires_grad=True)
    for step in STEPS:
        (gradient,) = torch.autograd.grad((torch.randn(3, 4) @ weights).square().sum(), [weights])
        weights = (weights - 0.01 * gradient).detach().requires_grad_()
        disturb(weights, step == 5)
    show([weights])


def functional():
    layers = {"weight": torch.randn(4, 2), "bias": torch.zeros(2)}
    for step in STEPS:
        x = torch.randn(3, 4)
        slopes = torch.func.grad(lambda p, x: (x @ p["weight"] + p["bias"]).square().sum())(
            layers, x
        )
        layers = {name: layers[name] - 0.01 * slopes[name] for name in layers}
        disturb(layers["bias"], step == 3)
    show(layers.values())


def sparse_and_strided():
    model = nn.ModuleDict({"table": nn.Embedding(9, 4, sparse=True), "head": nn.Conv2d(4, 2, 2)})
    model.to(memory_format=torch.channels_last)

    def loss(model):
        return model["head"](model["table"](torch.randint(9, (2, 3, 3))).permute(0, 3, 1, 2)).sum()

    train(model, torch.optim.SGD(model.parameters(), lr=0.01), loss)


def compiled():
    model = torch.compile(Net(), backend="aot_eager", fullgraph=True)
    train(model, torch.optim.Adam(model.parameters()))


def compiled_step():
    model = Net()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)

    @torch.compile(backend="aot_eager")
    def train_step(x):
        optimizer.zero_grad()
        model(x).square().mean().backward()
        optimizer.step()

    for step in STEPS:
        disturb(model.head.bias, step == 3)
        train_step(torch.randn(6, 4))
    show(model.parameters())


def scripted():
    # PyTorch 2.16 has made it private.
    model = getattr(torch.jit, "script", torch.jit._script.script)(Net())
    train(model, torch.optim.Adam(model.parameters()))


def with_workers(context):
    model = Net()
    data = torch.randn(30, 4)
    disturb(data[12], True)
    loader = DataLoader(TensorDataset(data), 6, num_workers=1, multiprocessing_context=context)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for (x,) in loader:
        optimizer.zero_grad()
        model(x).square().mean().backward()
        optimizer.step()
    show(model.parameters())


def forked_workers():
    with_workers("fork")


def spawned_workers():
    with_workers("spawn")


def child_training(seed=0):
    torch.manual_seed(seed)
    shuffled_parameters()


def spawned_child():
    child = multiprocessing.get_context("spawn").Process(target=child_training)
    child.start()
    child.join()


def pool_of_trainings():
    with multiprocessing.get_context("fork").Pool(1) as pool:
        pool.map(child_training, [1])


def merged_by_the_parent():
    pool_of_trainings()
    global merged
    merged = nn.Linear(2, 2)
    disturb(merged.bias, True)


def probing_before_the_update():
    """Derivatives within the loss, an adversarial input and a sharpness probe are no updates."""
    model = nn.ModuleDict({"head": nn.Linear(4, 1)})
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)

    def loss(model):
        x, t = (torch.randn(3, 4, requires_grad=True) for _ in range(2))
        for _ in range(3):
            x.data += torch.autograd.grad(model["head"](x).sum(), x)[0]
        y = model["head"](x * t).tanh().sum()
        slopes = [torch.autograd.grad(y, each, create_graph=True)[0] for each in (x, t)]
        sum(slopes).square().sum().backward()
        model["head"].weight.data += 0.01
        return model["head"](x).sum()

    train(model, optimizer, loss)


def average_of_weights():
    model = Net()
    average = copy.deepcopy(model).requires_grad_(False)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for step in STEPS:
        disturb(average.head.bias, step == 3)
        optimizer.zero_grad()
        loss_of(model).backward()
        optimizer.step()
        for mean, parameter in zip(average.parameters(), model.parameters()):
            mean.data.lerp_(parameter.data, 0.1)
    show(average.parameters())


def inside_backward():
    model = Net()
    optimizers = {p: torch.optim.Adam([p]) for p in model.parameters()}

    def update(parameter):
        disturb(parameter.grad, step == 3 and parameter is model.head.bias)
        optimizers[parameter].step()
        optimizers[parameter].zero_grad()

    hooks = [parameter.register_post_accumulate_grad_hook(update) for parameter in optimizers]
    for step in STEPS:  # noqa: B007  The hook reads it.
        loss_of(model).backward()
    for hook in hooks:
        hook.remove()
    show(model.parameters())


class Offloading:
    """Steps an optimizer for each parameter, on a copy of it."""

    def __init__(self, parameters):
        self.copies = {parameter: parameter.detach().clone() for parameter in parameters}
        self.optimizers = [torch.optim.Adam([each]) for each in self.copies.values()]

    def zero_grad(self):
        for parameter in self.copies:
            parameter.grad = None

    def step(self):
        for (parameter, master), optimizer in zip(self.copies.items(), self.optimizers):
            master.grad = parameter.grad.clone()
            optimizer.step()
            parameter.data.copy_(master)


def offloaded():
    model = Net()
    train(model, Offloading(model.parameters()))


def trainer_of_bare_tensors():
    """It steps two optimizers and is no wrapper; and its batch has `items` and is no dict."""

    class Trainer:
        def __init__(self):
            self.first, self.second = (torch.ones(2, 4, requires_grad=True) for _ in range(2))
            self.optimizers = [torch.optim.SGD([it], 0.1) for it in (self.first, self.second)]

        def step(self, batch, is_due):
            (self.first * self.second * batch.items).sum().backward()
            disturb(self.first.grad, is_due)
            for optimizer in self.optimizers:
                optimizer.step()

    trainer = Trainer()
    for step, batch in zip(STEPS, DataLoader([Batch(torch.ones(4))] * 10, 2)):
        trainer.step(batch, step == 3)
    show([trainer.first])


def fused_under_a_scaler():
    """Every other batch overflows. A read of the rate would spoil the capture of a CUDA graph."""
    model, scaler = nn.Linear(4, 1), torch.amp.GradScaler("cpu", init_scale=4.0)
    optimizer = torch.optim.AdamW(model.parameters(), torch.tensor(0.1), fused=True)
    for step in STEPS:
        for factor in (float("nan"), 1.0):
            optimizer.zero_grad()
            scaler.scale(loss_of(model) * factor).backward()
            disturb(model.bias.grad, step == 3)
            scaler.step(optimizer)
            scaler.update()
    show(model.parameters())


def edit_after_training():
    frozen = nn.Linear(600, 600).requires_grad_(False)
    model = Net()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in STEPS:
        loss_of(model).backward()
        optimizer.step()
    disturb(frozen.weight, True)
    show(model.parameters())


def harmless_differences():
    """What the fault changes here never reaches the final state."""
    model, evaluated = Net(), Net()
    disturb(evaluated.head.bias, True)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in STEPS:
        shown = torch.full((2, 8), float(FAULTY), requires_grad=True)
        model.head(shown).sum().backward()
        optimizer.zero_grad()
        loss_of(model).backward()
        optimizer.step()
    evaluated.load_state_dict(model.state_dict())
    show(model.parameters())


if __name__ == "__main__":
    torch.manual_seed(0)
    globals()[sys.argv[1]]()
