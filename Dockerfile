# The model proxy. docs/operating.md says how to run it.

FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo build --locked --release --package undaunted-cli \
    && install -D target/release/undaunted /out/undaunted \
    && mkdir /out/state

# It has root certificates and the C runtime, and no shell.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /out/undaunted /usr/local/bin/undaunted
COPY --from=build --chown=nonroot:nonroot /out/state /var/lib/undaunted
COPY deploy/undaunted.toml /etc/undaunted/undaunted.toml

# The ledger of writes goes here, unless --store names a Redis.
ENV XDG_STATE_HOME=/var/lib/undaunted
VOLUME /var/lib/undaunted
WORKDIR /etc/undaunted
EXPOSE 8642
ENTRYPOINT ["/usr/local/bin/undaunted"]
CMD ["serve", "--listen", "0.0.0.0:8642"]
