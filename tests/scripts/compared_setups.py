"""One training, set up as the words on the command line say. For test_compare_faults.py."""

import sys

import torch
import torch.distributed as dist
from torch import nn
from torch.nn import functional as F
from torch.utils.data import DataLoader, DistributedSampler

WORDS = set(sys.argv[1:])
BATCH, EXAMPLES, IGNORE = 8, 20, -100  # An epoch ends with a smaller batch.


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(30, 12)
        self.norm = nn.LayerNorm(12, eps=1e-3 if "epsilon" in WORDS else 1e-5)  # epsilon
        self.up = nn.Linear(12, 24)
        self.drop = nn.Dropout(0.2 if "dropout" in WORDS else 0)
        self.down = nn.Linear(24, 12)
        self.head = nn.Linear(12, 30)

    def forward(self, tokens):
        x = self.embed(tokens)
        hidden = self.drop(F.silu(self.up(self.norm(x))))
        if "detach" in WORDS:
            hidden = hidden.detach()  # detach
        if "halved" in WORDS:
            hidden = hidden * 0.5  # halved
        return self.head(x + self.down(hidden))


def examples():
    random = torch.Generator().manual_seed(7)
    return [torch.randint(1, 30, (5 + i % 4,), generator=random) for i in range(EXAMPLES)]


def collate(rows):
    tokens = nn.utils.rnn.pad_sequence(rows, batch_first=True)
    labels = tokens % 7
    if "padding_counts" in WORDS:
        return tokens, labels
    return tokens, labels.masked_fill(tokens == 0, IGNORE)


def wrapped(model):
    if "ddp" in WORDS:
        return nn.parallel.DistributedDataParallel(model)
    if "fsdp1" in WORDS:
        from torch.distributed.fsdp import FullyShardedDataParallel

        return FullyShardedDataParallel(
            model, device_id=torch.device("cpu"), use_orig_params="orig" in WORDS
        )
    if "bad_pass" in WORDS:
        from torch._inductor import config

        def subtract(graph):
            for node in graph.find_nodes(op="call_function", target=torch.ops.aten.add.Tensor):
                if "x + self.down" in node.meta.get("stack_trace", "") and len(node.users) > 0:
                    node.target = torch.ops.aten.sub.Tensor

        config.post_grad_custom_pre_pass = subtract
    return torch.compile(model) if "inductor" in WORDS else model


def train():
    if WORDS & {"ddp", "fsdp1"}:
        dist.init_process_group("gloo")
    world = dist.get_world_size() if dist.is_initialized() else 1
    torch.manual_seed(5 if "other_seed" in WORDS else 0)
    model = wrapped(Tagger())
    config = {"weight_decay": 0.3 if "decay" in WORDS else 0.1}  # decay
    limit = 0.05 if "tight" in WORDS else 0.5
    optimizer = torch.optim.AdamW(model.parameters(), 0.01, **config)
    schedule = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.9)
    scaler = torch.amp.GradScaler("cpu", enabled="scaler" in WORDS)
    sampler = DistributedSampler(examples(), shuffle="shuffle" in WORDS) if world > 1 else None
    shuffles = "shuffle" in WORDS and sampler is None
    loader = DataLoader(examples(), BATCH // world, shuffles, sampler, collate_fn=collate)
    for epoch in range(2):
        if sampler is not None and "one_order" not in WORDS:
            sampler.set_epoch(epoch)
        for tokens, labels in loader:
            count = (labels != IGNORE).sum()
            if world > 1:
                dist.all_reduce(count)
            size = 2 if "accumulate" in WORDS else BATCH
            for part, wanted in zip(tokens.split(size), labels.split(size)):
                with torch.autocast("cpu", enabled="bfloat16" in WORDS):
                    logits = model(part).float()
                loss = F.cross_entropy(logits.mT, wanted, reduction="sum") * world / count
                scaler.scale(loss).backward()
                if "hasty" in WORDS:
                    schedule.step()  # hasty
            if "scaled_clip" not in WORDS:
                scaler.unscale_(optimizer)
            if "fsdp1" in WORDS:
                model.clip_grad_norm_(0.5)
            else:
                nn.utils.clip_grad_norm_(model.parameters(), limit)  # scaled_clip
            scaler.step(optimizer)
            scaler.update()
            if "hasty" not in WORDS:
                schedule.step()
            if "uncleared" not in WORDS:
                optimizer.zero_grad()


def train_with_lightning():
    import lightning

    class Task(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.tagger = Tagger()

        def training_step(self, batch):
            return F.cross_entropy(self.tagger(batch[0]).mT, batch[1])

        def configure_optimizers(self):
            optimizer = torch.optim.AdamW(self.parameters(), 0.01, weight_decay=0.1)
            schedule = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.9)
            return [optimizer], [{"scheduler": schedule, "interval": "step"}]

    lightning.seed_everything(3)
    trainer = lightning.Trainer(max_epochs=2, gradient_clip_val=0.5, barebones=True)
    trainer.fit(Task(), DataLoader(examples(), BATCH, shuffle=True, collate_fn=collate))


train_with_lightning() if "lightning" in WORDS else train()
