"""The constants of the default plan, each with its reason.

`benchmarks/ablation.py` measures what one is worth. Lengths among the variables are in widths of
the unit box, and those among the objectives in their ranges over the front.
"""

# Limits on time and memory

# Without a budget, a run stops on evidence, and at the latest after so many rows or rounds.
DEFAULT_ROWS, MOST_ROUNDS = 300_000, 10
# A run gives up if this many first rows all fail.
MOST_FAILED_ROWS = 1000
# The most numbers in the store of rows, in one batch of rows, and in a solver's Jacobians.
MOST_NUMBERS = 4_000_000
# The best rows, and the nodes, are thinned beyond this many: dominance among them takes time.
MOST_BEST_ROWS = 10_000
# Up to this many rows, comparing all pairs is quicker than sorting.
MOST_PAIRWISE = 400
# Up to this many variables, a full Hessian is quicker than one from this many stored steps.
MOST_DENSE_VARIABLES, STORED_STEPS = 48, 6
# Beyond this many variables, differences that cost too much probe a subspace of this size.
MOST_FULLY_PROBED, SUBSPACE = 64, 24
# Beyond this many constraints, only those nearest to being violated shape a step.
MOST_CONSTRAINTS = 64

# The scale

# Every objective counts this much of the others, or weakly dominated outliers would stretch the
# scale. With four objectives or more they are the rule, and the nodes too sparse to miss them.
TILT, MANY_OBJECTIVES_TILT = 3e-4, 1e-2
# A heavy tail, as of a total violation, hides real gains in a tiny share of the range. The tilt
# then goes by the objective's spread over the box, down to this share of its range.
LEAST_BULK = 1e-5
# What the search can tell apart: less is not worth a step, or replacing a node and its links.
PRECISION = 1e-6
# A surface is sampled more coarsely than a curve, so its nodes may be this many times less precise.
# Sparse ones may not, as nothing else shows that they lag.
COARSENESS = 18
# Among thousands of noisy rows, some look this many standard deviations better than they are.
NOISE_ALLOWANCE = 5
# A scale, or a box, counts as another one when it is this many times as large.
OTHER_SCALE = 1000

# The last part of a run, whose gain tells whether it has converged.
LATE_SHARE = 0.2

# Rounds

# Per number of objectives: nodes in the first round, growth per round, and nodes in the last.
# With these, straight links between the last round's nodes lose less than sampling them does.
LADDERS = {2: (12, 4.5, 240), 3: (30, 6.0, 1000), 4: (60, 6.0, 2000), 6: (60, 6.0, 480)}
# The most steps of a round, and the fewest that are worth starting one for.
MOST_STEPS, FEWEST_STEPS = 16, 4
# The most that a round takes of the budget that is left: on a rugged landscape it achieves little,
# and the searches need the rest. The last round leaves only enough for its links.
ROUND_SHARE, LAST_SHARE = 0.13, 0.92
# After a rough round, the next plans with only this share of a fixed budget.
SHARE_WHEN_ROUGH = 0.4
# A round ends when only this share of its rows still move.
STRAGGLER_SHARE = 0.1
# A round was rough if more than this share of its nodes did not settle, or fewer of its links held.
ROUGH_SHARE = 0.4
# How far a node may end from its aim, in spacings: more would leave gaps, less takes more steps.
SLACK = 0.05
# Among many objectives most of a lattice would miss the front, so this share of the directions
# goes through known solutions.
OWN_SHARE = 0.7
# The most of a budget for each side task: a look for other basins, the ends, the last links.
SIDE_SHARE = 0.07

# An end gets this many steps, as along a winding valley, and again while it moves by this much.
END_STEPS, END_SHIFT = 60, 0.003
# The most of the links that one pass refines.
REFINED_SHARE = 0.1
# The most passes, and the share of hypervolume that one must gain for the next to follow.
MOST_REFINEMENTS, LEAST_REFINEMENT = 8, 4e-6

# Links

# One midpoint cannot vouch for a link longer than this on a curve; more with each dimension.
LONGEST_LINK = 0.2
# How far a midpoint may fall outside the box of its ends, as a share of their distance.
MIDPOINT_SLACK = 0.15
# Nodes closer than this share of the spacing add nothing.
LEAST_SEPARATION = 0.125
# A solution this many spacings from every node shows a part of the front that was missed.
FAR = 1.5
# A solution this far ahead of the mesh is clearly better, however coarse the links are.
CLEAR_LEAD = 0.01
# The fewest solutions that a result should have.
LEAST_SOLUTIONS = 100

# The searches between rounds

