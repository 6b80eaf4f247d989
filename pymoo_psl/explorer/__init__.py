"""One offline page on which to choose from a learned set."""

from pymoo_psl.explorer.page import Page, explore

__all__ = ["Page", "explore"]
