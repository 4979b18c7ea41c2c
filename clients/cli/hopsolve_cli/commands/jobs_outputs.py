"""Keep the jobs commands from overwriting a job's input."""

from pathlib import Path

from hopsolve.common.errors import InputError
from hopsolve_client import Job
from hopsolve_client.sources import compute_source_digests

# The formats that are both read as a problem and written as a result.
INPUT_SUFFIXES = (".csv", ".tsv", ".xlsx", ".geojson", ".gpx")


def check_not_job_input(path: Path, job: Job, flag: str) -> None:
    """Raise InputError if `path` is a file that the job was read from."""
    if job.source_digests:
        is_input = not set(job.source_digests).isdisjoint(compute_source_digests(path))
    else:  # submitted without `source_files`; a reader names its problem after the file
        is_input = (
            path.is_file() and path.stem == job.name and path.suffix.lower() in INPUT_SUFFIXES
        )
    if is_input:
        raise InputError(f"{path} is an input file of job {job.id}; choose another name", flag)
