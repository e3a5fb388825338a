"""The entry points: the Prefect flows and the command line.

Importing this switches telemetry off.
"""

import os

TELEMETRY_OFF = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
    "GX_ANALYTICS_ENABLED": "false",
}

# Set before anything can import Prefect, and inherited by its server and by every worker.
os.environ.update(TELEMETRY_OFF)
