# From the repository's root: docker build --file deploy/kubernetes/Dockerfile --tag veduta .
FROM python:3.11-slim AS build
RUN pip install --no-cache-dir uv
ENV UV_PROJECT_ENVIRONMENT=/opt/veduta UV_PYTHON_DOWNLOADS=never
WORKDIR /source
COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --no-dev --extra s3 --no-install-project
COPY . .
RUN uv sync --locked --no-dev --extra s3 --no-editable

FROM python:3.11-slim
RUN useradd --uid 10001 --no-create-home --home-dir /tmp veduta
COPY --from=build /opt/veduta /opt/veduta
ENV PATH=/opt/veduta/bin:$PATH
USER 10001
WORKDIR /tmp
CMD ["veduta", "--help"]
