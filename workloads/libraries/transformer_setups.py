"""Fine-tunes a pretrained transformer in one of several ways that should all train alike."""

import argparse
import tempfile
from typing import Any

import torch
import torch.distributed as dist
import transformers
from torch.distributed.fsdp import fully_shard
from torch.utils.data import DataLoader

MODELS = {"gpt2": "distilbert/distilgpt2", "bert": "sentence-transformers/all-MiniLM-L6-v2"}
SETUPS = ("loop", "trainer", "sdpa", "checkpointing", "accumulation", "fsdp2")
BATCH, LENGTH, STEPS, RATE = 4, 16, 2, 2e-5

SUBJECTS = (
    "The old lighthouse keeper",
    "A tired violinist",
    "Our neighbour's dog",
    "The committee",
)
DEEDS = ("waited.", "walked home through the rain.", "never said a word about it to anyone at all.")


def load(options: argparse.Namespace) -> tuple[Any, list[dict[str, torch.Tensor]]]:
    name, is_causal = MODELS[options.model], options.model == "gpt2"
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    kind = "AutoModelForCausalLM" if is_causal else "AutoModelForSequenceClassification"
    attention = "sdpa" if options.setup == "sdpa" else "eager"
    model = getattr(transformers, kind).from_pretrained(name, attn_implementation=attention)
    texts = [f"{subject} {deed}" for subject in SUBJECTS for deed in DEEDS]
    encoded = tokenizer(
        texts, padding="max_length", max_length=LENGTH, truncation=True, return_tensors="pt"
    )
    ids, masks = encoded["input_ids"], encoded["attention_mask"]
    labels = ids.masked_fill(masks == 0, -100) if is_causal else torch.arange(len(texts)) % 2
    rows = zip(ids, masks, labels)
    return model.train(), [
        dict(zip(("input_ids", "attention_mask", "labels"), row)) for row in rows
    ]


def blocks_of(model: Any) -> Any:
    return model.transformer.h if hasattr(model, "transformer") else model.bert.encoder.layer


def weight_of(batch: dict[str, torch.Tensor]) -> torch.Tensor:
    """How many terms its loss is the mean of."""
    labels = batch["labels"]
    return (labels[:, 1:] >= 0).sum() if labels.dim() == 2 else torch.tensor(len(labels))


def with_trainer(model: Any, rows: Any, options: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(
            folder,
            per_device_train_batch_size=BATCH,
            max_steps=STEPS,
            learning_rate=RATE,
            lr_scheduler_type="constant",
            adam_epsilon=1e-6 if options.bug else 1e-8,
            bf16=options.bfloat16,
            use_cpu=True,
            save_strategy="no",
            report_to=[],
        )
        transformers.Trainer(model, arguments, train_dataset=rows).train()


def prepare(model: Any, options: argparse.Namespace) -> None:
    if options.setup == "sdpa" and options.bug:
        block = blocks_of(model)[2]
        (block.attn if hasattr(block, "attn") else block.attention.self).scaling = 1.0
    if options.setup == "checkpointing":
        model.gradient_checkpointing_enable(
            {"use_reentrant": False, "preserve_rng_state": not options.bug}
        )
    if options.setup == "fsdp2":
        dist.init_process_group("gloo")
        mesh = dist.init_device_mesh("cpu", (dist.get_world_size(),))
        for part in (*blocks_of(model), model):
            fully_shard(part, mesh=mesh)


def with_loop(model: Any, rows: Any, options: argparse.Namespace) -> None:
    prepare(model, options)
    rank, world = (dist.get_rank(), dist.get_world_size()) if dist.is_initialized() else (0, 1)
    micro_batches = 4 if options.setup == "accumulation" else 1
    optimizer = torch.optim.AdamW(model.parameters(), RATE, weight_decay=0.0)
    for _, batch in zip(range(STEPS), DataLoader(rows, BATCH, shuffle=True)):
        for micro in range(micro_batches):
            part = {
                k: v.chunk(micro_batches * world)[micro * world + rank] for k, v in batch.items()
            }
            with torch.autocast("cpu", torch.bfloat16, enabled=options.bfloat16):
                loss = model(**part).loss
            share = weight_of(part) / weight_of(batch) * world
            if options.bug and options.setup == "accumulation":
                share = torch.tensor(1.0 + micro) / 10
            (loss * share).backward()
        if options.bug and options.setup == "fsdp2":
            own = [each.grad.to_local() for each in model.parameters()]
            torch._foreach_div_(own, torch.nn.utils.get_total_norm(own).clamp(min=1.0))
        else:
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("model", choices=MODELS)
    parser.add_argument("setup", choices=SETUPS)
    parser.add_argument("--bfloat16", action="store_true")
    parser.add_argument("--bug", action="store_true")
    options = parser.parse_args()
    torch.manual_seed(SETUPS.index(options.setup))
    model, rows = load(options)
    (with_trainer if options.setup == "trainer" else with_loop)(model, rows, options)


if __name__ == "__main__":
    main()
