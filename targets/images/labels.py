"""Reads an image classifier's file of labels."""


def label_lines(file: bytes) -> list[str]:
    """One a line. A blank one keeps its place, since a label's place is its class."""
    text = file.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
    return text.removesuffix("\n").split("\n")
