"""Models of the outputs, learned from the evaluated rows, and the rows that they recommend."""

from pymoo_psl.surrogate.models import Surrogate

__all__ = ["Surrogate"]
