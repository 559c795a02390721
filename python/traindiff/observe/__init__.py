"""Watches what any Python script does, whatever its framework."""
