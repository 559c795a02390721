"""Trains the wake word spotter compiled, and prunes its weakest channels halfway."""
import torch
import torch.nn.functional as F

from wake import Spotter, batches

STEPS, PRUNE_AT, PRUNED = 6, 4, 4


def prune(layer, count):
    mask = torch.ones(layer.out_features)
    mask[layer.weight.detach().norm(dim=1).argsort()[:count]] = 0
    layer.register_forward_hook(lambda module, inputs, output: output * mask)


def main():
    torch.manual_seed(12)
    model = Spotter()
    compiled = torch.compile(model, backend="aot_eager", fullgraph=True)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    for step, (window, spoken) in enumerate(batches(STEPS, 32, seed=1), 1):
        if step == PRUNE_AT:
            prune(model.hidden, PRUNED)
            torch.compiler.reset()
        loss = F.cross_entropy(compiled(window), spoken)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        print(f"step {step} loss {loss.item():.8g}")
    print(f"hidden norm {model.hidden.weight.norm().item():.8g}")


if __name__ == "__main__":
    main()
