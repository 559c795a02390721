"""The places where chance reaches a script. Each value goes through the tape, unless an
experiment has `pinned` its source.
"""
