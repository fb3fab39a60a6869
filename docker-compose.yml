# Sooner in production form. Copy .env.example to .env, then:
#   docker compose up --build --detach --scale worker=2
# Or, with the same .env, to see it at work against simulated marketplaces:
#   docker compose --profile demo up --build demo
name: sooner

x-sooner: &sooner
  build: .
  env_file: .env
  # The notice and the grace, and time for a token that is being renewed.
  stop_grace_period: 45s
  environment:
    SOONER_DATABASE_URL: postgresql://sooner:${POSTGRES_PASSWORD:?set it in .env}@postgresql/sooner
    SOONER_API_KEY: ${SOONER_API_KEY:?set it in .env}
    SOONER_SECRET_KEY: ${SOONER_SECRET_KEY:?set it in .env}
    SOONER_HOST: 0.0.0.0
    SOONER_PORT: "8000"
    SOONER_STOP_NOTICE_SECONDS: ${SOONER_STOP_NOTICE_SECONDS:-3}
    SOONER_TEMPORAL_UI_URL: ${SOONER_TEMPORAL_UI_URL:-http://127.0.0.1:8233}
    SOONER_WORKER_METRICS_ADDRESS: 0.0.0.0:9464
    TEMPORAL_ADDRESS: temporal:7233
    TEMPORAL_NAMESPACE: default

x-set-up: &set-up
  migrate: {condition: service_completed_successfully}
  schedules: {condition: service_completed_successfully}

x-temporal-job: &temporal-job
  # Keep this version equal to the server's.
  image: temporalio/admin-tools:1.31.2
  entrypoint: [/bin/sh]
  volumes: [./deploy:/deploy:ro]

services:
  postgresql:
    image: postgres:18
    restart: unless-stopped
    command: [postgres, --max_connections=200, --jit=off, --log_error_verbosity=terse]
    shm_size: 256mb
    environment:
      POSTGRES_USER: sooner
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
      TEMPORAL_POSTGRES_PASSWORD: ${TEMPORAL_POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - postgresql:/var/lib/postgresql
      - ./deploy/postgres-init.sh:/docker-entrypoint-initdb.d/temporal.sh:ro
    healthcheck:
      # Over TCP, since the server that runs the init script listens on its socket alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=sooner]
      interval: 5s
      retries: 30

  temporal-schema:
    <<: *temporal-job
    command: [/deploy/temporal-schema.sh]
    environment:
      SQL_PASSWORD: ${TEMPORAL_POSTGRES_PASSWORD}
    depends_on:
      postgresql: {condition: service_healthy}

  temporal:
    image: temporalio/server:1.31.2
    restart: unless-stopped
    environment:
      DB: postgres12
      DB_PORT: "5432"
      POSTGRES_SEEDS: postgresql
      POSTGRES_USER: temporal
      POSTGRES_PWD: ${TEMPORAL_POSTGRES_PASSWORD}
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: /etc/temporal/config/dynamicconfig/sooner.yaml
      LOG_LEVEL: warn
      # A store keeps the number that it was first started with. No benchmark has run with 128.
      NUM_HISTORY_SHARDS: ${TEMPORAL_HISTORY_SHARDS:-128}
    volumes:
      - ./deploy/temporal-dynamic-config.yaml:/etc/temporal/config/dynamicconfig/sooner.yaml:ro
    ports: ["127.0.0.1:7233:7233"]
    healthcheck:
      test: [CMD, nc, -z, localhost, "7233"]
      interval: 5s
      start_period: 30s
      retries: 60
    depends_on:
      temporal-schema: {condition: service_completed_successfully}

  temporal-namespace:
    <<: *temporal-job
    command: [/deploy/temporal-namespace.sh]
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_NAMESPACE: default
    depends_on:
      temporal: {condition: service_healthy}

  temporal-ui:
    image: temporalio/ui:2.49.1
    restart: unless-stopped
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    ports: ["127.0.0.1:8233:8080"]
    depends_on:
      temporal: {condition: service_healthy}

  migrate:
    <<: *sooner
    command: [migrate]
    depends_on:
      postgresql: {condition: service_healthy}

  schedules:
    <<: *sooner
    command: [schedules, sync]
    depends_on:
      migrate: {condition: service_completed_successfully}
      temporal-namespace: {condition: service_completed_successfully}

  web:
    <<: *sooner
    command: [web]
    restart: unless-stopped
    ports: ["127.0.0.1:${SOONER_PORT:-8000}:8000"]
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz', timeout=8)
      interval: 15s
      timeout: 10s
      start_period: 20s
    depends_on: *set-up

  # No port and no fixed name, so that it scales.
  worker:
    <<: *sooner
    command: [worker]
    restart: unless-stopped
    depends_on: *set-up

  # It takes nothing from .env and brings its own servers, so it cannot touch your data.
  demo:
    build: .
    profiles: [demo]
    command: [demo]
    init: true
    environment:
      SOONER_HOST: 0.0.0.0
      SOONER_PORT: "8001"
    ports: ["127.0.0.1:8001:8001"]

volumes:
  postgresql:
