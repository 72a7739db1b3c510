#!/bin/bash
# Runs one AffectLab command on a Ray cluster of the job's own. docs/cluster.md has the settings.
#
#   sbatch --gpus-per-node=1 cluster/slurm/affectlab.sbatch train public_art/ntu data.path=/data/ntu
#
# Slurm runs a copy of this file from its spool folder, so it can read no file beside it.
#
#SBATCH --job-name=affectlab
#SBATCH --dependency=singleton
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=8
#SBATCH --mem=64G
#SBATCH --time=08:00:00
#SBATCH --signal=B:USR1@300
#SBATCH --requeue
#SBATCH --output=affectlab-%j.log
#SBATCH --open-mode=append

set -euo pipefail
shopt -s nullglob

readonly SAVE_SECONDS=${AFFECTLAB_SAVE_SECONDS:-15}
readonly MAX_REQUEUES=${AFFECTLAB_MAX_REQUEUES:-20}
readonly START_SECONDS=600
readonly LONGEST_WORK=39 # Ray's sockets are below it, and a socket's path has at most 107 bytes

say() { printf 'affectlab.sbatch: %s\n' "$*" >&2; }
refuse() { say "$@"; exit 2; }
fail() { say "$@"; exit 1; }
runs() { kill -0 "$1" 2>/dev/null; }

# ends_within SECONDS PID
ends_within() {
  local deadline=$((SECONDS + $1))
  while runs "$2"; do
    ((SECONDS < deadline)) || return 1
    sleep 0.2
  done
}

# end SIGNAL SECONDS PID. Other people's Ray may be on this node, so processes are only ever ended by id.
end() {
  kill -s "$1" "$3" 2>/dev/null || return 0
  ends_within "$2" "$3" || kill -s KILL "$3"
}

# The databases. SQLite's locks and journal cannot be trusted on network storage, so it opens only files on the node's
# own disk. They are copied from the home at the start, and back whenever they have changed.

