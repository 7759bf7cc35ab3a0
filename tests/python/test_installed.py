"""A plain installation and the Debian package, each moved and used outside the checkout."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest

import manual
from models.files import fetch
from support import BUILD_DIR, ROOT, assert_matches, ebb

pytestmark = pytest.mark.release

VERSION = ebb("--version").stdout.split()[-1]
BOTH_PLUGINS = """<ir_version: 10, opset_import: ["": 21, "org.example": 1]>
both (float[1, 4] x) => (float[1, 4] y) { kept = Relu (x) y = org.example.Sparsemax (kept) }"""


def run(*command, cwd, **variables) -> str:
    """As a user whose environment knows nothing of Ebb or its checkout."""
    environment = {"PATH": os.environ["PATH"], **{k: str(v) for k, v in variables.items()}}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install_and_move(build, folder) -> Path:
    run("cmake", "--install", build, "--prefix", folder / "first", cwd=folder)
    return (folder / "first").rename(folder / "moved here")


def unpack(package, folder) -> Path:
    run("dpkg-deb", "--raw-extract", package, "unpacked", cwd=folder)
    return folder / "unpacked/usr"


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    cpack = ["cpack", "--config", BUILD_DIR / "CPackConfig.cmake", "-B", folder]
    run("sh", "-c", 'umask 077 && "$@"', "-", *cpack, cwd=folder)
    (made,) = folder.glob(f"ebb_{VERSION}_*.deb")
    return made


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return install_and_move(BUILD_DIR, tmp_path_factory.mktemp("plain"))


@pytest.fixture(scope="module")
def debian(package, tmp_path_factory):
    return unpack(package, tmp_path_factory.mktemp("debian"))


@pytest.fixture(params=["plain", "debian"])
def prefix(request):
    return request.getfixturevalue(request.param)


def library_folder(prefix) -> Path:
    return [*prefix.glob("lib*/libebb.so.1"), *prefix.glob("lib/*/libebb.so.1")][0].parent


def build_with_cmake(prefix, source):
    run("cmake", "-GNinja", "-Bbuild", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=source)
    run("cmake", "--build", "build", cwd=source)
    return source / "build"


def pkg_config(prefix, *options):
    path = library_folder(prefix) / "pkgconfig"
    return shlex.split(run("pkg-config", *options, "ebb", cwd="/", PKG_CONFIG_PATH=path))


def run_the_demo(prefix, folder):
    command = prefix / "bin/ebb"
    plugins = json.loads(run(command, "plugins", "--json", cwd=folder))["plugins"]
    folders = {Path(plugin["path"]).parent for plugin in plugins}
    assert folders == {library_folder(prefix).resolve() / "ebb"}
    assert {plugin["name"] for plugin in plugins if plugin["loaded"]} == {"simd", "onednn", "ref"}

    image = ["-i", f"x={fetch('photo')}", "--shape=x=1x3x224x224"]
    image += ["--mean=0.485,0.456,0.406", "--std=0.229,0.224,0.225"]
    best = ["--top=1", "--labels", fetch("imagenet-labels"), "--json"]
    report = json.loads(run(command, "run", fetch("resnet50"), *image, *best, cwd=folder))
    assert report["top"][0]["label"] == "espresso"
    assert "simd" in report["nodes_by_backend"] and report["bytes_at_exit"] == 0


def build_classify(prefix, folder):
    shutil.copy(ROOT / "examples/classify.c", folder)
    page = (ROOT / "docs/installing.md").read_text()
    (folder / "CMakeLists.txt").write_text(re.search(r"```cmake\n(.*?)```", page, re.DOTALL)[1])
    by_cmake = build_with_cmake(prefix, folder) / "classify"

    assert pkg_config(prefix, "--modversion") == [VERSION]
    flags = [*pkg_config(prefix, "--cflags", "--libs"), f"-Wl,-rpath,{library_folder(prefix)}"]
    run("cc", "classify.c", *flags, "-o", "classify", cwd=folder)

    model = fetch("seeded-tiny")
    expected = run(BUILD_DIR / "examples/classify", model, cwd=folder)
    for program in (by_cmake, folder / "classify"):
        assert run(program, model, cwd=folder) == expected
        found = re.search(r"libebb\.so\.1 => (.*) \(", run("ldd", program, cwd=folder))[1]
        assert Path(found).samefile(library_folder(prefix) / "libebb.so.1")


def build_and_load_the_example_plugins(prefix, folder):
    flags = []
    for name in ("sparsemax", "device"):
        source = shutil.copytree(prefix / "share/ebb/examples/plugins" / name, folder / name)
        (plugin,) = build_with_cmake(prefix, source).glob("ebb_*.so")
        assert run("nm", "-Dj", "--defined-only", plugin, cwd=folder) == "ebb_plugin_entry\n"
        assert "libebb" not in run("readelf", "--dynamic", plugin, cwd=folder)
        flags += ["--plugin", plugin]

    onnx.save(onnx.parser.parse_model(BOTH_PLUGINS), folder / "both.onnx")
    np.save(folder / "x.npy", np.float32([[0.5, -3, 0.2, 0]]))
    command = [prefix / "bin/ebb", "run", "both.onnx", "-i", "x.npy", "-o", ".", "--json"]
    report = json.loads(run(*command, *flags, cwd=folder))
    assert report["nodes_by_backend"] == {"card": 1, "sparsemax": 1}
    assert_matches(np.load(folder / "output_0.npy"), np.float32([[0.575, 0.075, 0.275, 0.075]]))
    run(prefix / "bin/ebb", "conform", "--plugin", flags[-1], "--op", "Relu", cwd=folder)


USES = [run_the_demo, build_classify, build_and_load_the_example_plugins]


@pytest.mark.parametrize("use", USES)
def test_a_user_can(prefix, use, tmp_path):
    use(prefix, tmp_path)


def test_the_readmes_program_is_cxx_too(plain, tmp_path):
    (program,) = (text for language, text in manual.blocks_of("README.md") if language == "c")
    (tmp_path / "main.cpp").write_text(program)
    strict = ["-std=c++11", "-pedantic-errors", "-Wall", "-Wextra", "-Werror"]
    run("c++", *strict, "main.cpp", *pkg_config(plain, "--cflags", "--libs"), cwd=tmp_path)


CXX_PLUGIN = """
#include <ebb/plugin.h>
#include <math.h>
#include <vector>

