# Runs the command as it is: no seed, no variable, no switch.
pin: []
