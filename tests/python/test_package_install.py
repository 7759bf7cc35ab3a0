"""The distribution: a wheel and a git URL, each installed in a new environment."""

import shutil
import subprocess
import sys
import zipfile

import pytest

import support
from package_support import built_model

pytestmark = pytest.mark.slow

USER = """
import sys, numpy, ebb
model = ebb.load(sys.argv[1])
(result,) = model.run(numpy.ones((1, 3, 8, 8), numpy.float32))
print(result.shape, {node.backend for node in model.nodes if "Conv" in node.op})
print(*{line.split()[-1] for line in open("/proc/self/maps") if "ebb" in line.rpartition("/")[2]})
"""
PLUGIN_USER = """
import ebb
model = ebb.Runtime({"runtime.plugins": "mine.so"}).load("cases/vector/model.onnx")
print(model.run({"x": [0.5, 1, -1]})[0])
"""


def run(*command, cwd=None, env=None) -> str:
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree's files as a repository, so that what is not committed yet is tested too."""
    folder = tmp_path_factory.mktemp("repository")
    listed = run("git", "ls-files", "-zco", "--exclude-standard", cwd=support.ROOT).split("\0")
    for name in listed:
        if (support.ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(support.ROOT / name, folder / name)
    author = "-c", "user.name=test", "-c", "user.email=test@example.org"
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Add all"]):
        run("git", *author, *arguments, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", folder, repository)
    (built,) = folder.glob("ebb_runtime-*.whl")
    return built


def check_install(requirement, folder):
    run(sys.executable, "-m", "venv", folder)
    run(folder / "bin/pip", "install", requirement)
    alone = {"cwd": folder, "env": {}}
    model = shutil.copy(built_model("convnet"), folder)

    outcome, mapped = run(folder / "bin/python", "-c", USER, model, **alone).splitlines()
    assert outcome == "(1, 10) {'simd'}"
    assert mapped and all(path.startswith(str(folder)) for path in mapped.split())
    assert '"simd"' in run(folder / "bin/ebb", "run", model, "--shape=x=1x3x8x8", "--json", **alone)
    (folder / "user.py").write_text("import onnxruntime, paddle; print(onnxruntime.get_device())")
    assert run(folder / "bin/python", "-m", "ebb.compat", "user.py", **alone) == "CPU\n"


def test_a_wheel_installs_and_runs_a_model_on_simd(wheel, tmp_path):
    names = set(zipfile.ZipFile(wheel).namelist())
    assert {"ebb/py.typed", "ebb/_native.pyi", "ebb/lib/ebb/ebb_onednn.so"} <= names
    assert "ebb/notices/copyright.libnanopb-dev" in names
    assert not [name for name in names if name.endswith((".c", ".a", ".pyc"))]
    assert all(name.startswith(("ebb/", "ebb_runtime-")) for name in names)  # no headers or manual
    check_install(wheel, tmp_path)


def test_a_wheel_runs_and_checks_a_plugin(wheel, tmp_path):
    run(sys.executable, "-m", "venv", tmp_path)
    run(tmp_path / "bin/pip", "install", wheel)
    run(
        sys.executable,
        support.ROOT / "examples/plugins/sparsemax/write_cases.py",
        tmp_path / "cases",
    )
    shutil.copy(support.BUILD_DIR / "examples/plugins/ebb_sparsemax.so", tmp_path / "mine.so")
    alone = {"cwd": tmp_path, "env": {}}
    assert run("bin/python", "-c", PLUGIN_USER, **alone) == "[0.25 0.75 0.  ]\n"
    checked = run("bin/ebb", "conform", "--plugin", "mine.so", "cases", **alone)
    assert "passed     org.example.Sparsemax" in checked


def test_a_git_url_installs_and_runs_a_model_on_simd(repository, tmp_path):
    check_install(f"git+{repository.as_uri()}", tmp_path)
