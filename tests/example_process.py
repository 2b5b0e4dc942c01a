"""What test_docs.py runs in the process that its examples share."""

import contextlib
import os
import runpy
import sys
import traceback


def failure_of(script, folder):
    """Runs a script with globals of its own, and returns its traceback if it fails."""
    os.environ["MPLBACKEND"] = "Agg"
    try:
        with contextlib.chdir(folder):
            runpy.run_path(str(script), run_name="__main__")
    except (Exception, SystemExit):
        return traceback.format_exc()
    finally:
        if "matplotlib.pyplot" in sys.modules:
            sys.modules["matplotlib.pyplot"].close("all")
        sys.stdout.flush()
    return None
