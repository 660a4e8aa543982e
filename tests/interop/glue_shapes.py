"""Input for Glue's calls, and checks on what comes back, for the tests of the server."""

import contextlib

import botocore.exceptions
import pytest

TEXT = {
    "InputFormat": "org.apache.hadoop.mapred.TextInputFormat",
    "OutputFormat": "org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat",
    "SerdeInfo": {
        "SerializationLibrary": "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe",
        "Parameters": {"field.delim": ","},
    },
}
RIDES = {"DatabaseName": "default", "TableName": "rides"}


def columns(**types):
    return [{"Name": name, "Type": kind} for name, kind in types.items()]


def table_input(name="rides", location="s3://lake/rides/", **keys):
    storage = TEXT | {"Columns": columns(id="int", fare="double"), "Location": location}
    return {"Name": name, "TableType": "EXTERNAL_TABLE", "StorageDescriptor": storage, "PartitionKeys": columns(**keys)}


def add_partitions(glue, value_lists):
    inputs = [{"Values": [str(value) for value in values]} for values in value_lists]
    for start in range(0, len(inputs), 100):
        assert glue.batch_create_partition(**RIDES, PartitionInputList=inputs[start : start + 100])["Errors"] == []


def every(glue, operation, member, **arguments):
    """The items of all pages."""
    page = getattr(glue, operation)(**arguments)
    rest = every(glue, operation, member, **arguments | {"NextToken": page["NextToken"]}) if "NextToken" in page else []
    return page[member] + rest


def without(members, *names):
    return {name: value for name, value in members.items() if name not in names}


def as_input(table):
    times = ["CreateTime", "UpdateTime", "VersionId"]
    return without(table, *times, "DatabaseName", "CreatedBy", "IsRegisteredWithLakeFormation", "CatalogId")


@contextlib.contextmanager
def refused(name, message=None):
    with pytest.raises(botocore.exceptions.ClientError, match=message) as raised:
        yield
    assert raised.value.response["Error"]["Code"] == f"{name}Exception"
