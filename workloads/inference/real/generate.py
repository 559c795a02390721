"""Continues two prompts with DistilGPT2."""

import argparse

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

NAME = "distilbert/distilgpt2"
PROMPTS = ["The lighthouse keeper opened the", "In the first week of spring, the river"]

parser = argparse.ArgumentParser()
parser.add_argument("--sample", action="store_true")
parser.add_argument("--no-cache", action="store_true")
parser.add_argument("--dtype", default="float32")
options = parser.parse_args()

tokenizer = AutoTokenizer.from_pretrained(NAME)
model = AutoModelForCausalLM.from_pretrained(NAME, dtype=getattr(torch, options.dtype))
settings = {"max_new_tokens": 16, "do_sample": options.sample, "use_cache": not options.no_cache}
for prompt in PROMPTS:
    inputs = tokenizer(prompt, return_tensors="pt")
    tokens = model.generate(**inputs, **settings, pad_token_id=tokenizer.eos_token_id)
    print(tokenizer.decode(tokens[0]))
