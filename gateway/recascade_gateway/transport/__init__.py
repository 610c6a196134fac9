"""The public API over HTTP and gRPC. It only translates: the handlers hold the logic."""
