#!/bin/sh
# The same over gRPC. The server describes itself by reflection, so no proto file is needed.
# Usage: [KEY=...] sh examples/grpcurl.sh [127.0.0.1:50051]
set -eu
server=${1:-127.0.0.1:50051}

call() {
  grpcurl -plaintext ${KEY:+-H "authorization: Bearer $KEY"} -d "$2" "$server" "recascade.v1.Recommender/$1"
}

call PutItems '{"items": [
  {"item_id": "tent", "title": "Two-person camping tent", "attributes": {"price": 120}},
  {"item_id": "stove", "title": "Camping stove", "attributes": {"price": 35}}
]}'
call WriteEvents '{"events": [{"user_id": "example", "item_id": "tent", "event_id": "view-1"}]}'
call Recommend '{"user_id": "example", "limit": 3}'
