"""What every part of the agent builds on. It imports none of the other folders."""
