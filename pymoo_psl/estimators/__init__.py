"""Linear models for every trade-off between several risks, estimated from few labels."""

try:
    import sklearn  # noqa: F401
except ModuleNotFoundError as error:
    raise ImportError(
        "pymoo_psl.estimators needs scikit-learn. Install the `estimators` extra: "
        'pip install "pymoo-psl[estimators]"'
    ) from error

from pymoo_psl.estimators.direct import DirectRegressor
from pymoo_psl.estimators.fair import FairRegressor
from pymoo_psl.estimators.problem import RegressionProblem
from pymoo_psl.estimators.sparse import SparseRegressor
from pymoo_psl.estimators.synthetic import SparseTasks, make_sparse_tasks
from pymoo_psl.estimators.two_stage import TwoStageRegressor

__all__ = [
    "DirectRegressor",
    "FairRegressor",
    "RegressionProblem",
    "SparseRegressor",
    "SparseTasks",
    "TwoStageRegressor",
    "make_sparse_tasks",
]
