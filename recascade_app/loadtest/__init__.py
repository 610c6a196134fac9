"""`recascade loadtest`: `workload` draws the calls, `run` sends them, and `report` shows what was measured."""
