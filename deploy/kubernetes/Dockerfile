# From the repository's root: docker build --file deploy/kubernetes/Dockerfile --tag veduta .
FROM python:3.11-slim AS build
RUN pip install --no-cache-dir uv
ENV UV_PROJECT_ENVIRONMENT=/opt/veduta UV_PYTHON_DOWNLOADS=never
WORKDIR /source
COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --no-dev --extra s3 --no-install-project
COPY . .
RUN uv sync --locked --no-dev --extra s3 --no-editable
# The pods then need no access to Hugging Face's Hub. For words too: --build-arg NETWORKS="dino siglip"
ARG NETWORKS=dino
ENV HF_HUB_CACHE=/opt/veduta/models
RUN /opt/veduta/bin/python -c "import sys; from veduta import backbones as b; [b.fetch(b.choose(name)) for name in sys.argv[1:]]" $NETWORKS \
    && chmod -R a+rX $HF_HUB_CACHE

FROM python:3.11-slim
RUN useradd --uid 10001 --no-create-home --home-dir /tmp veduta
COPY --from=build /opt/veduta /opt/veduta
ENV PATH=/opt/veduta/bin:$PATH HF_HUB_CACHE=/opt/veduta/models
USER 10001
WORKDIR /tmp
CMD ["veduta", "--help"]
