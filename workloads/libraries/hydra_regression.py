"""A Hydra application, which logs and saves into a folder that is named after the time."""

import logging
import time
from pathlib import Path

import hydra
import torch
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig


@hydra.main(version_base=None)  # type: ignore[untyped-decorator]
def main(config: DictConfig) -> None:
    model = torch.nn.Linear(4, 1)
    optimizer = torch.optim.SGD(model.parameters(), config.get("lr", 0.1))
    start = time.time()
    for step in range(5):
        optimizer.zero_grad()
        model(torch.randn(8, 4)).square().mean().backward()
        optimizer.step()
        logging.getLogger(__name__).info("step %d after %f", step, time.time() - start)
    torch.save(model.state_dict(), Path(HydraConfig.get().runtime.output_dir) / "model.pt")


main()
