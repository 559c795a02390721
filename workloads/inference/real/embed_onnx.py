"""Embeds the same sentences with MiniLM in ONNX Runtime."""

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from sentences import SENTENCES
from transformers import AutoTokenizer

NAME = "Xenova/all-MiniLM-L6-v2"

tokenizer = AutoTokenizer.from_pretrained(NAME)
session = onnxruntime.InferenceSession(hf_hub_download(NAME, "onnx/model.onnx"))
embeddings = []
for start in range(0, len(SENTENCES), 4):
    feed = dict(tokenizer(SENTENCES[start : start + 4], padding=True, return_tensors="np"))
    (states,) = session.run(None, feed)
    mask = feed["attention_mask"][..., None]
    pooled = (states * mask).sum(1) / mask.sum(1)
    embeddings.append(pooled / np.linalg.norm(pooled, axis=1, keepdims=True))
np.save("embeddings.npy", np.concatenate(embeddings))
