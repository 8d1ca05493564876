#!/usr/bin/env bash
# Runs check, run or tune as a Slurm job array, and merges the shards in a job that waits for it.
set -euo pipefail

usage() {
  cat >&2 <<END
Usage: ${0##*/} SHARDS FOLDER [SBATCH OPTION...] -- check|run|tune CONFIG... [OPTION...]
FOLDER must be visible from every node. It gets the logs, the shards, results.json, and last of all
the merge's exit code in exit-code. Running the same command again goes on from what is there.
END
  exit 2
}

# A shard that was killed, or that lost its device, is submitted this often in all.
most_rounds=3

# Slurm runs a copy of this script, and tells it its role and round through the environment.
role=${FUSELAB_SLURM_ROLE:-submit}
round=${FUSELAB_SLURM_ROUND:-1}
script=${FUSELAB_SLURM_SCRIPT:-$(readlink -f "$0")}
fuselab=${FUSELAB:-$(PATH=${script%/*}:${script%/*}/../build:$PATH command -v fuselab)} || {
  echo "${0##*/}: there is no fuselab on PATH; set FUSELAB to the program" >&2
  exit 2
}

[[ $# -ge 5 && $1 =~ ^[1-9][0-9]*$ ]] || usage
arguments=("$@")
shards=$1
folder=$2
shift 2
sbatch_options=()
while (($# > 0)) && [[ $1 != -- ]]; do
  sbatch_options+=("$1")
  shift
done
[[ $# -ge 3 && $2 =~ ^(check|run|tune)$ ]] || usage
shift

# submit ROUND INDICES
submit() {
  local array merge logs=${folder//%/%%}
  local common=(--parsable --job-name=fuselab --open-mode=append --export=ALL "${sbatch_options[@]}")
  export FUSELAB=$fuselab FUSELAB_SLURM_SCRIPT=$script FUSELAB_SLURM_ROUND=$1
  array=$(FUSELAB_SLURM_ROLE=shard sbatch --requeue --array="$2" --output="$logs/shard-%a.log" "${common[@]}" \
    "$script" "${arguments[@]}")
  merge=$(FUSELAB_SLURM_ROLE=merge sbatch --dependency="afterany:${array%%;*}" --output="$logs/merge.log" \
    "${common[@]}" "$script" "${arguments[@]}")
  echo "Shards $2 are job ${array%%;*}, and the merge is job ${merge%%;*}. To stop: scancel ${merge%%;*} ${array%%;*}"
}

case $role in
  submit)
    # A bad config shows now, and not in every task.
    "$fuselab" "$@" --dry-run >/dev/null || (($? == 3)) || exit 2
    mkdir -p "$folder"
    rm -f "$folder"/shard-*.done "$folder/exit-code"
    submit 1 "1-$shards"
    ;;
  shard)
    shard=$folder/shard-$SLURM_ARRAY_TASK_ID
    code=0
    "$fuselab" "$@" --shard "$SLURM_ARRAY_TASK_ID/$shards" --resume -o "$shard.json" || code=$?
    ((code > 1)) || touch "$shard.done"
    exit "$code"
    ;;
  merge)
    open=()
    files=()
    for ((index = 1; index <= shards; ++index)); do
      [[ -e $folder/shard-$index.done ]] || open+=("$index")
      [[ ! -e $folder/shard-$index.json ]] || files+=("$folder/shard-$index.json")
    done
    if ((${#open[@]} > 0 && round < most_rounds)); then
      submit $((round + 1)) "$(IFS=, && echo "${open[*]}")"
      exit
    fi
    code=0
    "$fuselab" merge "${files[@]}" -o "$folder/results.json" || code=$?
    # The file of a shard that never finished may be that of an earlier run.
    ((code != 0 || ${#open[@]} == 0)) || code=3
    echo "$code" >"$folder/exit-code"
    exit "$code"
    ;;
esac
