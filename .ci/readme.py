"""Run the README's commands and snippets as a newcomer would.

Each gets a new virtual environment and a new copy of the tracked files, with nothing beside it.
A snippet has only the README's install command, and the packages named in the line above it.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from shlex import quote

PROJECT = Path(__file__).resolve().parents[1]


def scripts(readme: str) -> Iterator[str]:
    """A shell script for each command, and for each snippet."""
    blocks = re.findall(r"^```sh\n(.*?)^```", readme, re.DOTALL | re.MULTILINE)
    commands = [line for block in blocks for line in block.splitlines() if line.strip()]
    snippets = re.findall(r"^([^\n]*)\n\n```python\n(.*?)^```", readme, re.DOTALL | re.MULTILINE)
    installs = [command for command in commands if command.startswith("pip install")]
    if not installs or not snippets or len(snippets) != readme.count("```python"):
        sys.exit("The README needs an install command, and a line of text above each snippet.")
    yield from commands
    for preface, code in snippets:
        needs = [f"pip install --quiet {quote(name)}" for name in re.findall("`(.+?)`", preface)]
        yield "\n".join([installs[0], *needs, f"python -c {quote(code)}"])


def run_afresh(script: str, home: Path) -> None:
    copy, venv = home / "whyframe", home / "venv"
    tracked = subprocess.check_output(["git", "ls-files", "-z"], cwd=PROJECT, text=True)
    for name in filter(None, tracked.split("\0")):
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(PROJECT / name, copy / name)
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    inherited = {"PYTHONPATH", "VIRTUAL_ENV", "PYTHON", "VENV", "WHYFRAME_DATA"}
    environment = {name: value for name, value in os.environ.items() if name not in inherited}
    environment["PATH"] = f"{venv / 'bin'}{os.pathsep}{environment['PATH']}"
    environment.setdefault("CARGO_TARGET_DIR", str(PROJECT / "target"))
    subprocess.run(["bash", "-euc", script], cwd=copy, env=environment, check=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        # Cargo reuses a build as long as the paths and the files' times stay the same.
        home = Path(folder, "home")
        for script in scripts((PROJECT / "README.md").read_text("utf-8")):
            print(f"README: {script}", flush=True)
            run_afresh(script, home)
            shutil.rmtree(home)


if __name__ == "__main__":
    main()
