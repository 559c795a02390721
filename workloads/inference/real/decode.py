"""Continues the same prompts as one padded batch, with a decoding loop of its own."""

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

NAME = "distilbert/distilgpt2"
PROMPTS = ["The lighthouse keeper opened the", "In the first week of spring, the river"]

tokenizer = AutoTokenizer.from_pretrained(NAME, padding_side="left", pad_token="<|endoftext|>")
model = AutoModelForCausalLM.from_pretrained(NAME)
batch = tokenizer(PROMPTS, return_tensors="pt", padding=True)
tokens, mask, cache = batch.input_ids, batch.attention_mask, None
with torch.no_grad():
    for _ in range(16):
        position_ids = (mask.cumsum(1) - 1).clamp(min=0)[:, -tokens.shape[1] :]
        result = model(tokens, past_key_values=cache, attention_mask=mask, position_ids=position_ids)
        tokens, cache = result.logits[:, -1:].argmax(-1), result.past_key_values
        mask = torch.cat([mask, torch.ones_like(tokens)], 1)
