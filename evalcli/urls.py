"""Telling a URL's credentials from the part that a message or a report may show."""

import re

# People paste passwords with / ? and # in them unescaped, so a colon without a port marks one.
_PASTED = r"(?:(?<=s3://)[^/?#:]*:|[^/?#:]*:(?!\d+[/?])).*?"
URL = re.compile(  # scheme, login, place, query
    rf"([a-z][a-z0-9+.:-]+://)(?:((?:{_PASTED})??[^/?#]*)@)?([^?#]*)(.*)", re.I | re.S
)


def public_name(path: str) -> str:
    if url := URL.fullmatch(path):
        return url[1] + url[3]
    return "stdin" if path == "-" else path
