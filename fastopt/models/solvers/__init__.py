"""Penalised and wide fits, other minimisers, and the choice among them and plain IRLS."""
