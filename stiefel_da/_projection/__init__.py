"""The paper's method: its cost, without and with classes, and the transformers that minimise it."""
