services:
  tictactoe:
    build:
      context: .
      # Taken from the environment when set there. The Dockerfile has the defaults.
      args:
        - BUILDER_IMAGE
        - RUNTIME_IMAGE
    ports:
      # This machine only. To open it wider, delete TICTACTOE_OPEN below and set TICTACTOE_API_KEY.
      - "127.0.0.1:${TICTACTOE_PORT:-50051}:50051"
    environment:
      # No value here: it is passed on only when set, because the server refuses an empty key.
      - TICTACTOE_API_KEY
      # No key is needed, because only loopback is published. A key that is set still counts.
      - TICTACTOE_OPEN=true
      # Without a key, HTTP answers only to localhost and these names, so other sites cannot use it.
      - TICTACTOE_ALLOW_HOST=${TICTACTOE_ALLOW_HOST:-tictactoe}
    volumes:
      # Not a bind mount, where SQLite's locks and syncs are unreliable on Docker Desktop.
      - data:/data
    restart: unless-stopped
    # The server takes up to 10 s to finish the writes in hand.
    stop_grace_period: 15s

volumes:
  data:
