#!/bin/sh
# Generates a client from a running server's OpenAPI document, and compiles main.ts against it.
# Needs curl, Java, `pip install openapi-generator-cli` and `npm install -g typescript`.
set -eu
curl --silent --show-error --fail --header "Authorization: Bearer ${KEY:-}" --output openapi.json \
  "${1:-http://127.0.0.1:8080}/openapi.json"
openapi-generator-cli generate --generator-name typescript-fetch --input-spec openapi.json --output client >/dev/null
tsc --strict --target es2022 --module commonjs --outDir built main.ts
