"""The Lightning classifier with its CSV and TensorBoard loggers, and its best checkpoints."""

import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint, Timer
from lightning.pytorch.loggers import CSVLogger, TensorBoardLogger
from lightning_classifier import Classifier
from torch.utils.data import DataLoader, TensorDataset

features = torch.randn(128, 20)
data = TensorDataset(features, (features[:, 0] > 0).long())
lightning.Trainer(
    max_epochs=2,
    log_every_n_steps=1,
    logger=[CSVLogger("csv"), TensorBoardLogger("tensorboard")],
    callbacks=[ModelCheckpoint(monitor="accuracy", save_top_k=2, save_last=True), Timer()],
).fit(Classifier(), DataLoader(data, 32, shuffle=True), DataLoader(data, 64))
