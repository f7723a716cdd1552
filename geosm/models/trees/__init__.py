"""Tree models of every library in one form, and the kernels that run it."""

from geosm.models.trees.form import Trees

__all__ = ["Trees"]
