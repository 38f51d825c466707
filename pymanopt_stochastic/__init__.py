"""Stochastic optimizers for Pymanopt."""
