"""Every command and public function on a small and a large input, on all cores."""

import json
import os
import re
import resource
import subprocess
import sys
import tempfile

from timing import duration, header, row, timed, unthrottled

from survey import circuits, commands, networks, reservoirs, tasks

# From a size to the work that is timed, with the small and the large size.
JOBS = reservoirs.JOBS | circuits.JOBS | tasks.JOBS | networks.JOBS | commands.JOBS


def measure(label):
    """Print a first and a second small call's seconds, a large one's, and the peak in GB."""
    job, small, large = JOBS[label]
    seconds = [timed(job(size), 1)[0] for size in (small, small, large)]
    owners = resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN
    print(json.dumps([*seconds, max(resource.getrusage(who).ru_maxrss for who in owners) / 1e6]))


def in_a_new_process(label):
    words = [sys.executable, "-c", "import sys, survey; survey.measure(sys.argv[1])", label]
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(
            words, check=True, stdout=subprocess.PIPE, env=unthrottled(), cwd=folder
        )
    return json.loads(done.stdout.splitlines()[-1])


def main():
    header("Work; what grows", "Small", "First call", "Again", "Large", "Time", "Peak memory")
    for label, (_, small, large) in JOBS.items():
        if re.search(os.environ.get("MATCHING", ""), label):
            *seconds, peak = in_a_new_process(label)
            first, again, long = map(duration, seconds)
            row(label, f"{small:,}", first, again, f"{large:,}", long, f"{peak:.1f} GB")
