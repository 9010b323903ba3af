"""What a server refuses to take."""

MAX_BODY_BYTES = 2**20  # of any request but a job: these are parsed in the server's own process
MAX_GENES = 100_000_000  # cells x variables
MAX_WORKERS = 256  # of one job, as processes on the server's own machine
MAX_QUEUE = 10_000
