# echo "POSTGRES_PASSWORD=$(openssl rand -hex 24)" > .env && docker compose up
# With `--profile cluster`, three more nodes share the database, on ports 8421 to 8423.
name: relevo

x-relevo: &relevo
  build: .
  restart: unless-stopped
  stop_grace_period: 15s
  environment:
    RELEVO_DATABASE_URL: postgresql://relevo@postgres/relevo
    # Apart from the URL, so that any character works.
    PGPASSWORD: ${POSTGRES_PASSWORD:?put a password of your own in .env, as the top of compose.yaml shows}
    RELEVO_ADMIN_TOKEN: ${RELEVO_ADMIN_TOKEN:-}
    RELEVO_PUBLIC_URL: ${RELEVO_PUBLIC_URL:-}
    # A proxy on the host arrives from the network's gateway, not from loopback.
    FORWARDED_ALLOW_IPS: ${FORWARDED_ALLOW_IPS:-127.0.0.1}
  volumes:
    - keys:/var/lib/relevo

services:
  relevo:
    <<: *relevo
    ports:
      - 127.0.0.1:8420:8420
    depends_on:
      postgres:
        condition: service_healthy

  node:
    <<: *relevo
    profiles: [cluster]
    deploy:
      replicas: 3
    ports:
      - 127.0.0.1:8421-8423:8420
    depends_on:
      relevo:
        condition: service_healthy

  postgres:
    image: postgres:18
    restart: unless-stopped
    shm_size: 256mb
    command: >
      postgres -c shared_buffers=256MB -c max_wal_size=4GB -c wal_init_zero=off -c jit=off -c random_page_cost=1.1
      -c log_error_verbosity=terse -c log_min_error_statement=panic
    environment:
      POSTGRES_USER: relevo
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put a password of your own in .env, as the top of compose.yaml shows}
    healthcheck:
      # Over TCP: the image's first-start server answers only on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=relevo]
      interval: 5s
      retries: 20
    volumes:
      - postgres:/var/lib/postgresql

volumes:
  keys:
  postgres:
