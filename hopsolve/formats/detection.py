"""Recognise what a file holds from its first bytes, to explain why it could not be read.

Only messages depend on this: the suffix or `format=` alone selects a parser.
"""

import re
from typing import NamedTuple

PREFIX_BYTES = 4096
EXPORT_HINT = "Export the stops as .csv or .geojson"
TEXT_START = rb"(?:\xef\xbb\xbf)?\s*"
XML_START = TEXT_START + rb"(?:<[?!][^>]*>\s*)*<(?:\w+:)?"
NUMBER = rb"[-+]?[\d.]+(?:[eE][-+]?\d+)?"
COMMENT_LINES = rb"(?:[#%][^\n]*\n\s*)*"


class Signature(NamedTuple):
    pattern: bytes  # matches at the start of the file
    description: str
    formats: tuple[str, ...] = ()  # that read such a file, the usual one first
    hint: str = ""  # if there is no such format


def match_line(pattern: bytes) -> bytes:
    return rb"(?s:.*?)(?m:^(?:\xef\xbb\xbf)?[ \t]*)(?:" + pattern + rb")"


def describe_compression(pattern: bytes, suffix: str) -> Signature:
    return Signature(pattern, "a compressed file", hint=f"End its name in {suffix}")


SIGNATURES = (
    describe_compression(rb"\x1f\x8b", ".gz"),
    describe_compression(rb"BZh[1-9]1AY", ".bz2"),
    describe_compression(rb"\xfd7zXZ", ".xz"),
    describe_compression(rb"\x28\xb5\x2f\xfd", ".zst"),
    Signature(rb"DIMOD[BCD]?QM", "a dimod model", ("dimod",)),
    Signature(rb"\x93NUMPY", "a NumPy array", ("npy", "dense")),
    Signature(
        rb"(?s)PK\x03\x04.*?opendocument", "an OpenDocument file", hint="Save it as .xlsx or .csv"
    ),
    Signature(rb"(?s)PK\x03\x04.{26}[^/]*?\.kml", "a KMZ map", ("kml",)),
    Signature(
        rb"(?s)PK\x03\x04.{26}\w+\.npy", "a NumPy archive", hint="Save one array with numpy.save"
    ),
    Signature(rb"(?s)PK\x03\x04.*?(?:word|ppt)/", "a Word or PowerPoint file", hint=EXPORT_HINT),
    Signature(
        rb"(?s)PK\x03\x04.*?(?:xl/|\[Content_Types|docProps/)", "a workbook", ("xlsx", "xlsm")
    ),
    Signature(rb"PK\x03\x04|7z\xbc\xaf|Rar!\x1a|(?s:.{257})ustar", "an archive", hint="Unpack it"),
    Signature(
        rb"\xd0\xcf\x11\xe0",
        "an .xls workbook, or one with a password",
        hint="Save it as .xlsx without a password, or as .csv",
    ),
    Signature(rb"%PDF-", "a PDF document", hint=EXPORT_HINT),
    Signature(rb"\x89PNG|\xff\xd8\xff|GIF8[79]a", "an image", hint=EXPORT_HINT),
    Signature(rb"PAR1\x15|ARROW1\0", "a Parquet or Arrow table", hint=EXPORT_HINT),
    Signature(rb"SQLite format 3", "an SQLite database or a GeoPackage", hint=EXPORT_HINT),
    Signature(rb"\0\0\x27\x0a", "a shapefile", hint=EXPORT_HINT),
    Signature(
        rb"MATLAB \d|\x89HDF", "a MATLAB or HDF5 file", hint="Save one array as .npy or .csv"
    ),
    Signature(rb"\x80[\x02-\x05]", "a Python pickle", hint="Save the data as .npy or .csv"),
    Signature(rb"version https://git-lfs", "a Git LFS pointer", hint="Fetch it with git lfs pull"),
    Signature(XML_START + rb"gpx\b", "a GPX file", ("gpx",)),
    Signature(XML_START + rb"kml\b", "a KML map", ("kml",)),
    Signature(
        XML_START + rb"(?i:html|head|body|table)\b|" + TEXT_START + rb"(?i:<!doctype html)",
        "a web page",
        hint="Download the raw file, or save its table as .csv",
    ),
    Signature(XML_START + rb"svg\b", "an SVG drawing", hint=EXPORT_HINT),
    Signature(TEXT_START + rb"<\?xml|" + XML_START + rb"osm\b", "XML", hint=EXPORT_HINT),
    Signature(
        TEXT_START + rb'\{(?s:.*?)"type"\s*:\s*"(?:Feature|(?:Multi)?Point|LineString)',
        "GeoJSON",
        ("geojson", "json"),
    ),
    Signature(
        TEXT_START + rb'\{(?s:.*?)"(?:durations|distances|destinations|sources)"\s*:\s*\[',
        "a table from OSRM",
        ("json",),
    ),
    Signature(TEXT_START + rb'\{\s*"|' + TEXT_START + rb"\[\s*[\[{]", "JSON", ("json", "geojson")),
    Signature(
        match_line(rb"(?:TYPE\s*:\s*TOUR|TOUR_SECTION|NODE_SEQUENCE_SECTION)"),
        "a TSPLIB tour",
        hint="Give it as --warm-start, with its problem",
    ),
    Signature(
        match_line(rb"EDGE_WEIGHT_TYPE\s*:|NODE_COORD_SECTION|DIMENSION\s*:"),
        "a TSPLIB file",
        ("tsplib", "oplib"),
    ),
    Signature(match_line(rb"ROWS\s+[NELG]\s"), "an MPS model", ("mps",)),
    Signature(
        match_line(rb"[LDCQ][CBMIG][NBLDCQ]\b.*\s+(?i:m..imize)"), "a QPLIB model", ("qplib",)
    ),
    Signature(match_line(rb"p\s+qubo\s"), "a qbsolv QUBO", ("qbsolv",)),
    Signature(match_line(rb"p\s+(?:edges?|col)\s+\d"), "a DIMACS graph", ("dimacs",)),
    Signature(match_line(rb"p\s+w?cnf\s+\d"), "a SAT formula", hint="State it as an .lp model"),
    Signature(match_line(rb"#\s*vartype"), "a dimod COO file", ("coo", "coo-binary", "coo-spin")),
    Signature(
        rb"%%MatrixMarket",
        "a Matrix Market file",
        hint="Load it with scipy.io.mmread for QUBO, MaxCut or TSP.from_graph",
    ),
    Signature(rb"[gb]\d[ \d]*\s+# problem", "an AMPL .nl model", hint="Export it as .lp or .mps"),
    Signature(
        match_line(rb"VEHICLE\s+NUMBER\s+CAPACITY"),
        "a vehicle routing instance with capacities and time windows",
        hint="hopsolve plans a single tour without either",
    ),
    Signature(
        TEXT_START + rb"(?:/[*/](?s:.*?))?(?i:m(?:in|ax)):[^;]*;",
        "a model in lp_solve's own LP format",
        hint="Convert it with lp_solve -wfmps",
    ),
    Signature(
        TEXT_START
        + rb"(?:\\[^\n]*\n\s*)*(?i:m(?:in|ax)(?:imi[sz]e)?)\s"
        + rb"(?s:.*?)(?i:subject to|s\.t\.|\nst\b|\nend\b)",
        "an LP model",
        ("lp",),
    ),
)


