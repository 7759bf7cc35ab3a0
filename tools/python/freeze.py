"""Records what this version releases in tests/abi/MAJOR.MINOR, in place of what was there.
docs/compatibility.md says when to do that."""

import argparse
import shutil
import subprocess
from pathlib import Path

from check_objects import ROOT
from released import names


def freeze(build: Path, releases: Path) -> Path:
    version = names.output(build / "bin/ebb", "--version").split()[-1]
    folder = releases / version.rpartition(".")[0]
    listed = names.current(build)
    shutil.rmtree(folder / "include", ignore_errors=True)
    shutil.copytree(ROOT / "api/include", folder / "include")
    (folder / "include/.clang-format").write_text("DisableFormat: true\nSortIncludes: false\n")
    (folder / "names.txt").write_text("".join(f"{name}\n" for name in sorted(listed)))
    # So that a rename across the whole tree cannot change both sides of the comparison unseen.
    files = [path.relative_to(folder) for path in sorted(folder.glob("include/ebb/*"))]
    sums = subprocess.check_output(["sha256sum", *files, "names.txt"], cwd=folder)
    (folder / "SHA256SUMS").write_bytes(sums)
    return folder


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder, which is brought up to date")
    build = parser.parse_args().build.resolve()
    targets = ["ebb_command", "ebb_ref", "ebb_simd"]
    subprocess.run(["cmake", "--build", build, "--target", *targets], check=True)
    print(freeze(build, ROOT / "tests/abi"))
