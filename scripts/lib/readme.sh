# shellcheck shell=bash
# The README's game. Source it after common.sh.

# play_readme_game ADDRESS COMMAND: runs the grpcurl lines, and after each the command with its number.
play_readme_game() {
  local line reply number=0 winners=()
  while read -r line; do
    reply=$(bash -c "${line/127.0.0.1:50051/$1}" </dev/null) || fail "$line"
    if [[ $line == */Move* ]]; then winners+=("$(json_field winner <<<"$reply")"); fi
    number=$((number + 1))
    "$2" "$number" </dev/null
  done < <(grep '^grpcurl ' README.md)

  expect "the README's last move wins, and no other" "0 0 0 0 1" "${winners[*]}"
  expect "the README's last call shows the board" "X O O,. X .,. . X" \
    "$(grep -oE '[XO.] [XO.] [XO.]' <<<"$reply" | paste -sd,)"
}
