"""The public face: events, staging, the cascade, and its gRPC and HTTP servers."""
