"""What the scripts for MiniLM embed."""

SUBJECTS = ["A heron", "The night bus to the harbour", "My neighbour's old grey dog", "Rain"]
ENDINGS = ["waits.", "stopped at noon.", "was late again on the day of the market.", "is back."]
SENTENCES = [f"{subject} {ending}" for subject in SUBJECTS for ending in ENDINGS]
