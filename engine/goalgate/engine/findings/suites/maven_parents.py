"""The parent POMs that lie outside the workspace. They can add steps to a build too."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from xml.etree import ElementTree

from goalgate.engine.findings.suites.steps.plan import Unreadable, text_in


def local_repository(command: str, workspace: Path, environment: Mapping[str, str]) -> Path:
    options = " ".join([command, *(environment.get(name, "") for name in ("MAVEN_OPTS", "MAVEN_ARGS"))])
    if given := re.search(r"-Dmaven\.repo\.local=([^\s'\"]+)", options):
        return workspace / given[1]
    return Path(environment.get("HOME", "/"), ".m2/repository")


def outside_parents(poms: Sequence[Path], repository: Path) -> str:
    """Return their text. Raises Unreadable with the name of one that cannot be found."""
    waiting = [(pom, root) for pom in poms if (root := _read(pom)) is not None]
    known, texts = {root.findtext("{*}artifactId") for _, root in waiting}, []
    while waiting:
        pom, root = waiting.pop()
        group, name, version, relative = (
            root.findtext(f"{{*}}parent/{{*}}{key}", "").strip()
            for key in ("groupId", "artifactId", "version", "relativePath")
        )
        if not name or name in known:
            continue
        near = pom.parent / (relative or "..")
        stored = repository / group.replace(".", "/") / name / version / f"{name}-{version}.pom"
        for file in (near, near / "pom.xml", stored):
            if (parent := _read(file)) is not None and parent.findtext("{*}artifactId") == name:
                waiting.append((file, parent))
                texts.append(text_in(file) or "")
                known.add(name)
                break
        else:
            raise Unreadable(name)
    return "".join(texts)


def _read(pom: Path) -> ElementTree.Element | None:
    try:
        return ElementTree.parse(pom).getroot()
    except (OSError, SyntaxError, ValueError, LookupError):
        return None