def find_signature(prefix: bytes) -> Signature | None:
    prefix = prefix[:PREFIX_BYTES]
    return next((entry for entry in SIGNATURES if re.match(entry.pattern, prefix)), None)


def describe_mismatch(prefix: bytes, format_name: str | None) -> str | None:
    """Return what the file looks like and how to read it, unless `format_name` suits it."""
    signature = find_signature(prefix)
    own_signatures = (entry for entry in SIGNATURES if entry.formats[:1] == (format_name,))
    if signature is None or format_name in signature.formats:
        return None
    if any(re.match(entry.pattern, prefix) for entry in own_signatures) and format_name != "json":
        return None
    if signature.formats:
        return f"this looks like {signature.description}. Give --format {signature.formats[0]}"
    return (
        f"this looks like {signature.description}, which cannot be read as it is. {signature.hint}"
    )


def describe_number_layout(prefix: bytes) -> str | None:
    """Return the formats that a text of only numbers may have, from the lengths of its lines."""
    match = re.match(TEXT_START + COMMENT_LINES + rb"((?:" + NUMBER + rb"[\s,]+)*+)", prefix)
    if not match or len(prefix) - match.end() > 40:
        return None
    widths = [
        len(line.replace(b",", b" ").split()) for line in match[1].splitlines() if line.strip()
    ]
    if len(widths) < 2:
        return None
    if widths[0] == 3 and {*widths[1:-1]} <= {3}:
        return (
            "each line has three numbers. Give --format coo-binary or coo-spin for the I J VALUE "
            "of a QUBO or an Ising model, edges for a road graph, or text for points"
        )
    if widths[0] <= 2 and {*widths[1:-1]} == {2}:
        return "each line has two numbers. Give --format text if they are points"
    if widths[0] != 2 and len({*widths[1:-1]}) <= 1 and widths[1] > 2:
        return (
            "this looks like a square matrix. Give --format dense to minimise it as a QUBO, or "
            "--format text if it holds distances"
        )
    return None
