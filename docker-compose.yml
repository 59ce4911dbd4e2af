# Put POSTGRES_PASSWORD and FITSERVE_ADMIN_KEY in .env, then `docker compose up`. See docs/operations.md.
name: fitserve

x-image: &image
  image: fitserve
  pull_policy: never
  restart: unless-stopped
  stop_grace_period: 30s
  healthcheck: { disable: true }
  # Any other settings, since Compose passes on from .env only what this file names.
  env_file: [{ path: fitserve.env, required: false }]
  volumes: ["data:/data", "cache:/var/cache/fitserve"]

x-database: &database
  FITSERVE_DATABASE_URL: postgresql://fitserve@postgres:5432/fitserve
  PGPASSWORD: ${POSTGRES_PASSWORD:?choose a long random password}

x-after-migration: &after-migration
  migrate: { condition: service_completed_successfully }

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: fitserve
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a long random password}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, because the server that runs during first set-up listens on its socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, fitserve]
      interval: 2s
      retries: 30

  migrate:
    <<: *image
    build: .
    pull_policy: build
    restart: "no"
    command: [fitserve, migrate]
    environment: *database
    depends_on:
      postgres: { condition: service_healthy }

  api:
    <<: *image
    command: [fitserve, serve, --host, 0.0.0.0, --port, "8000", --no-worker, --api-processes, "${API_PROCESSES:-1}"]
    environment:
      <<: *database
      FITSERVE_ADMIN_KEY: ${FITSERVE_ADMIN_KEY:?choose a long random key}
    ports: ["${API_ADDRESS:-127.0.0.1:8000}:8000"]
    healthcheck: { disable: false }
    depends_on: *after-migration

  worker:
    <<: *image
    command: [fitserve, worker]
    environment:
      <<: *database
      FITSERVE_DASK_SCHEDULER: ${FITSERVE_DASK_SCHEDULER:-}
    networks: [default, dask]
    depends_on: *after-migration

  # FITSERVE_DASK_SCHEDULER=tcp://dask-scheduler:8786 docker compose --profile dask up --scale dask-worker=2
  dask-scheduler:
    <<: *image
    profiles: [dask]
    command: [dask, scheduler, --host, dask-scheduler, --port, "8786", --no-dashboard, --dashboard-address, "127.0.0.1:0"]
    volumes: []
    networks: [dask]
    depends_on: *after-migration

  dask-worker:
    <<: *image
    profiles: [dask]
    command:
      [dask, worker, "tcp://dask-scheduler:8786", --no-nanny, --memory-limit, "0", --no-dashboard, --dashboard-address, "127.0.0.1:0"]
    networks: [dask]
    depends_on: [dask-scheduler]

networks:
  # Whoever reaches the scheduler can run code, so it publishes no port and only the worker shares its network.
  dask: { internal: true }

volumes:
  postgres:
  data:
  cache:
