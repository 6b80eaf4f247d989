"""Running a script in a process of its own, without paying for its imports every time."""

import multiprocessing
import os
import runpy
import sys

PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(
    ["matplotlib.pyplot", "pymoo_psl.algorithm", "sklearn.pipeline", "torch", "torch._dynamo"]
)


def run_script(folder, script, *arguments):
    """What it printed, warnings included. It must succeed."""
    log = folder.with_suffix(".log")
    process = PROCESSES.Process(target=_run, args=(folder, log, script, arguments))
    process.start()
    process.join()
    printed = log.read_text(encoding="utf-8")
    assert process.exitcode == 0, printed
    return printed


def _run(folder, log, script, arguments):
    os.chdir(folder)
    multiprocessing.set_start_method(None, force=True)
    with open(log, "w") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    sys.argv[1:] = arguments
    sys.path.insert(0, str(script.parent))
    runpy.run_path(str(script), run_name="__main__")
