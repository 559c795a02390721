"""An LSTM text classifier."""

import torch
from data import TOPICS, WORDS, batches
from torch import nn


class Classifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(WORDS, 12)
        self.lstm = nn.LSTM(12, 24, batch_first=True)
        self.fc = nn.Linear(24, TOPICS)
        # One bias for each gate, as in the textbook LSTM.
        nn.init.zeros_(self.lstm.bias_hh_l0).requires_grad_(False)

    def forward(self, text: torch.Tensor) -> torch.Tensor:
        outputs, _ = self.lstm(self.embedding(text))
        return self.fc(outputs[:, -1])


def train() -> None:
    torch.manual_seed(42)
    model = Classifier()
    optimizer = torch.optim.SGD([p for p in model.parameters() if p.requires_grad], lr=0.5)
    for step, batch in enumerate(batches(10), 1):
        logits = model(torch.as_tensor(batch["text"]))
        loss = nn.functional.cross_entropy(logits, torch.as_tensor(batch["topic"]))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        print(step, round(loss.item(), 4))


if __name__ == "__main__":
    train()
