"""Work that runs on a Ray cluster. Ray is an optional extra, imported only when a cluster is named."""
