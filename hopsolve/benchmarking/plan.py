"""Validate a benchmark's parameters and find its problem files."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Unpack

from hopsolve.benchmarking.measurement import CSV_HEADER
from hopsolve.benchmarking.value_table import read_best_known_values
from hopsolve.common.atomic_io import FilePath
from hopsolve.common.errors import InputError
from hopsolve.common.validation import check_count, check_number
from hopsolve.core.options import Options, OptionValues, validate_options
from hopsolve.formats.detection import PREFIX_BYTES, find_signature
from hopsolve.formats.files import read_prefix, starts_with
from hopsolve.formats.registry import get_format
from hopsolve.formats.source import ReadOptions


@dataclass(frozen=True, kw_only=True)
class BenchmarkPlan:
    """The validated parameters of `hopsolve bench`. `target_gap` is a fraction."""

    files: tuple[Path, ...]
    best_known_values: dict[Path, float]  # from the user's table
    options: Options
    seeds: range
    sizes: range
    seconds_per_item: float
    target_gap: float
    stop_at_target: bool
    cluster: str | None


def create_plan(
    paths: Iterable[FilePath] | FilePath,
    *,
    best_known: FilePath | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    seeds: int = 3,
    min_size: int = 1,
    max_size: int = 2**31,
    seconds_per_item: float = 0.0,
    target_gap: float = 0.001,
    stop_at_target: bool = False,
    cluster: str | None = None,
    **option_values: Unpack[OptionValues],
) -> BenchmarkPlan:
    """Validate the parameters, and expand the directories in `paths` to their problem files.

    `best_known` is a table of values by instance name, to which `encoding` and `decimal` apply.
    """
    check_count("seeds", seeds, maximum=100_000)
    check_count("min_size", min_size, maximum=2**31)
    check_count("max_size", max_size, minimum=min_size, maximum=2**31)
    check_number("seconds_per_item", seconds_per_item, minimum=0, maximum=1e3)
    check_number("target_gap", target_gap, minimum=0, maximum=1e3)
    options = validate_options(option_values)
    if cluster is not None:  # each run occupies one thread of a worker
        options = replace(options, threads=options.threads or 1)
    first_seed = 1 if options.seed is None else options.seed
    roots = [paths] if isinstance(paths, str | PathLike) else paths
    files = dict.fromkeys(file for root in roots for file in list_problem_files(Path(root)))
    read_options = ReadOptions(encoding=encoding, decimal=decimal)
    best_known_values = {}
    if best_known is not None:
        table_path = Path(best_known).resolve()
        files = {file: None for file in files if file.resolve() != table_path}
        if not files:
            raise InputError(f"{best_known} is the only file to benchmark", "best_known")
        best_known_values = read_best_known_values(best_known, files, read_options)
    elif encoding or decimal:
        raise InputError("applies only to --best-known", "encoding" if encoding else "decimal")
    return BenchmarkPlan(
        files=tuple(files),
        best_known_values=best_known_values,
        options=options,
        seeds=range(first_seed, first_seed + seeds),
        sizes=range(min_size, max_size + 1),
        seconds_per_item=seconds_per_item,
        target_gap=target_gap,
        stop_at_target=stop_at_target,
        cluster=cluster,
    )


def list_problem_files(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise InputError(f"{path}: no such file or directory")
    if files := sorted(filter(is_problem_file, path.rglob("[!.]*"))):
        return files
    raise InputError(f"{path}: the directory contains no problem files")


def is_problem_file(file: Path) -> bool:
    """Decide by suffix, excluding Excel's lock files and the CSV output of a benchmark."""
    if not (get_format(file) and file.is_file()) or file.name.startswith("~$"):
        return False
    if get_format(file) == "json":  # most are saved results
        signature = find_signature(read_prefix(file, PREFIX_BYTES))
        return signature is not None and signature.description != "JSON"
    return get_format(file) != "csv" or not starts_with(file, ",".join(CSV_HEADER[:4]))
