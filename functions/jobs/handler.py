"""Runs the operator's own jobs. `wakeful deploy --jobs FILE` puts their code in the folder `code`."""

import os
from pathlib import Path

from wakeful.backends.aws.telemetry import start_function
from wakeful.sdk.hosting import host_deployed
from wakeful.wiring.aws import aws_platform
from wakeful.wiring.lambdas import sqs_handler

logger, platform = start_function(), aws_platform()
os.environ.update(platform.config.environ)  # A job reads what `--secret` stored as it would under `serve`.
platform = host_deployed(platform, Path(__file__).parent / "code" / os.environ["WAKEFUL_JOBS_FILE"])
handler = sqs_handler(logger, platform)