# The population. A small budget gets a smaller one, so that it lasts for more generations.
POPULATION, LEAST_POPULATION = 50, 16
# Generations after which the gain is judged, and that may pass without one once a search has won.
EPOCH, PATIENCE = 16, 140
# The most that the searches take of the budget that is left, when a round is to follow.
SEARCH_SHARE = 0.75
# Shares of hypervolume that a search gains: enough to go on, and enough to put off finer rounds.
NOTABLE_GAIN, MOVING_GAIN = 5e-4, 3e-3
# Beyond this many variables, random changes find nothing that gradients do not.
MOST_EVOLVED_VARIABLES = 300
# In a mixed population, about this many discrete choices are kept for each further row of one.
VARIETY = 4
# The distribution index of crossover and mutation (Deb and Agrawal).
DISTRIBUTION_INDEX = 20
# The share of children made from a difference of members, which follows slanted valleys.
DIFFERENTIAL_SHARE = 0.06
# This share of the mutations leaps anywhere, to reach a far basin.
LEAPING_SHARE = 0.25
# Mutated variables per child. A child this close to its parent is mutated in any case.
MUTATIONS, COPY_DISTANCE = 0.7, 1e-2

# A search that gains nothing still gets this share of the rows: more when all of them have stalled
# and a budget is there to be spent.
IDLE_SHARE, STALLED_SHARE = 0.1, 0.5
# A step with an exact gradient takes few rows, but the time of this many generations.
STEP_GENERATIONS = 3
# This share of the children come from a population that ignores the constraints.
RELAXED_SHARE = 0.3
# The outputs count as convex if this share of the tangents pass below the other rows, and the
# variables as coupled if this share of the swaps between two solutions do harm.
CONVEX_SHARE, COUPLED_SHARE = 0.9, 0.6
# Evolution that gains this much in an epoch is not interrupted, even under a fixed budget.
SURGING_GAIN = 0.05
# A shift is by a difference among this many neighbours, blurred by this share of its length.
NEIGHBOURS, BLUR = 16, 0.3
# A single variable steps by between these powers of ten, or this often takes another's value.
VARIED_POWERS, COPIED_SHARE = (-2.5, -0.5), 0.3
# The adaptive strategy's goals, and their steps per square root of the variables: enough to close
# in on a basin.
ADAPTIVE_GOALS, ADAPTIVE_STEPS = 8, 20
# The size of its first steps, when it starts afresh.
WIDE_STEP = 0.3
# The most goals in an epoch of gradient steps or cutting planes.
MOST_GOALS = 12
# The latest tangents that are kept for cutting planes.
MOST_REMEMBERED = 300
# Children that a regression judges for each that is evaluated, and the latest rows that it fits.
SCREENING, FITTED_ROWS = 20, 1000
# The rows at which its misses are made up for: the population, and the latest.
ANCHORS = 200
# A count with fewer values than this gets a term for each of them.
MOST_LEVELS = 25
# After a move among whole numbers, the steps for the other variables; the share of such moves that
# follow slopes, and the most variables that each of those probes.
HOP_STEPS, SLOPED_SHARE, MOST_SLOPES = 3, 0.75, 12

# Sequential quadratic programming

# Before any curvature is known, a step crosses this much of the box.
FIRST_STEP = 0.2
# How far around the objectives the planes of a loss must hold, at most.
MOST_REACH = 0.05
# A step is credited with at least this share of the curvature that was assumed for it (Powell's
# damping), so steps grow fivefold where the loss is flat.
LEAST_CURVATURE = 0.2
# The same for the angle between a step and the change in gradient, or the update would explode.
LEAST_COSINE = 1e-3
# Until a step has met the curvature it expected, its gain must be this far below the tolerance.
DOUBT = 0.003
# An inverse Hessian may grow to this multiple of its first guess. Beyond, rounding spoils steps.
MOST_GROWTH = 3e4
# The merit charges a violation at twice its multiplier, and at least this much per box width.
LEAST_PENALTY = 0.1
# The last steps only regain feasibility, and aim this share of the violation beyond the boundary.
RESTORING_STEPS, OVERSHOOT = 2, 0.3
# Steps keep this far from every inequality, so that rounding does not break it.
CLEARANCE = 1e-9
# Between two points lies a kink if the gradient turns by this many times its size per box width.
LEAST_TURN = 20
# The most passes in which a step's programme changes the bounds of all rows at once.
BOUND_PASSES = 6
# With a full Hessian, it goes on row by row after so many passes, or when only so few are left.
SHARED_PASSES, FEW_ROWS = 3, 40
# Makes dependent constraints solvable, and turns contradictory ones into least squares.
RIDGE = 1e-12
