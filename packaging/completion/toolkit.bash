# Bash completion for the toolkit's commands. It asks them, and so knows every installed plugin.
# shellcheck shell=bash

# Prints the names of the plugins of a kind, or of all.
_toolkit_plugins() {
  local kind=$1 folder=${2%toolkit-*}
  shift 2
  "${folder}toolkit-plugins" list "$@" 2>/dev/null |
    awk -v kind="$kind" '/^[^ ]/ { on = kind == "" || $0 == kind ":" } on && /^  [^ ]/ { print $1 }'
}

_toolkit() {
  local command=${1/#\~/$HOME} word=$2 previous=$3 search=() plugin=() help words i
  for ((i = 1; i + 1 < COMP_CWORD; ++i)); do
    case ${COMP_WORDS[i]} in
      --plugin-path) search+=(--plugin-path "${COMP_WORDS[i + 1]/#\~/$HOME}") ;;
      --plugin) plugin=(--plugin "${COMP_WORDS[i + 1]}") ;;
    esac
  done

  case $previous in
    --plugin) words=$(_toolkit_plugins model "$command" "${search[@]}") ;;
    --dataset | --metric) words=$(_toolkit_plugins "${previous#--}" "$command" "${search[@]}") ;;
    info) words=$(_toolkit_plugins "" "$command" "${search[@]}") ;;
    new) words=$(printf '%s\n' codec dataset filter importer loss metric model planner reader transform writer) ;;
    *)
      # With a plugin, the help also has its recipe's keys and its original script's flags.
      help=$("$command" "${search[@]}" "${plugin[@]}" --help 2>/dev/null) ||
        help=$("$command" --help 2>/dev/null)
      if [[ $previous == --set ]]; then
        words=$(sed -nE 's/^  ([a-z][a-z0-9_.]*=).*/\1/p' <<<"$help")
        compopt -o nospace 2>/dev/null
      elif [[ $word == -* ]]; then
        words=$(sed -nE 's/^  (-[^ ]+).*/\1/p' <<<"$help")
      elif ((COMP_CWORD == 1)); then
        words=$(sed -nE 's/^(Usage:| +) toolkit-[a-z]+ ([a-z]+).*/\2/p' <<<"$help")
      fi
      ;;
  esac
  # With no match, "-o default" offers files. compgen -W is avoided because it expands its words.
  COMPREPLY=()
  while read -r i; do
    [[ -z $i || $i != "$word"* ]] || COMPREPLY+=("$i")
  done <<<"${words:-}"
}

complete -o default -F _toolkit toolkit-{data,eval,export,plugins,predict,train}
