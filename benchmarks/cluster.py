"""200 million rows of Parquet on two workers of 1 GB each, beside the same run on threads.

    python benchmarks/cluster.py [--rows N] [--data DIR] [-- EVALCLI-OPTION ...]

The scheduler runs in this process and the workers in their own, all on loopback.
"""

import argparse
import logging
import subprocess
import sys
import tempfile
from pathlib import Path

from speed import EVALCLI, MB, Program, check_agreement, script

SHARD_ROWS = 2_000_000


def write_shards(folder: Path, rows: int) -> None:
    from data import binary

    folder.mkdir(parents=True, exist_ok=True)
    for shard in range(-(-rows // SHARD_ROWS)):
        if not (path := folder / f"part-{shard:04}.parquet").exists():
            binary(SHARD_ROWS, seed=2 * shard).drop("id").write_parquet(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200_000_000)
    parser.add_argument(
        "--data", type=Path, default=Path(tempfile.gettempdir(), "evalcli-benchmark")
    )
    parser.add_argument("--write", action="store_true", help="only write the input")
    parser.add_argument("options", nargs="*")
    given = parser.parse_args()
    folder = given.data / f"cluster-{given.rows}"
    if given.write:
        return write_shards(folder, given.rows)
    # In another process, since a child's peak memory starts from its parent's.
    subprocess.run(script("cluster.py", "--write", *sys.argv[1:]), check=True)

    from distributed import LocalCluster

    command = [EVALCLI, "classify", str(folder), "--json", *given.options]
    local = Program(command)
    local.run(folder)
    print(f"threads: {local.seconds:.1f} s, peak {local.peak / MB:,.0f} MB", flush=True)
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        memory_limit="1GB",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        silence_logs=logging.CRITICAL,
    ) as cluster:
        workers = set(cluster.scheduler.workers)
        remote = Program([*command, "--cluster", cluster.scheduler_address])
        remote.run(folder)
        restarted = len(workers - set(cluster.scheduler.workers))
    check_agreement(local, remote)
    print(
        f"cluster: {remote.seconds:.1f} s ({remote.seconds / local.seconds:.2f}× threads), "
        f"client's peak {remote.peak / MB:,.0f} MB, {restarted} workers restarted"
    )


if __name__ == "__main__":
    main()