# Leaves `unclean` set if an earlier job on this home was killed outright.
claim_home() {
  local claim state deadline=$((SECONDS + 120))
  mkdir -p "$claims"
  [[ ! -e $claims/$SLURM_JOB_ID ]] || unclean=1
  touch "$claims/$SLURM_JOB_ID"
  for claim in "$claims"/*; do
    [[ $claim != "$claims/$SLURM_JOB_ID" ]] || continue
    # A job that has been cancelled is COMPLETING while it saves.
    while true; do
      state=$(squeue --all --noheader --format='%A %T' | awk -v job="${claim##*/}" '$1 == job { print $2 }')
      [[ $state == COMPLETING && -e $claim && $SECONDS -lt $deadline ]] || break
      sleep 2
    done
    if [[ $state == RUNNING || $state == SUSPENDED ]]; then
      ((${#databases[@]} == 0)) || refuse "Job ${claim##*/} is using the databases in $home." \
        "Give this job the same name, so that it waits, or an AFFECTLAB_HOME of its own."
    elif rm "$claim" 2>/dev/null; then
      unclean=1
    fi
  done
}

restore() {
  local name
  for name in "${databases[@]}"; do
    [[ ! -e $home/$name-journal ]] || refuse "A command is writing $home/$name, or was killed as it did." \
      "Let it end, or run \`affectlab dashboard\` once to repair the file."
    if [[ -e $home/$name ]]; then
      cp "$home/$name" "$work/saved/$name"
      cp "$work/saved/$name" "$work/home/$name"
      touch "$work/saved/$name.stamp"
    fi
  done
  restored=1
}

# save NAME. A kill at any moment leaves a whole database in the home: the last one or this one.
save() {
  local live=$work/home/$1 last=$work/saved/$1 kept=$home/$1 aside
  [[ $live -nt $last.stamp || $live-wal -nt $last.stamp ]] || return 0
  touch "$last.began" && rm -f "$last.new" || return
  "${inside[@]}" python -c '
import sqlite3, sys
sqlite3.connect(sys.argv[1], timeout=60).backup(sqlite3.connect(sys.argv[2]))
' "$live" "$last.new" || return
  cp "$last.new" "$kept.partial" && sync "$kept.partial" || return
  if [[ -e $kept ]] && ! cmp -s "$kept" "$last"; then
    aside=$kept.$(date +%Y%m%d-%H%M%S)
    cp "$kept" "$aside" || return
    say "Another command changed $kept while this job ran. Its version is kept as $aside."
  fi
  mv "$kept.partial" "$kept" && mv "$last.new" "$last" && mv "$last.began" "$last.stamp"
}

save_all() {
  local name failed=0
  for name in "${databases[@]}"; do
    save "$name" || { say "$home/$name could not be saved."; failed=1; }
  done
  return "$failed"
}

# What a killed job told MLflow after its last snapshot is still in the run folders. Marked as the runs of a dead
# command, they are sent again by the next one.
mark_unsaved_runs() {
  [[ $unclean == 1 && ! ${MLFLOW_TRACKING_URI:-} ]] || return 0
  "${inside[@]}" python -c '
import sys

from affectlab.hashing import digest
from affectlab.places import Places
from affectlab.storage import Location
from affectlab.tracking.runs import MIRROR, RECORD

places, saved = Places.from_environment(), Location(sys.argv[1]).info().mtime_ns or 0
for info in places.runs.listing(recursive=True):
    if info.base_name == MIRROR and info.mtime_ns > saved - 60e9:  # a snapshot is older than its file
        file = Location(info.path, places.runs.scheme)
        if (note := file.read_json())["server"] == digest(places.tracking_uri):
            (places.active / sys.argv[2] / (file.parent / RECORD).read_json()["run_id"]).write(b"")
            file.write_json(note | {"record": None, "epochs": {}})
' "$home/mlflow.db" "slurm-$SLURM_JOB_ID"
}

# Ray

fill_work() {
  mkdir "$work"/{home,saved,tmp,user}
  export TMPDIR=$work/tmp
  # Without this file in its HOME, a Ray head asks cloud metadata addresses who hosts it.
  echo '{}' >"$work/user/ray_bootstrap_config.yaml"
}

# Ray would count the whole node's CPUs, GPUs and memory, take fixed ports, and wait 30 s before it ends.
# Port 0 is any that is free.
start_ray() {
  local cpus=$SLURM_CPUS_PER_TASK limits=()
  local megabytes=${SLURM_MEM_PER_NODE:-$((${SLURM_MEM_PER_CPU:-0} * cpus))}
  ((megabytes == 0)) || limits=(--object-store-memory=$((megabytes * 2 ** 20 / 5)))
  "${inside[@]}" env HOME="$work/user" XDG_CACHE_HOME="${XDG_CACHE_HOME:-$HOME/.cache}" \
    PYTHONUSERBASE="${PYTHONUSERBASE:-$HOME/.local}" DASHBOARD_METRIC_PORT=0 RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S=0 \
    ray start --block --disable-usage-stats --temp-dir="$work/ray" \
    --num-cpus="$cpus" --num-gpus="${SLURM_GPUS_ON_NODE:-0}" "${limits[@]}" \
    --min-worker-port=0 --max-worker-port=0 --dashboard-agent-listen-port=0 "$@" >"$work/ray.log" 2>&1 &
  ray_pid=$!
}

start_head() {
  local port address=127.0.0.1 deadline=$((SECONDS + START_SECONDS))
  if ((SLURM_JOB_NUM_NODES == 1)); then
    # Despite its name, the first puts every Ray port on loopback.
    export RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 GLOO_SOCKET_IFNAME=lo NCCL_SOCKET_IFNAME=lo
  else
    address=$(getent ahostsv4 "$HOSTNAME" | awk '$1 !~ /^127\./ && !found++ { print $1 }') || true
    [[ $address ]] || fail "The name $HOSTNAME has no address that the other nodes could reach. Use one node."
  fi
  # Ray Client's server can neither be left out nor choose a port.
  port=$("${inside[@]}" python -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
  start_ray --head --node-ip-address="$address" --port=0 --ray-client-server-port="$port" \
    --dashboard-host=127.0.0.1 --dashboard-port=0 --no-monitor
  until [[ -s $work/ray/ray_current_cluster ]]; do
    if ((SECONDS > deadline)) || ! runs "$ray_pid"; then fail "Ray did not start: $(<"$work/ray.log")"; fi
    sleep 0.2
  done
  RAY_ADDRESS=$(<"$work/ray/ray_current_cluster")
  export RAY_ADDRESS
}

# What each other node runs. srun passes USR1 on, where it would turn TERM into KILL.
be_worker() {
  mkdir -m 700 "$work" || exit
  trap 'end TERM 20 "$ray_pid"; rm -rf "$work"' EXIT
  trap 'exit 0' USR1 TERM
  fill_work
  start_ray --address="$RAY_ADDRESS"
  wait "$ray_pid" || fail "Ray ended on $HOSTNAME: $(<"$work/ray.log")"
}

start_workers() {
  local count=$((SLURM_JOB_NUM_NODES - 1))
  ((count)) || return 0
  # Without --wait=0, a site's WaitTime would end every worker soon after one has.
  TMPDIR=$disk srun --nodes="$count" --ntasks="$count" --exclude="$SLURMD_NODENAME" --cpus-per-task="$SLURM_CPUS_PER_TASK" \
    --export=ALL --mpi=none --kill-on-bad-exit=0 --wait=0 \
    bash -c "$(declare -p work inside; declare -f); be_worker" &
  workers_pid=$!
}

# A sweep is refused while its killed command still seems alive, which from another node lasts some minutes.
await_cluster() {
  "${inside[@]}" python -c '
import sys, time

import ray

from affectlab.engine import cluster
from affectlab.places import Places
from affectlab.tracking import liveness

nodes, patience, unclean = map(int, sys.argv[1:])
began = time.monotonic()
owners = Places.from_environment().active.folders() if unclean else []
beats = {owner: (owner / liveness.HEARTBEAT).read_json_or(None) for owner in owners}
cluster.connect()
while (joined := sum(node["Alive"] for node in ray.nodes())) < nodes:
    if time.monotonic() - began > patience:
        sys.exit(f"Only {joined} of {nodes} nodes joined Ray.")
    time.sleep(0.5)
for owner, beat in beats.items():
    while liveness.is_alive(owner) and (owner / liveness.HEARTBEAT).read_json_or(None) == beat:
        if time.monotonic() - began > liveness.EXPIRES_SECONDS:
            break
        time.sleep(1)
' "$SLURM_JOB_NUM_NODES" "$START_SECONDS" "$unclean" &
  waiting_pid=$!
  while ! ends_within 1 "$waiting_pid"; do
    [[ ! $workers_pid ]] || runs "$workers_pid" || fail "The other nodes could not start Ray."
  done
  wait "$waiting_pid"
  waiting_pid=
}

# The job

finish() {
  local status=$? job=$SLURM_JOB_ID
  trap '' USR1 TERM
  set +e
  if [[ $command_pid ]]; then
    # Slurm's TERM has reached the command too, and a second one would cut its last writes short.
    [[ $cancelled ]] && ends_within 10 "$command_pid"
    end TERM 120 "$command_pid"
    wait "$command_pid"
    status=$?
  fi
  if [[ $restored ]] && ! save_all; then
    say "The newest databases are in $work/home on $HOSTNAME."
    status=1 out_of_time='' keep_work=1
  fi
  [[ ! $restored || ${#databases[@]} == 0 ]] || rm -f "$link"
  rm -f "$claims/$job"
  [[ ! $waiting_pid ]] || end TERM 5 "$waiting_pid"
  [[ ! $workers_pid ]] || end USR1 30 "$workers_pid"
  [[ ! $ray_pid ]] || end TERM 20 "$ray_pid"
  [[ $keep_work ]] || rm -rf "$work"
  if [[ $out_of_time ]] && ((status)); then
    if ((${SLURM_RESTART_COUNT:-0} >= MAX_REQUEUES)); then
      say "Time is up, after $MAX_REQUEUES requeues. If an epoch fits in --time, submit the same command again."
    else
      say "Time is nearly up. The job is requeued, and goes on from its last checkpoint."
      # An array's last task has the id of the whole array.
      [[ ! ${SLURM_ARRAY_JOB_ID:-} ]] || job=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID
      scontrol requeue "$job" || say "Slurm would not requeue it. Submit the same command again."
    fi
  fi
  exit "$status"
}

[[ ${SLURM_JOB_ID:-} && $# -gt 0 ]] || refuse "Usage: sbatch [OPTION...] affectlab.sbatch COMMAND [ARGUMENT...]"

# A sweep resumes by its name, and would otherwise get a new one at each start.
if [[ $1 == sweep ]]; then
  named=
  for argument; do [[ $argument != --name && $argument != --name=* ]] || named=1; done
  [[ $named ]] || set -- "$@" --name "slurm-$SLURM_JOB_ID"
fi

home=${AFFECTLAB_HOME:-$HOME/.affectlab}
home=$(realpath --canonicalize-missing --no-symlinks "${home/#\~\//$HOME/}")
claims=$home/slurm/jobs
link=$home/slurm/node
databases=()
[[ ${MLFLOW_TRACKING_URI:-} ]] || databases+=(mlflow.db)
[[ ${AFFECTLAB_STUDY_DB:-} ]] || databases+=(studies.db)
[[ ${MLFLOW_TRACKING_URI:-} != sqlite:* && ${AFFECTLAB_STUDY_DB:-} != sqlite:* ]] ||
  refuse "MLFLOW_TRACKING_URI or AFFECTLAB_STUDY_DB names an SQLite file. Unset it: the job keeps its own in $home."

export AFFECTLAB_STORAGE=${AFFECTLAB_STORAGE:-$home}
shared=("$home")
if [[ $AFFECTLAB_STORAGE != *://* ]]; then
  AFFECTLAB_STORAGE=$(realpath --canonicalize-missing --no-symlinks "${AFFECTLAB_STORAGE/#\~\//$HOME/}")
  [[ $AFFECTLAB_STORAGE == "$home" ]] || shared+=("$AFFECTLAB_STORAGE")
fi
mkdir -p "${shared[@]}"

if [[ ${AFFECTLAB_IMAGE:-} ]]; then
  runtime=$(command -v apptainer || command -v singularity) || refuse "There is no apptainer. Load its module first."
  [[ -e $AFFECTLAB_IMAGE ]] || refuse "AFFECTLAB_IMAGE names $AFFECTLAB_IMAGE, which $HOSTNAME does not have."
else
  command -v affectlab >/dev/null || refuse "There is no affectlab. Activate its environment, or set AFFECTLAB_IMAGE."
fi

disk=${AFFECTLAB_NODE_DISK:-/tmp}
work=$disk/affectlab-XXXXXXXX
((${#work} <= LONGEST_WORK)) || refuse "$disk is too long a path for Ray's sockets. Set AFFECTLAB_NODE_DISK."
case $(stat --file-system --format=%T "$disk") in
  nfs* | lustre | gpfs | ceph | fhgfs | panfs | wekafs | afs | cifs | smb* | fuse*)
    refuse "$disk is network storage. Set AFFECTLAB_NODE_DISK to a folder on each node's own disk." ;;
esac

unclean=0 restored='' out_of_time='' cancelled='' keep_work='' command_pid='' waiting_pid='' workers_pid='' ray_pid=''
work=$(mktemp --directory "$work")
trap finish EXIT
trap 'out_of_time=1; exit 1' USR1
trap 'cancelled=1; exit 143' TERM
fill_work

inside=(env)
if [[ ${AFFECTLAB_IMAGE:-} ]]; then
  inside=("$runtime" --quiet exec --pwd "$PWD")
  for folder in "$PWD" "$work" "${shared[@]}"; do inside+=(--bind "$folder"); done
  ((${SLURM_GPUS_ON_NODE:-0} == 0)) || inside+=(--nv)
  inside+=("$AFFECTLAB_IMAGE")
fi

claim_home
restore
export AFFECTLAB_HOME=$work/home
if ((${#databases[@]})); then
  # A run knows its MLflow by the database's path, so that path must be the same in every job.
  ln -sfn "$work/home" "$link"
  AFFECTLAB_HOME=$link
fi
mark_unsaved_runs

# The token travels in the environment, as anyone on the node can read a command line.
unset RAY_ADDRESS RAY_AUTH_TOKEN_PATH
RAY_AUTH_TOKEN=$(od -An -N32 -tx1 /dev/urandom | tr -d ' \n')
export RAY_AUTH_TOKEN RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0

start_head
start_workers
await_cluster
say "Ray is up on $SLURM_JOB_NUM_NODES node(s). Running: affectlab$(printf ' %q' "$@")"
"${inside[@]}" affectlab "$@" &
command_pid=$!
while ! ends_within "$SAVE_SECONDS" "$command_pid"; do
  save_all || true
done
