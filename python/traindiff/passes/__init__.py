"""Forward passes and fits: calls of a model that take no gradient step."""
