"""The two internal services over gRPC: the gateway's end, the services' end, and the packing between."""