static ebb_status open_plugin(const ebb_host *host, void **, ebb_error *) {
    return std::vector<float>(2, expf(host->struct_size)).at(1) > 0 ? EBB_OK : EBB_ERROR_BACKEND;
}

const ebb_plugin_descriptor *ebb_plugin_entry() {
    static const ebb_plugin_descriptor descriptor = {
        sizeof descriptor, EBB_PLUGIN_ABI, "mine", "", nullptr, open_plugin, nullptr};
    return &descriptor;
}"""


def test_a_plugin_may_be_cxx_and_link_libraries_in_either_form(plain, tmp_path):
    (tmp_path / "mine.cpp").write_text(CXX_PLUGIN)
    (tmp_path / "CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.17)
        project(mine CXX)
        find_package(ebb REQUIRED)
        ebb_add_plugin(mine mine.cpp)
        target_link_libraries(mine m)
        ebb_add_plugin(other EXCLUDE_FROM_ALL mine.cpp)
        target_link_libraries(other PRIVATE m)""")
    plugin = build_with_cmake(plain, tmp_path) / "mine.so"
    assert re.search(
        r"mine +loaded", run(plain / "bin/ebb", "plugins", "--plugin", plugin, cwd=tmp_path)
    )
    exported = run("nm", "--dynamic", "--defined-only", "--just-symbols", plugin, cwd=tmp_path)
    assert exported.split() == ["ebb_plugin_entry"]


def test_every_backend_that_was_built_is_there(prefix):
    installed = library_folder(prefix) / "ebb"
    assert sorted(os.listdir(installed)) == sorted(os.listdir(BUILD_DIR / "lib/ebb"))


def test_no_file_leads_back_to_the_build_or_into_the_working_directory(plain):
    for path in plain.rglob("*"):
        if path.suffix in (".cmake", ".pc"):
            assert str(ROOT) not in path.read_text() and "/first" not in path.read_text()
    for root, libraries in ((plain, library_folder(plain)), (BUILD_DIR, BUILD_DIR / "lib")):
        files = [root / "bin/ebb", libraries / "libebb.so", *libraries.glob("ebb/*.so")]
        paths = re.findall(r"R(?:UN)?PATH.*\[(.*)\]", run("readelf", "-d", *files, cwd=root))
        assert paths
        assert all(entry.startswith(("$ORIGIN/", "/")) for entry in ":".join(paths).split(":"))


