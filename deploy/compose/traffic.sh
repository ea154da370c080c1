#!/bin/sh
# Sends streaming requests to each base URL, one at a time: for ever, or $ROUNDS rounds.
set -u

# Long enough to fill blocks of the simulator's prefix cache.
system=$(seq -s ' ' 1 100)

ask() {
  curl --silent --show-error --output /dev/null --header 'Content-Type: application/json' "$1/v1/chat/completions" --data "{
    \"model\": \"sim\", \"stream\": true, \"max_tokens\": $2,
    \"messages\": [{\"role\": \"system\", \"content\": \"$system\"}, {\"role\": \"user\", \"content\": \"$3\"}]
  }" || sleep 1
}

for url; do
  round=0
  while [ "$round" != "${ROUNDS:-}" ]; do
    round=$((round + 1))
    ask "$url" $((20 + round % 7 * 20)) "Question $round"
    ask "$url" 200 "Question $round #stop"
  done &
done
wait
