"""Where the program was installed from, and how another revision comes from there.

Nothing is ever installed by name: on a package index, that name may be someone else's.
"""

import json
import shutil
import sys
import tempfile
import tomllib
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import distribution
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from packaging.requirements import Requirement
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import Version

from adapter import NAME
from adapter.core.errors import SetupError
from adapter.core.programs import PYTHON, run
from adapter.install.extras import needed_extras

_INSTALL_SECONDS = 3600


@dataclass(frozen=True)
class Release:
    """`revision` is a commit, or a version where there is no git."""

    revision: str
    requirement: str
    constraints: str = ""


def short(revision: str) -> str:
    return revision[:10] if len(revision) >= 40 else revision


class Source(ABC):
    place: str

    @abstractmethod
    def installed(self) -> str:
        """The revision in use."""

    @abstractmethod
    def find(self, version: str | None = None) -> Release | None:
        """That version, or else the newest. None if there is nothing to install."""

    def install(self, release: Release) -> None:
        # pip would pass over another commit that has the same version number.
        _pip("--force-reinstall", "--no-deps", release.requirement)
        with tempfile.NamedTemporaryFile("w", suffix=".txt") as constraints:
            constraints.write(release.constraints)
            constraints.flush()
            _install_dependencies(constraints.name)

    def check_movable(self) -> None:  # noqa: B027
        """Raise if changing the revision would lose someone's work."""

    def move_to(self, revision: str) -> None:  # noqa: B027
        """Change the code that lies outside the virtual environment."""


class Checkout(Source):
    """A clone that setup.sh installed in place."""

    def __init__(self, folder: Path) -> None:
        self.place = str(folder)

    def installed(self) -> str:
        return _git(self.place, "rev-parse", "HEAD")

    def find(self, version: str | None = None) -> Release | None:
        _git(self.place, "fetch", "--quiet", "--tags")
        if version:
            commit = _named_commit(self.place, version, f"origin/{version}")
        elif not (commit := _commit(self.place, "@{upstream}", "origin/HEAD")):
            raise SetupError(f"The branch in {self.place} follows no remote. Name a --version.")
        elif not _git(self.place, "rev-list", "-1", f"HEAD..{commit}"):
            return None
        return None if commit == self.installed() else Release(commit, self.place)

    def install(self, release: Release) -> None:
        self.move_to(release.revision)
        # Relative, since pip splits some paths at their spaces and brackets.
        _pip("--no-deps", "--editable", ".", folder=Path(self.place))
        _install_dependencies("constraints.txt", Path(self.place))

    def check_movable(self) -> None:
        if _git(self.place, "status", "--porcelain", "--untracked-files=no"):
            raise SetupError(f"{self.place} has changed files. Stash or discard them first.")
        if _git(self.place, "rev-list", "-1", "HEAD", "--not", "--remotes", "--tags"):
            raise SetupError(
                f"{self.place} has commits that no remote has. Push them, or update with "
                "`git pull` and `./setup.sh`."
            )

    def move_to(self, revision: str) -> None:
        # The branch goes on following its remote, and no untracked file is overwritten.
        _git(self.place, "reset", "--quiet", "--keep", revision)


class GitUrl(Source):
    def __init__(self, url: str, commit: str, requested: str | None) -> None:
        self.place, self._commit, self._requested = url, commit, requested

    def installed(self) -> str:
        return self._commit

    def find(self, version: str | None = None) -> Release | None:
        with tempfile.TemporaryDirectory() as clone:
            _git(clone, "clone", "--quiet", "--bare", "--", self.place, ".")
            # A branch is followed. From a tag or a commit, the way leads to the default branch.
            branch = version or self._requested
            branch = branch if _commit(clone, f"refs/heads/{branch}") else None
            commit = _named_commit(clone, version or branch or "HEAD")
            has_ours = _commit(clone, self._commit)
            is_behind = has_ours and not _git(clone, "rev-list", "-1", f"{self._commit}..{commit}")
            if commit == self._commit or (is_behind and not version):
                return None
            constraints = ""
            if _git(clone, "ls-tree", commit, "constraints.txt"):
                constraints = _git(clone, "show", f"{commit}:constraints.txt")
        return Release(commit, f"git+{self.place}@{branch or commit}", constraints)


