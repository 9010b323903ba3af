"""What a server refuses to take."""

MAX_BODY_BYTES = 2**20  # of any request but a job: these are parsed in the server's own process
MAX_GENES = 100_000_000  # cells x variables
MAX_WORKERS = 256  # of one job, as processes on the server's own machine
MAX_QUEUE = 10_000
MAX_MEMORY = 3 * 10**9  # bytes, of one job
MAX_DISK = 25 * 10**9  # bytes, of one job's folder: above what `keep` may fill, which a run outlives


def in_step_with_genes(default: int, max_genes: int) -> int:
    """An owner who allows more genes also allows the memory and the disk for them."""
    return max(default, default * max_genes // MAX_GENES)


def in_words(size: int) -> str:
    from pydantic import ByteSize  # `cellswarm --help` loads this module for its defaults

    return ByteSize(size).human_readable(decimal=True, separator=" ")


def over_memory(limit: int) -> str:
    return f"the job took more memory than this server's limit of {in_words(limit)} (--max-memory)"
