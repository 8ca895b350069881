# From the project's root:
#   docker build -f docker/Dockerfile --target cuda -t fer3dnet:cuda .
#   docker build -f docker/Dockerfile --target cpu -t fer3dnet:cpu .
FROM python:3.11-slim-bookworm AS base

# torch.compile builds its kernels, and Triton its launchers, with the system's compiler.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends g++ \
    && rm -rf /var/lib/apt/lists/*

# Any user may write the cache and runs, so that `--user` can match the owner of the mounts.
RUN useradd --create-home --uid 1000 researcher \
    && install --directory --mode 1777 /cache /work /work/runs
ENV HOME=/cache \
    XDG_CACHE_HOME=/cache \
    NUMBA_CACHE_DIR=/cache/numba \
    USER=researcher \
    PYTHONUNBUFFERED=1
COPY pyproject.toml README.md LICENSE /opt/fer3dnet/
COPY conf /opt/fer3dnet/conf
COPY fer3dnet /opt/fer3dnet/fer3dnet
WORKDIR /work
ENTRYPOINT ["fer3dnet"]
CMD ["--help"]

FROM base AS cpu
# The address of PyTorch's CPU-only index keeps several GB of CUDA libraries out of the image.
ARG TORCH_INDEX
RUN PIP_EXTRA_INDEX_URL="$TORCH_INDEX" pip install --no-cache-dir \
        "torch==2.13.0" "torchvision==0.28.0" \
    && pip install --no-cache-dir "/opt/fer3dnet[backbones,onnx,optuna]"
USER 1000

# torch brings its own CUDA libraries; the host supplies the driver.
FROM base AS cuda
RUN pip install --no-cache-dir "torch==2.14.1" "/opt/fer3dnet[backbones,cuda,onnx,optuna]"
USER 1000