class Files(Source):
    """A folder of wheels, or one that holds the source."""

    def __init__(self, folder: Path, version: str) -> None:
        self.place, self._version = str(folder), Version(version)

    def installed(self) -> str:
        return str(self._version)

    def find(self, version: str | None = None) -> Release | None:
        offered = self._offered()
        if not offered:
            raise SetupError(f"{self.place} no longer holds {NAME}. Put the new wheel there.")
        if version:
            named = [found for found in offered if str(found) == version.removeprefix("v")]
            if not named:
                raise SetupError(f"{self.place} has no version {version}.")
            chosen = named[0]
        else:
            chosen = max([self._version, *offered])
        return None if chosen == self._version else Release(str(chosen), str(offered[chosen]))

    def _offered(self) -> dict[Version, Path]:
        folder, offered = Path(self.place), {}
        with suppress(OSError, ValueError, KeyError):
            project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
            if project["name"] == NAME:
                offered[Version(project["version"])] = folder
        for wheel in folder.glob("*.whl"):
            with suppress(InvalidWheelFilename):
                name, version, *_ = parse_wheel_filename(wheel.name)
                if name == NAME:
                    offered[version] = wheel
        return offered


def source() -> Source:
    """Read from what the installer recorded (PEP 610)."""
    package = distribution(NAME)
    origin = json.loads(package.read_text("direct_url.json") or "{}")
    url = origin.get("url", "")
    if (vcs := origin.get("vcs_info", {})).get("vcs") == "git":
        return GitUrl(url, vcs["commit_id"], vcs.get("requested_revision"))
    if url.startswith("file:"):
        path = Path(url2pathname(urlsplit(url).path))
        if not origin.get("dir_info", {}).get("editable"):
            return Files(path.parent if "archive_info" in origin else path, package.version)
        if (path / ".git").exists():
            return Checkout(path)
    raise SetupError(
        "This copy came from neither git nor a local wheel, so it cannot update itself. Install "
        "the new version as you installed this one, and run `cca setup`."
    )


def _git(folder: str, *arguments: str) -> str:
    return run("git", "-C", folder, *arguments, env={"GIT_TERMINAL_PROMPT": "0"}, timeout=60)


def _commit(folder: str, *names: str) -> str:
    """The commit of the first name that has one, or nothing."""
    for name in names:
        with suppress(SetupError):
            return _git(folder, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
    return ""


def _named_commit(folder: str, version: str, *preferred: str) -> str:
    commit = _commit(folder, f"refs/tags/v{version}", f"refs/tags/{version}", *preferred, version)
    if not commit:
        raise SetupError(f"There is no tag, branch or commit named {version!r}.")
    return commit


def _install_dependencies(constraints: str, folder: Path | None = None) -> None:
    """Those that the version just installed lists. pip takes no extras with some git URLs."""
    extras = [{"extra": name} for name in ("", *needed_extras())]
    wanted = []
    for requirement in map(Requirement, distribution(NAME).requires or ()):
        marker, requirement.marker = requirement.marker, None
        if not marker or any(map(marker.evaluate, extras)):
            wanted.append(str(requirement))
    _pip("--constraint", constraints, *wanted, folder=folder)


def _pip(*arguments: str, folder: Path | None = None) -> None:
    if find_spec("pip"):
        command = [*PYTHON, "-m", "pip", "install", "--disable-pip-version-check"]
    elif shutil.which("uv"):
        command = ["uv", "pip", "install", "--python", sys.executable]
    else:
        raise SetupError(f"There is no pip. Add it with `{sys.executable} -m ensurepip`.")
    run(*command, "--quiet", *arguments, folder=folder, timeout=_INSTALL_SECONDS)
