#!/usr/bin/env bash
# Runs a study inside one allocation: a scheduler, a worker for each task, and `gann run`.
#
#   sbatch --ntasks=64 --time=12:00:00 deploy/slurm/study.sbatch study.toml [options of gann run]
#
# Activate gann's environment first, and submit from a folder that every node sees. To resume, submit again.
# Set GANN_INTERFACE to choose the network, as ib0.
#
#SBATCH --job-name=gann
#SBATCH --ntasks=8
#SBATCH --cpus-per-task=1
#SBATCH --mem-per-cpu=3G
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --no-kill
#SBATCH --open-mode=append
#SBATCH --output=gann-%j.log
set -euo pipefail

# The keys last as long as the job. One that was requeued after losing its node finds its old ones.
private="$PWD/.gann-$SLURM_JOB_ID"
rm -rf "$private"
mkdir -m 700 "$private"
started=()
finish() {
  trap '' TERM
  rm -rf "$private"
  # The last first, so that nothing complains of losing the scheduler.
  for ((n = ${#started[@]} - 1; n >= 0; n--)); do
    if kill "${started[n]}" 2>/dev/null; then wait "${started[n]}" || true; fi
  done
}
trap finish EXIT
trap 'exit 143' TERM

export DASK_CONFIG="$private/dask.yaml" DASK_LOGGING__DISTRIBUTED=warning
gann credentials "$DASK_CONFIG" >/dev/null
shared=(--scheduler-file "$private/scheduler.json" --protocol tls ${GANN_INTERFACE:+--interface "$GANN_INTERFACE"})

# Dask's warnings are kept apart, since even a sound stop fills them with tracebacks.
log="$PWD/dask-$SLURM_JOB_ID.log"
dask scheduler "${shared[@]}" --port 0 --no-dashboard --dashboard-address 127.0.0.1:0 >>"$log" 2>&1 &
started+=($!)
until [[ -s "$private/scheduler.json" ]]; do
  kill -0 "${started[0]}" || { echo "the scheduler did not start; see $log" >&2; exit 1; }
  sleep 0.2
done

# A worker that dies is restarted, and a node that fails ends no other.
srun --quiet --no-kill --wait=0 --kill-on-bad-exit=0 \
  dask worker "${shared[@]}" --nthreads 1 --memory-limit 0 --death-timeout 120 \
  --worker-class gann_dist.runtime.closed.ClosedWorker >>"$log" 2>&1 &
started+=($!)

# In the background, so that SLURM's warning of the time limit is heard at once.
gann run "$@" --scheduler "$private/scheduler.json" --wait 600 &
started+=($!)
wait $!
