import argparse
import hashlib

import torch
from torch import nn

parser = argparse.ArgumentParser()
parser.add_argument("--until", type=int, default=10)
parser.add_argument("--resume", action="store_true")
args = parser.parse_args()

torch.manual_seed(40)
inputs = torch.randn(10, 32, 16)
targets = inputs.roll(1, -1).tanh()
model = nn.Sequential(nn.Linear(16, 48), nn.GELU(), nn.Dropout(0.1), nn.Linear(48, 16))
opt = torch.optim.AdamW(model.parameters(), lr=5e-3)
done = 0
if args.resume:
    saved = torch.load("last.pt")
    model.load_state_dict(saved["model"])
    opt.load_state_dict(saved["opt"])
    torch.set_rng_state(saved["rng"])
    done = saved["step"]

for step in range(done, args.until):
    loss = nn.functional.mse_loss(model(inputs[step]), targets[step])
    opt.zero_grad()
    loss.backward()
    opt.step()
    print(f"step {step + 1} loss {loss.item():.4f}")

torch.save(
    {
        "model": model.state_dict(),
        "opt": opt.state_dict(),
        "step": args.until,
        "rng": torch.get_rng_state(),
    },
    "last.pt",
)
print(
    "digest",
    hashlib.sha256(b"".join(p.detach().numpy().tobytes() for p in model.parameters())).hexdigest(),
)
