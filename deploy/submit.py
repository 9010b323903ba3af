"""Run a job on a launcher-started cluster, and print its result as one line of JSON.

    ray submit cluster.yaml deploy/submit.py -- JOB [--shards N] [--seed N] [--out DIR]

JOB and DIR are paths on the head node. The options are those of `cellswarm run`.
"""

import os
import sys

from service.cli import main

if __name__ == "__main__":
    os.environ["TERM"] = "dumb"  # ssh merges our two outputs, so a progress bar would run into the result
    sys.argv[:1] = ["cellswarm", "run", "--json", "--address", "auto"]
    main()
