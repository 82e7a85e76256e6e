# docker build -f docker/Dockerfile -t hearbuild .
#
# torch's wheels bring CUDA and cuDNN. The host gives the driver, through NVIDIA's container toolkit.
FROM python:3.11-slim-bookworm

# FFmpeg is for coqui-tts. The compiler builds pyworld, webrtcvad and Whisper's Triton kernels.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ffmpeg g++ tini \
    && rm -rf /var/lib/apt/lists/*

# build-transfer speaks with Piper or Kokoro whatever the models are, and unlabelled audio needs diarize.
ARG EXTRAS=full,lite,kokoro,diarize,dask,s3
COPY pyproject.toml constraints.txt README.md /opt/hearbuild/
COPY hearbuild /opt/hearbuild/hearbuild
COPY flows /opt/hearbuild/flows

# Empty takes CUDA 13, which needs driver 580. For an older driver or GPU: cu126. See docs/models.md.
ARG CUDA=
RUN if [ -n "${CUDA}" ]; then \
        pip install --no-cache-dir "$(grep '^torch==' /opt/hearbuild/constraints.txt)" \
            "torchaudio>=2.11" --index-url "https://download.pytorch.org/whl/${CUDA}" \
        && pip install --no-cache-dir torchcodec --index-url https://download.pytorch.org/whl/cpu \
        && sed -i -E '/^(cuda-|nvidia-|torchaudio|torchcodec|triton)/d' /opt/hearbuild/constraints.txt; \
    fi
RUN pip install --no-cache-dir --constraint /opt/hearbuild/constraints.txt "/opt/hearbuild[${EXTRAS}]"

# Match the owner of the folders that you mount.
ARG UID=1000
RUN useradd --create-home --uid "${UID}" hearbuild \
    && install -d -o hearbuild /runs /home/hearbuild/.cache
USER hearbuild
WORKDIR /runs

ENV NVIDIA_VISIBLE_DEVICES=all \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    DO_NOT_TRACK=1 \
    PREFECT_SERVER_ANALYTICS_ENABLED=false \
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY=false

ENTRYPOINT ["tini", "--"]
CMD ["hearbuild", "--help"]
