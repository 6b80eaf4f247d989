"""How far a row ventures from those that had values, towards those that failed."""

import numpy as np
from scipy.optimize import nnls

from pymoo_psl.arrays import Floats
from pymoo_psl.core.points import Points

# The nearest rows that span the hull, and how strictly their shares must sum to one.
MOST_ROWS, STRICTNESS = 100, 100


def failure_risk(Z: Floats, rows: Points) -> Floats:
    """Per row of `Z`, the chance that failures begin before it is reached.

    They are taken to begin anywhere between the convex hull of the `rows` with values and a failed
    one beyond it. Within that hull the risk is zero.
    """
    failed, others, risk = rows.Z[rows.failed], rows.Z[~rows.failed], np.zeros(len(Z))
    for k, z in enumerate(Z if len(failed) else ()):
        near = others[np.linalg.norm(others - z, axis=1).argsort()[:MOST_ROWS]] - z
        system = np.column_stack([near, np.full(len(near), STRICTNESS)]).T
        shares = nnls(system, np.r_[0 * z, STRICTNESS], maxiter=30 * len(near))[0]
        inward = shares @ near / shares.sum()
        heights = (z + inward - failed) @ inward
        risk[k] = inward @ inward / heights[heights > 1e-12].min(initial=np.inf)
    return risk
