"""The edge network's constants, fitted together for gap against time on varied instances.

Lengths are in units of the local scale: the typical cost of a city's cheapest edges.
"""

# Scaling
OFFSET_FRACTION = 0.6  # of a city's cheapest edge, subtracted from all its edges
SCALE_EDGE_COUNT = 2
SCALE_SMOOTHING = 0.33  # towards the neighbours' scales
MIN_SCALE_PER_COST = 0.22  # an edge's scale is at least this fraction of its cost
MAX_COST = 1e30  # so that big-M entries and their sums stay finite in float32

# PDHG iterations
ITERATIONS_PER_ROUND = 7
PRIMAL_WEIGHT = 1.4  # primal against dual step sizes
PRIMAL_WEIGHT_OCTAVES = 0.57  # its random variation between anneals
CUT_STEP_FACTOR = 1.1
INITIAL_DEGREE_DUAL = 0.55
INITIAL_TOUR_OUTPUT = 0.45  # of the current tour's edges
MIN_ACTIVITY = 0.2  # the fraction of a saturated edge's weight that limits the dual step sizes
ACTIVITY_DECAY = 0.73  # per round
DEGREE_DAMPING = 0.47  # accounts for the inactive edges, in edge weights
CUT_DAMPING = 0.44

# Active set
ACTIVATION_MARGIN = 0.095  # an edge becomes active when its field is this close to moving it
DRIFT_FACTOR = 1.4  # a dual variable's expected change, relative to that of the last round
INITIAL_DEGREE_DRIFT = 0.16
INITIAL_CUT_DRIFT = 1.65

# Cut separation. Both kinds of cut are violated below a boundary strength of 2.
SEPARATION_INTERVAL = 2  # rounds
SUBTOUR_THRESHOLD = 1.62
BLOSSOM_THRESHOLD = 1.77
SUBTOUR_NESTING_MARGIN = 0.17  # a cluster must be this much more violated than the cuts inside it
BLOSSOM_NESTING_MARGIN = 0.4
NESTING_DECAY = 0.04  # the fraction by which that requirement relaxes with each merge
MAX_IDLE_ROUNDS = 4  # with a dual value of 0, before a cut is removed

# Annealing
DEFAULT_ROUNDS = 54  # for all cities
WINDOW_ROUNDS_FACTOR = 0.6  # for the smallest window
WINDOW_ROUNDS_EXPONENT = 0.24  # of the window's size
RECOMBINATION_ROUNDS_FACTOR = 1.1
RELAXATION_FRACTION = 0.31  # of the rounds, before self-excitation starts
FINAL_EXCITATION = 0.62
EXCITATION_EXPONENT = 0.83
DECODE_START_FRACTION = 0.36  # of the rounds
DECODE_INTERVAL = 4  # rounds
ABORT_START_FRACTION = 0.52  # of the rounds
ABORT_EXCESS = 0.0048  # per city: a window that costs this much more than the tour is aborted
DEFAULT_NOISE = 0.017
WINDOW_NOISE_OCTAVES = 0.72  # its random variation between windows
RECOMBINATION_NOISE_FACTOR = 0.9

# Pricing
PRICING_INTERVAL = 8  # rounds before each pass
PRICING_MARGIN = 0.1  # an edge is added when its reduced cost is below this
WINDOW_PRICING_PASSES = 0.53  # on average
RESTART_PRICING_PASSES = 0.45  # on average, for all restarts but the first
THOROUGH_PRICING_PASSES = 3  # where the candidates miss more edges than a triangulation does
FULL_PRICING_CITIES = 1500  # pricing takes quadratic time, so larger windows get fewer passes

# Windows
DEFAULT_WINDOW = 115
WINDOW_PARETO_EXPONENT = 2.1  # of their sizes
WINDOW_GROWTH = 0.2  # of the smallest window, per mean visit count
MAX_WINDOW_GROWTH = 4
MAX_WINDOW_CITIES = 10_000
HOP_WINDOW_FRACTION = 0.47  # of the windows, which grow by hop count rather than by distance
MAX_TOUR_HOP_DISCOUNT = 0.6  # for a hop along the tour
MAX_LONG_HOP_EXPONENT = 0.85  # by which hops favour long edges
TOURNAMENT_SIZE = 6  # for a window's centre
CENTRE_LENGTH_EXPONENT = 0.72  # by which a long tour edge favours a centre
VISIT_EXPONENT = 0.7  # a large window counts as less than one visit
VISIT_RETENTION = 0.5  # the fraction of its visit count that a city keeps after an improvement

# Restarts. Coverage is the mean number of windows that contain a city.
MAX_ANNEAL_CITIES = 100_000
FIRST_COVERAGE = 5  # after the first restart, for 1,000 cities
COVERAGE_EXPONENT = 0.3  # of the city count
RESTART_ROUNDS_EXPONENT = 0.3  # of the thousands of cities, for all restarts but the first
MAX_RESTART_ROUNDS_FACTOR = 2
CANDIDATE_COVERAGE = 3
SHARED_CITY_VISITS = 5  # the initial count where a candidate tour has the incumbent's edges
INCUMBENT_COVERAGE = 1  # after each recombination
PARENT_COUNT = 6  # the candidate tours, or the offspring, in a recombination
DISPUTE_EXPONENT = 2  # by which differences from those tours favour a window's centre
DISPUTED_COVERAGE = 1.5  # by anneals of all the nodes where they differ
MAX_DISPUTED_ANNEALS = 6
DISPUTED_NOISE_FACTOR = 2
NOISE_OCTAVES_PER_RESTART = 1.0  # by which the range of the noise multiplier widens
MAX_NOISE_OCTAVES = 4.5

# Population
MIN_POPULATION_CITIES = 2000  # below this, anneals of the incumbent gain as much as offspring
POPULATION_SIZE = 32  # the recent candidate tours that offspring are bred from
MIN_POPULATION_SIZE = 5
OFFSPRING_WORK_FRACTION = 0.2  # at most, of all work

# Crossover
POOL_ROWS_PER_CITY = 24
MAX_POOL_ROWS = 1_000_000
CROSSOVER_WORK_FRACTION = 0.05  # at most, of the work of the anneals before it
RECOMBINATION_CROSSOVER_WORK = 2500  # per city, at most, after a recombination
MAX_CROSSOVER_WORK = 1.5e7  # after a recombination, as the other threads wait meanwhile
