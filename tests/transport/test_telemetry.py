import json
import logging
import time

from prometheus_client.parser import text_string_to_metric_families

from recascade.serving import telemetry
from recascade.serving.logs import JsonFormatter
from recascade.v1 import recommender_pb2 as pb


def scrape(server):
    families = text_string_to_metric_families(server.http.get("/metrics").text)
    return {(s.name, *sorted(s.labels.values())): s.value for family in families for s in family.samples}


def test_metrics_count_requests_by_transport_and_code(server):
    before = scrape(server)
    server.http.get("/v1/similar")
    server.http.get("/v1/similar?limit=x")
    server.stub.Similar(pb.SimilarRequest())
    telemetry.counter("test_things", "Things.").add(3)
    telemetry.gauge("test_level", "A level.").set(1.5)
    after = scrape(server)
    rises = {key: value - before.get(key, 0) for key, value in after.items()}
    assert rises["recascade_requests_total", "OK", "Similar", "http"] == 1
    assert rises["recascade_requests_total", "INVALID_ARGUMENT", "Similar", "http"] == 1
    assert rises["recascade_requests_total", "OK", "Similar", "grpc"] == 1
    assert rises["recascade_request_seconds_bucket", "+Inf", "Similar", "http"] == 2
    assert rises["recascade_test_things_total",] == 3
    assert [value for key, value in after.items() if key[0] == "recascade_test_level"] == [1.5]


def test_a_log_line_is_json_with_the_request_id(caplog):
    calls = telemetry.CallMetrics("test", "Recommend")
    calls.record("OK", time.perf_counter())
    assert not caplog.records
    assert calls.codes["OK"] == sum(calls.buckets) == 1 and len(calls.buckets) == len(telemetry.LATENCY_BOUNDS) + 1
    with caplog.at_level(logging.DEBUG, "recascade.access"):
        calls.record("OK", time.perf_counter())
    token = telemetry.request_id.set("abc")
    line = json.loads(JsonFormatter().format(caplog.records[0]))
    telemetry.request_id.reset(token)
    assert line.items() >= {"request_id": "abc", "method": "Recommend", "code": "OK"}.items()
