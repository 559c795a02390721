"""One folder for each framework. Its `adapter.install` runs once the script has imported it."""
