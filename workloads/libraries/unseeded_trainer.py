"""A Hugging Face `Trainer` whose model, data and augmentation in workers have no seed."""

import numpy as np
import torch
from transformers import BertConfig, BertForSequenceClassification, Trainer, TrainingArguments


class Sentences(torch.utils.data.Dataset):
    def __init__(self):
        self.tokens = np.random.randint(1, 100, size=(48, 12))

    def __len__(self):
        return len(self.tokens)

    def __getitem__(self, index):
        kept = np.random.default_rng().random(12) > 0.1
        return {"input_ids": torch.from_numpy(self.tokens[index] * kept), "labels": index % 2}


if __name__ == "__main__":
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2}
    model = BertForSequenceClassification(BertConfig(vocab_size=100, num_hidden_layers=2, **sizes))
    data = Sentences()
    arguments = TrainingArguments(
        "out", num_train_epochs=2, dataloader_num_workers=2, use_cpu=True, report_to=[]
    )
    Trainer(model, arguments, train_dataset=data).train()
