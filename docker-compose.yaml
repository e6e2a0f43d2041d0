# Airflow with this provider and its examples, on Celery and PostgreSQL. See docs/deployment.md.
# `make .env` writes the secrets that it needs.
x-airflow: &airflow
  image: airflow-jm
  pull_policy: never
  restart: unless-stopped
  volumes:
    - ${JM_DAGS:-./example_dags}:/opt/airflow/dags:ro
    - logs:/opt/airflow/logs
    - warehouse:/opt/airflow/warehouse
  depends_on:
    init: {condition: service_completed_successfully}
    redis: {condition: service_healthy}

# All that a worker gets: it has no way into Airflow's database.
x-environment: &environment
  AIRFLOW__CORE__EXECUTOR: CeleryExecutor
  AIRFLOW__CORE__AUTH_MANAGER: airflow.providers.fab.auth_manager.fab_auth_manager.FabAuthManager
  AIRFLOW__CORE__LOAD_EXAMPLES: "False"
  AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://api-server:8080/execution/
  AIRFLOW__API__BASE_URL: http://127.0.0.1:8080
  AIRFLOW__API__SECRET_KEY: ${JM_API_SECRET:?run make .env}
  AIRFLOW__CELERY__BROKER_URL: redis://:${JM_REDIS_PASSWORD:?run make .env}@redis:6379/0
  AIRFLOW__CELERY__RESULT_BACKEND: redis://:${JM_REDIS_PASSWORD}@redis:6379/1
  AIRFLOW__CELERY__WORKER_CONCURRENCY: "4"
  AIRFLOW_CONN_JM_DEFAULT: '{"conn_type": "jm", "host": "http://api-server:8080", "login": "jm", "password": "${JM_SERVICE_PASSWORD:?run make .env}"}'
  AIRFLOW_CONN_WAREHOUSE: '{"conn_type": "sqlite", "host": "/opt/airflow/warehouse/warehouse.db"}'
  AIRFLOW_CONN_TPCH: '{"conn_type": "trino", "host": "trino", "port": 8080, "login": "jm", "schema": "mart", "extra": {"catalog": "iceberg"}}'

x-server-environment: &server-environment
  <<: *environment
  AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg2://airflow:${JM_POSTGRES_PASSWORD:?run make .env}@postgres/airflow
  AIRFLOW__CORE__FERNET_KEY: ${JM_FERNET_KEY:?run make .env}
  AIRFLOW__API_AUTH__JWT_SECRET: ${JM_JWT_SECRET:?run make .env}

x-health: &health
  interval: 30s
  timeout: 30s
  retries: 5
  start_period: 60s

services:
  postgres:
    image: postgres:16
    restart: unless-stopped
    environment:
      POSTGRES_USER: airflow
      POSTGRES_PASSWORD: ${JM_POSTGRES_PASSWORD}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck: {test: [CMD, pg_isready, -U, airflow], interval: 5s, retries: 20}

  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --requirepass, "${JM_REDIS_PASSWORD}"]
    environment:
      REDISCLI_AUTH: ${JM_REDIS_PASSWORD}
    healthcheck: {test: [CMD, redis-cli, ping], interval: 5s, retries: 20}

  # Only with `--profile trino`. It has no login, so it publishes no port. See docs/engines.md.
  trino:
    image: trinodb/trino:434
    profiles: [trino]
    restart: unless-stopped
    environment:
      JM_LAKE: /data/trino/lake
    volumes:
      - ./examples/tpch/trino:/etc/trino/catalog:ro
      - lake:/data/trino
    healthcheck:
      <<: *health
      test: [CMD, /usr/lib/trino/bin/health-check]

  init:
    <<: *airflow
    build: .
    restart: "no"
    environment:
      <<: *server-environment
      ADMIN_PASSWORD: ${JM_ADMIN_PASSWORD:?run make .env}
      SERVICE_PASSWORD: ${JM_SERVICE_PASSWORD}
    command:
      - bash
      - -c
      - >-
        airflow db migrate &&
        airflow users create -u admin -r Admin -f Airflow -l Admin -e admin@example.com -p "$$ADMIN_PASSWORD" &&
        airflow users create -u jm -r User -f Backfill -l Service -e jm@example.com -p "$$SERVICE_PASSWORD"
    depends_on:
      postgres: {condition: service_healthy}

  api-server:
    <<: *airflow
    command: [airflow, api-server]
    environment: *server-environment
    volumes:
      - logs:/opt/airflow/logs
      - warehouse:/opt/airflow/warehouse
    ports:
      - 127.0.0.1:8080:8080
    healthcheck:
      <<: *health
      test: [CMD, curl, --fail, "http://127.0.0.1:8080/api/v2/version"]

  scheduler:
    <<: *airflow
    command: [airflow, scheduler, --skip-serve-logs]
    environment: *server-environment
    healthcheck:
      <<: *health
      test: [CMD, airflow, jobs, check, --job-type, SchedulerJob, --local]

  dag-processor:
    <<: *airflow
    command: [airflow, dag-processor]
    environment: *server-environment
    healthcheck:
      <<: *health
      test: [CMD, airflow, jobs, check, --job-type, DagProcessorJob, --local]

  triggerer:
    <<: *airflow
    command: [airflow, triggerer, --skip-serve-logs]
    environment: *server-environment
    healthcheck:
      <<: *health
      test: [CMD, airflow, jobs, check, --job-type, TriggererJob, --local]

  worker:
    <<: *airflow
    command: [airflow, celery, worker, --skip-serve-logs]
    environment: *environment
    deploy: {replicas: 2}
    depends_on:
      api-server: {condition: service_healthy}
      redis: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD-SHELL, 'celery --app airflow.providers.celery.executors.celery_executor.app inspect ping -d "celery@$$HOSTNAME"']

volumes:
  postgres:
  logs:
  warehouse:
  lake:
