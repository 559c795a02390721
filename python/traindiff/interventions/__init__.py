"""Changes that experiments make inside the process, each in the module of its request's name.

Every process of the command reads the same requests, so they reach workers and children.
"""
