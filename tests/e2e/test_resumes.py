"""What a resume has lost is named, and proved by carrying it over."""

import pytest
from support import slow_but

SCRIPT = """
    import os, sys, torch
    lost, until = sys.argv[1], int(sys.argv[2])
    class Rows(torch.utils.data.Dataset):
        def __init__(self):
            self.epoch = 0
        def __len__(self):
            return 2
        def __getitem__(self, index):
            return torch.full([4], index + self.epoch / 4)
    def main():
        torch.manual_seed(0)
        net, rows = torch.nn.Linear(4, 1), Rows()
        scaler = torch.amp.GradScaler("cpu", init_scale=3.0, growth_factor=1.7, growth_interval=1)
        workers = {"num_workers": 1, "persistent_workers": True} if lost == "workers" else {}
        loader = torch.utils.data.DataLoader(rows, 2, generator=torch.Generator(), **workers)
        ahead, start, window = torch.randn(2, 4), 0, 2 if "gradients" in lost else 1
        optimizer = torch.optim.SGD(net.parameters(), 0.01)
        if os.path.exists("last.pt"):
            saved = torch.load("last.pt")
            net.load_state_dict(saved["net"])
            torch.set_rng_state(saved["rng"])
            start = saved["batch"]
            if lost != "scaler":
                scaler.load_state_dict(saved["scaler"])
            if lost != "batch":
                ahead = saved["ahead"]
            if lost != "gradients":
                net.weight.grad, net.bias.grad = saved["gradients"]
        for batch in range(start, until):
            rows.epoch = batch
            loss = net(ahead + next(iter(loader))).square().mean()
            ahead = torch.randn(2, 4)
            scaler.scale(loss).backward()
            if batch % window == window - 1:
                scaler.step(optimizer)
                scaler.update()
                optimizer.zero_grad()
        if until < 8:
            saved = {"net": net.state_dict(), "scaler": scaler.state_dict(), "ahead": ahead}
            saved |= {"gradients": [it.grad for it in net.parameters()], "batch": until}
            torch.save({**saved, "rng": torch.get_rng_state()}, "last.pt")
    main()
"""
LOSSES = {
    "batch": "`ahead`, the prefetched batch",
    "gradients": "the accumulated gradients",
    "scaler": "the gradient scaler",
    "workers": "each persistent DataLoader worker",
}


def resume(work, lost):
    work.write("train.py", SCRIPT)
    command = f"python train.py {lost}"
    return work.report("compare", "--exact", f"{command} 8", f"{command} 3 && {command} 8")


@pytest.mark.parametrize("lost", slow_but([], LOSSES))
def test_the_loss_is_proved(work, lost):
    result = resume(work, lost)

    (cause,) = result["causes"]
    assert (cause["id"], cause["status"]) == ("lost-state", "proved"), result
    assert LOSSES[lost] in cause["summary"] and "resumes after step" in result["headline"]


@pytest.mark.slow
def test_a_sound_resume_within_an_accumulation_is_identical(work):
    result = resume(work, "no-gradients")

    assert result["verdict"] == "identical" and "resumes after step 1" in result["headline"], result
    assert any("losses of step 2" in line for line in result["skipped"])
