"""Probe readings as users keep them."""
