# Recascade as separate services on one Redis. docs/deployment.md says how to start it and load it.

x-environment: &environment
  RECASCADE_STORE: "redis://:${REDIS_PASSWORD:?make one with openssl rand -hex 24}@redis:6379"
  RECASCADE_SECURITY__INTERNAL_KEY: "${RECASCADE_SECURITY__INTERNAL_KEY:?make one with openssl rand -hex 24}"
  # Where a migration to a newer format leaves its backup.
  RECASCADE_STORAGE__BACKUP_DIRECTORY: /home/recascade/backups
  # The training service trains, so the gateway does not.
  RECASCADE_TRAINING__BACKGROUND: "false"

x-confined: &confined
  restart: unless-stopped
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # Longer than a server takes to drain.
  stop_grace_period: 15s

x-recascade: &recascade
  <<: *confined
  build: .
  user: "10001"
  environment: *environment
  volumes: ["backups:/home/recascade/backups"]
  depends_on:
    redis:
      condition: service_healthy
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as u; u.build_opener(u.ProxyHandler({})).open('http://127.0.0.1:8080/readyz')"]
    interval: 10s
    timeout: 5s
    start_period: 5m

services:
  redis:
    <<: *confined
    image: redis:7.2
    user: redis
    command: [redis-server, --bind, 0.0.0.0, --port, "6379", --dir, /data, --requirepass, "${REDIS_PASSWORD}",
              --appendonly, "yes", --appendfsync, always, --save, "", --maxmemory-policy, noeviction]
    environment:
      REDISCLI_AUTH: "${REDIS_PASSWORD}"
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD-SHELL, "redis-cli -p 6379 ping | grep -q PONG"]
      interval: 5s
      timeout: 5s
      start_period: 5m

  candidates:
    <<: *recascade
    command: [serve, candidates, --host, 0.0.0.0, --http-port, "8080", --grpc-port, "50051"]

  ranking:
    <<: *recascade
    command: [serve, ranking, --host, 0.0.0.0, --http-port, "8080", --grpc-port, "50051"]

  gateway:
    <<: *recascade
    command: [serve, gateway, --host, 0.0.0.0, --http-port, "8080", --grpc-port, "50051",
              --candidates, "candidates:50051", --ranking, "ranking:50051"]
    environment:
      <<: *environment
      RECASCADE_SECURITY__ADMIN_KEYS: "${RECASCADE_SECURITY__ADMIN_KEYS:?make one with openssl rand -hex 24}"
      # Passed on if they are set.
      RECASCADE_SECURITY__EVENTS_KEYS:
      RECASCADE_SECURITY__READ_KEYS:
      RECASCADE_SECURITY__PAGE_KEYS:
      RECASCADE_SECURITY__CORS_ORIGINS:
      RECASCADE_SECURITY__PUBLIC_ATTRIBUTES:
      RECASCADE_SECURITY__TRUSTED_PROXIES:
    # Both ports are plain text, so only this machine may reach them, unless PUBLISH_ON names another of its addresses.
    ports: ["${PUBLISH_ON:-127.0.0.1}:8080:8080", "${PUBLISH_ON:-127.0.0.1}:50051:50051"]

  training:
    <<: *recascade
    command: [train, --watch]
    healthcheck:
      test: [CMD, python, -c, "import os, redis; redis.from_url(os.environ['RECASCADE_STORE']).ping()"]
      interval: 30s
      timeout: 10s

volumes:
  redis:
  backups:
