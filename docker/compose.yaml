# A Prefect server on PostgreSQL, and one GPU worker. See docs/clusters.md.
name: hearbuild

x-image: &image
  image: hearbuild:local
  pull_policy: never
  build:
    context: ..
    dockerfile: docker/Dockerfile
    args:
      UID: ${HEARBUILD_UID:-1000}
      CUDA: ${HEARBUILD_CUDA:-}

x-client: &client
  PREFECT_API_URL: http://server:4200/api
  PREFECT_API_AUTH_STRING: admin:${PREFECT_PASSWORD:?choose a password for Prefect}

services:
  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: prefect
      POSTGRES_DB: prefect
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for PostgreSQL}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, prefect]
      interval: 5s
      retries: 24

  server:
    <<: *image
    restart: unless-stopped
    command: [prefect, server, start, --host, 0.0.0.0]
    environment:
      PREFECT_SERVER_API_AUTH_STRING: admin:${PREFECT_PASSWORD:?choose a password for Prefect}
      PREFECT_SERVER_DATABASE_DRIVER: postgresql+asyncpg
      PREFECT_SERVER_DATABASE_HOST: database
      PREFECT_SERVER_DATABASE_NAME: prefect
      PREFECT_SERVER_DATABASE_USER: prefect
      PREFECT_SERVER_DATABASE_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for PostgreSQL}
      PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS: http://127.0.0.1:4200,http://localhost:4200
      PREFECT_SERVER_LOGS_STREAM_OUT_ENABLED: "true" # both, for `prefect deployment run --watch`
      PREFECT_SERVER_LOGS_STREAM_PUBLISHING_ENABLED: "true"
      PREFECT_SERVER_UI_API_URL: /api
      PREFECT_SERVER_UI_STATIC_DIRECTORY: /tmp/prefect-ui # the package's own folder is root's
    ports:
      - 127.0.0.1:4200:4200
    depends_on:
      database:
        condition: service_healthy
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request as r; r.urlopen("http://127.0.0.1:4200/api/health", timeout=3)
      interval: 5s
      retries: 36

  worker:
    <<: *image
    restart: unless-stopped
    command: [hearbuild, serve]
    working_dir: / # so that data/ami and runs/cash are the mounted folders
    environment:
      <<: *client
      HEARBUILD_CONFIG: # this and the rest are passed on only if you set them
      HEARBUILD_OUT:
      COQUI_TOS_AGREED:
      HF_TOKEN:
      AWS_ACCESS_KEY_ID:
      AWS_SECRET_ACCESS_KEY:
      AWS_DEFAULT_REGION:
      AWS_ENDPOINT_URL:
      HEARBUILD_ENGINE_URL:
      HEARBUILD_ENGINE_API_KEY:
    volumes:
      - ${HEARBUILD_DATA:?name the folder of the corpora}:/data:ro
      - ${HEARBUILD_RUNS:?name the folder for builds}:/runs
      - models:/home/hearbuild/.cache
    extra_hosts:
      - host.docker.internal:host-gateway # for a speech server on the host
    shm_size: 1gb
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu]
    depends_on:
      server:
        condition: service_healthy

volumes:
  database:
  models:
