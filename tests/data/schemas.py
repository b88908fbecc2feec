"""The steps by which a fit learns a schema and encodes its table, as one call."""

from woodlot.data.profile import profile
from woodlot.data.reading.source import open_table
from woodlot.data.schema import Schema


def learn_schema(X, *options, **named_options):
    """Learn the schema of X. The options are those of `profile`."""
    return Schema.from_profile(profile(X, *options, **named_options))


def learn_and_encode(X, *options, **named_options):
    source = open_table(X).keeping_cells()
    schema = learn_schema(source, *options, **named_options)
    return schema, schema.encode(source)
