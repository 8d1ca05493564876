# shellcheck shell=bash
# Completes fuselab's commands and options from its own help, and leaves file names to bash.
_fuselab() {
  local word=${COMP_WORDS[COMP_CWORD]} choices=
  if ((COMP_CWORD == 1)); then
    choices="--help --version $("$1" --help | sed -n '/^Subcommands:/,$s/^  \([a-z]\+\) .*/\1/p')"
  elif [[ $word == -* ]]; then
    choices=$("$1" "${COMP_WORDS[1]}" --help 2>/dev/null | grep -oE '^  (-.,)?--[a-z-]+' | grep -oE -- '--[a-z-]+')
  else
    case ${COMP_WORDS[1]}:${COMP_WORDS[COMP_CWORD - 1]} in
      *:--device | *:--backend) choices="opencl neon" ;;
      *:--strategy) choices="bayesian random exhaustive" ;;
      table:--format) choices="json csv header" ;;
      compare:--format) choices="table markdown json" ;;
      export:--format) choices="gbench github-benchmark t4 kernel-tuner csv junit" ;;
    esac
  fi
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}
complete -o default -F _fuselab fuselab
