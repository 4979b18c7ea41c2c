"""The constants for optional stops, fitted on prizes and limits generated for TSPLIB's points."""

# Annealing
INITIAL_SKIP_OUTPUT = 0.45  # of the currently skipped stops
EXCITATION_FACTOR = 0.8  # relative to that of a tour through all stops
DECODE_START_FRACTION = 0.36  # of the rounds
DEFAULT_NOISE = 0.03
PRIZE_NOISE = 0.06  # the maximum on a long route, relative to the prize
SHORT_ROUTE_NODES = 10.0  # up to this visited count, noise has its full range
SHORT_ROUTE_OCTAVES = 6.0  # by which it may then exceed the setting
TEMPERATURE = 0.3  # the maximum accepted loss of merit, in mean prizes
SHORT_ROUTE_TEMPERATURE = 3.0
NOISE_OCTAVES = 0.7  # the random variation between windows
OUTLIER_FACTOR = 10  # times a route's median prize
OUTLIER_EXCLUSION_FRACTION = 0.75  # of the routes, to which anneals add no outlier

# The limit. A softness is a fraction of the limit.
RESTART_SOFTNESS = 3.5
RESTART_DUAL_STEP_SIZE = 0.25  # per round; with a larger one, the length oscillates
WINDOW_SOFTNESS = 1.7  # divided by the visited count to the power SOFTNESS_EXPONENT
SOFTNESS_EXPONENT = 0.3
SOFTNESS_OCTAVES = 1.0  # its random variation between windows
WINDOW_DUAL_STEP_SIZE = 0.24  # per window
DUAL_STEP_NODES = 80.0  # over the visited count, limits that: a long route responds slowly
WINDOW_LENGTH_SMOOTHING = 0.3  # the weight of the last round in the length that a window sees
ROUNDING_NOISE = 120.0  # the maximum on a stop's rate, times the visited count
MAX_EXTRA_LINKS = 7.0  # of mean length, which a rounding may remove and fill again
ROUNDING_INTERVAL = 8.0  # the work between two roundings, relative to that of one

# Windows
DEFAULT_WINDOW = 32
NODES_PER_WINDOW_NODE = 2500  # enlarges it, as applying a window takes linear time
WINDOW_ROUNDS_FACTOR = 0.36  # of a restart's rounds, for the smallest window
WINDOW_ROUNDS_EXPONENT = 0.24  # of the window's size
WINDOW_PARETO_EXPONENT = 2.6  # of their sizes
WINDOW_PRICING_PASSES = 1.2  # on average
TOURNAMENT_SIZE = 3  # for a window's centre

# Restarts. Coverage is the mean number of windows that contain a visited node.
DEFAULT_ROUNDS = 80
RESTART_PRICING_PASSES = 1.2
RESTART_SIZE_FACTOR = 8  # a restart anneals this many nodes per visited node
SEEDED_FRACTION = 0.75  # of the restarts, which begin from a route through a random stop
CANDIDATE_COVERAGE = 5
INCUMBENT_COVERAGE = 15
RECOMBINATION_ROUNDS_FACTOR = 0.4
