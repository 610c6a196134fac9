"""Each row is a function from the bench to results, and its docstring is its line in `--help`."""

from benchmarks.rows import harness, reads, routes, scale, training, writes

ROWS = {
    row.__name__.replace("_", "-"): row
    for row in (
        reads.http_small,
        reads.http_similar,
        reads.page_of_lists,
        reads.moved_baseline,
        reads.http_redis,
        reads.hard_requests,
        reads.grpc_small,
        reads.three_processes,
        reads.gorse,
        writes.reads_under_writes,
        writes.freshness,
        writes.write_batches,
        writes.single_events,
        writes.one_more_event,
        training.mf_implicit,
        training.mf_explicit,
        scale.warm_start,
        scale.workers,
        harness.harness,
        routes.routes,
        reads.http_large,
        scale.exactness,
        scale.import_large,
        scale.growth,
        scale.export,
        scale.million_items,
        training.long_log,
        training.ray_counting,
    )
}
