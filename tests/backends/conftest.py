"""Each port, once on the laptop's backend and once on AWS's against the emulator."""

import uuid

import pytest

from tests.support.emulator import emulate, template
from tests.support.memory_table import MemoryTable
from wakeful.backends.aws.blobs import S3Blobs
from wakeful.backends.aws.clients import Clients
from wakeful.backends.aws.table import DynamoTable
from wakeful.backends.aws.vault import KmsVault
from wakeful.backends.local.blobs import FileBlobs
from wakeful.backends.local.table import SqliteTable
from wakeful.backends.local.vault import FileVault

AWS = pytest.param("aws", marks=pytest.mark.xdist_group("emulator"))


@pytest.fixture(scope="session")
def emulated(tmp_path_factory):
    with emulate(tmp_path_factory.mktemp("emulator")) as emulator:
        yield emulator, Clients()


@pytest.fixture
def clients(emulated, monkeypatch):
    emulator, clients = emulated
    monkeypatch.setenv("AWS_ENDPOINT_URL", emulator.url)
    return clients


@pytest.fixture
def name():
    return f"test-{uuid.uuid4().hex}"


@pytest.fixture(params=["local", AWS])
def aws(request):
    """The clients on the AWS side, and None on the local one."""
    return request.getfixturevalue("clients") if request.param == "aws" else None


@pytest.fixture(params=["local", "memory", AWS])
def table(request, name, tmp_path):
    """The simulations' table too, since they prove nothing if it behaves unlike the real ones."""
    if request.param != "aws":
        return SqliteTable(tmp_path / "table.db") if request.param == "local" else MemoryTable()
    aws = request.getfixturevalue("clients")
    declared = template()["Resources"]["Table"]["Properties"]
    shape = ("BillingMode", "AttributeDefinitions", "KeySchema", "GlobalSecondaryIndexes")
    aws.dynamodb.create_table(TableName=name, **{part: declared[part] for part in shape})
    return DynamoTable(aws, name)


@pytest.fixture
def blobs(aws, name, tmp_path, clock):
    if not aws:
        return FileBlobs(tmp_path / "blobs", clock, lambda: "http://127.0.0.1:9")
    aws.s3.create_bucket(Bucket=name)
    return S3Blobs(aws, name)


@pytest.fixture
def new_vault(aws, tmp_path):
    """Makes a vault with a key of its own."""
    if not aws:
        return lambda: FileVault(tmp_path / uuid.uuid4().hex)
    return lambda: KmsVault(aws, aws.kms.create_key()["KeyMetadata"]["Arn"])
