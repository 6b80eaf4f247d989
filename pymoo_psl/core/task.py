"""What a run is to learn."""

from dataclasses import dataclass

from pymoo_psl.arrays import Floats
from pymoo_psl.core.exchange import Domain
from pymoo_psl.scalarizations import Scalarization


@dataclass(frozen=True, eq=False)
class Task:
    """The problem's shape and the user's settings. `starts` are in unit variables."""

    domain: Domain
    scalarization: Scalarization
    starts: Floats
    ideal: Floats | None = None
    nadir: Floats | None = None
    #: The most rows in a generation.
    batch_size: int | None = None
    #: Whether to spend computer time to save evaluations; if None, the budget decides.
    costly: bool | None = None
    #: Whether whoever evaluates follows `Training.space` when that changes.
    zooms: bool = False
    #: Whether the user vouches for exact gradients, which make a small budget go far.
    differentiable: bool = False
