#!/bin/sh
# Generates the Go client from the protos. Needs Go, and a Python with grpcio-tools and googleapis-common-protos.
set -eu
cd "$(dirname "$0")"

[ -f go.mod ] || go mod init example
go get -tool google.golang.org/protobuf/cmd/protoc-gen-go google.golang.org/grpc/cmd/protoc-gen-go-grpc
GOBIN=$PWD/bin go install tool

package=Mrecascade/v1/recommender.proto=example/recascade/v1
annotations=$(python3 -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
PATH=$PWD/bin:$PATH python3 -m grpc_tools.protoc -I ../../protos -I "$annotations" \
  --go_out=. --go_opt=module=example,$package --go-grpc_out=. --go-grpc_opt=module=example,$package \
  recascade/v1/recommender.proto
go mod tidy
