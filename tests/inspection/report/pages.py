"""The data that a report's scripts read."""

import gzip
import json
import re
from base64 import b64decode


def unpacked(path, name):
    """Return the value of each `data-` attribute of this name."""
    texts = re.findall(f'data-{name}="([^"]*)"', path.read_text("utf-8"))
    return [json.loads(gzip.decompress(b64decode(text))) for text in texts]


def share(value):
    return ">99.9%" if 0.9995 <= value < 1 else f"{value:.1%}".replace(".0%", "%")
