#!/bin/sh
# Adds two items, records a view, and asks for lists over HTTP.
# Usage: [KEY=...] sh examples/curl.sh [http://127.0.0.1:8080]
set -eu
server=${1:-http://127.0.0.1:8080}

call() {
  path=$1
  shift
  curl --silent --show-error --fail-with-body --write-out '\n' \
    ${KEY:+--header "Authorization: Bearer $KEY"} "$server$path" "$@"
}

call /v1/items --json '{"items": [
  {"item_id": "tent", "title": "Two-person camping tent", "attributes": {"price": 120}},
  {"item_id": "stove", "title": "Camping stove", "attributes": {"price": 35}}
]}'
call /v1/events --json '{"events": [{"user_id": "example", "item_id": "tent", "event_id": "view-1"}]}'
call '/v1/recommend?user_id=example&limit=3'
call /v1/similar --json '{"item_ids": ["tent"], "limit": 3, "filters": [{"attribute": "price", "max": 50}]}'
