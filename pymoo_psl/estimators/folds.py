"""The cross-validation folds that every penalty is chosen on."""

from sklearn.model_selection import KFold, StratifiedKFold

N_FOLDS = 5
# Shuffled, because files are often sorted; seeded, so that the same data gives the same fit.
FOLDS = KFold(N_FOLDS, shuffle=True, random_state=0)
FOLDS_BY_TASK = StratifiedKFold(N_FOLDS, shuffle=True, random_state=0)
