"""Minimisers: objectives, methods, searches and rules, and the one driver that runs them."""