def test_the_packages_name_the_plugin_folder_and_refuse_a_later_version(plain, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.17)
        project(user NONE)
        find_package(ebb 1.999 QUIET)
        set(later ${ebb_FOUND})
        find_package(ebb 1.0 REQUIRED)
        file(WRITE found "${later};${ebb_VERSION};${ebb_PLUGIN_DIR}")""")
    search = f"-DCMAKE_PREFIX_PATH={plain};{library_folder(plain) / 'cmake'}"
    run("cmake", "-GNinja", "-Bbuild", search, cwd=tmp_path)
    folder = library_folder(plain) / "ebb"
    assert (tmp_path / "found").read_text() == f"0;{VERSION};{folder}"
    assert folder.samefile(" ".join(pkg_config(plain, "--variable=plugindir")))


def test_the_debian_package_declares_what_it_links_and_no_more(debian, package):
    depends = run("dpkg-deb", "--field", package, "Depends", cwd="/")
    named = sorted(re.match(r"[a-z]+", item)[0] for item in depends.split(", "))
    assert named == ["libc", "libdnnl", "libiniparser", "libjansson", "libstb"]
    control = debian.parent / "DEBIAN"
    assert (control / "triggers").read_text() == "activate-noawait ldconfig\n"
    assert (control / "shlibs").read_text() == f"libebb 1 ebb (>= {VERSION})\n"


def test_the_debian_packages_files_are_stripped_readable_and_licensed(debian, package):
    programs = [debian / "bin/ebb", *library_folder(debian).rglob("*.so")]
    assert ".symtab" not in run("readelf", "--sections", *programs, cwd="/")
    for line in run("dpkg-deb", "--contents", package, cwd="/").splitlines():
        assert re.match(r"(drwxr-xr-x|-rwxr-xr-x|-rw-r--r--|lrwxrwxrwx) root/root ", line)
    assert (debian / "share/man/man1/ebb.1.gz").exists()
    notices = {path.name: path.read_text() for path in debian.glob("share/doc/ebb/*")}
    assert "Apache-2.0" in notices.pop("copyright")
    assert sorted(notices) == ["copyright.libnanopb-dev", "copyright.libyajl-dev"]


@pytest.fixture(scope="module")
def multiarch_build(tmp_path_factory):
    """The manual's way to the package, which takes a build of its own."""
    build = tmp_path_factory.mktemp("build-debian")
    subprocess.run(["cmake", "--preset", "debian", "-B", build], cwd=ROOT, check=True)
    subprocess.run(["cmake", "--build", build, "--target", "package"], check=True)
    return build


def use_in_every_way(prefix, folder):
    for use in USES:
        (folder / use.__name__).mkdir()
        use(prefix, folder / use.__name__)


@pytest.mark.slow
def test_a_multiarch_installation_can_be_moved(multiarch_build, tmp_path):
    prefix = install_and_move(multiarch_build, tmp_path)
    assert library_folder(prefix) == prefix / "lib" / sys.implementation._multiarch
    use_in_every_way(prefix, tmp_path)


@pytest.mark.slow
@pytest.mark.skipif(os.geteuid() != 0, reason="only root can install a package")
def test_dpkg_installs_the_package_and_purges_all_of_it(multiarch_build, tmp_path):
    if Path("/usr/bin/ebb").exists():
        pytest.skip("this would replace the /usr/bin/ebb that is installed")
    (package,) = multiarch_build.glob("ebb_*.deb")
    contents = run("dpkg-deb", "--contents", package, cwd="/").splitlines()
    new = [path for line in contents if not (path := Path("/", line.split()[5])).exists()]
    try:
        run("dpkg", "--install", package, cwd="/")
        assert "libebb.so.1" in run("ldconfig", "--print-cache", cwd="/")
        use_in_every_way(Path("/usr"), tmp_path)
    finally:
        run("dpkg", "--purge", "ebb", cwd="/")
    assert not [path for path in new if os.path.lexists(path)]
    assert "libebb" not in run("ldconfig", "--print-cache", cwd="/")
