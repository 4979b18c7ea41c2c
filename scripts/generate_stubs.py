"""Write the Python stubs for proto/, or with --check fail if the committed ones are stale."""

import os
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def generate_stubs(directory: Path) -> None:
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    protos = sorted(str(file.relative_to(ROOT)) for file in ROOT.glob("proto/**/*.proto"))
    for plugins, files in (
        (("python", "mypy"), protos),
        (("grpc_python", "mypy_grpc"), ["proto/hopsolve/v1/solver.proto"]),
    ):
        outputs = [
            f"--{name}_out={'quiet:' if 'mypy' in name else ''}{directory}" for name in plugins
        ]
        command = [sys.executable, "-m", "grpc_tools.protoc", "-Iproto", *outputs, *files]
        subprocess.run(command, cwd=ROOT, env=os.environ | {"PATH": path}, check=True)


def read_stubs(directory: Path) -> dict[str, bytes]:
    return {file.name: file.read_bytes() for file in directory.glob("hopsolve/v1/*_pb2*")}


if __name__ == "__main__":
    if sys.argv[1:] != ["--check"]:
        generate_stubs(ROOT)
        sys.exit()
    with tempfile.TemporaryDirectory() as temporary_directory:
        generate_stubs(Path(temporary_directory))
        if read_stubs(Path(temporary_directory)) != read_stubs(ROOT):
            sys.exit("The stubs are stale. Run: python scripts/generate_stubs.py")
