"""Files that lie beside shards without being data: a README, an earlier report."""


def is_document(path: str) -> bool:
    return path.lower().endswith((".md", ".html", ".xml", ".png", ".svg"))
