"""Modules that are compiled once per instruction set; `_fastopt.dispatch` finds the right build."""
