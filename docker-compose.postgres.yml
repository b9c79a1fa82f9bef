# PostgreSQL, three replicas and a load balancer. docs/operations.md explains it.
x-replica: &replica
  build:
    context: .
    args:
      - BUILDER_IMAGE
      - RUNTIME_IMAGE
  environment:
    - TICTACTOE_DATABASE=postgres://tictactoe@postgres/tictactoe
    # Outside the URL, it needs no percent-encoding.
    - PGPASSWORD=${POSTGRES_PASSWORD:-tictactoe}
    # No value here: it is passed on only when set, because the server refuses an empty key.
    - TICTACTOE_API_KEY
    # No key is needed, because only loopback is published. A key that is set still counts.
    - TICTACTOE_OPEN=true
    # Without a key, HTTP answers only to localhost and these names, so other sites cannot use it.
    - TICTACTOE_ALLOW_HOST=${TICTACTOE_ALLOW_HOST:-balancer,replica1,replica2,replica3}
  depends_on:
    postgres:
      condition: service_healthy
  restart: unless-stopped
  # The server takes up to 10 s to finish the writes in hand.
  stop_grace_period: 15s

services:
  postgres:
    image: ${POSTGRES_IMAGE:-postgres:15}
    environment:
      - POSTGRES_USER=tictactoe
      # Read once, when the volume is new. No port of this service is published.
      - POSTGRES_PASSWORD=${POSTGRES_PASSWORD:-tictactoe}
      # The image's own default differs by version, and from 18 on lies outside the old mount.
      - PGDATA=/pgdata
    volumes:
      - postgres:/pgdata
    healthcheck:
      # Over TCP, which stays closed while the image sets up a new database.
      test: ["CMD", "pg_isready", "--host=127.0.0.1", "--username=tictactoe"]
      interval: 2s
      start_period: 60s
    restart: unless-stopped

  replica1: *replica
  replica2: *replica
  replica3: *replica

  balancer:
    image: ${NGINX_IMAGE:-nginx:stable}
    ports:
      # This machine only. To open them wider, delete TICTACTOE_OPEN above and set TICTACTOE_API_KEY.
      - "127.0.0.1:${TICTACTOE_PORT:-50051}:50051"
      - "127.0.0.1:${TICTACTOE_HTTP_PORT:-8080}:8080"
    volumes:
      - ./deploy/nginx.conf:/etc/nginx/nginx.conf:ro
    depends_on: [replica1, replica2, replica3]
    restart: unless-stopped

volumes:
  postgres:
