"""Runs unattended runs."""

from wakeful.backends.aws.telemetry import start_function
from wakeful.wiring.aws import aws_platform
from wakeful.wiring.lambdas import sqs_handler

handler = sqs_handler(start_function(), aws_platform())
