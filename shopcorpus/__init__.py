"""shopcorpus turns a shop's exports into checked training data and a trained support agent."""

import os

# Dependencies read these when they are imported, so they are set before any of them can be.
os.environ.update(
    DO_NOT_TRACK="1",
    GX_ANALYTICS_ENABLED="false",
    HF_HUB_DISABLE_TELEMETRY="1",
    ORT_DISABLE_TELEMETRY="1",
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY="false",
    PREFECT_SERVER_ANALYTICS_ENABLED="false",
)
# On a GPU, transformers would download code at the first step, and fail where there is no network.
os.environ.setdefault("USE_HUB_KERNELS", "NO")
