# Build from the repository's root: docker build -f deploy/Dockerfile -t rebut:0.1.0 .
ARG BASE=debian:bookworm-slim

FROM ${BASE} AS system
RUN apt-get update \
    && apt-get install -y --no-install-recommends bubblewrap ca-certificates git openssh-client python3-venv tini \
    && rm -rf /var/lib/apt/lists/*

FROM system AS build
COPY . /source
RUN python3 -m venv /opt/rebut && /opt/rebut/bin/pip install --no-cache-dir -c /source/constraints.txt "/source[azure,bedrock,vertex]"

FROM system
COPY --from=build /opt/rebut /opt/rebut
# Only the command goes on the PATH, so that a repository's tests never find Rebut's own Python.
RUN ln -s /opt/rebut/bin/rebut /usr/local/bin/rebut \
    && useradd --uid 10001 --create-home rebut \
    && install -d -o rebut -g rebut /var/cache/rebut
ENV REBUT_CACHE=/var/cache/rebut
USER 10001
ENTRYPOINT ["tini", "--", "rebut"]
