"""Write random problem files of each kind. A file's length is proportional to `size`."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

ROAD_TIMES_FILE = "times.csv"
VECTOR_DIMENSIONS = 128
LATENT_DIMENSIONS = 16
VECTOR_CLUSTER_COUNT = 100


def write_rows(path: Path, header: str, rows: NDArray[Any], fmt: str = "%d") -> Path:
    np.savetxt(path, rows, fmt, header=header, comments="")
    return path


def generate_clustered_points(size: int) -> NDArray[np.float64]:
    """Return points in Gaussian clusters of unequal spread, centred in the unit square."""
    rng = np.random.default_rng(size)
    centres = rng.random((size // 200 + 3, 2))
    spreads = rng.uniform(0.1, 3, len(centres))
    clusters = rng.integers(len(centres), size=size)
    offsets = rng.normal(size=(size, 2)) * spreads[clusters, None] * 3 / math.sqrt(size + 2000)
    return centres[clusters] + offsets


def generate_clustered_vectors(count: int) -> NDArray[np.float64]:
    """Return vectors that resemble embeddings: clusters in a subspace, plus noise."""
    rng = np.random.default_rng(1)
    noise = rng.standard_normal((count, VECTOR_DIMENSIONS), np.float32)
    centres = 2 * rng.standard_normal((VECTOR_CLUSTER_COUNT, LATENT_DIMENSIONS))
    latent = rng.choice(centres, count) + rng.standard_normal((count, LATENT_DIMENSIONS))
    return 0.5 * noise + latent @ rng.standard_normal((LATENT_DIMENSIONS, VECTOR_DIMENSIONS))


def write_points(directory: Path, size: int) -> Path:
    header = f"TYPE: TSP\nDIMENSION: {size}\nEDGE_WEIGHT_TYPE: EUC_2D\nNODE_COORD_SECTION"
    rows = np.column_stack((np.arange(size) + 1, 1e6 * generate_clustered_points(size)))
    return write_rows(directory / "points.tsp", header, rows, "%d %.2f %.2f")


def write_stops(directory: Path, size: int) -> Path:
    rows = np.column_stack((np.arange(size), (45, 5) + 8 * generate_clustered_points(size)))
    return write_rows(directory / "stops.csv", "name,latitude,longitude", rows, "stop %d,%.6f,%.6f")


def generate_road_times(stop_count: int) -> NDArray[np.float64]:
    points = generate_clustered_points(stop_count)
    detours = np.random.default_rng(stop_count).uniform(1, 1.4, (stop_count, stop_count))
    return 1e5 * np.linalg.norm(points - points[:, None], axis=2) * detours


def write_asymmetric_matrix(directory: Path, size: int) -> Path:
    lengths = generate_road_times(math.isqrt(size))
    header = (
        f"TYPE: ATSP\nDIMENSION: {len(lengths)}\nEDGE_WEIGHT_TYPE: EXPLICIT\n"
        "EDGE_WEIGHT_FORMAT: FULL_MATRIX\nEDGE_WEIGHT_SECTION"
    )
    return write_rows(directory / "matrix.atsp", header, lengths)


def write_stops_with_road_times(directory: Path, size: int) -> Path:
    """Return the sheet of stops, and write `size` origin-destination rows to ROAD_TIMES_FILE."""
    times = generate_road_times(math.isqrt(size))
    rows = np.column_stack((*np.indices(times.shape).reshape(2, -1), times.ravel()))
    write_rows(directory / ROAD_TIMES_FILE, "from,to,seconds", rows, "stop %d,stop %d,%.1f")
    return write_stops(directory, len(times))


def write_stops_with_prizes(directory: Path, size: int) -> Path:
    """Scale the points so that a tour of all has a length of about 600, whatever their number."""
    points = generate_clustered_points(size) * 1000 / math.sqrt(size)
    rows = np.column_stack((points, np.random.default_rng(size).integers(1, 100, size)))
    return write_rows(directory / "prizes.csv", "x,y,prize", rows, "%.6f,%.6f,%d")


def write_strokes(directory: Path, size: int) -> Path:
    starts = 1000 * generate_clustered_points(size)
    ends = starts + np.random.default_rng(size).normal(size=(size, 2)) * 1000 / math.sqrt(size)
    rows = np.hstack((starts, ends))
    return write_rows(directory / "strokes.csv", "x1,y1,x2,y2", rows, "%.3f,%.3f,%.3f,%.3f")


def write_vectors(directory: Path, size: int) -> Path:
    np.save(path := directory / "vectors.npy", generate_clustered_vectors(size))
    return path


def write_triples(
    path: Path, node_count: int, size: int, min_weight: int, *, has_diagonal: bool
) -> Path:
    rng = np.random.default_rng(size)
    endpoints = np.unique(np.sort(rng.integers(node_count, size=(size, 2)), axis=1), axis=0) + 1
    endpoints = endpoints[has_diagonal | (endpoints[:, 0] < endpoints[:, 1])]
    rows = np.column_stack((endpoints, rng.integers(min_weight, 100, len(endpoints))))
    return write_rows(path, f"{node_count} {len(rows)}", rows)


def write_sparse_cut(directory: Path, size: int) -> Path:
    return write_triples(directory / "cut.txt", size // 5, size, 1, has_diagonal=False)


def write_dense_qubo(directory: Path, size: int) -> Path:
    return write_triples(
        directory / "qubo.sparse", math.isqrt(2 * size), size, -99, has_diagonal=True
    )


def write_assignment(directory: Path, size: int) -> Path:
    rng = np.random.default_rng(size)
    points = generate_clustered_points(math.isqrt(size))
    flows = rng.integers(10, size=(len(points),) * 2) * (rng.random((len(points),) * 2) < 0.3)
    distances = 100 * abs(points - points[:, None]).sum(axis=2)
    return write_rows(directory / "rooms.dat", str(len(points)), np.vstack((flows, distances)))


def write_model(directory: Path, size: int) -> Path:
    """Assign each task to one of five people, none of whom takes over 24% of the tasks."""
    rng = np.random.default_rng(size)
    tasks = range(size // 5)
    people = range(5)
    names = [[f"x{task}_{person}" for person in people] for task in tasks]
    all_names = [name for row in names for name in row]
    lines = [
        "Minimize",
        *(f" + {rng.integers(1, 50)} {name}" for name in all_names),
        "Subject To",
        *(f" task{task}: {' + '.join(names[task])} = 1" for task in tasks),
        *(
            f" person{person}: {' + '.join(column)} <= {math.ceil(0.24 * len(tasks))}"
            for person, column in enumerate(zip(*names, strict=True))
        ),
        "Binary",
        *all_names,
        "End\n",
    ]
    (path := directory / "tasks.lp").write_text("\n".join(lines))
    return path
