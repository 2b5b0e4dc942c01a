"""Runs tutorials as notebooks, each in a Jupyter kernel, and keeps them with their outputs in notebooks/."""

import argparse
import os
import shutil
import tempfile
from pathlib import Path

import jupytext
import nbformat
from nbclient import NotebookClient
from traitlets.config import Config

ROOT = Path(__file__).parents[2]
# Beside tutorials/, so that their links to ../docs hold.
FOLDER = ROOT / "notebooks"


def run(tutorial: Path, times: int, sockets: str) -> None:
    notebook = jupytext.read(tutorial)
    notebook.metadata = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    config = Config(KernelManager={"transport": "ipc", "ip": f"{sockets}/{tutorial.stem}"})  # No open port.
    client = NotebookClient(notebook, coalesce_streams=True, config=config)
    try:
        with client.setup_kernel(cwd=FOLDER):
            for index, cell in enumerate(notebook.cells):
                for _ in range(times):
                    client.execute_cell(cell, index)
    finally:
        nbformat.write(notebook, FOLDER / f"{tutorial.stem}.ipynb")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tutorials", nargs="*", type=Path, help="the scripts to run; by default, all")
    parser.add_argument("--twice", action="store_true", help="run each cell twice, as a student might")
    arguments = parser.parse_args()

    os.environ.pop("MPLBACKEND", None)  # The kernel's own backend keeps figures in the notebook.
    FOLDER.mkdir(exist_ok=True)
    shutil.copy(ROOT / "tutorials" / "llama.py", FOLDER)  # Tutorial 13 imports it.
    for tutorial in arguments.tutorials or sorted(ROOT.glob("tutorials/[0-9]*.py")):
        print(tutorial.name, flush=True)
        with tempfile.TemporaryDirectory() as sockets:
            run(tutorial, 2 if arguments.twice else 1, sockets)


if __name__ == "__main__":
    main()
