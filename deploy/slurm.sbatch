#!/bin/bash
# Runs a job on a Ray cluster made of this allocation. Before the time limit it saves the run and queues itself again.
# With cellswarm's environment active, and that environment and FOLDER on a disk that all nodes share:
#   sbatch --nodes 2 --cpus-per-task 32 deploy/slurm.sbatch JOB FOLDER [options of `cellswarm run`, such as --workers 64]
#SBATCH --job-name=cellswarm
#SBATCH --ntasks-per-node=1
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail
job=${1:?give the job file} folder=${2:?give a folder for the run}
shift 2

# Other users may share a node, so the cluster has a token, ports and a folder of its own.
RAY_AUTH_TOKEN=$(od -An -N32 -tx1 /dev/urandom | tr -d ' \n')
RAY_TMPDIR=$(mktemp -d /tmp/cellswarm.XXXXXX)
export RAY_AUTH_TOKEN RAY_TMPDIR RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0 RAY_memory_monitor_refresh_ms=0
unset RAY_ADDRESS
cpus=${SLURM_CPUS_PER_TASK:-1}
node=(ray start --block --num-cpus="$cpus" --object-store-memory=200000000 --dashboard-agent-listen-port=0
  --min-worker-port=0 --max-worker-port=0)

stop_ray() {
  jobs -p | xargs --no-run-if-empty kill 2>/dev/null || true
  wait
  rm -rf "$RAY_TMPDIR"
}
trap stop_ray EXIT
out_of_time='' run=''
trap 'out_of_time=yes; [ -z "$run" ] || kill -TERM "$run"' USR1

"${node[@]}" --head --port=0 --include-dashboard=false >/dev/null &
head=$! address_file=$RAY_TMPDIR/ray/ray_current_cluster
until [ -s "$address_file" ]; do
  kill -0 "$head" 2>/dev/null || { echo "Ray's head did not start" >&2; exit 1; }
  sleep 1
done
address=$(cat "$address_file")
if ((others = SLURM_JOB_NUM_NODES - 1)); then
  # A node that was cut off until Ray declared it dead ends itself, and can return only as a new one.
  srun --nodes="$others" --ntasks="$others" --cpus-per-task="$cpus" --exclude="$SLURMD_NODENAME" --kill-on-bad-exit=0 \
    bash -c 'until "$@"; do sleep 5; done' ray-node "${node[@]}" --address="$address" >/dev/null &
fi

status=0
if [ -z "$out_of_time" ]; then
  # The same command continues a run that is in the folder.
  cellswarm run "$job" --out "$folder" --address "$address" "$@" &
  run=$!
  wait "$run" || status=$?
fi
if [ -n "$out_of_time" ]; then
  [ -z "$run" ] || wait "$run" || true # the signal ended the first wait, and the run is writing its checkpoint
  scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
