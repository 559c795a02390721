"""A tiny BERT under Hugging Face's Trainer, which evaluates, saves and rotates checkpoints."""

import torch
from transformers import BertConfig, BertForSequenceClassification, Trainer, TrainingArguments

config = BertConfig(
    vocab_size=50, hidden_size=16, num_hidden_layers=1, num_attention_heads=2, intermediate_size=32
)
rows = [{"input_ids": tokens, "labels": tokens[0] % 2} for tokens in torch.randint(50, (32, 8))]
trainer = Trainer(
    model=BertForSequenceClassification(config),
    args=TrainingArguments(
        output_dir="trained",
        num_train_epochs=2,
        logging_steps=2,
        eval_strategy="steps",
        save_steps=2,
        save_total_limit=2,
        load_best_model_at_end=True,
        report_to="tensorboard",
    ),
    train_dataset=rows,
    eval_dataset=rows[:8],
)
trainer.save_metrics("train", trainer.train().metrics)
trainer.save_state()
trainer.save_model()
