#!/usr/bin/env bash
# Build a dataset as a Slurm job array, and pack it when every partition has finished.
#
#   flows/slurm.sh SHARDS OUT [flags of `hearbuild build`]...
#
# Run it on a login node; it submits itself. Run it again to resume. Slurm's own variables override
# the lines below: SBATCH_PARTITION, SBATCH_ACCOUNT, SBATCH_GRES, SBATCH_TIMELIMIT and so on.
# HEARBUILD_IMAGE names an Apptainer image to run in.
#
#SBATCH --gres=gpu:1
#SBATCH --mem=32G
#SBATCH --time=24:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

hearbuild=(hearbuild)
if [[ -n ${HEARBUILD_IMAGE:-} ]]; then
  hearbuild=(apptainer exec --nv "$HEARBUILD_IMAGE" hearbuild)
fi

if [[ ${1:-} == --job ]]; then
  step=$2 shards=$3 out=$4
  shift 4
  # Each job runs a Prefect server of its own, and asks the hub for nothing.
  export PREFECT_API_URL="" HF_HUB_OFFLINE=${HF_HUB_OFFLINE:-1}
  if [[ $step == pack ]]; then
    exec "${hearbuild[@]}" pack "$out"
  fi
  exec "${hearbuild[@]}" build --out "$out" --shard "$SLURM_ARRAY_TASK_ID/$shards" "$@"
fi

if [[ $# -lt 2 || ! $1 =~ ^[1-9][0-9]*$ ]]; then
  echo "Usage: $0 SHARDS OUT [flags of hearbuild build]..." >&2
  exit 2
fi
shards=$1 out=$2
shift 2
mkdir -p "$out/logs"
logs=${out//%/%%}/logs

array=$(sbatch --parsable --job-name=hearbuild-shard --array="0-$((shards - 1))" \
  --cpus-per-task="${SHARD_CPUS:-4}" --output="$logs/shard-%a.log" \
  "$0" --job shard "$shards" "$out" "$@")
array=${array%%;*}
pack=$(sbatch --parsable --job-name=hearbuild-pack --dependency="afterok:$array" \
  --kill-on-invalid-dep=yes --cpus-per-task="${PACK_CPUS:-8}" --output="$logs/pack.log" \
  "$0" --job pack "$shards" "$out")
echo "Submitted array $array of $shards partitions, and job ${pack%%;*} to pack. Logs: $out/logs"
