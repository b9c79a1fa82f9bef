ARG BUILDER_IMAGE=rust:1-bookworm
ARG RUNTIME_IMAGE=debian:bookworm-slim

FROM ${BUILDER_IMAGE} AS builder
WORKDIR /build
# The dependencies get a layer of their own, built around an empty crate, so a change to the source
# does not compile them again. Unlike a cache mount, that also works on the classic builder.
COPY .cargo .cargo
COPY Cargo.toml Cargo.lock ./
RUN mkdir src && echo '//! Empty.' > src/lib.rs \
    && printf '//! Empty.\nfn main() {}\n' > build.rs \
    && cargo build --release --locked --lib \
    && cargo clean --release --locked --package tictactoe
COPY . .
RUN cargo build --release --locked --bin tictactoe

FROM ${RUNTIME_IMAGE}
# The slim image has no authorities to check a PostgreSQL server's certificate against.
COPY --from=builder /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=builder /build/target/release/tictactoe /usr/local/bin/
# A new named volume takes its owner from this folder.
RUN mkdir /data && chown 10001:10001 /data
USER 10001:10001
WORKDIR /data
ENV TICTACTOE_LISTEN=0.0.0.0:50051 TICTACTOE_DATABASE=/data/tictactoe.db
EXPOSE 50051
# With TLS or another port, set TICTACTOE_SERVER (and TICTACTOE_TLS_CA) for this check.
HEALTHCHECK --interval=5s --timeout=5s --start-period=30s CMD ["tictactoe", "health"]
ENTRYPOINT ["tictactoe"]
