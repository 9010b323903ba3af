"""Starts Slurm on one node, and submits a run that cannot end within its first time limit.

The daemons are left running. Run this in namespaces that end with it.
"""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

from clusters import RING
from serving import eventually

CONFIG = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket={home}/munge.socket,cred_expire=5
ProctrackType=proctrack/pgid
StateSaveLocation={home}
SlurmdSpoolDir={home}
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/slurmd.pid
SlurmctldLogFile={home}/slurmctld.log
SlurmdLogFile={home}/slurmd.log
SlurmdParameters=config_overrides
NodeName={host} NodeAddr=127.0.0.1 CPUs=2
PartitionName=all Nodes=ALL Default=YES
"""


def start_slurm(home):
    (home / "slurm.conf").write_text(CONFIG.format(host=socket.gethostname().partition(".")[0], home=home))
    os.environ["SLURM_CONF"] = str(home / "slurm.conf")
    # Slurm resolves no address at all on a machine whose only one is 127.0.0.1.
    subprocess.run(["ip", "address", "add", "127.0.0.2/8", "dev", "lo"], check=True)
    subprocess.run(["/usr/sbin/mungekey", f"--keyfile={home}/munge.key"], check=True)
    files = [f"--{name}-file={home}/munge.{name}" for name in ("key", "pid", "log", "seed")]
    for command in (["munged", "--force", f"--socket={home}/munge.socket", *files], ["slurmctld"], ["slurmd"]):
        subprocess.run([f"/usr/sbin/{command[0]}", *command[1:]], check=True, stdout=subprocess.DEVNULL)


def main(script):
    home = Path.cwd()
    start_slurm(home)
    # In the first allocation, all calls after the first 30 hang.
    hang = f'[ -z "$SLURM_RESTART_COUNT" ] && [ $(wc -l < {home}/calls) -ge 30 ] && sleep 999'
    command = ["sh", "-c", f"{hang}; echo 0$SLURM_RESTART_COUNT >> {home}/calls; echo {{a}}"]
    job = RING | {"objective": {"command": command}, "variables": {"a": [0, 1]}, "stop": {"generations": 3}}
    Path("job.json").write_text(json.dumps(job))
    Path("calls").touch()
    options = "--cpus-per-task=2", "--time=2", "--signal=B:USR1@30", "--output=printed"
    subprocess.run(["sbatch", *options, script, "job.json", "out", "--shards", "2"], check=True)
    eventually(lambda: "Requeuing JobId=1" in Path("slurmctld.log").read_text(), 200)
    subprocess.run(["scontrol", "update", "JobId=1", "TimeLimit=30"], check=True)
    while subprocess.check_output(["squeue", "--noheader"]):
        time.sleep(1)
    print(Path("printed").read_text(), file=sys.stderr)
    result = json.loads(Path("out/result.json").read_text())
    print(json.dumps({"result": result, "calls": Path("calls").read_text().split()}))


if __name__ == "__main__":
    main(sys.argv[1])
