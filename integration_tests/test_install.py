"""The command, installed outside the checkout. Each environment borrows this one's libraries."""

import csv
import io
import os
import shutil
import site
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import onnx
import pytest

from .cli_files import unnamed_onnx
from .random_models.onnx import runtime_predict

ROOT = Path(__file__).parents[1]
SETTINGS = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHONPATH", "NUMBA_", "GIT_"))}


def run(*command, cwd, **settings):
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=SETTINGS | settings, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture
def project(tmp_path):
    """A copy, so that building leaves nothing in the checkout."""
    copy = tmp_path / "project"
    for folder in "anchorex_plugin", "adapters":
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__", "*.egg-info"))
    for name in "pyproject.toml", "README.md", "LICENSE":
        shutil.copy(ROOT / name, copy)
    return copy


def install(requirement, folder):
    """The new environment's folders of scripts and of packages."""
    venv.create(folder, symlinks=os.name != "nt")
    paths = sysconfig.get_paths("venv", {"base": folder, "platbase": folder})
    scripts, packages = Path(paths["scripts"]), Path(paths["purelib"])
    # Python does not follow the .pth files of a folder that is added this way, so an editable checkout stays hidden.
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    options = "--no-deps", "--ignore-installed", "--no-compile"
    run(scripts / "python", "-m", "pip", "install", *options, requirement, cwd=folder)
    where = "import anchorex_adapters as a, anchorex_plugin as p; print(a.__file__, p.__file__, sep='\\n')"
    homes = run(scripts / "python", "-B", "-c", where, cwd=folder).stdout.splitlines()
    assert [Path(home).parents[1] for home in homes] == [packages, packages]
    return scripts, packages


def expect_working(scripts, folder):
    files = unnamed_onnx(folder)
    command = scripts / "anchorex", "explain", "model.onnx", "rows.csv", "--references", "ref.csv", "--label", "target"
    settings = {"cwd": folder, "XDG_CACHE_HOME": str(folder / "cache")}
    records = list(csv.DictReader(io.StringIO(run(*command, "--format", "csv", **settings).stdout)))
    assert [int(r["prediction"]) for r in records] == runtime_predict(onnx.load(files.model))(files.X[:6]).tolist()
    assert all(int(record["k"]) > 0 for record in records)
    again = run(*command, "--format", "html", **settings)
    assert "proven" in again.stdout
    assert "compiling" not in again.stderr


def test_a_wheel_works_read_only(project, tmp_path):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, project, cwd=tmp_path)
    scripts, packages = install(next(tmp_path.glob("anchorex-*.whl")), tmp_path / "env")
    shutil.rmtree(project)
    # Unlike permissions, a file in the place of each cache folder stops the superuser too.
    for module in packages.rglob("__init__.py"):
        module.with_name("__pycache__").touch()
    before = set(packages.rglob("*"))
    expect_working(scripts, tmp_path)
    assert set(packages.rglob("*")) == before


def test_a_git_url_works(project, tmp_path):
    author = "-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"
    for step in ("init",), ("add", "."), (*author, "commit", "-m", "Add the project"):
        run("git", *step, cwd=project)
    scripts, _ = install(f"git+{project.as_uri()}", tmp_path / "env")
    expect_working(scripts, tmp_path)
