# docker build --target cpu --tag affectlab:cpu .
# docker build --target cuda --tag affectlab:cuda .

ARG BASE=python:3.11-slim-bookworm

FROM ${BASE} AS libraries

# Ray's launcher copies files into the container with rsync, and its head reaches new workers through ssh.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends openssh-client rsync \
    && rm -rf /var/lib/apt/lists/*

# 1000 is also the first user of a cloud machine, who owns the files that the launcher mounts. Without its bootstrap
# file, a Ray head asks cloud metadata addresses who hosts it, even with usage reports off.
RUN useradd --uid 1000 --create-home --shell /bin/bash affectlab \
    && mkdir /home/affectlab/.ray \
    && echo '{}' > /home/affectlab/ray_bootstrap_config.yaml \
    && chown -R affectlab: /home/affectlab

# The index of another build of torch: for CPUs alone, or for an older CUDA. It serves only these three packages, as it
# lacks the pinned versions of what they depend on.
ARG TORCH_INDEX_URL=""
ARG PIP_INDEX_URL
ARG PIP_ROOT_USER_ACTION=ignore

# No virtual environment: KubeRay and the launcher start login shells, which reset PATH.
WORKDIR /usr/src/affectlab
COPY pyproject.toml constraints.txt cluster/requirements.txt ./
RUN python -c 'import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["project"]["dependencies"], sep="\n")' \
        > dependencies.txt \
    && pip install --no-cache-dir --constraint constraints.txt --no-deps ${TORCH_INDEX_URL:+--index-url "$TORCH_INDEX_URL"} \
        torch torchaudio torchvision \
    && pip install --no-cache-dir --constraint constraints.txt --requirement dependencies.txt --requirement requirements.txt

FROM libraries AS installed

COPY . .
RUN pip install --no-cache-dir --no-deps . \
    && pip check \
    && python -c 'import av, cv2, mne, psycopg, timm, torchaudio' \
    && rm -rf build ./*.egg-info

# Apptainer mounts the user's own home, and packages there would hide the pinned ones.
ENV HOME=/home/affectlab \
    PYTHONNOUSERSITE=1 \
    PYTHONUNBUFFERED=1 \
    RAY_AUTH_MODE=token \
    RAY_USAGE_STATS_ENABLED=0 \
    MLFLOW_DISABLE_TELEMETRY=true \
    HF_HUB_DISABLE_TELEMETRY=1
WORKDIR /home/affectlab
CMD ["affectlab", "--help"]

# torch's wheels bring CUDA, cuDNN and NCCL, and the host brings the driver.
FROM installed AS cuda

# Triton and torch.compile build their kernels' launchers as they run.
# hadolint ignore=DL3008
RUN python -c 'import torch; assert torch.version.cuda, "TORCH_INDEX_URL gave a torch without CUDA"' \
    && apt-get update \
    && apt-get install --yes --no-install-recommends g++ \
    && rm -rf /var/lib/apt/lists/*

ENV NVIDIA_VISIBLE_DEVICES=all \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64
USER 1000:1000

FROM installed AS cpu

USER 1000:1000
