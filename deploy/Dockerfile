# From the repository's root: docker build --file deploy/Dockerfile --tag senod .

FROM python:3.11-slim-bookworm AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY daemon daemon
COPY workers workers
RUN python -m venv /opt/senod && /opt/senod/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.11-slim-bookworm
# A new named volume takes its owner from the folder that it is mounted on.
RUN groupadd --gid 10001 senod && useradd --uid 10001 --gid senod --home-dir /tmp --no-create-home senod \
    && install --directory --owner senod --group senod --mode 0700 /var/lib/senod /tls/private /tls/public
COPY --from=build /opt/senod /opt/senod
ENV PATH=/opt/senod/bin:$PATH SENOD_DATA_DIR=/var/lib/senod
USER 10001:10001
EXPOSE 11112 8112
ENTRYPOINT ["senod"]
CMD ["serve"]
