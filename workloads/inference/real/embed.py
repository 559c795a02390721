"""Embeds some sentences with MiniLM."""

import argparse

import numpy as np
import torch
from sentences import SENTENCES
from transformers import AutoModel, AutoTokenizer

NAME = "sentence-transformers/all-MiniLM-L6-v2"

parser = argparse.ArgumentParser()
parser.add_argument("--attention", default="eager")
parser.add_argument("--batch", type=int, default=8)
options = parser.parse_args()

tokenizer = AutoTokenizer.from_pretrained(NAME)
model = AutoModel.from_pretrained(NAME, attn_implementation=options.attention)
embeddings = []
with torch.no_grad():
    for start in range(0, len(SENTENCES), options.batch):
        batch = tokenizer(SENTENCES[start : start + options.batch], padding=True, return_tensors="pt")
        states = model(**batch).last_hidden_state
        mask = batch.attention_mask.unsqueeze(-1)
        pooled = (states * mask).sum(1) / mask.sum(1)
        embeddings.append(torch.nn.functional.normalize(pooled))
np.save("embeddings.npy", torch.cat(embeddings).numpy())
