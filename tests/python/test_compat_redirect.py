"""`python -m ebb.compat` and `ebb.compat.install()`."""

import os
import textwrap
from pathlib import Path

import numpy as np
import pytest

import support
from package_support import python, script

pytestmark = pytest.mark.release  # it runs no model


@pytest.fixture
def bare(tmp_path):
    """Options for an interpreter, run with -S, that has Ebb and NumPy and nothing else."""
    packages = tmp_path / "packages"
    packages.mkdir()
    for folder in Path(np.__file__).parents[1].glob("numpy*"):
        (packages / folder.name).symlink_to(folder)
    return {"env": {"PYTHONPATH": f"{support.PACKAGE_DIR}{os.pathsep}{packages}"}}


def write(path, code):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(code))
    return path


def test_every_form_of_import_is_redirected_with_neither_original_installed(bare, tmp_path):
    code = """
        import importlib.util
        assert importlib.util.find_spec("onnxruntime") and importlib.util.find_spec("paddle")
        from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
        import paddle.inference as first, paddle.device.cuda, onnxruntime
        from paddle import inference
        from paddle.inference import Config
        import ebb.compat.onnxruntime, ebb.compat.paddle_inference

        assert importlib.util.find_spec("onnxruntime") and importlib.util.find_spec("paddle")
        assert onnxruntime is ebb.compat.onnxruntime and InvalidArgument is ebb.InputError
        assert first is inference is paddle.inference is ebb.compat.paddle_inference
        cards = paddle.device.cuda.device_count()
        print(paddle.is_compiled_with_cuda(), paddle.get_device(), cards)
        paddle.nn
    """
    done = python("-S", "-m", "ebb.compat", write(tmp_path / "user.py", code), **bare)
    assert done.stdout == "False cpu 0\n"
    assert "paddle.nn needs the paddlepaddle package" in done.stderr.splitlines()[-1]


def test_a_script_runs_as_python_would_run_it(tmp_path):
    write(tmp_path / "app" / "neighbour.py", "import onnxruntime")
    code = """
        import sys, neighbour
        print(__name__, __file__, sys.argv[1:], neighbour.onnxruntime.__name__)
        sys.exit(7)
    """
    write(tmp_path / "app" / "user.py", code)
    done = python("-m", "ebb.compat", "app/user.py", "-m", "--help", cwd=tmp_path)
    expected = f"__main__ {tmp_path}/app/user.py ['-m', '--help'] ebb.compat.onnxruntime\n"
    assert (done.returncode, done.stdout) == (7, expected)
    done = python("-m", "ebb.compat", "-m", "user", "x", cwd=tmp_path / "app")
    assert done.returncode == 7
    assert done.stdout.endswith("user.py ['x'] ebb.compat.onnxruntime\n")


def test_a_package_and_a_folder_run_their_main(tmp_path):
    write(tmp_path / "app" / "__main__.py", "import onnxruntime; print(onnxruntime.__name__)")
    for arguments in (["app"], ["-m", "app"]):
        done = python("-m", "ebb.compat", *arguments, cwd=tmp_path)
        assert done.stdout == "ebb.compat.onnxruntime\n", done.stderr


def test_the_script_is_still_main_after_its_last_line(tmp_path):
    code = """
        import atexit, pickle

        def own():
            pass

        atexit.register(lambda: print(pickle.loads(pickle.dumps(own)) is own))
    """
    assert python("-m", "ebb.compat", write(tmp_path / "user.py", code)).stdout == "True\n"


def test_threads_may_make_the_first_import_at_once(bare, tmp_path):
    code = """
        import sys, threading
        from concurrent.futures import ThreadPoolExecutor

        def names(_):
            start.wait()
            import onnxruntime
            from paddle.inference import Config
            return onnxruntime.InferenceSession.__name__, Config.__name__

        sys.setswitchinterval(1e-6)
        start = threading.Barrier(8)
        print(set(ThreadPoolExecutor(8).map(names, range(8))))
    """
    done = python("-S", "-m", "ebb.compat", write(tmp_path / "user.py", code), **bare)
    assert done.stdout == "{('InferenceSession', 'Config')}\n", done.stderr


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [([], "usage:"), (["-m"], "usage:"), (["no.py"], "no script"), (["-m", "no"], "no module")],
)
def test_a_wrong_command_line_is_explained(arguments, complaint):
    done = python("-m", "ebb.compat", *arguments)
    assert done.returncode == 2
    assert complaint in done.stderr


@pytest.mark.parametrize("vendored", [False, True])
def test_spawned_workers_are_redirected_too(tmp_path, vendored):
    if vendored:
        write(tmp_path / "onnxruntime" / "__init__.py", "")
    code = """
        import multiprocessing, onnxruntime

        def name():
            return onnxruntime.__name__

        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(pool.apply(name), name())
    """
    done = python("-m", "ebb.compat", write(tmp_path / "user.py", code))
    assert done.stdout == "ebb.compat.onnxruntime ebb.compat.onnxruntime\n", done.stderr


def test_install_may_be_repeated_but_must_come_before_the_import():
    code = """
        import ebb.compat
        ebb.compat.install()
        import onnxruntime
        ebb.compat.install()
        print(onnxruntime.__name__)
    """
    assert script(code) == "ebb.compat.onnxruntime\n"
    done = python("-c", "import onnxruntime, ebb.compat; ebb.compat.install()")
    assert "ebb.Error: onnxruntime is imported already" in done.stderr
