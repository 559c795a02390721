"""A convolutional autoencoder."""

import torch
from data import batches
from torch import nn


class Autoencoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.Sequential(
            nn.Conv2d(1, 8, 3, stride=2, padding=1),
            nn.SiLU(),
            nn.Conv2d(8, 16, 3, stride=2, padding=1),
            nn.SiLU(),
        )
        self.decoder = nn.Sequential(
            nn.ConvTranspose2d(16, 8, 4, stride=2, padding=1),
            nn.SiLU(),
            nn.ConvTranspose2d(8, 1, 4, stride=2, padding=1),
            nn.Sigmoid(),
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.decoder(self.encoder(x))


torch.manual_seed(7)
net = Autoencoder()
criterion = nn.MSELoss()
opt = torch.optim.Adam(net.parameters(), lr=2e-3)

for i, pictures in enumerate(batches(10), 1):
    x = torch.from_numpy(pictures).unsqueeze(1)
    loss = criterion(net(x), x)
    opt.zero_grad()
    loss.backward()
    opt.step()
    print(f"[{i}] mse={loss.item():.5f}")
