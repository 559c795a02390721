"""A small image classifier."""

import torch
import torch.nn.functional as F
from data import batches
from torch import nn


class Net(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv2d(3, 8, 3, padding=1),
            nn.BatchNorm2d(8),
            nn.ReLU(),
            nn.MaxPool2d(2),
            nn.Conv2d(8, 16, 3, padding=1),
            nn.BatchNorm2d(16),
            nn.ReLU(),
            nn.MaxPool2d(2),
        )
        self.fc1 = nn.Linear(16 * 4 * 4, 32)
        self.fc2 = nn.Linear(32, 10)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = torch.flatten(self.features(x), 1)
        return self.fc2(F.relu(self.fc1(x)))


torch.manual_seed(1)
model = Net()
optimizer = torch.optim.SGD(model.parameters(), lr=0.02, momentum=0.9)

for step, (images, labels) in enumerate(batches(10), 1):
    optimizer.zero_grad()
    logits = model(torch.from_numpy(images).permute(0, 3, 1, 2).contiguous())
    loss = F.cross_entropy(logits, torch.from_numpy(labels))
    loss.backward()
    optimizer.step()
    print(f"step {step}: loss {loss.item():.4f}")
